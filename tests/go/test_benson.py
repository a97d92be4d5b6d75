import itertools

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo.go.benson import unconditional_life
from tests import oracle


def parts(marked):
    """Each connected part of a mask, with its border."""
    found, seen = [], set()
    for point in zip(*np.nonzero(marked), strict=True):
        if point not in seen:
            found.append(oracle.region(marked, point))
            seen |= found[-1][0]
    return found


def textbook(stones, suicide):
    owner = np.zeros_like(stones)
    for colour in (1, -1):
        chains, regions = parts(stones == colour), parts(stones != colour)
        regions = [({p for p in r if suicide or stones[p] == 0}, r, edge) for r, edge in regions]
        while weak := [c for c in chains if sum(free <= c[1] for free, _, _ in regions) < 2]:
            chains.remove(weak[0])
            regions = [each for each in regions if not each[2] & weak[0][0]]
        beside = set().union(*(border for _, border in chains))
        for points in [c for c, _ in chains] + [r for free, r, _ in regions if free <= beside]:
            owner[tuple(np.array(list(points)).T)] = colour
    return owner


def crowded_boards(size, count):
    rng = np.random.default_rng(0)
    boards = np.zeros((count, *size), np.int8)
    for stones in boards:
        share = rng.uniform(0.1, 0.9)
        for _ in range(stones.size * 2):
            point = tuple(rng.integers(size))
            if stones[point] == 0:
                stones[:] = oracle.put(stones, point, 1 if rng.random() < share else -1)
    return boards


def life(rules, boards):
    judge = jax.vmap(lambda stones: unconditional_life(jaxgo.from_board(rules, stones)))
    return np.asarray(jax.jit(judge)(boards))


@pytest.mark.parametrize(
    "size, suicide",
    [
        ((7, 7), False),
        pytest.param((7, 7), True, marks=pytest.mark.slow),
        pytest.param((3, 34), False, marks=pytest.mark.slow),
    ],
)
def test_agrees_with_the_textbook_algorithm(size, suicide):
    boards = crowded_boards(size, 100)
    found = life(jaxgo.Rules(size, "simple", suicide), boards)
    assert (found > 0).any() and (found < 0).any() and not found.all()
    np.testing.assert_array_equal(found, [textbook(stones, suicide) for stones in boards])


@pytest.mark.slow
@pytest.mark.parametrize("suicide", [False, True])
def test_alive_means_that_no_run_of_enemy_moves_captures(suicide):
    size = (2, 4)
    boards = np.array(list(itertools.product((1, 0, -1), repeat=8)), np.int8).reshape(-1, *size)
    boards = [
        stones
        for stones in boards
        if (stones == 1).sum() >= 4
        and all(oracle.has_liberty(stones, p) for p in zip(*np.nonzero(stones), strict=True))
    ]
    found = life(jaxgo.Rules(size, "simple", suicide), np.array(boards))
    assert found.any()
    for stones, owner in zip(boards, found, strict=True):
        survivors, seen, todo = stones == 1, set(), [stones]
        while todo and survivors.any():
            now = todo.pop()
            survivors &= now == 1
            for point in zip(*np.nonzero(now == 0), strict=True):
                after = oracle.put(now, point, -1)
                if (suicide or after[point]) and after.tobytes() not in seen:
                    seen.add(after.tobytes())
                    todo.append(after)
        np.testing.assert_array_equal((owner == 1) & (stones == 1), survivors)


def test_nobody_owns_an_empty_board():
    assert not unconditional_life(jaxgo.new_game(jaxgo.Rules(1, "simple"))).any()
