"""REINFORCE's gradient, against the exact one of a game that is small enough to enumerate."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import nets
from jaxgo.training.data.batch import for_users
from jaxgo.training.methods import reinforce
from tests.oracle import Oracle

RULES, KOMI, GAMES = jaxgo.Rules((1, 3), "simple", max_moves=5), 0.5, 200_000
PLACES = np.array([1, 3, 9])
# A policy is a table of logits, by move number and board.
LEARNER, RIVAL = np.random.default_rng(0).normal(size=(2, 5, 27, 4)).astype(np.float32) / 2


def table_logits(table, states, turns):
    row = ((jaxgo.board(states)[:, 0] + 1) * PLACES[None]).sum(1)
    return jnp.where(
        jaxgo.legal_moves(states), jnp.asarray(table)[states.move_number, row], -jnp.inf
    )


def tree_of(game):
    """Black's outcome; or the place in a table, the legal moves, and the trees below."""
    if game.is_over:
        return np.sign(game.score())
    moves = np.flatnonzero(game.legal_moves()).tolist()
    children = [game.copy() for _ in moves]
    for child, move in zip(children, moves, strict=True):
        child.play(move)
    return (len(game.moves), (game.board[0] + 1) @ PLACES), moves, list(map(tree_of, children))


def expected_outcome(tree, mover, other):
    if not isinstance(tree, tuple):
        return tree
    place, moves, children = tree
    odds = np.exp(mover[place][moves])
    return odds @ [expected_outcome(child, other, mover) for child in children] / odds.sum()


@pytest.fixture(scope="module")
def exact():
    """The derivative of the learner's mean result, by complex steps: exact to rounding."""
    tree, slopes = tree_of(Oracle(RULES, KOMI)), np.zeros(LEARNER.shape)
    for place in np.ndindex(LEARNER.shape):
        table = LEARNER.astype(complex)
        table[place] += 1e-20j
        result = expected_outcome(tree, table, RIVAL) - expected_outcome(tree, RIVAL, table)
        slopes[place] = np.imag(result) / 2e-20
    return slopes


def gradient(key, table, batch, step):
    def loss(table):
        outputs = nets.Outputs(table_logits(table, batch.states, None), None)
        return reinforce.objective(outputs, for_users(batch), step)[0]

    return jax.grad(loss)(table), table, {}


@jax.jit
def estimate(baseline):
    colours, start = jnp.tile(jnp.int8([1, -1]), GAMES // 2), jaxgo.new_game(RULES, KOMI)
    decisions, results = reinforce.episodes(
        table_logits, LEARNER, RIVAL, jax.random.key(0), start, colours
    )
    expected = baseline * jaxgo.board(decisions.states).sum((2, 3))
    decisions = decisions._replace(weight=decisions.weight * (results[None] - expected))
    return -reinforce.per_game(
        gradient, 70_000, jax.random.key(0), jnp.asarray(LEARNER), decisions, 0
    )[0]


@pytest.mark.parametrize("baseline", [0.0, 0.5], ids=["no baseline", "one that reads the board"])
def test_the_gradient_is_the_exact_one(exact, baseline):
    error = np.linalg.norm(estimate(baseline) - exact) / np.linalg.norm(exact)
    assert error < 0.03
