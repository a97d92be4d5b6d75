"""Sets of points as the bits of one Python integer, for reading on the host.

This is a second implementation of capture, suicide and simple ko, kept for speed. Reading is depth
first, so each move waits for the last and none can be batched. Here one takes a few microseconds,
and needs no compilation for each board size; a call to the board's `play` takes far longer.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np


@dataclasses.dataclass(frozen=True)
class BitGrid:
    """A board's geometry, and the rules of play on it."""

    width: int  # with a column of border, so that no shift wraps round
    points: int

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> "BitGrid":
        return cls(shape[1] + 1, bits(np.ones(shape, bool)))

    def point(self, move: int) -> int:
        return 1 << (move + move // (self.width - 1))

    def moves(self, points: int) -> list[int]:
        places = (point.bit_length() - 1 for point in each_point([points]))
        return [place - place // self.width for place in places]

    def around(self, x: int) -> int:
        """The points and their neighbours."""
        return (x | x << 1 | x >> 1 | x << self.width | x >> self.width) & self.points

    def flood(self, seeds: int, through: int) -> int:
        """The seeds, and all that they reach through some points."""
        while (more := seeds | self.around(seeds) & through) != seeds:
            seeds = more
        return seeds

    def blocks(self, seeds: int, stones: int) -> Iterator[int]:
        """The connected sets of `stones` that hold a seed."""
        seeds &= stones
        while seeds:
            yield (block := self.flood(seeds & -seeds, stones))
            seeds &= ~block

    def play(self, own: int, other: int, point: int) -> tuple[int, int, int] | None:
        """Both sides' stones after a move, and the point of a ko or 0. None for a suicide."""
        own, near = own | point, self.around(point)
        empty = self.points & ~(own | other)
        if taken := self._without_liberty(near, other, empty):
            is_ko = taken.bit_count() == 1 and not near & ~(other | point)
            return own, other ^ taken, taken if is_ko else 0
        return None if self._without_liberty(point, own, empty) else (own, other, 0)

    def _without_liberty(self, seeds: int, stones: int, empty: int) -> int:
        found, seeds = 0, seeds & stones
        while block := seeds & -seeds:
            while not (near := self.around(block)) & empty:
                if near & stones == block:
                    found |= block
                    break
                block = near & stones
            seeds &= ~block
        return found


def bits(mask: np.ndarray) -> int:
    """The points of bool[rows, cols]."""
    packed = np.packbits(np.pad(mask, [(0, 0), (0, 1)]), bitorder="little")
    return int.from_bytes(packed.tobytes(), "little")


def each_point(sets: Iterable[int], skipped: int = 0) -> Iterator[int]:
    """The points of the sets, in order and once each."""
    for points in sets:
        points, skipped = points & ~skipped, skipped | points
        while point := points & -points:
            yield point
            points ^= point
