"""Telling a handicap from the way that a game starts, since few sources say so outright."""

import itertools
from collections.abc import Iterable

import numpy as np

from jaxgo.go.rules import BLACK, WHITE


def handicap_shown(stones: np.ndarray, moves: Iterable[tuple[int, int]]) -> int:
    """The number of handicap stones that a game's start shows: 0, or from 2 up.

    They are Black's set-up stones and the stones that Black plays before White's first turn. If
    White has stones set up too, or goes on with stones in a row, it is a position and no handicap.

    Args:
        stones: `[rows, cols]`, set up before the first move.
        moves: `(colour, move)` pairs. Only the first few are read.
    """
    if (stones == WHITE).any():
        return 0
    placed, is_set_up, whites = int((stones == BLACK).sum()), bool(stones.any()), 0
    turns = itertools.groupby(moves, lambda move: move[0])
    for colour, run in turns:
        played = sum(0 <= move < stones.size for _, move in run)
        if colour == WHITE:
            whites = played
            break
        # One stone on top of a set-up is just Black's turn, as in a problem.
        if is_set_up and played == 1:
            return 0
        placed += played
    return placed if placed > 1 and whites < 2 else 0
