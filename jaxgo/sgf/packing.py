"""A record's boards, kept compressed.

A few bytes of text can describe a board of 2,704 points, and a file may hold any number of them.
Compressed, a board takes about as much memory as its text.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Int8

_T = TypeVar("_T")


class Setup(NamedTuple):
    """Stones added or removed in the course of a game.

    Attributes:
        after: The number of moves played before it.
        points: bool[rows, cols], the points that change.
        stones: int8[rows, cols], what stands on them afterwards.
    """

    after: int
    points: Bool[np.ndarray, "rows cols"]
    stones: Int8[np.ndarray, "rows cols"]


class Setups(Sequence[Setup]):
    """A game's set-ups. Each is unpacked when it is read."""

    def __init__(self, setups: Iterable[Setup] = ()) -> None:
        self._packed: list[tuple[int, bytes, bytes]] = []
        for setup in setups:
            self.append(setup)

    def append(self, setup: Setup) -> None:
        self._packed.append((setup.after, _packed(setup.points), _packed(setup.stones)))

    def pop(self, index: int = -1) -> Setup:
        setup = self[index]
        del self._packed[index]
        return setup

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[each] for each in range(len(self))[index])
        after, points, stones = self._packed[index]
        return Setup(after, _unpacked(points).view(bool), _unpacked(stones))

    def __len__(self) -> int:
        return len(self._packed)


def packing(field: str) -> Callable[[type[_T]], type[_T]]:
    """Have a dataclass compress a field of int8[rows, cols] or None. Each reading unpacks it."""
    slot = f"_{field}"

    def read(record: object) -> Int8[np.ndarray, "rows cols"] | None:
        if field in vars(record):  # in a pickle from before boards were compressed
            return vars(record)[field]
        packed = getattr(record, slot)
        return None if packed is None else _unpacked(packed)

    def write(record: object, board: Int8[np.ndarray, "rows cols"] | None) -> None:
        object.__setattr__(record, slot, None if board is None else _packed(board))

    def decorate(kind: type[_T]) -> type[_T]:
        setattr(kind, field, property(read, write))
        return kind

    return decorate


def _packed(board: np.ndarray) -> bytes:
    packer = zlib.compressobj(1, wbits=-9, memLevel=1)  # Small tables are quick to clear.
    return bytes(board.shape) + packer.compress(board.astype(np.int8).tobytes()) + packer.flush()


def _unpacked(packed: bytes) -> np.ndarray:
    """Read-only, since a change to it would be lost."""
    points = zlib.decompress(packed[2:], wbits=-9)
    return np.frombuffer(points, np.int8).reshape(tuple(packed[:2]))
