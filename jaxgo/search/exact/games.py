"""What an exact search needs to know of a game, and what it finds."""

import abc
import dataclasses
import math
from collections.abc import Container, Hashable, Iterable, Sequence
from typing import Any


class TwoPlayerGame(abc.ABC):
    """A finite zero-sum game in which two players take turns.

    A subclass needs the first four methods. Nodes and moves may be anything but None. Values are
    for the player to move.
    """

    @abc.abstractmethod
    def root(self) -> Any:
        """The node to search from."""

    @abc.abstractmethod
    def is_over(self, node: Any) -> bool:
        """Whether the game has ended."""

    @abc.abstractmethod
    def children(self, node: Any) -> Sequence[tuple[Any, Any]]:
        """Each move with the node that it leads to, the likeliest first."""

    @abc.abstractmethod
    def value(self, node: Any) -> float:
        """The result of a finished game, or an estimate for one that is not."""

    def bounds(self, node: Any) -> tuple[float, float]:
        """The least and the most that an unfinished game can be worth, whatever came before."""
        return -math.inf, math.inf

    def key(self, node: Any) -> Hashable:
        """Nodes with one key share a place in the transposition table."""
        return node

    def position(self, node: Any) -> Hashable | None:
        """What no move may bring back, in a game with a rule such as superko."""
        return None

    def may_repeat(self, move: Any) -> bool:
        """Whether the move is exempt from that rule. Every unfinished node must then have one."""
        return False

    def earlier(self) -> Iterable[Hashable]:
        """The positions that came before the root."""
        return ()


@dataclasses.dataclass(frozen=True)
class Solution:
    """What a search found. Values are for the player to move, except from `solve`.

    Attributes:
        value: The value under best play. Unless it is `proved`, it rests on estimates.
        lower: The value is proved to be at least this.
        upper: The value is proved to be at most this.
        best_moves: Moves that reach `value`; none if the game is over.
        line: Best play by both sides, as far as the search knows it.
        nodes: How many nodes were searched.
        depth: How many moves ahead the search looked; None for no limit.
        has_every_move: Whether every other move is proved to be worse than `best_moves`.
    """

    value: float
    lower: float
    upper: float
    best_moves: tuple[Any, ...]
    line: tuple[Any, ...]
    nodes: int
    depth: int | None
    has_every_move: bool = False

    @property
    def proved(self) -> bool:
        return self.lower == self.upper


def legal_children(
    game: TwoPlayerGame, node: Any, past: Container[Hashable]
) -> list[tuple[Any, Any]]:
    """The children that repeat no position of the past."""
    legal = [
        (move, child)
        for move, child in game.children(node)
        if game.position(child) is None or game.position(child) not in past or game.may_repeat(move)
    ]
    if not legal:
        raise stuck(node)
    return legal


def stuck(node: Any) -> ValueError:
    return ValueError(f"the game is not over at {node!r}, but it has no legal move")


def horizon(depth: int | None) -> float:
    if depth is not None and depth < 1:
        raise ValueError(f"depth must be at least 1, not {depth}")
    return math.inf if depth is None else depth
