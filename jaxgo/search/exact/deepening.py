"""Iterative deepening: a search that always has an answer, and stops when it has a proof."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args

from jaxgo.search.exact.games import Solution, TwoPlayerGame, horizon, legal_children
from jaxgo.search.exact.pruning import TABLE_SIZE, Root, Searcher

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
    run = _Run(game, method, table, int(min(horizon(depth), _DEEPEST)), seconds, on_progress)
    if game.is_over(game.root()):
        return dataclasses.replace(run.so_far(), nodes=1, has_every_move=True)
    with contextlib.suppress(_Stop):
        run.prove_value()
        if explain:
            run.prove_line()
            run.sort_moves()
    return run.so_far()


class _Stop(Exception):
    """The time or the depth has run out."""


class _Run:
    def __init__(
        self,
        game: TwoPlayerGame,
        method: Method,
        table: int,
        deepest: int,
        seconds: float | None,
        on_progress: Callable[[Solution], None] | None,
    ) -> None:
        self._game, self._root = game, Root(game, game.root())
        self._searcher = Searcher(game, table, scouts=method == "scout")
        self._method, self._deepest, self._on_progress = method, deepest, on_progress
        self._reported = time.monotonic()
        self._deadline = math.inf if seconds is None else self._reported + seconds
        self._last = Solution(0.0, -math.inf, math.inf, (), (), 0, 0)

    def so_far(self) -> Solution:
        """The last finished search, with whatever has been proved since."""
        root, last = self._root, self._last
        is_sure = root.sure_move is not None and root.lower >= last.value
        if is_sure and last.best_moves[:1] != (root.sure_move,):
            last = dataclasses.replace(last, best_moves=(root.sure_move,), line=(root.sure_move,))
        value, nodes = min(max(last.value, root.lower), root.upper), self._searcher.nodes
        return dataclasses.replace(
            last, value=value, lower=root.lower, upper=root.upper, nodes=nodes
        )

    def prove_value(self) -> None:
        root = self._root
        for depth, value, move in self._deepen(root, 0.0):
            line = self._searcher.line(root, move, depth)
            self._update(value=value, best_moves=(move,), line=line, depth=depth)
            self._searcher.pause = self._pause
            if root.lower == root.upper and root.sure_move is not None:
                self._last = self.so_far()
                return

    def prove_line(self) -> None:
        """Follow moves that keep the value, until the game ends or its bounds meet."""
        game, path, now = self._game, self._searcher.path, self._root
        line: list[Any] = []
        while True:
            line.append(now.sure_move)
            self._last = dataclasses.replace(self._last, line=tuple(line))
            path.enter(game.position(now.node))
            child = next(n for m, n in game.children(now.node) if m == now.sure_move)
            now, value = Root(game, child), -now.lower
            if now.lower == now.upper:
                break
            now.lower = now.upper = value
            next(_ for _ in self._deepen(now, value) if now.sure_move is not None)
        for _ in line:
            path.leave()

    def sort_moves(self) -> None:
        """Prove of each other move that it is as good as the best, or that it is worse."""
        game, path, root = self._game, self._searcher.path, self._root
        path.enter(game.position(root.node))
        for move, child in legal_children(game, root.node, path.positions):
            if move != root.sure_move and self._is_at_most(Root(game, child), -root.lower):
                self._update(best_moves=(*self._last.best_moves, move))
        self._update(has_every_move=True)

    def _is_at_most(self, root: Root, value: float) -> bool:
        # A null window would settle for any move that seems good enough, and never finish a game.
        steps = self._deepen(root, value)
        while root.lower <= value < root.upper:
            next(steps)
        return root.upper <= value

    def _deepen(self, root: Root, value: float) -> Iterator[tuple[int, float, Any]]:
        for depth in range(1, self._deepest + 1):
            self._searcher.table.forget_guesses()
            if self._method == "mtdf":
                value, move = self._searcher.close_in(root, depth, value)
            else:
                value, move = self._searcher.within(root, depth)
            yield depth, value, move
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
