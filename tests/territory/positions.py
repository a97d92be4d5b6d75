"""Positions whose dead stones are plain to see."""

import numpy as np

import jaxgo
from jaxgo import sgf
from jaxgo.territory import labelled, regions


def board(*rows):
    """X and O are stones; x and o are dead ones."""
    return np.int8([["O.X".index(point.upper()) - 1 for point in row.split()] for row in rows])


def dead(*rows):
    return np.array([[point.islower() for point in row.split()] for row in rows])


EXAMPLE = board(". X . O .", ". X . O .", "O X . O .", ". X X O .", ". . X O .")

# By area Black has 36 points and White 45. By territory Black has 27 + 2 and White 36 + 1.
WALLS = (
    ". . . X O . . . .",
    ". . . X O . . . .",
    ". . o X O . . . .",
    ". . o X O . . . .",
    ". . . X O . . . .",
    ". . . X O . . . .",
    ". . . X O x . . .",
    ". . . X O . . . .",
    ". . . X O . . . .",
)

# The two inner chains have an eye each, and share their only other liberty.
SEKI = (
    ". X . O . O X . .",
    "X X X O O O X . .",
    "O O O X X X X . .",
    ". . O O X . . . .",
    ". . . O X . . . .",
    ". . . O X . . . .",
    ". . . O X . . . .",
    ". . . O X . . . .",
    ". . . O X . . . .",
)


def random_boards(games, size, seed=0):
    """Stones thrown at random, less the chains with no liberty."""
    rng = np.random.default_rng(seed)
    boards = np.int8(rng.choice([-1, 0, 1], (games, *size), p=[0.3, 0.4, 0.3]))
    blocks = regions.components(boards)
    return boards * (regions.liberties(boards, blocks)[blocks] > 0)


def walled_games(games, size, seed=0):
    """Two walls side by side, with a dead stone behind each."""
    rng = np.random.default_rng(seed)
    boards, off = np.zeros((games, size, size), np.int8), np.zeros((games, size, size), bool)
    records = []
    for stones, gone in zip(boards, off, strict=True):
        wall, colour = rng.integers(3, size - 4), rng.choice([-1, 1])
        stones[:, wall], stones[:, wall + 1] = colour, -colour
        for col, stone in ((wall - 1, -colour), (wall + 2, colour)):
            row = rng.integers(size)
            stones[row, col], gone[row, col] = stone, True
        marks = regions.owners((stones * ~gone)[None])[0] * ((stones == 0) | gone)
        moves = [(int(stones.flat[point]), int(point)) for point in np.flatnonzero(stones)]
        records.append(sgf.from_moves(jaxgo.Rules(size), moves, komi=0.5, territory=marks))
    return labelled.Games(records, boards, off)
