"""Making a record of a game, and saving it."""

import dataclasses
import math
import operator
import os
from collections.abc import Iterable, Mapping

import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Real

from jaxgo._files import write_atomically
from jaxgo.go.coordinates import parse_move
from jaxgo.go.framing import own_move
from jaxgo.go.handicap import handicap_shown
from jaxgo.go.rule_names import rules_text
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.go.setup import Size, sides_of
from jaxgo.sgf import values
from jaxgo.sgf.reader import from_tree
from jaxgo.sgf.record import Record
from jaxgo.sgf.tree import Tree, tree_text

_LETTER = {BLACK: "B", WHITE: "W"}
_NOT_SGF = (
    ".gz",
    ".bz2",
    ".xz",
    ".zip",
    ".tar",
    ".tgz",
    ".tbz2",
    ".txz",
    ".gib",
    ".ngf",
    ".ugf",
    ".ugi",
)


def from_moves(
    rules: Rules,
    moves: Iterable[tuple[int, int | str]] = (),
    *,
    size: Size = None,
    komi: float | None = None,
    stones: Real[ArrayLike, "rows cols"] | None = None,
    handicap: int | None = None,
    to_play: int | None = None,
    black: str | None = None,
    white: str | None = None,
    result: str | float | None = None,
    comments: Mapping[int, str] | None = None,
    territory: Real[ArrayLike, "rows cols"] | None = None,
    properties: Mapping[str, str | Iterable[str]] | None = None,
) -> Record:
    """The record of a game. The moves are not checked against the rules.

    Args:
        rules: The board and the rules.
        moves: `(colour, move)` pairs; a move is a number, or a name such as "E5" or "pass".
        size: The game's own board, which mixed rules need.
        komi: What White adds to the count.
        stones: `[rows, cols]` of `BLACK`, `WHITE` and `EMPTY`, set up before the first move.
        handicap: The number of handicap stones. Give their points in `stones`, or as moves.
            By default, Black's leading moves on an empty board are one, and `stones` are none.
        to_play: Whose turn it is at the start; needed only where there are no moves.
        black: Black's name.
        white: White's name.
        result: Text such as "W+R", or Black's lead in points.
        comments: Text by move number. Number 0 is the start.
        territory: `[rows, cols]`, with `BLACK` and `WHITE` on the points to mark at the end.
        properties: More properties for the root, such as `{"DT": "2024-03-09"}`.
    """
    played = [(_colour(colour), _move(rules, move)) for colour, move in moves]
    if rules.mixed and size is None:
        raise ValueError("under mixed rules a record needs the game's size")
    rows, cols = sides_of(rules, size).tolist()
    if rules.mixed:
        whole, rules = rules, dataclasses.replace(rules, size=(rows, cols), mixed=False)
        played = [
            (colour, _move(rules, own_move(m, rules.size, whole.size))) for colour, m in played
        ]
        stones, territory = (
            x if x is None else np.asarray(x)[:rows, :cols] for x in (stones, territory)
        )
    setup = _point_lists(rules, "A", stones)
    start = np.zeros(rules.size, np.int8) if stones is None else np.asarray(stones)
    shown = handicap_shown(start, played)
    if handicap is None:
        handicap = 0 if setup else handicap_shown(start, played, is_literal=True)
    info = {
        "GM": "1",
        "FF": "4",
        "CA": "UTF-8",
        "AP": values.PROGRAM,
        "SZ": str(rows) if rows == cols else f"{cols}:{rows}",
        "RU": rules_text(rules, handicap),
        "KM": None if komi is None else values.number_text(_finite("komi", komi)),
        "HA": str(operator.index(handicap)) if handicap or shown else None,
        "PB": black,
        "PW": white,
        "RE": result if result is None or isinstance(result, str) else _result_text(result),
        "PL": None if to_play is None else _LETTER[_colour(to_play)],
    }
    root = {name: text for name, text in info.items() if text is not None}
    nodes = [{**root, **(properties or {}), **setup}]
    nodes += [{_LETTER[colour]: values.point_text(rules.size, move)} for colour, move in played]
    for number, comment in (comments or {}).items():
        if not 0 <= number < len(nodes):
            raise ValueError(f"a comment is on move {number}, but there are {len(nodes) - 1} moves")
        nodes[number]["C"] = comment
    nodes[-1].update(_point_lists(rules, "T", territory))
    return from_tree(Tree(nodes))


def to_text(records: Record | Iterable[Record]) -> str:
    """One record or several as SGF, with every property and variation. Save it as UTF-8."""
    games = [records] if isinstance(records, Record) else records
    return "".join(tree_text(record.tree) for record in games)


def write(path: str | os.PathLike[str], records: Record | Iterable[Record]) -> None:
    """Save one record or several in a file. It is replaced whole, or not at all."""
    if not (text := to_text(records)):
        raise ValueError(f"{os.fspath(path)}: there are no records to write")
    if os.fspath(path).lower().endswith(_NOT_SGF):
        raise ValueError(
            f"{os.fspath(path)}: records are written as plain text in SGF, so name it .sgf"
        )
    write_atomically(path, text.encode(errors="replace"))


def _colour(colour: int) -> int:
    if int(colour) not in _LETTER:
        raise ValueError(f"a colour is BLACK (+1) or WHITE (-1), not {colour!r}")
    return int(colour)


def _move(rules: Rules, move: int | str) -> int:
    number = parse_move(rules, move) if isinstance(move, str) else operator.index(move)
    if not 0 <= number <= rules.pass_move:
        raise ValueError(f"move {number} is off the {rules.rows}x{rules.cols} board")
    return number


def _point_lists(rules: Rules, prefix: str, board: ArrayLike | None) -> dict[str, list[str]]:
    if board is None:
        return {}
    points = np.asarray(board)
    if points.shape != rules.size or not np.isin(points, (-1, 0, 1)).all():
        raise ValueError(f"stones and territory are {rules.size} arrays of +1, -1 and 0")
    return {
        prefix + letter: [values.point_text(rules.size, int(point)) for point in found]
        for colour, letter in _LETTER.items()
        if len(found := np.flatnonzero(points == colour))
    }


def _result_text(lead: float) -> str:
    return values.result_text(_finite("the result", lead))


def _finite(name: str, number: float) -> float:
    if not math.isfinite(number):
        raise ValueError(f"{name} must be a finite number, not {number}")
    return float(number)
