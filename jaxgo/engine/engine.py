"""A player on one board, which moves and analyses in any game that it is shown."""

import collections
import functools
import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from jaxgo.engine import instinct
from jaxgo.engine.board import Board
from jaxgo.engine.clock import Allowance
from jaxgo.engine.ending import RESIGN, Ending, choose, is_hopeless
from jaxgo.engine.remote import Remote
from jaxgo.engine.search import Analysis, Limit, reports, search
from jaxgo.engine.transcript import Transcript
from jaxgo.engine.warm_up import Stage, WarmUp
from jaxgo.go.rules import Rules
from jaxgo.players import Player, Thought, make
from jaxgo.players.spec import Spec

_PATIENCE = 3600.0  # seconds for an outside program's answer


class Engine:
    """A SPEC's player, which starts to compile at once, or its outside program."""

    def __init__(self, spec: Spec, rules: Rules, simulations: int | None = None) -> None:
        self._rules, made = rules, make(spec, rules, simulations=simulations)
        self.player = made if isinstance(made, Player) else Remote(made, _PATIENCE)
        if isinstance(made, Player):
            self._warm_up = WarmUp(made, rules)

    @functools.cached_property
    def analyst(self) -> "Engine":
        """The player's own search, or else the default player's."""
        own = self.player.analyst() if isinstance(self.player, Player) else None
        return self if own is self.player else Engine(own or "best", self._rules)

    def prepare(self, stop: Callable[[], bool]) -> bool:
        """Wait until it can search, unless `stop` says not to."""
        return isinstance(self.player, Remote) or self._warm_up.wait(Stage.SEARCH, stop)

    def analyse(
        self, game: Transcript, random: np.random.Generator, limit: Limit, interval: float
    ) -> Iterator[Analysis]:
        """A report now and then, and one at the end. Asked again, it goes on from there."""
        player = self.analyst.player
        assert isinstance(player, Player)
        if self.analyst.prepare(limit.stop) and not limit.stop():
            state = game.open_board().state
            yield from reports(search(player, state, _seed(random), limit), interval)

    def move(
        self,
        game: Transcript,
        random: np.random.Generator,
        limit: Limit,
        *,
        win_rates: Sequence[float] = (),
        resign: float = 0.0,
        cleanup: bool = False,
        on_thought: Callable[[Thought], object] = bool,
    ) -> tuple[int, Thought]:
        """A legal move or `RESIGN` for the side to play, and the thought behind it.

        Args:
            game: Nothing is played in it.
            random: For the search.
            limit: Time lifts the player's own number of simulations, unless its SPEC sets that.
            win_rates: The mover's, at its moves before this one.
            resign: The win rate under which it gives up.
            cleanup: Whether the game will be counted as it stands.
            on_thought: Told of each as it comes.
        """
        start, board, player = time.monotonic(), game.open_board(), self.player
        if limit.bans is not None:
            board = board._replace(view=board.view.only(limit.bans[int(game.to_play < 0)] == 0))
        if isinstance(player, Remote):
            if limit.bans is not None:  # GTP has no common way to pass them on.
                return self.analyst.move(game, random, limit, on_thought=on_thought)
            move = player.move(game, board.view.legal, cleanup, limit.clock)
            return move, Thought(np.zeros(game.rules.num_moves), math.nan)
        warm_up, view = self._warm_up, board.view
        allowance = limit.clock.allowance(view.stones) if limit.clock else Allowance()
        latest = start + allowance.waiting

        def count() -> Ending | None:
            warm_up.wait(Stage.COUNT, _by(latest, limit))
            if not warm_up.fits(Stage.COUNT, latest):
                return None
            with warm_up.timing(Stage.COUNT):
                return Ending(board.state, view)

        thought = None
        try:
            warm_up.may_go_on.clear()
            for thought in self._thoughts(player, board, random, limit, allowance, latest):
                on_thought(thought)
        finally:
            warm_up.may_go_on.set()
        thought = thought or Thought(instinct.scores(board.state, random), math.nan)
        move = choose(player, game.rules, thought, view, count, cleanup)
        may_resign = not cleanup and limit.bans is None and move != game.rules.pass_move
        if may_resign and is_hopeless([*win_rates, thought.win_rate], resign, view, game.handicap):
            move = RESIGN
        return move, thought

    def close(self, wait: bool = False) -> None:
        """With `wait`, for a compilation under way. Any thread may call it."""
        if isinstance(self.player, Remote):
            self.player.close()
        else:
            self._warm_up.close(wait)
        if (analyst := vars(self).get("analyst", self)) is not self:
            analyst.close(wait)

    def _thoughts(
        self,
        player: Player,
        board: Board,
        random: np.random.Generator,
        limit: Limit,
        allowance: Allowance,
        latest: float,
    ) -> Iterator[Thought]:
        """Those that are compiled, and that there is time for."""
        warm_up = self._warm_up
        # A network's policy can play until its search is ready, so only that is worth a long wait.
        warm_up.wait(Stage.POLICY if player.network else Stage.SEARCH, _by(latest, limit))
        now = time.monotonic()
        deadline = min(now + allowance.thinking, latest) - warm_up.seconds[Stage.COUNT]
        can_search = warm_up.wait(Stage.SEARCH, _by((now + deadline) / 2, limit))
        if not warm_up.fits(Stage.POLICY, latest):
            return
        if limit.clock and warm_up.stage < Stage.TREE_REUSE:
            player.forget()
        if (limit.clock or limit.seconds < math.inf) and not player.is_capped:
            limit = limit._replace(endless=True)
        thoughts = search(player, board.state, _seed(random), limit)
        with warm_up.timing(Stage.POLICY):
            thought: Thought | None = next(thoughts)
        seconds = 0.0
        while thought:
            yield thought
            if not can_search or (began := time.monotonic()) + 2 * seconds > deadline:
                return
            thought = next(thoughts, None)
            seconds = time.monotonic() - began


class Engines:
    """The few that were used last. Each may hold a tree, a thread or a process."""

    def __init__(self, most: int) -> None:
        self._most, self._engines = most, collections.OrderedDict[Hashable, Engine]()

    def get(self, name: str, spec: Spec, rules: Rules, simulations: int | None) -> Engine:
        if (key := (name, rules)) not in self._engines:
            self._engines[key] = Engine(spec, rules, simulations)
        self._engines.move_to_end(key)
        if len(self._engines) > self._most:
            self._engines.popitem(last=False)[1].close()
        return self._engines[key]

    def close(self, wait: bool) -> None:
        for engine in list(self._engines.values()):
            engine.close(wait)


def _by(deadline: float, limit: Limit) -> Callable[[], bool]:
    return lambda: time.monotonic() > deadline or limit.stop()


def _seed(random: np.random.Generator) -> int:
    return int(random.integers(2**31))
