"""A glance at the board, in NumPy: it needs no compilation. Legality is decided elsewhere."""

from typing import NamedTuple

import numpy as np
import scipy  # `ndimage` loads on first use, which a first move can do without

from jaxgo.go.rules import BLACK, EMPTY, WHITE
from jaxgo.players.view import View


class Effect(NamedTuple):
    """What a stone would do."""

    taken: int  # enemy stones
    saved: int  # friendly stones that it joins in atari
    size: int  # of its chain
    liberties: int  # of its chain, not counting those that a capture opens

    @property
    def is_self_atari(self) -> bool:
        return self.liberties <= 1 and not self.taken


class Chains:
    """The chains of a position, with their liberties."""

    def __init__(self, stones: np.ndarray) -> None:
        black, count = scipy.ndimage.label(stones == BLACK)
        white, _ = scipy.ndimage.label(stones == WHITE)
        self.labels = np.where(white > 0, white + count, black)  # 0 on empty points
        self._shape, self._stones = stones.shape, stones.ravel().tolist()
        self._labels = self.labels.ravel().tolist()
        self._sizes = np.bincount(self.labels.ravel()).tolist()
        self._liberties: list[set[int]] = [set() for _ in self._sizes]
        for point in np.flatnonzero(stones == EMPTY).tolist():
            for near in self._beside(point):
                self._liberties[self._labels[near]].add(point)

    def liberties(self) -> np.ndarray:
        """int[rows, cols]: those of the chain on each stone."""
        return np.array([len(points) for points in self._liberties])[self.labels]

    def effect(self, colour: int, point: int) -> Effect:
        beside = self._beside(point)
        friends, enemies = (
            {self._labels[near] for near in beside if self._stones[near] == side}
            for side in (colour, -colour)
        )
        liberties = {near for near in beside if self._stones[near] == EMPTY}
        liberties.update(*(self._liberties[chain] for chain in friends))
        taken, saved = (
            sum(self._sizes[chain] for chain in chains if len(self._liberties[chain]) == 1)
            for chains in (enemies, friends)
        )
        size = 1 + sum(self._sizes[chain] for chain in friends)
        return Effect(taken, saved, size, len(liberties - {point}))

    def _beside(self, point: int) -> list[int]:
        (rows, cols), (row, col) = self._shape, divmod(point, self._shape[1])
        steps = ((-cols, row > 0), (cols, row < rows - 1), (-1, col > 0), (1, col < cols - 1))
        return [point + step for step, is_on_board in steps if is_on_board]


def lines(shape: tuple[int, ...]) -> np.ndarray:
    """int[points]: each point's distance from the nearest edge."""
    rows, cols = np.indices(shape).reshape(2, -1)
    return np.minimum.reduce([rows, cols, shape[0] - 1 - rows, shape[1] - 1 - cols])


def scores(view: View, random: np.random.Generator) -> np.ndarray:
    """Scores for when there is no time to think: capture, escape, and keep off the edge."""
    chains = Chains(view.stones)
    worth = np.minimum(lines(view.stones.shape), 2) + random.random(view.stones.size)
    for point in np.flatnonzero(view.sensible).tolist():
        effect = chains.effect(int(view.to_play), point)
        stones = -effect.size if effect.is_self_atari else effect.taken + effect.saved
        worth[point] += 4 * stones
    return np.append(worth, -4.0)  # A pass is better than giving up two stones.


def in_seki(stones: np.ndarray, neutral: np.ndarray) -> np.ndarray:
    """bool[rows, cols]: the chains beside a neutral point that neither side dares to fill."""
    chains, shared = Chains(stones), np.zeros(stones.shape, bool)
    for point in np.flatnonzero(neutral).tolist():
        shared.flat[point] = all(chains.effect(c, point).is_self_atari for c in (BLACK, WHITE))
    return np.isin(chains.labels, chains.labels[scipy.ndimage.binary_dilation(shared)]) & (
        stones != 0
    )
