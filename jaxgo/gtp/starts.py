"""Games that do not start from an empty board: handicaps and records."""

import dataclasses
import itertools
import os
import sys

import numpy as np

from jaxgo import sgf
from jaxgo.go.rules import BLACK, Rules
from jaxgo.go.setup import handicap_moves
from jaxgo.go.state import board
from jaxgo.gtp.transcript import Transcript, setup_of
from jaxgo.players.instinct import lines


def with_handicap(game: Transcript, points: list[int]) -> Transcript:
    is_point = all(point < game.rules.pass_move for point in points)
    if not is_point or not 2 <= len(set(points)) == len(points) < game.rules.pass_move:
        raise ValueError("bad vertex list")
    setup = tuple((BLACK, point) for point in points)
    return dataclasses.replace(game, setup=setup, handicap=len(points))


def fixed_points(rules: Rules, count: int) -> list[int]:
    try:
        if count >= 2:
            return handicap_moves(rules, count)
    except ValueError:
        pass
    raise ValueError("invalid number of stones")


def free_points(rules: Rules, count: int) -> list[int]:
    """The fixed points as far as they go, then each as far from the others as it can be."""
    if not 2 <= count < rules.pass_move:
        raise ValueError("invalid number of stones")
    points: list[int] = []
    for fixed in (min(count, 9), min(count, 4)):
        try:
            points = handicap_moves(rules, fixed)
            break
        except ValueError:
            continue
    places = np.indices(rules.size).reshape(2, -1, 1)
    height = np.minimum(lines(rules.size), 2)
    while len(points) < count:
        apart = np.hypot(*(places - places[:, points, 0][:, None])).min(1, initial=rules.pass_move)
        points.append(int(np.argmax(apart * (1 + height) ** 2)))
    return points


def read(path: str) -> list[sgf.Record]:
    """A file's first game, and its second if it has more."""
    if not os.path.isfile(path):  # Reading a pipe or a device might never end.
        raise ValueError("there is no such file")
    games = sgf.stream(path, on_error=_raise)
    records = [next(games)]
    try:
        return records + list(itertools.islice(games, 1))
    except sgf.SgfError:
        return records * 2


def from_record(
    record: sgf.Record, before: int | None, named: Rules | None, komi: float
) -> tuple[Transcript, int]:
    """A game up to the move numbered `before`, and whose turn it is there.

    `named` and `komi` are the controller's, for a record that has none of its own.
    """
    if record.names_rules:
        rules = resized(record.rules(), record.size)
    else:
        rules = resized(named or record.rules(ko="positional"), record.size)
    played = len(record.moves) if before is None else min(max(before - 1, 0), len(record.moves))
    # GTP has no way to edit a game under way, so it starts anew at the last set-up.
    first = max((setup.after for setup in record.setups if setup.after <= played), default=0)
    stones, notes = record.stones, list(record.warnings)
    if record.komi is None:
        notes.append(f"its komi is not known, so it is counted as {komi:g}")
    komi = komi if record.komi is None else record.komi
    if first:
        state = record.state(first)
        stones, (black, white) = np.asarray(board(state)), state.prisoners.tolist()
        if rules.scoring == "territory" and black != white:
            komi += white - black
            notes.append(f"with the prisoners from before its last set-up, komi is {komi:g}")
    for note in notes:
        print(f"loadsgf: {note!a}", file=sys.stderr)
    moves = np.where(record.moves < 0, rules.pass_move, record.moves)
    game = Transcript(
        rules,
        komi,
        setup_of(stones),
        record.handicap,
        tuple(
            zip(record.colours[first:played].tolist(), moves[first:played].tolist(), strict=True)
        ),
    )
    return game, int(record.colours[played]) if played < len(moves) else record.to_play


def resized(rules: Rules, size: tuple[int, int], max_moves: int | None = None) -> Rules:
    return dataclasses.replace(rules, size=size, max_moves=max_moves)  # type: ignore[arg-type]


def _raise(error: Exception) -> None:
    raise error
