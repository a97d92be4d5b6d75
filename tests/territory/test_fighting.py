"""The playing network fights over a block whose fate is in doubt."""

import numpy as np
import pytest

import jaxgo
from jaxgo import territory
from jaxgo.territory import fighting, judge
from tests.territory.positions import board, dead

pytestmark = pytest.mark.slow

CORNERS = {
    "one eye": ("O O . x O . . . .", "O . x x O . . . .", "x x x O O . . . ."),
    "two eyes": (". X . X O . . . .", "X X X X O . . . .", "X X X O O . . . ."),
    "seki": ("X . O O O . X O .", "X X X X X X X O .", "O O O O O O O O ."),
}
REST = ("O O O O . . . . .", "O O O O O O O O O", "X X X X X X X X X", *[". . . . . . . . ."] * 3)


@pytest.mark.parametrize("colour", [jaxgo.BLACK, jaxgo.WHITE])
@pytest.mark.parametrize(
    ("name", "guess"), [("one eye", 0.3), ("one eye", -0.3), ("two eyes", -0.3)]
)
def test_a_fight_finds_the_fate_and_leaves_it_doubtful(name, colour, guess):
    stones, off = board(*CORNERS[name], *REST), dead(*CORNERS[name], *REST)
    owner = np.repeat(np.float32([-1] * 5 + [1] * 4)[:, None], 9, 1)
    block = (stones > 0) & (owner < 0)
    owner[block] = guess
    owner[0, :3] = np.where(stones[0, :3] == 0, guess, owner[0, :3])
    found = fighting.corrected(judge.Judge("jaxgo-19x19"), colour * stones, colour * owner) * colour
    np.testing.assert_array_equal(found * stones < 0, off)
    assert np.abs(found[block]).max() < 0.8
    assert (found[0, :3] * found[block][0] > 0).all()


@pytest.mark.parametrize("colour", [jaxgo.BLACK, jaxgo.WHITE])
def test_a_seki_that_a_fight_would_lose_is_saved_by_reading(colour):
    stones = colour * board(*CORNERS["seki"], *REST)
    assert not np.asarray(territory.dead_stones(stones)).any()
