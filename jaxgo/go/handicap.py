"""Telling a handicap from the way that a game starts, since few sources say so outright."""

import itertools
from collections.abc import Iterable

import numpy as np

from jaxgo.go.rules import BLACK, WHITE

_TURNS = 7


def handicap_shown(
    stones: np.ndarray, moves: Iterable[tuple[int, int]], *, is_literal: bool = False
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
    moves, leading, last = iter(moves), 0, None
    for last in moves:
        is_stone = 0 <= last[1] < stones.size
        if (is_stone and last[0] == WHITE) or (not is_stone and (is_literal or last[0] == BLACK)):
            break
        leading += is_stone
    else:
        last = None
    later = itertools.groupby(itertools.chain([last] if last else [], moves), lambda move: move[0])
    runs = [
        sum(0 <= move < stones.size for _, move in run)
        for _, run in itertools.islice(later, _TURNS)
    ]
    # One stone on top of a set-up is just Black's turn, as in a problem, until White joins in.
    is_a_turn = leading == 1 and stones.any() and (is_literal or not any(runs))
    if is_a_turn or any(played > 1 for played in runs):
        return 0
    placed = int(np.count_nonzero(stones)) + leading
    return placed if placed > 1 else 0
