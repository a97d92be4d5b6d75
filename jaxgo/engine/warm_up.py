"""Compiling all that a game will need on a second thread, so that a clock need not wait for it."""

import contextlib
import copy
import enum
import sys
import threading
import time
from collections.abc import Callable, Iterator

import jax

from jaxgo.engine import instinct
from jaxgo.engine.ending import Ending
from jaxgo.engine.transcript import Transcript
from jaxgo.go.rules import BLACK, Rules
from jaxgo.players import Player

_SILENCE = 2.0  # seconds of waiting, after which it says why
_GRACE = 0.5  # seconds for a controller to change the board or the rules, before more is compiled
_MOMENT = 0.02  # seconds, for which a clock always has time in hand


class Stage(enum.IntEnum):
    """What has been compiled, in order."""

    NOTHING = 0
    POLICY = 1
    SEARCH = 2
    COUNT = 3
    TREE_REUSE = 4


class WarmUp:
    """A twin of the player rehearses a move. `seconds` is what each stage last took to run."""

    def __init__(self, player: Player, rules: Rules) -> None:
        self.stage, self.seconds = Stage.NOTHING, dict.fromkeys(Stage, 0.0)
        # Tracing holds the interpreter's lock, so the later stages give way to a search.
        self.may_go_on, self._is_needed = threading.Event(), threading.Event()
        self.may_go_on.set()
        self._rules, self._is_closed, self._has_said = rules, False, False
        twin = copy.copy(player)
        twin.forget()
        self._thread = threading.Thread(target=self._run, args=(twin,))
        self._thread.start()

    def wait(self, stage: Stage, gives_up: Callable[[], bool]) -> bool:
        """Whether the stage was reached before `gives_up` said so."""
        start = time.monotonic()
        if stage > Stage.SEARCH:
            self._is_needed.set()
        while self.stage < stage and not gives_up():
            self._thread.join(0.005)
            if time.monotonic() > start + _SILENCE and not self._has_said:
                self._has_said = True
                print("jaxgo: compiling for {}x{}...".format(*self._rules.size), file=sys.stderr)
        return self.stage >= stage

    def fits(self, stage: Stage, deadline: float) -> bool:
        """Whether the stage is ready, and would be done in time."""
        if self.seconds[stage] <= max(deadline - time.monotonic(), _MOMENT):
            return self.stage >= stage
        self.seconds[stage] *= 0.9  # One slow move must not rule it out for good.
        return False

    @contextlib.contextmanager
    def timing(self, stage: Stage) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds[stage] = time.monotonic() - start

    def close(self, wait: bool) -> None:
        self._is_closed = True
        self.may_go_on.set()
        self._is_needed.set()
        if wait:
            self._thread.join()

    def _run(self, twin: Player) -> None:
        try:
            for stage in self._rehearse(twin):
                self.stage = stage
                if self._is_closed:
                    return
        except Exception as error:  # The move that needs the same will meet it, and report it.
            print(f"jaxgo: {error}", file=sys.stderr)
        finally:
            self.stage = max(Stage)

    def _rehearse(self, twin: Player) -> Iterator[Stage]:
        board, key = Transcript(self._rules, 7.5).board(), jax.random.key(0)
        # Every move needs these, so they must not be compiled on the clock beside a search.
        instinct.effects(board.after((BLACK, 0)).turned(BLACK).state)
        yield Stage.NOTHING
        thoughts = twin.think(key, board.state)
        thought = next(thoughts)
        yield Stage.POLICY
        if (deeper := next(thoughts, None)) is None:
            with self.timing(Stage.POLICY):  # It thinks in one piece, which may take long.
                next(twin.think(key, board.state))
        yield Stage.SEARCH
        self.may_go_on.wait()
        self._is_needed.wait(_GRACE)
        yield Stage.SEARCH
        Ending(board.state, board.view)
        yield Stage.COUNT
        (deeper or thought).candidates()
        next(twin.think(key, board.state))
