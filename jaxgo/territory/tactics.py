"""Whether living stones can be captured for want of liberties, by lambda search (Thomsen, 2000).

An attack of order 1 is a run of ataris that ends in a capture. One of order 2 may also use moves
that threaten such a run.
"""

import dataclasses

import numpy as np

from jaxgo.go.rules import BLACK, WHITE
from jaxgo.territory.bitsets import BitGrid, bits, each_point

_LONGEST = 5  # threats of one order in a row
_MOST_TRIES = 5000  # moves in one reading; past them, the attack has failed


@dataclasses.dataclass(frozen=True)
class Position:
    """Stones, of which some are dead. A move is a point's index, as everywhere."""

    grid: BitGrid
    stones: dict[int, int]  # by colour
    dead: int

    @classmethod
    def of(cls, stones: np.ndarray, dead: np.ndarray) -> "Position":
        grid = BitGrid.of(stones.shape)
        return cls(grid, {each: bits(stones == each) for each in (BLACK, WHITE)}, bits(dead))

    def after(self, move: int, colour: int) -> "Position":
        """A suicide changes nothing."""
        before = self.stones[colour], self.stones[-colour], 0
        own, other, _ = self.grid.play(*before[:2], self.grid.point(move)) or before
        return Position(self.grid, {colour: own, -colour: other}, self.dead & (own | other))

    def attack(self, colour: int, order: int = 1, near: int | None = None) -> int | None:
        """A move with which the opponent captures living stones of `colour`, if there is one.

        With `near`, the attack must start on a block within two steps of that point.
        """
        own, other = self.stones[colour], self.stones[-colour]
        reading = _Reading(self.grid, own & ~self.dead, other & ~self.dead)
        point = reading.attack(other, own, 0, 0 if near is None else self.grid.point(near), order)
        return self.grid.moves(point)[0] if point else None

    def is_safe(self, move: int, colour: int, order: int = 1) -> bool:
        """Whether a move leaves no stones near it to be taken, as filling a seki would."""
        return self.after(move, colour).attack(colour, order, move) is None


@dataclasses.dataclass
class _Reading:
    grid: BitGrid
    prey: int
    wall: int  # the attacker's living stones. A capture that does not reach them gains nothing
    tries: int = 0

    def attack(
        self, own: int, other: int, ko: int, played: int, order: int, length: int = _LONGEST
    ) -> int:
        """The attacker's winning point, or 0. The fight stays near the points `played` so far."""
        grid = self.grid
        field = grid.around(grid.around(played)) or grid.points
        weak = self._liberties(field, other, own, order + 1)
        for point in each_point((each for each in weak if each.bit_count() == 1), ko):
            if self._wins_stones(own, other, point):
                return point
        if not (order and length) or self.tries > _MOST_TRIES:
            return 0
        if order > 1:
            if point := self.attack(own, other, ko, played, order - 1):
                return point
            weak += self._liberties(played, own, other, 2)
        for point in each_point(weak, ko):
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
        answers = [*self._liberties(played, own, other, 1), threat]
        answers += self._liberties(field, own, other, order + 1)
        answers += self._liberties(field, other, own, order + 1)
        return all(
            self.attack(after[1], after[0], after[2], played | point, order, length - 1)
            for point in each_point(answers, ko)
            if (after := self._play(other, own, point))
        )

    def _wins_stones(self, own: int, other: int, point: int) -> bool:
        grid = self.grid
        own, left, _ = grid.play(own, other, point) or (own, other, 0)
        taken = other ^ left
        if not (taken & self.prey and grid.around(taken) & self.wall & own):
            return False
        block = grid.flood(point, own)
        is_snapback = block != point and grid.around(block) & ~(own | left) == taken
        return taken.bit_count() > 1 or not is_snapback

    def _play(self, own: int, other: int, point: int) -> tuple[int, int, int] | None:
        self.tries += 1
        return self.grid.play(own, other, point)

    def _liberties(self, seeds: int, own: int, other: int, most: int) -> list[int]:
        """Those of each block at the seeds that has no more than `most`, the weakest first."""
        found = (self.grid.around(block) & ~(own | other) for block in self.grid.blocks(seeds, own))
        return sorted((each for each in found if each.bit_count() <= most), key=int.bit_count)
