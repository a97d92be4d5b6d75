"""A transposition table that is sound when a value depends on the path, as under superko.

A bound is a strategy for one player, so it holds after another path if the strategy still works:
none of that player's moves in it has become a repetition, and the opponent's moves that were
repetitions still are. Each bound is stored with those two sets of positions.
"""

import collections
from collections.abc import Hashable
from typing import Any, NamedTuple

_BITS = 2048  # this many positions have a bit to themselves, and the rest share as many
_KEPT = 8  # bounds of each kind for a node, each from another path


class Support(NamedTuple):
    """What a bound rests on."""

    is_proof: bool  # it uses no estimate
    needs: frozenset[Hashable]  # these positions must have been played
    avoids: int  # no position with one of these bits may have been


PROOF = Support(True, frozenset(), 0)
GUESS = Support(False, frozenset(), 0)


class Bound(NamedTuple):
    value: float
    depth: float
    support: Support


class Entry:
    """What is known of a node."""

    __slots__ = ("lowers", "move", "round", "uppers")

    def __init__(self) -> None:
        self.lowers: list[Bound] = []
        self.uppers: list[Bound] = []
        self.move: Any = None
        self.round = 0


class Path:
    """The positions played so far."""

    def __init__(self) -> None:
        self.positions: set[Hashable] = set()
        self.bits = 0
        self._undo: list[tuple[Hashable | None, int]] = []
        self._own_bits: dict[Hashable, int] = {}

    def bit(self, position: Hashable) -> int:
        """A shared bit can only cost a bound that was good.

        The positions met first are near the root, where bounds have large sets, so they share none.
        """
        bit = self._own_bits.get(position)
        if bit is None:
            if len(self._own_bits) == _BITS:
                return 1 << (_BITS + hash((position,)) % _BITS)
            bit = self._own_bits[position] = 1 << len(self._own_bits)
        return bit

    def enter(self, position: Hashable | None) -> None:
        is_new = position is not None and position not in self.positions
        self._undo.append((position if is_new else None, self.bits))
        if is_new:
            self.positions.add(position)
            self.bits |= self.bit(position)

    def leave(self) -> None:
        position, self.bits = self._undo.pop()
        self.positions.discard(position)

    def allows(self, support: Support) -> bool:
        return not support.avoids & self.bits and support.needs <= self.positions


class Table:
    """Entries for at most `size` nodes. The one used longest ago makes room."""

    def __init__(self, size: int) -> None:
        if size < 0:
            raise ValueError(f"a table's size must be 0 or more, not {size}")
        self._size = size
        self._entries: collections.OrderedDict[Hashable, Entry] = collections.OrderedDict()
        self._round = 0

    def __len__(self) -> int:
        return len(self._entries)

    def forget_guesses(self) -> None:
        """Keep only proofs and moves. In a cycle, old estimates could keep each other alive."""
        self._round += 1

    def find(self, key: Hashable) -> Entry | None:
        entry = self._entries.get(key)
        if entry is not None:
            self._entries.move_to_end(key)
            if entry.round != self._round:
                entry.round = self._round
                entry.lowers = [bound for bound in entry.lowers if bound.support.is_proof]
                entry.uppers = [bound for bound in entry.uppers if bound.support.is_proof]
        return entry

    def store(self, key: Hashable, lower: Bound | None, upper: Bound | None, move: Any) -> None:
        entry = self.find(key)
        if entry is None:
            entry = self._entries[key] = Entry()
            entry.round = self._round
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        if lower:
            entry.move = move
            _keep(entry.lowers, lower)
        if upper:
            _keep(entry.uppers, upper)


def _keep(bounds: list[Bound], new: Bound) -> None:
    """Proofs go first, and the newest first among equals."""
    place = 0 if new.support.is_proof else sum(bound.support.is_proof for bound in bounds)
    bounds.insert(min(place, _KEPT - 1), new)
    del bounds[_KEPT:]
