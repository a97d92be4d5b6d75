"""Corners whose fate is the same whoever starts. The last row and column are safe walls."""

import numpy as np

from jaxgo import BLACK, WHITE
from tests.territory.positions import board, dead

SEKIS = {
    "no eyes": ("O O . X X O", "O O . X X O", "O O O X X O", "X X X O O O"),
    "no eyes, and large groups": (
        "O O O O . X X X O",
        "O O O O . X X X O",
        "O O O O O X X X O",
        "O O O O O X X X O",
        "X X X X X O O O O",
    ),
    "a small group and a large one": (
        "O . X X X X O",
        "O . X X X X O",
        "O O X X X X O",
        "X X O O O O O",
    ),
    "an eye each": (". O . X . X O", "O O O X X X O", "X X X O O O O"),
    "an eye of two points each": (". . O . X . . X O", "O O O X X X X X O", "X X X O O O O O O"),
    "an eye each, one inside the other": (
        ". O . X . X O",
        "O O X X X X O",
        "X X X O O O O",
        "O O O O O O O",
    ),
    "an eye of one point against an eye of two": (
        "O . O O . X . . X O",
        "O O O O O X X X X O",
        "X X X X X O O O O O",
    ),
    "three groups": (
        ". X . O . X . X O",
        "X X O O X X X X O",
        "O O O X X O O O O",
        "X X X X O O O O O",
        "O O O O O O O O O",
    ),
    "three stones inside": ("X . O O O . X O", "X X X X X X X O", "O O O O O O O O"),
    "four stones in a row": (". O O O O . X O", "X X X X X X X O", "O O O O O O O O"),
    "a capture would leave a dead eye": (
        ". O X X X O",
        "X O O . X O",
        "X X X X X O",
        "O O O O O O",
    ),
    "a double ko": (
        ". O X . X X X O",
        "O O O X X . X O",
        ". O X X X X X O",
        "O X X O O O O O",
        "X X O O O O O O",
        "O O O O O O O O",
    ),
    "a double ko of larger groups": (
        "O . O X . X X X O",
        "O O O O X X . X O",
        ". O O X X X X X O",
        "O X X X O O O O O",
        "X X O O O O O O O",
        "O O O O O O O O O",
    ),
}
OTHERS = {
    "bent four": ("O O O . x O", ". x x x x O", "x x O O O O", "O O O O O O"),
    "bulky five": ("O O . x O", "O . x x O", "x x x O O", "O O O O O"),
    "straight three": ("x . O . x O", "x x x x x O", "O O O O O O"),
    "two stones in a straight four": ("x . O O . x O", "x x x x x x O", "O O O O O O O"),
    "an eye against none": (". O . x O", "O O x x O", ". x x O O", "x x O O O", "O O O O O"),
    "square four": (". . x O", ". . x O", "x x x O", "O O O O"),
    "a false eye": (". x . x O", "x x x O O", "O O O O O"),
    "two eyes": ("o . X . X O", "X X X X X O", "O O O O O O"),
    "two eyes in the least room": (". X . X O", "X X X X O", "O O O O O"),
    "straight four": (". . . . X O", "X X X X X O", "O O O O O O"),
    "two eyes on a diagonal": (". X X O", "X . X O", "X X X O", "O O O O"),
    "six points along the side": ("X . . . X O", "X . . . X O", "X X X X X O", "O O O O O O"),
}
SHAPES = SEKIS | OTHERS


def placed(rows, size):
    """A finished board and its dead stones. White has the side, and Black all below."""
    stones, off = np.zeros(size, np.int8), np.zeros(size, bool)
    stones[len(rows) - 1], stones[len(rows)] = WHITE, BLACK
    corner = np.s_[: len(rows), : len(rows[0].split())]
    stones[corner], off[corner] = board(*rows), dead(*rows)
    return stones, off


def images(stones, off):
    """The same under each symmetry, in both colours."""
    for turns in range(8):
        moved, expected = (np.rot90(x.T if turns > 3 else x, turns) for x in (stones, off))
        yield from ((moved, expected), (-moved, expected))
