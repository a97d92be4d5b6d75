"""KataGo's inputs are the same with kernels on and off, and then need no loop of the host's."""

import functools

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import Rules, features, kernels
from jaxgo.features.laddered import laddered
from jaxgo.features.liberties import numbered_chains
from jaxgo.features.relabelling import with_stones
from jaxgo.go.labelling import position_from
from jaxgo.go.state import grid_of, position_of, recent_stones, to_play
from jaxgo.playout.light import random_moves
from tests.diagrams import same

pytestmark = pytest.mark.usefixtures("unoptimised")


@functools.cache
def games(rules, moves):
    """Random games, which are full of ladders, forks and kos."""

    def move(states, key):
        return jax.vmap(jaxgo.play)(states, random_moves(key, states)), None

    starts = jax.vmap(lambda _: jaxgo.new_game(rules))(np.zeros(200))
    return jax.lax.scan(move, starts, jax.random.split(jax.random.key(0), moves))[0]


def both_ways(function, *arguments):
    for setting in ("off", "on"):
        with kernels.using(setting):
            yield jax.device_get(jax.jit(function)(*arguments))


@pytest.mark.slow
@pytest.mark.parametrize("limit", [14, pytest.param(1000, marks=pytest.mark.long)])
def test_a_ladder_read_by_replaying_ends_as_one_read_with_a_stack(limit):
    states = games(Rules(7, "simple"), 34)
    read = jax.vmap(lambda position: laddered(grid_of(states), position, limit))
    stacked, replayed = both_ways(read, position_of(states))
    assert same(stacked, replayed) and stacked.working_moves.sum() > 200


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules",
    [
        Rules(7, tax="seki"),
        pytest.param(Rules((4, 9), suicide=True, mixed=True), marks=pytest.mark.long),
    ],
)
def test_the_planes(rules):
    for moves in (25, 70):
        planes = list(both_ways(jax.vmap(features.katago_planes), games(rules, moves)))
        assert same(*planes)


@pytest.mark.slow
def test_an_earlier_board_gets_the_chains_that_a_fresh_labelling_finds():
    states = games(Rules(7, "simple"), 34)
    grid = grid_of(states)

    @jax.jit
    @jax.vmap
    def both(state):
        stones = recent_stones(state)[1]
        stones = jax.numpy.where(to_play(state) > 0, stones, stones[::-1])
        mine, theirs = grid.unpack(stones).astype(np.int8)
        found = with_stones(grid, position_of(state), stones), position_from(grid, mine - theirs)[0]
        chains = [numbered_chains(grid, each)[0].ravel() for each in found]
        return [(each.atari, x[None] == x[:, None]) for each, x in zip(found, chains, strict=True)]

    assert same(*both(states))


def test_a_card_is_given_no_loop():
    states = jax.eval_shape(jax.vmap(lambda _: jaxgo.new_game(Rules(5))), np.zeros(8))
    with kernels.using("on"):
        traced = jax.jit(jax.vmap(features.katago_planes)).trace(states)
        assert "stablehlo.while" not in traced.lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.slow
def test_where_no_kernel_runs_the_ladders_are_read_with_a_stack(card, monkeypatch):
    def marked(way):
        return lambda grid, limit, boards, tasks: (tasks * 0 == way, unread)

    def way_taken():
        read = jax.vmap(lambda position: laddered(grid_of(states), position, limit).stones)
        return "kernel" if jax.jit(read)(position_of(states)).any() else "stack"

    states, unread, limit = games(Rules(7, "simple"), 34), np.zeros((200, 7, 7), bool), 15
    monkeypatch.setattr("jaxgo.features.ladder_kernel.read", marked(0))
    monkeypatch.setattr("jaxgo.features.ladder_queue.read", marked(1))
    assert way_taken() == "kernel"
    monkeypatch.setattr("jaxgo.kernels.primitive._is_divided", lambda module: True)
    assert way_taken() == "stack"
