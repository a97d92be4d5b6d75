"""Iterative deepening: a search that always has an answer, and stops when it has a proof."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable
from typing import Any, Literal, get_args

from jaxgo.search.exact.games import Solution, TwoPlayerGame, horizon, legal_children
from jaxgo.search.exact.pruning import TABLE_SIZE, Searcher, below

Method = Literal["mtdf", "scout", "alpha-beta"]

_DEEPEST = 350  # a move takes two of Python's thousand frames
_REPORT_EVERY = 0.25  # seconds


def iterative_deepening(
    game: TwoPlayerGame,
    depth: int | None = None,
    *,
    seconds: float | None = None,
    method: Method = "mtdf",
    table: int = TABLE_SIZE,
    explain: bool = False,
    on_progress: Callable[[Solution], None] | None = None,
) -> Solution:
    """Search one move deeper each time, in the order that the last search found best.

    Args:
        game: The game.
        depth: The deepest search; by default, it goes on until the value is proved.
        seconds: The time limit. The search of depth 1 is always finished.
        method: The search at each depth.
        table: How many nodes the transposition table holds.
        explain: Once the value is proved, also prove the line, and which moves are best.
        on_progress: Called after each depth, and a few times a second, with the result so far.
    """
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {', '.join(get_args(Method))}; not {method!r}")
    if seconds is not None and not seconds >= 0:
        raise ValueError(f"the time limit must be 0 seconds or more, not {seconds}")
    searcher = Searcher(game, table, scouts=method == "scout")
    if game.is_over(searcher.root):
        return Solution(searcher.lower, searcher.lower, searcher.upper, (), (), 1, 0, True)
    run = _Run(searcher, int(min(horizon(depth), _DEEPEST)), seconds, on_progress)
    with contextlib.suppress(_Stop):
        run.deepen(method)
        if explain and run.so_far().proved:
            run.prove_line()
            run.sort_moves()
    return run.so_far()


class _Stop(Exception):
    """The time or the depth has run out."""


class _Run:
    def __init__(
        self,
        searcher: Searcher,
        deepest: int,
        seconds: float | None,
        on_progress: Callable[[Solution], None] | None,
    ) -> None:
        self._searcher, self._deepest, self._on_progress = searcher, deepest, on_progress
        self._reported = time.monotonic()
        self._deadline = math.inf if seconds is None else self._reported + seconds
        self._last = Solution(0.0, -math.inf, math.inf, (), (), 0, 0)

    def so_far(self) -> Solution:
        """The last finished search, with whatever has been proved since."""
        searcher, last = self._searcher, self._last
        is_sure = searcher.sure_move is not None and searcher.lower >= last.value
        if is_sure and last.best_moves[:1] != (searcher.sure_move,):
            moves = (searcher.sure_move,)
            last = dataclasses.replace(last, best_moves=moves, line=moves)
        return dataclasses.replace(
            last,
            value=min(max(last.value, searcher.lower), searcher.upper),
            lower=searcher.lower,
            upper=searcher.upper,
            nodes=searcher.nodes,
        )

    def deepen(self, method: Method) -> None:
        searcher = self._searcher
        for depth in range(1, self._deepest + 1):
            searcher.table.forget_guesses()
            if method == "mtdf":
                value, _, _, move = searcher.close_in(depth, self._last.value)
            else:
                value, _, _, move = searcher.at_root(depth, -math.inf, math.inf)
            self._update(
                value=value, best_moves=(move,), line=searcher.line(move, depth), depth=depth
            )
            if searcher.lower == searcher.upper and searcher.sure_move is not None:
                self._last = self.so_far()
                searcher.pause = self._pause
                return
            searcher.pause = self._pause

    def prove_line(self) -> None:
        """Follow moves that keep the value, until the game ends or its bounds meet."""
        searcher, game = self._searcher, self._searcher.game
        node, value, move = searcher.root, searcher.lower, searcher.sure_move
        line: list[Any] = []
        while True:
            line.append(move)
            self._last = dataclasses.replace(self._last, line=tuple(line))
            searcher.path.enter(game.position(node))
            node, value = next(n for m, n in game.children(node) if m == move), -value
            if game.is_over(node) or len(set(game.bounds(node))) == 1:
                break
            move = self._decide(node, below(value), value, needs_move=True)[1]
        for _ in line:
            searcher.path.leave()

    def sort_moves(self) -> None:
        """Prove of each other move that it is as good as the best, or that it is worse."""
        searcher, game = self._searcher, self._searcher.game
        searcher.path.enter(game.position(searcher.root))
        alpha = -searcher.lower
        for move, child in legal_children(game, searcher.root, searcher.path.positions):
            if move != searcher.sure_move and not self._decide(child, alpha, -below(-alpha))[0]:
                self._update(best_moves=(*self._last.best_moves, move))
        self._update(has_every_move=True)

    def _decide(
        self, node: Any, alpha: float, beta: float, needs_move: bool = False
    ) -> tuple[bool, Any]:
        """Whether the node is proved to be worth `beta` or more, and by which move."""
        for depth in range(1, self._deepest + 1):
            self._searcher.table.forget_guesses()
            value, low, high, move = self._searcher.search(node, depth, alpha, beta, needs_move)
            why = low if value >= beta else high
            if why and why.is_proof:
                return value >= beta, move
        raise _Stop

    def _update(self, **changes: Any) -> None:
        self._last = dataclasses.replace(self._last, **changes)
        if self._on_progress:
            self._on_progress(self.so_far())

    def _pause(self) -> None:
        now = time.monotonic()
        if now >= self._deadline:
            raise _Stop
        if now - self._reported >= _REPORT_EVERY:
            self._reported = now
            self._update()
