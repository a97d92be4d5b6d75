"""What self-play teaches is what happened in its games."""

import jax
import jax.numpy as jnp
import pytest

import jaxgo
from jaxgo.training import methods
from jaxgo.training import replay as buffer
from tests.diagrams import stones
from tests.training.runs import TINY


def batch(state):
    return jax.tree.map(lambda x: x[None], state)


def test_each_position_gets_its_own_games_result_for_its_own_mover():
    """Three games pass through a ring of six: Black wins, White wins, and one is unfinished."""
    games = ["C3 pass pass", "pass B2 pass pass", "A1"]
    replay, time = buffer.empty_replay(batch(jaxgo.Game(5).state), 6), 0
    for moves in games:
        game = jaxgo.Game(5)
        for name in moves.split():
            policy = jax.nn.one_hot(jnp.array([jaxgo.parse_move(game.rules, name)]), 26)
            replay = buffer.add_positions(
                replay, time, batch(game.state), policy, jnp.ones(1, bool)
            )
            after, time = game.play(name).state, time + 1
            results = jaxgo.is_over(after), jaxgo.score(after), jaxgo.ownership(after)
            replay = buffer.add_results(replay, *batch(results))

    drawn = jax.jit(buffer.draw, static_argnums=3)(
        replay, buffer.usable(replay), jax.random.key(0), 200
    )
    columns = (
        drawn.states.move_number,
        drawn.policy.argmax(1),
        jnp.where(drawn.reply.any(1), drawn.reply.argmax(1), -1),
        drawn.value,
        drawn.score,
        drawn.ownership.sum((1, 2)),
    )
    assert set(zip(*(column.tolist() for column in columns), strict=True)) == {
        (2, 25, -1, 1, 17.5, 25),
        (0, 25, 16, -1, -32.5, -25),
        (1, 16, 25, 1, 32.5, 25),
        (2, 25, 25, -1, -32.5, -25),
        (3, 25, -1, 1, 32.5, 25),
    }


def test_an_empty_buffer_teaches_nothing():
    replay = buffer.empty_replay(batch(jaxgo.Game(5).state), 6)
    assert not buffer.draw(replay, buffer.usable(replay), jax.random.key(0), 4).weight.any()


@pytest.mark.parametrize(("switch", "expected"), [("true", (True, 9.5)), ("false", (False, 5.5))])
def test_a_settled_game_ends_with_its_dead_stones_counted_dead(switch, expected):
    trainer = methods.trainer_for(TINY, ["game.size=5", f"selfplay.end_settled={switch}"])
    board = stones(".X.O. XXXXX .X.X. XXXXX .X.X.")
    ended, lead, _ = trainer._results(batch(jaxgo.from_board(trainer.rules, board, komi=15.5)))
    assert (ended[0], lead[0]) == expected
