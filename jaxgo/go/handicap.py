"""Telling a handicap from the way that a game starts, since few sources say so outright."""

import itertools
from collections.abc import Iterable

import numpy as np

from jaxgo.go.rules import BLACK, WHITE

_TURNS = 8


def handicap_shown(stones: np.ndarray, moves: Iterable[tuple[int, int]]) -> int:
    """The number of handicap stones that a game's start shows: 0, or from 2 up.

    They are Black's set-up stones and the stones that Black plays before White's first turn. If
    White has stones set up too, or the next few turns have stones in a row, it is a position and no
    handicap.

    Args:
        stones: `[rows, cols]`, set up before the first move.
        moves: `(colour, move)` pairs. Only the first few are read.
    """
    if (stones == WHITE).any():
        return 0
    turns = itertools.islice(itertools.groupby(moves, lambda move: move[0]), _TURNS)
    runs = [(colour, sum(0 <= move < stones.size for _, move in run)) for colour, run in turns]
    leading = runs.pop(0)[1] if runs and runs[0][0] == BLACK else 0
    # One stone on top of a set-up is just Black's turn, as in a problem.
    if (leading == 1 and stones.any()) or any(played > 1 for _, played in runs):
        return 0
    placed = int(np.count_nonzero(stones)) + leading
    return placed if placed > 1 else 0
