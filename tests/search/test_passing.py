"""In play and analysis, a second pass is worth what the game will really be counted as."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import search
from jaxgo.search.passing import ConservativePass
from tests.diagrams import stones

PASS = 25
# Black owns three columns, with a dead stone in them, and White two.
CLOSED, OWNERS = stones("..XO. ..XO. O.XO. ..XO. ..XO."), np.tile([1.0, 1, 1, -1, -1], (5, 1))
OPEN = stones("..... ..... ..XO. ..... .....")


def evaluate(owners, key, states):
    """It expects Black to win by 9, unless it is shown a pass or an ended game."""
    mover = jaxgo.to_play(states).astype(jnp.float32)
    is_scared = jaxgo.is_over(states) | (states.last_move == PASS)
    black = jnp.where(is_scared, -0.75, 0.75)
    logits, ownership = jnp.zeros((len(mover), 26)), owners[None] * mover[:, None, None]
    return search.Evaluation(logits, black * mover, None, 12 * black * mover, ownership)


def after_passes(evaluator, rules, board, owners):
    """What the position after Black's pass, and White's pass in answer, are worth to Black."""
    state = jaxgo.play(jaxgo.from_board(jaxgo.Rules.named(rules, 5), board, komi=0.5), PASS)
    states, key = jax.tree.map(lambda x: x[None], state), jax.random.key(0)
    answer = jax.jit(search.recurrent_fn(evaluator))(owners, key, np.array([PASS]), states)[0]
    return -search.root_output(evaluator, owners, key, states).value[0], -answer.reward[0]


def test_dead_stones_come_off_by_area_too():
    assert after_passes(evaluate, "chinese", CLOSED, OWNERS) == (-0.75, -1)
    assert after_passes(ConservativePass(evaluate), "chinese", CLOSED, OWNERS) == (0.75, 1)


@pytest.mark.parametrize("rules", ["chinese", "japanese"])
def test_a_game_with_open_borders_goes_on(rules):
    assert after_passes(evaluate, rules, OPEN, OWNERS / 4)[1] == -1  # by the komi
    assert after_passes(ConservativePass(evaluate), rules, OPEN, OWNERS / 4)[1] == 0.75
