"""Reading of captures, against known shapes and against the plain oracle."""

import numpy as np
import pytest

from jaxgo import BLACK, WHITE
from jaxgo.territory.tactics import Position
from tests import oracle
from tests.territory.positions import board, dead, random_boards

# Each shape, with the least order at which White captures a living black stone.
SHAPES = {
    "a solid wall": (None, ". X O .", ". X O .", ". X O .", ". X O ."),
    "a ko that is still open": (1, ". X O . .", "X . X O .", "X X O . .", ". X O . ."),
    "a stone that runs along the edge": (1, ". . . . X", "X O . . X", ". O . . X", ". O . . X"),
    "a double atari": (
        1,
        ". . . . . . .",
        ". . O . O . .",
        ". O X . X O .",
        ". . . . . . .",
        "X X X X X X X",
        ". . . . . . .",
    ),
    "a capture that is a snapback": (None, "X . O X .", "O O O X .", "X X X X .", ". . . . ."),
    "a capture among dead stones": (None, "X o . X .", ". o X X .", "X X X . .", ". . . . ."),
    "three liberties with no way out": (
        2,
        ". . . O . .",
        "X X X O . .",
        "O O O O . .",
        ". . . . . .",
    ),
}


def turns(rows):
    """The shape under the eight symmetries."""
    both = np.stack([board(*rows), dead(*rows)])
    for flipped in (both, both[:, ::-1]):
        for turned in (np.rot90(flipped, times, (1, 2)) for times in range(4)):
            yield turned[0], turned[1] != 0


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("colour", [BLACK, WHITE])
def test_an_attack_is_found_at_its_order_and_no_sooner(name, colour):
    least, *rows = SHAPES[name]
    for stones, off in turns(rows):
        position = Position.of(colour * stones, off)
        found = [order for order in (1, 2) if position.attack(colour, order) is not None]
        assert found[:1] == [least] * (least is not None)


def test_an_attack_elsewhere_is_not_near():
    stones = board("X O . . . . . . .", ". O . . . . . X .", ". . . . . . . X .")
    position = Position.of(stones, stones > 1)
    assert position.attack(BLACK, near=10) == 9 and position.attack(BLACK, near=26) is None


def test_moves_capture_as_the_oracles_do():
    captures = 0
    for stones in random_boards(40, (4, 6)):
        for move in np.flatnonzero(stones == 0).tolist():
            after = oracle.put(stones, divmod(move, 6), BLACK)
            if after.flat[move]:
                start = Position.of(stones, stones == WHITE)
                assert start.after(move, BLACK) == Position.of(after, after == WHITE)
                captures += (after == WHITE).sum() < (stones == WHITE).sum()
    assert captures > 20


def captures(stones, first, moves, previous=None):
    """Whether White, moving first and within so many moves, takes a stone against any answer."""
    for point in [first] if first else map(tuple, np.argwhere(stones == 0)):
        after = oracle.put(stones, point, WHITE)
        if not after[point] or np.array_equal(after, previous):
            continue
        if (after == BLACK).sum() < (stones == BLACK).sum():
            return True
        answers = [oracle.put(after, tuple(each), BLACK) for each in np.argwhere(after == 0)]
        legal = (x for x in answers if (x > after).any() and not np.array_equal(x, stones))
        if moves > 1 and all(captures(each, None, moves - 1, after) for each in (after, *legal)):
            return True
    return False


def test_brute_force_confirms_each_attack():
    found = 0
    for stones in random_boards(400, (3, 4), seed=1):
        if (move := Position.of(stones, stones > 1).attack(BLACK)) is not None:
            found += 1
            assert any(captures(stones, divmod(move, 4), moves) for moves in range(1, 7))
    assert found > 200
