"""The loop, and the commands that need the wire."""

import functools
import importlib.metadata
import math
import sys
from collections.abc import Callable
from typing import IO

import numpy as np

from jaxgo.engine.search import Analysis, Limit, every
from jaxgo.go.rules import Rules
from jaxgo.gtp import commands
from jaxgo.gtp.protocol import Wire
from jaxgo.gtp.reports import Request
from jaxgo.gtp.session import Session
from jaxgo.players import Thought, make, spec


def serve(
    source: IO[bytes],
    sink: IO[bytes],
    player: spec.Spec = "best",
    *,
    simulations: int | None = None,
    rules: Rules | None = None,
    size: int | tuple[int, int] | None = None,
    komi: float | None = None,
    resign: float = 0.02,
    lag: float = 0.5,
    seed: int | None = None,
    version: str | None = None,
    name: str = "jaxgo",
    finish: bool = True,
) -> None:
    """Answer GTP commands until `quit` or the end of the input.

    Args:
        source: The commands.
        sink: The answers.
        player: A player, or a SPEC, which is made anew for each board; see `jaxgo.players.make`.
        simulations: For each move, unless the SPEC has its own. A clock may cut them short.
        rules: The rules, and the board until `boardsize`. Until somebody names rules, the engine
            keeps to the Chinese ones, and accepts any move that some rule set allows.
        size: The board, if `rules` is not given; by default the player's own, or else 19x19.
        komi: Until the command `komi`; by default that of a run's snapshot, or else 7.5.
        resign: Resign when the win rate stays under this.
        lag: The seconds kept in hand on the clock.
        seed: Makes games with no clock repeatable.
        version: The answer to `version`, in place of the package's.
        name: The answer to `name`.
        finish: Wait for a compilation under way before returning. Python cannot shut down
            safely during one, so without this, leave by `os._exit`.

    Raises:
        ValueError: An argument is bad. No command raises anything.
    """
    komi = spec.komi_of(player) if komi is None else komi
    is_named = rules is not None
    rules = rules or Rules.named("chinese", (spec.board_of(player) or 19) if size is None else size)
    if not 0 <= resign < 1:
        raise ValueError(f"resign is a win rate from 0 to below 1, not {resign}")
    for option, value in (("lag", lag), ("simulations", simulations), ("seed", seed)):
        if value is not None and not 0 <= value < math.inf:
            raise ValueError(f"{option} must be 0 or more, not {value}")
    if not math.isfinite(komi or 0):
        raise ValueError(f"komi must be a finite number, not {komi}")
    # The default and a user's function depend on a board that may not be known yet.
    if spec.is_python(player) and size is None:
        spec.read(str(player), rules, simulations=simulations)
    elif player != "best":
        make(player, rules, simulations=simulations)
    random = np.random.default_rng(seed)
    session = Session(player, rules, simulations, resign, lag, random, komi, is_named)
    try:
        _Server(Wire(source, sink), session, name, version).run()
    finally:
        session.engines.close(wait=finish)


class _Server:
    def __init__(self, wire: Wire, session: Session, own_name: str, version: str | None) -> None:
        self._wire, self._session = wire, session
        self._handlers: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: own_name,
            "version": lambda: version or importlib.metadata.version("jaxgo"),
            "known_command": lambda name: str(name in self._handlers).lower(),
            "list_commands": lambda: "\n".join(sorted(self._handlers)),
            "quit": lambda *_: None,
        }
        for name, handler in commands.COMMANDS.items():
            self._handlers[name] = functools.partial(handler, session)
        for dialect in ("lz", "kata"):
            self._handlers[f"{dialect}-analyze"] = functools.partial(self._analyse, dialect)
            self._handlers[f"{dialect}-genmove_analyze"] = functools.partial(self._genmove, dialect)

    def run(self) -> None:
        while command := self._wire.next_command():
            try:
                if command.name not in self._handlers:
                    raise ValueError("unknown command")
                text = commands.call(self._handlers[command.name], *command.arguments)
            except BrokenPipeError:
                raise
            except Exception as error:  # No input may end a game.
                if not isinstance(error, ValueError) or self._wire.is_streaming:
                    print(f"jaxgo gtp: {command.name}: {error!r}", file=sys.stderr)
                self._wire.answer(" ".join(str(error).split())[:500] or "failed", is_success=False)
            else:
                self._wire.answer(text)
                if command.name == "quit":
                    return

    def _analyse(self, dialect: str, *arguments: str) -> None:
        wire, session = self._wire, self._session
        request = Request(session.game, dialect == "kata").read(list(arguments))
        engine = session.engine().analyst
        wire.start_stream()
        limit = Limit(endless=True, stop=wire.has_input, bans=request.bans)
        for analysis in engine.analyse(request.game, session.random, limit, request.interval):
            if line := request.line(analysis):
                wire.stream(line)
        wire.wait_for_input()

    def _genmove(self, dialect: str, *arguments: str) -> str:
        wire, session = self._wire, self._session
        request = Request(session.game, dialect == "kata").read(list(arguments))
        request.may_play_out = not session.clocks  # On a clock there is no time to compile that.
        colour, is_due, best = request.game.to_play, every(request.interval), -1

        def report(thought: Thought) -> None:
            nonlocal best
            # The answer begins with the first report, so that a failure before it can still say so.
            if line := request.line(analysis := Analysis.of(thought)):
                best = analysis.candidates[0].move
                wire.stream(line)

        try:
            move, thought = session.generate(
                colour, request.bans, on_thought=lambda each: report(each) if is_due() else None
            )
        except Exception as error:
            if isinstance(error, BrokenPipeError) or not wire.is_streaming:
                raise
            # It is too late to fail, so the best move that was reported stands.
            print(f"jaxgo gtp: {error!r}", file=sys.stderr)
            session.play(colour, move := best)
        else:
            report(thought)
        wire.start_stream()
        return f"play {commands.move_text(session, move)}"
