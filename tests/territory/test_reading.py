"""Life and death in enclosures, against known shapes and against brute force."""

import numpy as np
import pytest

from jaxgo import BLACK, WHITE, sgf, territory
from jaxgo.territory import reading, regions
from tests import oracle
from tests.territory.positions import board, dead, random_boards
from tests.territory.shapes import SEKIS, SHAPES, images, placed

# Each is too long to read. The networks get them right.
UNREAD = ("an eye of two points each", "an eye of one point against an eye of two", "three groups")


def dead_after_reading(stones, life):
    owner = reading.corrected(stones, (stones * life).astype(np.float32))
    return regions.life(stones[None], owner[None])[0] < 0


def enclosed(rows, stones):
    """The blocks that lie wholly inside the corner's walls."""
    outside = np.ones(stones.shape, bool)
    outside[: len(rows) - 1, : len(rows[0].split()) - 1] = False
    blocks = regions.components(stones[None])[0]
    return (stones != 0) & ~np.isin(blocks, blocks[outside])


@pytest.mark.parametrize("name", [name for name in SHAPES if name not in UNREAD])
def test_reading_overrules_a_sure_and_wrong_guess(name):
    stones, off = placed(SHAPES[name], (11, 16))
    inside = enclosed(SHAPES[name], stones)
    for colour in (BLACK, WHITE):  # A guess that one side has won the corner.
        lost = inside & (stones == colour)
        if name not in SEKIS and not lost.any():
            lost = inside * 0.75  # A dead group alone is read only if it is in doubt.
        for (moved, expected), (_, guess) in zip(
            images(stones, off), images(stones, 1 - 2.0 * lost), strict=True
        ):
            np.testing.assert_array_equal(dead_after_reading(moved, guess), expected)


def test_a_group_whose_fate_depends_on_the_turn_stays_in_doubt():
    stones, _ = placed(("X . . . X O", "X X X X X O", "O O O O O O"), (9, 12))
    guess = np.where((stones > 0) & (np.arange(9) < 2)[:, None], 0.1, stones).astype(np.float32)
    np.testing.assert_array_equal(reading.corrected(stones, guess), guess)


def test_a_cramped_wall_needs_two_eyes():
    rows = ["O O . x O X . .", "O . x x O X . .", "x x x O O X . .", "O O O O O X . ."]
    rows += [". O . O O X . .", "O O O O O X . .", "X X X X X X . ."]
    stones = board(*rows)
    np.testing.assert_array_equal(dead_after_reading(stones, 1), dead(*rows))


def captures_by_brute_force(stones, block, colour, points):
    """Whether the opponent captures a block, moving first and moving second, in the whole graph."""
    boards, children = {stones.tobytes(): stones}, {}
    waiting = list(starts := [(stones.tobytes(), mover, None) for mover in (-colour, colour)])
    while waiting:
        key, mover, banned = node = waiting.pop()
        if node in children:
            continue
        now = boards[key]
        children[node] = None if (now[block] != colour).any() else [(key, -mover, None)]
        for point in points if children[node] else ():
            if not now[point] and (after := oracle.put(now, point, mover))[point]:
                boards[found := after.tobytes()] = after
                is_even = np.count_nonzero(after) == np.count_nonzero(now)
                children[node] += [(found, -mover, key if is_even else None)] * (found != banned)
        waiting += children[node] or ()
    won = {node for node, each in children.items() if each is None}
    while more := {
        node
        for node, each in children.items()
        if node not in won and (all if node[1] == colour else any)(x in won for x in each)
    }:
        won |= more
    return [start in won for start in starts]


@pytest.mark.slow
def test_brute_force_gives_each_corner_the_same_fate():
    fates = []
    for corner in random_boards(60, (2, 4), seed=3):
        stones = np.full((4, 6), WHITE, np.int8)
        stones[:2, :4], stones[1, 1:4], stones[0, 3] = corner, BLACK, BLACK
        stones[3, 0] = stones[3, 2] = 0
        blocks = regions.components(stones[None])
        if not regions.liberties(stones[None], blocks)[blocks][stones[None] != 0].all():
            continue
        wall, block = blocks[0] == blocks[0, 2, 0], blocks[0] == blocks[0, 1, 1]
        inside = ~wall & (np.arange(4) < 2)[:, None]
        points = [tuple(point) for point in np.argwhere(inside & ~block)]
        first, second = captures_by_brute_force(stones, block, BLACK, points)
        found = reading.corrected(stones, np.where(inside, 0, WHITE).astype(np.float32))
        assert (found[block] == (WHITE if second else 0 if first else BLACK)).all(), stones
        fates.append((first, second))
    assert len(set(fates)) == 3


@pytest.mark.slow
@pytest.mark.parametrize("name", SHAPES)
def test_the_default_method_gets_the_shape(name):
    stones, expected = zip(*list(images(*placed(SHAPES[name], (15, 15))))[::5], strict=True)
    np.testing.assert_array_equal(territory.dead_stones(np.stack(stones)), expected)


@pytest.mark.slow
def test_a_seki_on_a_double_ko_lives_however_it_lies():
    [record] = sgf.parse(
        "(;SZ[11]AB[ca][ea:ga][db:eb][gb][cc:gc][bd:cd][ae:be][aj:kj]"
        "AW[ba][ha:hc][ab:cb][bc][ad][dd:hd][ce:de][af:cf][cg:ch][ai:ki])"
    )
    boards = [moved for moved, _ in images(record.stones, record.stones)]
    assert not territory.dead_stones(np.stack(boards)).any()
