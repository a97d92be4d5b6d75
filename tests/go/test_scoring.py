"""Territory scoring once the dead stones are agreed. They are drawn in lower case."""

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import Rules

# A board, Black's points, and White's.
CASES = {
    "walls, with a dead stone": (
        """
        . . . X O . . .
        . o . X O . . .
        . . . X O . . .
        . . . X O . . .
        """,
        13,
        12,
    ),
    "neutral points between two large eyes": (
        """
        . X . . . . O .
        . X . . . . O .
        . X . . . . O .
        . X . . . . O .
        """,
        4,
        4,
    ),
    "a stone that must be connected": (
        """
        . X . O . O . .
        . X X X O O . .
        . . . X O . . .
        . . . X O . . .
        """,
        8,
        10,
    ),
    "a stone in atari beside a true eye": (
        """
        . X O . O . O .
        . X X O O O O .
        . X X X X X O .
        . . . . . X O .
        """,
        8,
        5,
    ),
    "seki with an eye each": (
        """
        . X . O . O X .
        X X X O O O X .
        O O O X X X X .
        . . O X . . . .
        """,
        7,
        2,
    ),
    "seki with an eye of two points": (
        """
        . . X . O O . O
        X X X X O O O O
        O O O O X X X X
        . O . O X . X .
        """,
        2,
        2,
    ),
}


def position(diagram, rules="japanese"):
    marks = np.array([line.split() for line in diagram.strip().splitlines()])
    stones = np.isin(marks, ["X", "x"]).astype(int) - np.isin(marks, ["O", "o"])
    state = jaxgo.from_board(Rules.named(rules, marks.shape), stones, komi=0)
    return state, np.isin(marks, ["x", "o"])


@pytest.mark.parametrize("name", CASES)
def test_the_count(name):
    diagram, black, white = CASES[name]
    assert jaxgo.score(*position(diagram)) == black - white
    swapped = diagram.translate(str.maketrans("XOxo", "OXox"))
    assert jaxgo.score(*position(swapped)) == white - black


def test_a_batch():
    positions = [position(diagram) for diagram, _, _ in CASES.values()]
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *positions)
    leads = jax.jit(jax.vmap(jaxgo.score))(*batch)
    assert leads.tolist() == [black - white for _, black, white in CASES.values()]


def test_every_surrounded_point_counts_by_area_or_as_the_stones_stand():
    diagram = CASES["a stone that must be connected"][0]
    assert jaxgo.score(position(diagram)[0]) == 8 - 11
    assert jaxgo.score(*position(diagram, "chinese")) == (8 + 6) - (11 + 6)
