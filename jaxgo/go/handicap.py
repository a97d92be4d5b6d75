"""Telling a handicap from the way that a game starts, since few sources say so outright."""

import itertools
from collections.abc import Sequence

import numpy as np

from jaxgo.go.rules import BLACK, WHITE

_TURNS = 7


def handicap_shown(
    stones: np.ndarray, moves: Sequence[tuple[int, int]], *, is_literal: bool = False
) -> int:
    """The number of handicap stones that a game's start shows: 0, or from 2 up.

    They are Black's set-up stones and the stones that Black plays before White's first, with or
    without White's passes between. If White has stones set up too, or the next few turns have
    stones in a row, it is a position and no handicap.

    Args:
        stones: `[rows, cols]`, set up before the first move.
        moves: `(colour, move)` pairs. Only the first few are read.
        is_literal: Take a pass, or one stone after a set-up, for an ordinary turn. That suits a
            source that states its handicaps.
    """
    if (stones == WHITE).any():
        return 0

    def is_stone(move: tuple[int, int]) -> bool:
        return 0 <= move[1] < stones.size

    def is_placing(move: tuple[int, int]) -> bool:
        return move[0] == BLACK if is_stone(move) else move[0] == WHITE and not is_literal

    leading = sum(map(is_stone, itertools.takewhile(is_placing, moves)))
    turns = itertools.groupby(itertools.dropwhile(is_placing, moves), lambda move: move[0])
    runs = [sum(map(is_stone, run)) for _, run in itertools.islice(turns, _TURNS)]
    # One stone on top of a set-up is just Black's turn, as in a problem, until White joins in.
    is_a_turn = leading == 1 and stones.any() and (is_literal or not any(runs))
    if is_a_turn or any(played > 1 for played in runs):
        return 0
    placed = int(np.count_nonzero(stones)) + leading
    return placed if placed > 1 else 0
