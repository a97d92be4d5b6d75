"""Whether living stones can be captured for want of liberties, by lambda search (Thomsen, 2000).

An attack of order 1 is a run of ataris that ends in a capture. One of order 2 may also use moves
that threaten such a run. Each takes a few dozen moves that depend on one another, so they are read
on the host, where a set of points is the bits of one integer.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from jaxgo.go.rules import BLACK, WHITE

_LONGEST = 5  # threats of one order in a row
_MOST_TRIES = 5000  # moves in one reading; past them, the attack has failed


@dataclasses.dataclass(frozen=True)
class Position:
    """Stones, of which some are dead. A move is a point's index, as everywhere."""

    grid: "_Grid"
    stones: dict[int, int]  # by colour
    dead: int

    @classmethod
    def of(cls, stones: np.ndarray, dead: np.ndarray) -> "Position":
        grid = _Grid(stones.shape[1] + 1, _bits(np.ones(stones.shape, bool)))
        return cls(grid, {each: _bits(stones == each) for each in (BLACK, WHITE)}, _bits(dead))

    def after(self, move: int, colour: int) -> "Position":
        """The move must be legal."""
        own, other = self.stones[colour] | self.grid.point(move), self.stones[-colour]
        other &= ~(taken := self.grid.captured(own, other, self.grid.point(move)))
        return Position(self.grid, {colour: own, -colour: other}, self.dead & ~taken)

    def attack(self, colour: int, order: int = 1, near: int | None = None) -> int | None:
        """A move with which the opponent captures living stones of `colour`, if there is one.

        With `near`, the attack must start on a block within two steps of that point.
        """
        own, other = self.stones[colour], self.stones[-colour]
        reading = _Reading(self.grid, own & ~self.dead, other & ~self.dead)
        point = reading.attack(other, own, 0, 0 if near is None else self.grid.point(near), order)
        return self.grid.move(point) if point else None

    def is_safe(self, move: int, colour: int, order: int = 1) -> bool:
        """Whether a move leaves no stones near it to be taken, as filling a seki would."""
        return self.after(move, colour).attack(colour, order, move) is None


@dataclasses.dataclass(frozen=True)
class _Grid:
    width: int  # with a column of border, so that no shift wraps round
    points: int

    def point(self, move: int) -> int:
        return 1 << (move + move // (self.width - 1))

    def move(self, point: int) -> int:
        return (place := point.bit_length() - 1) - place // self.width

    def around(self, x: int) -> int:
        return (x | x << 1 | x >> 1 | x << self.width | x >> self.width) & self.points

    def blocks(self, seeds: int, stones: int) -> Iterator[int]:
        seeds &= stones
        while block := seeds & -seeds:
            while (more := self.around(block) & stones) != block:
                block = more
            seeds &= ~block
            yield block

    def liberties(self, seeds: int, own: int, other: int, most: int) -> list[int]:
        """Those of each block at the seeds that has no more than `most`, the weakest first."""
        found = (self.around(block) & ~(own | other) for block in self.blocks(seeds, own))
        return sorted((each for each in found if each.bit_count() <= most), key=int.bit_count)

    def captured(self, own: int, other: int, point: int) -> int:
        blocks = self.blocks(self.around(point), other)
        return sum(block for block in blocks if not self.around(block) & ~(own | other))


@dataclasses.dataclass
class _Reading:
    grid: _Grid
    prey: int
    wall: int  # the attacker's living stones. A capture that does not reach them gains nothing
    tries: int = 0

    def attack(
        self, own: int, other: int, ko: int, played: int, order: int, length: int = _LONGEST
    ) -> int:
        """The attacker's winning point, or 0. The fight stays near the points `played` so far."""
        grid = self.grid
        field = grid.around(grid.around(played)) or grid.points
        weak = grid.liberties(field, other, own, order + 1)
        for point in _each((each for each in weak if each.bit_count() == 1), ko):
            if self._wins_stones(own, other, point):
                return point
        if not (order and length) or self.tries > _MOST_TRIES:
            return 0
        if order > 1:
            if point := self.attack(own, other, ko, played, order - 1):
                return point
            weak += grid.liberties(played, own, other, 2)
        for point in _each(weak, ko):
            after = self._play(own, other, point)
            if after and self._is_lost(*after, played | point | other ^ after[1], order, length):
                return point
        return 0

    def _is_lost(self, own: int, other: int, ko: int, played: int, order: int, length: int) -> bool:
        """Whether the attacker's last move was a threat that no answer meets."""
        if not (threat := self.attack(own, other, 0, played, order - 1)):
            return False
        grid = self.grid
        near = grid.around(played | threat)
        # A block can also gain liberties by a capture at its far end.
        field = grid.around(near | sum(grid.blocks(near, other)))
        answers = [*grid.liberties(played, own, other, 1), threat]
        answers += grid.liberties(field, own, other, order + 1)
        answers += grid.liberties(field, other, own, order + 1)
        return all(
            self.attack(after[1], after[0], after[2], played | point, order, length - 1)
            for point in _each(answers, ko)
            if (after := self._play(other, own, point))
        )

    def _wins_stones(self, own: int, other: int, point: int) -> bool:
        grid, own = self.grid, own | point
        taken = grid.captured(own, other, point)
        if not (taken & self.prey and grid.around(taken) & self.wall & own):
            return False
        [block] = grid.blocks(point, own)
        is_snapback = block != point and grid.around(block) & ~(own | other ^ taken) == taken
        return taken.bit_count() > 1 or not is_snapback

    def _play(self, own: int, other: int, point: int) -> tuple[int, int, int] | None:
        """Both sides' stones and the point of a ko; None for a suicide."""
        self.tries += 1
        own |= point
        other ^= (taken := self.grid.captured(own, other, point))
        [block] = self.grid.blocks(point, own)
        if not (liberties := self.grid.around(block) & ~(own | other)):
            return None
        is_ko = block == point and liberties == taken and taken.bit_count() == 1
        return own, other, taken if is_ko else 0


def _each(sets: Iterable[int], skipped: int) -> Iterator[int]:
    """The points of the sets, in order and once each."""
    for points in sets:
        points, skipped = points & ~skipped, skipped | points
        while point := points & -points:
            yield point
            points ^= point


def _bits(mask: np.ndarray) -> int:
    packed = np.packbits(np.pad(mask, [(0, 0), (0, 1)]), bitorder="little")
    return int.from_bytes(packed.tobytes(), "little")
