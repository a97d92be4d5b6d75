"""The searches that look at every line."""

import math
from collections.abc import Hashable
from typing import Any

from jaxgo.search.exact.games import Solution, TwoPlayerGame, horizon, legal_children

_Found = tuple[float, tuple[Any, ...]]  # a value, and the line that leads to it
_Past = frozenset[Hashable]


def minimax(game: TwoPlayerGame, depth: int | None = None) -> Solution:
    """One player takes the largest value and the other the smallest, `depth` moves ahead."""
    walk = _Walk(game, depth)

    def largest(node: Any, left: float, past: _Past) -> _Found:
        if walk.stops_at(node, left):
            return game.value(node), ()
        past |= {game.position(node)}
        found = [(m, smallest(n, left - 1, past)) for m, n in legal_children(game, node, past)]
        move, (value, line) = max(found, key=lambda each: each[1][0])
        return value, (move, *line)

    def smallest(node: Any, left: float, past: _Past) -> _Found:
        if walk.stops_at(node, left):
            return -game.value(node), ()
        past |= {game.position(node)}
        found = [(m, largest(n, left - 1, past)) for m, n in legal_children(game, node, past)]
        move, (value, line) = min(found, key=lambda each: each[1][0])
        return value, (move, *line)

    return walk.solution(*largest(game.root(), horizon(depth), frozenset(game.earlier())))


def negamax(game: TwoPlayerGame, depth: int | None = None) -> Solution:
    """`minimax` in one function: a move is worth minus what it leaves the opponent."""
    walk = _Walk(game, depth)

    def best(node: Any, left: float, past: _Past) -> _Found:
        if walk.stops_at(node, left):
            return game.value(node), ()
        past |= {game.position(node)}
        found = [(m, best(n, left - 1, past)) for m, n in legal_children(game, node, past)]
        move, (value, line) = min(found, key=lambda each: each[1][0])
        return -value, (move, *line)

    return walk.solution(*best(game.root(), horizon(depth), frozenset(game.earlier())))


class _Walk:
    """Counts the nodes, and notes whether a line was cut short."""

    def __init__(self, game: TwoPlayerGame, depth: int | None) -> None:
        self._game, self._depth = game, depth
        self._nodes, self._has_guessed = 0, False

    def stops_at(self, node: Any, left: float) -> bool:
        self._nodes += 1
        if self._game.is_over(node):
            return True
        self._has_guessed |= left == 0
        return left == 0

    def solution(self, value: float, line: tuple[Any, ...]) -> Solution:
        lower, upper = (-math.inf, math.inf) if self._has_guessed else (value, value)
        return Solution(value, lower, upper, line[:1], line, self._nodes, self._depth)
