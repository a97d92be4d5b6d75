"""Finished games whose dead stones are known: reading them, splitting them, and marking answers."""

import csv
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxgo import sgf
from jaxgo.go.state import board
from jaxgo.territory import regions

TABLE = "DEAD_STONES.tsv"  # columns `file` and `dead_stones`, the latter as SGF points


class Games(NamedTuple):
    """Finished games on one board size.

    Attributes:
        records: The games.
        boards: int8[games, rows, cols], their final positions.
        dead: bool[games, rows, cols].
    """

    records: list[sgf.Record]
    boards: np.ndarray
    dead: np.ndarray

    @property
    def owners(self) -> np.ndarray:
        """Who owns each point once the dead stones are off; 0 for nobody."""
        return regions.owners(self.boards * ~self.dead)

    def take(self, chosen: Sequence[int] | np.ndarray) -> "Games":
        return Games([self.records[i] for i in chosen], self.boards[chosen], self.dead[chosen])

    def settled(self) -> "Games":
        """The games whose borders are closed. In the others, dead stones were left unmarked."""
        return self.take(np.flatnonzero(regions.is_settled(self.owners)))

    def part(self, name: str, most: int | None = None) -> "Games":
        """The "test" (25%), "validation" (10%) or "training" games, in a shuffled order.

        A game's part follows from its final position alone, whichever way up it is. So copies
        of a game stay together, and adding games moves none.
        """
        low, high = {"test": (0, 0.25), "validation": (0.25, 0.35), "training": (0.35, 1)}[name]
        lots = np.array([_lot(stones) for stones in self.boards])
        order = np.argsort(lots, kind="stable")
        return self.take(order[(low <= lots[order]) & (lots[order] < high)][:most])


class Errors(NamedTuple):
    """The percentages of blocks, stones, games and winners that are wrong."""

    block: float
    stone: float
    game: float
    winner: float


def read(path: str | os.PathLike[str]) -> Games:
    """The games in a folder or a file that have territory marks, or a row in the folder's table."""
    os.stat(path)  # a missing folder is an error of its own
    listed = _listed(Path(path) / TABLE)
    records = [
        record
        for record in sgf.stream(path)
        if record.territory is not None or Path(record.file).name in listed
    ]
    if not records:
        raise ValueError(f"no game in {path} has territory marks (TB, TW) or a row in {TABLE}")
    boards = boards_of(records)
    dead = np.zeros(boards.shape, bool)
    for stones, off, record in zip(boards, dead, records, strict=True):
        if record.territory is not None:
            off[:] = record.territory * stones < 0
            continue
        for point in listed[Path(record.file).name]:
            place = tuple(ord(letter) - ord("a") for letter in point[::-1])
            if len(place) != 2 or not (0 <= place[0] < len(off) and 0 <= place[1] < off.shape[1]):
                raise ValueError(f"{TABLE} gives {record.file} the point {point!r}, off the board")
            off[place] = stones[place] != 0
    return Games(records, boards, dead)


def boards_of(records: Sequence[sgf.Record], move: np.ndarray | None = None) -> np.ndarray:
    """The stones of games on one board size, at the end or after a move of each."""
    longest = max(records, key=lambda record: len(record.moves))
    rules = longest.rules(ko="simple", suicide=True)
    return np.asarray(board(sgf.replay(records, rules, move=move).states))


def errors(games: Games, dead: np.ndarray) -> Errors:
    """How wrong some dead stones are."""
    return Errors(*(100 * float(wrong.mean()) for wrong in mistakes(games, dead)))


def mistakes(games: Games, dead: np.ndarray) -> tuple[np.ndarray, ...]:
    """Whether each block, each stone, each game and each winner is wrong.

    A block is wrong if half its stones are, and a game if any stone is. The winner is by area.
    """
    stones, blocks = games.boards != 0, regions.components(games.boards)
    wrong = (dead != games.dead) & stones
    sizes = regions.total(blocks, stones)
    komi = np.array([record.komi or 0 for record in games.records])
    ours, theirs = (
        np.sign(regions.owners(games.boards * ~off).sum((1, 2)) - komi)
        for off in (dead, games.dead)
    )
    return (
        (2 * regions.total(blocks, wrong) >= sizes)[sizes > 0],
        wrong[stones],
        wrong.any((1, 2)),
        ours != theirs,
    )


def _listed(table: Path) -> dict[str, list[str]]:
    if not table.is_file():
        return {}
    with table.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        if not {"file", "dead_stones"} <= set(rows.fieldnames or ()):
            raise ValueError(f"{table} needs the columns file and dead_stones")
        return {row["file"]: (row["dead_stones"] or "").split() for row in rows}


def _lot(stones: np.ndarray) -> float:
    views = (np.rot90(side, turns).tobytes() for side in (stones, stones.T) for turns in range(4))
    return int.from_bytes(hashlib.sha256(min(views)).digest()[:6]) / 2**48
