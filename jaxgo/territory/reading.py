"""Life and death inside a small enclosure, by reading it out.

    O O O . X O     Black has one eye, and White can fill it with a bent four. Networks take such
    . X X X X O     shapes for seki. Reading shows that White captures, even if Black starts.
    X X O O O O

Play stays inside the enclosure, so there are no ko threats, as under Japanese rules. Play that goes
round for ever captures nothing, so a seki may rest on a double ko.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jaxgo.go.rules import BLACK, WHITE
from jaxgo.territory import regions
from jaxgo.territory.bitsets import BitGrid, bits, each_point

_SURE = 0.8  # of a block's mean ownership
_LEAST_ROOM = 6  # points behind a wall that has no two eyes, for it to count as safe
_MOST_EMPTY = 9  # points in an enclosure
_MOST_POSITIONS = 5000  # in one search
_LARGEST_SACRIFICE = 6  # stones: the rabbity six. To capture more is to win the fight.
_SMALLEST_GROUP = 4  # stones. Fewer are not read if they are alone and surely dead.


class _Node(NamedTuple):
    mover: int
    own: int
    other: int
    ko: int = 0

    def stones(self, colour: int) -> int:
        return self.own if colour == self.mover else self.other


def corrected(stones: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """One board's ownership, overruled where the fate of enclosed stones can be read out."""
    life, found = regions.life(stones[None], owner[None])[0], owner.copy()
    grid = BitGrid.of(stones.shape)
    by_colour = {colour: bits(stones == colour) for colour in (BLACK, WHITE)}
    for enclosure in enclosures(grid, by_colour, bits(life > _SURE), bits(life < -_SURE)):
        before = found.copy()
        for block, is_dead in enclosure.fates():
            moves = grid.moves(block)
            found.flat[moves] = stones.flat[moves] * (-1 if is_dead else 1)
        if (before * found < 0).any():  # The empty points follow.
            alive = stones * (regions.life(stones[None], found[None]) >= 0)
            moves = grid.moves(enclosure.empty)
            found.flat[moves] = regions.owners(alive).flat[moves]
    return found


def enclosures(
    grid: BitGrid, stones: dict[int, int], alive: int, dead: int
) -> Iterator["Enclosure"]:
    """The small parts of the board that safe blocks shut in, where some stones may be lost.

    `alive` and `dead` are the stones of which the networks are sure.
    """
    empty, seen = grid.points & ~(stones[BLACK] | stones[WHITE]), 0

    def is_safe(block: int, colour: int, inside: int) -> bool:
        held = grid.flood(block, grid.points & ~inside & ~(stones[-colour] & ~dead))
        room = held & ~stones[colour]
        has_room = room.bit_count() >= _LEAST_ROOM or len(list(grid.blocks(room, room))) > 1
        return has_room and (grid.around(block) & empty & ~inside).bit_count() > 1

    def up_to_the_walls(inside: int) -> int:
        """Take in blocks until all that border it are safe. It is 0 if that takes too much."""
        while (inside & empty).bit_count() <= _MOST_EMPTY and inside != grid.points:
            weak = sum(
                block
                for colour, own in stones.items()
                for block in grid.blocks(grid.around(inside) & ~inside, own)
                if not is_safe(block, colour, inside)
            )
            if not weak:
                return inside
            inside = grid.flood(inside | weak, ~alive)
        return 0

    for seed in grid.blocks(~alive, grid.points & ~alive):
        inside = 0 if seed & seen else up_to_the_walls(seed)
        seen, unsure = seen | inside, inside & ~empty & ~alive
        is_mixed = all(inside & own for own in stones.values())
        if is_mixed or unsure & ~dead or unsure.bit_count() >= _SMALLEST_GROUP:
            yield Enclosure(grid, stones, inside)


class _TooLong(Exception):
    pass


class Enclosure:
    """Some points, with the stones of the whole board. Its target is the largest block inside."""

    def __init__(self, grid: BitGrid, stones: dict[int, int], inside: int) -> None:
        self.grid, self.stones, self.inside = grid, stones, inside
        self.empty = inside & ~(stones[BLACK] | stones[WHITE])
        found = ((block, c) for c, own in stones.items() for block in grid.blocks(inside, own))
        self.blocks = sorted(found, key=lambda each: -each[0].bit_count())
        self._large = sum(b for b, _ in self.blocks if b.bit_count() > _LARGEST_SACRIFICE)

    def fates(self) -> Iterator[tuple[int, bool]]:
        """Each block whose fate is the same whoever starts, and whether it is dead."""
        with contextlib.suppress(_TooLong):
            (target, defender), *others = self.blocks
            falls = self._capture(target, defender)
            if (is_dead := self._fate(falls)) is None:
                return
            yield target, is_dead
            is_seki, fates = False, dict[int, bool | None]()
            for block, colour in others:
                if colour == defender:
                    # Beside a living target, stones that can be taken may only be a sacrifice.
                    fate = self._fate(self._capture(block, colour))
                    fates[block] = fate if is_dead or not fate else None
                elif not is_dead:
                    # The stones share a seki, unless the target can take them and still live.
                    fates[block] = self._fate(self._capture(block, colour, unless=falls))
                    is_seki |= fates[block] is False
                elif self.grid.flood(target, self.empty | block) & block:
                    fates[block] = False
            if is_seki:  # A ko in a seki can be taken, but never won.
                fates |= {block: False for block, colour in others if self._is_ko(block, colour)}
            yield from ((block, fate) for block, fate in fates.items() if fate is not None)

    def _lives(self, block: int, own: int, other: int) -> bool:
        """Whether a block has joined a wall, or has two eyes that it alone surrounds."""
        grid, eyes = self.grid, 0
        if (chain := grid.flood(block, own)) & ~self.inside:
            return True
        rest, near = self.inside & ~chain, grid.around(chain)
        for eye in grid.blocks(rest, rest & ~grid.flood(~self.inside & grid.points, rest)):
            empty = eye & ~(own | other)
            if not eye & other:
                eyes += 1 + (empty.bit_count() > _LARGEST_SACRIFICE)
            elif not empty & ~near:
                eyes += 1
        return eyes > 1

    def _is_ko(self, block: int, colour: int) -> bool:
        own, other = self.stones[-colour], self.stones[colour]
        takes = (
            self.grid.play(own, other, p)
            for p in each_point([self.grid.around(block) & self.empty])
        )
        return any(after and after[2] == block for after in takes)

    def _fate(self, search: "_Search") -> bool | None:
        """True if the capture succeeds whoever starts, and False if it fails whoever does."""
        attacker = search.player
        if not search.wins(_Node(attacker, self.stones[attacker], self.stones[-attacker])):
            return False
        return search.wins(_Node(-attacker, self.stones[-attacker], self.stones[attacker])) or None

    def _capture(self, block: int, colour: int, unless: "_Search | None" = None) -> "_Search":
        """The game of capturing a block, at no cost of the target or of another large block."""
        grid, kept = self.grid, (self._large | self.blocks[0][0]) & self.stones[-colour]
        playable = self.inside & ~self._large
        near = grid.around(block) & playable

        def outcome(node: _Node) -> bool | None:
            if kept & ~node.stones(-colour):
                return False
            if block & ~node.stones(colour):
                return not (unless and unless.wins(node))
            is_safe = node.mover != colour and self._lives(block, node.other, node.own)
            return False if is_safe else None

        def children(node: _Node) -> Iterator[_Node]:
            mover, own, other, ko = node
            if mover == colour:  # A pass is all that a seki needs.
                yield _Node(-mover, other, own)
            for point in each_point([near, playable], own | other | ko):
                if after := grid.play(own, other, point):
                    yield _Node(-mover, after[1], after[0], after[2])
            if mover != colour:
                yield _Node(-mover, other, own)

        return _Search(-colour, children, outcome)


class _Search:
    """Whether a player can force a win in a game that may have cycles, which win nothing.

    It is a local search for a least fixed point (Liu and Smolka, 1998). The opponent keeps to one
    answer until that is shown to lose, so most of the positions are never visited.
    """

    def __init__(
        self,
        player: int,
        children: Callable[[_Node], Iterator[_Node]],
        outcome: Callable[[_Node], bool | None],
    ) -> None:
        self.player, self._children, self._outcome = player, children, outcome
        self._won, self._stack = set[_Node](), list[_Node]()
        self._untried: dict[_Node, Iterator[_Node]] = {}
        self._parents: dict[_Node, list[_Node]] = {}  # that wait for a node to be won

    def wins(self, start: _Node) -> bool:
        self._visit(start)
        while self._stack and start not in self._won:
            if (node := self._stack.pop()) in self._won:
                continue
            is_own, child = node.mover == self.player, next(self._untried[node], None)
            if child is None:
                if not is_own:
                    self._win(node)
            elif child in self._won:
                if is_own:
                    self._win(node)
                else:
                    self._stack.append(node)
            else:
                self._stack += [node] * is_own
                self._parents.setdefault(child, []).append(node)
                self._visit(child)
        return start in self._won

    def _visit(self, node: _Node) -> None:
        if node in self._untried:
            return
        if len(self._untried) > _MOST_POSITIONS:
            raise _TooLong
        self._untried[node] = self._children(node)
        if (outcome := self._outcome(node)) is None:
            self._stack.append(node)
        elif outcome:
            self._win(node)

    def _win(self, node: _Node) -> None:
        self._won.add(node)
        for parent in self._parents.pop(node, ()):
            if parent.mover == self.player:
                self._untried[parent] = iter([node])
            self._stack.append(parent)
