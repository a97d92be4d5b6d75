"""Corner shapes whose fate is in every book of life and death."""

import numpy as np
import pytest

import jaxgo
from jaxgo import territory
from jaxgo.territory import reading, regions
from tests.territory.positions import SEKI, board, dead

SHAPES = {
    "bent four": ("O O O . x O", ". x x x x O", "x x O O O O", "O O O . . ."),
    "bulky five": ("O O . x O .", "O . x x O .", "x x x O O .", "O O O O . ."),
    "straight three": ("x . O . x O", "x x x x x O", "O O O O O O", ". . . . . ."),
    "seki": ("X . O O O . X O", "X X X X X X X O", "O O O O O O O O"),
    "seki, as a capture leaves a dead eye": (
        ". O X X X O",
        "X O O . X O",
        "X X X X X O",
        "O O . O O O",
        ". O O O . .",
    ),
    "two eyes": ("o . X . X O", "X X X X X O", "O O O O O O"),
}


def placed(rows, size):
    stones, off = np.zeros(size, np.int8), np.zeros(size, bool)
    corner = np.s_[: len(rows), : len(rows[0].split())]
    stones[corner], off[corner] = board(*rows), dead(*rows)
    return stones, off


@pytest.mark.parametrize("size", [(9, 9), pytest.param((19, 13), marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SHAPES)
def test_reading_corrects_a_guess_that_all_stones_live(name, size, unoptimised):
    stones, off = placed(SHAPES[name], size)
    for turned, expected in ((stones, off), (-stones[::-1, ::-1], off[::-1, ::-1])):
        owner = reading.corrected(turned, turned.astype(np.float32))
        np.testing.assert_array_equal(regions.life(turned[None], owner[None])[0] < 0, expected)


def test_a_group_whose_fate_depends_on_the_turn_stays_in_doubt(unoptimised):
    stones, _ = placed(("X . . . X O", "X X X X X O", "O O O O O O"), (9, 9))
    guess = np.where(stones > 0, 0.1, stones).astype(np.float32)
    assert len(list(reading.enclosures(stones, guess))) == 1
    np.testing.assert_array_equal(reading.corrected(stones, guess), guess)


def test_a_stone_that_can_be_taken_is_no_wall():
    stones, _ = placed((". O O", "O X O", ". X O", "X X O", ". X O", "X X O", "O O O"), (9, 9))
    (found,) = reading.enclosures(stones, np.where(stones > 0, 0.1, stones))
    assert found.playable[:3, 0].all()


def test_a_cramped_wall_needs_two_eyes(unoptimised):
    rows = ["O O . x O X .", "O . x x O X .", "x x x O O X .", "O O O O O X .", ". O . O O X ."]
    rows += ["O O O O O X .", "X X X X X X ."]
    stones = board(*rows)
    owner = reading.corrected(stones, stones.astype(np.float32))
    np.testing.assert_array_equal(owner * stones < 0, dead(*rows))
    stones[4, 1] = jaxgo.EMPTY  # Now it is a race, which reading inside the wall cannot settle.
    assert not list(reading.enclosures(stones, stones.astype(np.float32)))


def test_a_chain_in_seki_is_no_wall(unoptimised):
    stones = board(*SEKI)
    assert (reading.corrected(stones, 0.9 * stones) * stones >= 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("size", [9, 13, 19])
@pytest.mark.parametrize("name", ["bent four", "bulky five"])
def test_the_default_method_gets_the_shape_however_it_lies(name, size):
    stones, off = placed(SHAPES[name], (size, size))
    stones[4], stones[5], stones[3, :3] = jaxgo.WHITE, jaxgo.BLACK, jaxgo.WHITE
    for turns in range(8):
        turned, expected = (np.rot90(x.T if turns > 3 else x, turns) for x in (stones, off))
        found = territory.dead_stones(np.stack([turned, -turned]))
        np.testing.assert_array_equal(found, [expected] * 2)
