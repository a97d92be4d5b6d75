"""Random games agree with the plain oracle on every mask, board and score."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from tests.oracle import Oracle, owners


def scored(rules):
    """The rules under each way of scoring, which share one compilation of the game."""
    return [dataclasses.replace(rules, scoring=each, tax=None) for each in ("area", "territory")]


def random_games(rules, games, seed, start=None):
    """Play to the end on the device, and return what was seen before each move."""

    def step(state, key):
        legal = jaxgo.legal_moves(state)
        # Passes are rare, but common enough to matter to superko.
        logits = jnp.where(legal, 0.0, -jnp.inf).at[-1].set(-1.5)
        move = jax.random.categorical(key, logits)
        scores = jnp.stack([jaxgo.score(state.replace(rules=each)) for each in scored(rules)])
        seen = (move, legal, jaxgo.board(state), scores, jaxgo.ownership(state))
        return jaxgo.play(state, move), (*seen, jaxgo.is_over(state))

    def game(key, state):
        return jax.lax.scan(step, state, jax.random.split(key, rules.max_moves + 1))[1]

    keys = jax.random.split(jax.random.key(seed), games)
    return jax.device_get(jax.jit(jax.vmap(game, (0, None)))(keys, start or jaxgo.new_game(rules)))


def check(rules, games, board=None):
    """Compare, and return the reasons for which the oracle refused moves."""
    start = None if board is None else jaxgo.from_board(rules, board)
    reasons = set()
    for record in zip(*random_games(rules, games, rules.pass_move, start), strict=True):
        oracle = Oracle(rules, board=board)
        for move, legal, stones, scores, owner, over in zip(*record, strict=True):
            where = f"{rules} after {oracle.moves}"
            assert (stones == oracle.board).all(), where
            assert (legal == oracle.legal_moves()).all(), where
            assert (owner == owners(oracle.board)).all(), where
            assert over == oracle.is_over, where
            for oracle.rules, score in zip(scored(rules), scores, strict=True):
                assert score == oracle.score(), where
            if over:
                break
            reasons |= {oracle.why_illegal(m) for m in np.flatnonzero(~legal)}
            oracle.play(int(move))
    return reasons


COMBINATIONS = list(itertools.product(["simple", "positional", "situational"], [False, True]))


def crowded(size, seed):
    """A nearly full board, so that a short game on a wide board has fights."""
    oracle, random = Oracle(jaxgo.Rules(size, max_moves=10**6)), np.random.default_rng(seed)
    for move in random.permutation(oracle.board.size):
        if not oracle.why_illegal(move):
            oracle.play(move)
    return oracle.board


@pytest.mark.parametrize(
    ("size", "ko", "suicide", "scoring"),
    [
        ((2, 3), "positional", True, "area"),
        ((3, 3), "situational", False, "territory"),
        ((6, 6), "simple", True, "territory"),
    ],
)
def test_small_boards(size, ko, suicide, scoring):
    reasons = check(jaxgo.Rules(size, ko, suicide, scoring), 12 if ko == "simple" else 60)
    assert reasons == {"occupied", "suicide", "ko"} | ({"superko"} if ko != "simple" else set())


def test_the_button():
    assert "ko" in check(jaxgo.Rules((2, 3), "simple", button=True), 60)


def test_a_wide_board():
    rules = jaxgo.Rules((3, 35), max_moves=60)
    assert "superko" in check(rules, 4, crowded(rules.size, 0))


@pytest.mark.slow
@pytest.mark.parametrize(("ko", "suicide"), COMBINATIONS)
@pytest.mark.parametrize(("size", "games"), [((4, 4), 40), ((7, 1), 60), ((2, 33), 4)])
def test_every_combination(size, games, ko, suicide):
    assert "ko" in check(jaxgo.Rules(size, ko, suicide), games)


@pytest.mark.slow
@pytest.mark.parametrize("size", [(9, 9), (19, 19), (3, 15), (3, 31), (2, 47), (52, 2), (52, 52)])
def test_awkward_strides_and_large_boards(size):
    rules = jaxgo.Rules(size, suicide=True, max_moves=8 if size == (52, 52) else 80)
    assert "suicide" in check(rules, 2, crowded(size, 1))
