"""What self-play teaches is what happened in its games."""

import math

import jax
import jax.numpy as jnp
import pytest

import jaxgo
from jaxgo import nets, search
from jaxgo.training import methods
from jaxgo.training import replay as buffer
from jaxgo.training.program import Program
from jaxgo.training.utility import Utility
from tests.diagrams import same, stones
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
                replay, time, batch(game.state), policy, None, jnp.ones(1, bool)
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


@pytest.mark.parametrize(
    ("switch", "number", "expected"),
    [("true", 5, (True, 9.5)), ("true", 6, (False, 5.5)), ("false", 5, (False, 5.5))],
)
def test_a_settled_game_ends_with_its_dead_stones_counted_dead(switch, number, expected):
    changes = ["game.size=5", f"selfplay.end_settled={switch}", "selfplay.play_out_every=3"]
    trainer = methods.trainer_for(TINY, changes)
    board = stones(".X.O. XXXXX .X.X. XXXXX .X.X.")
    states = batch(jaxgo.from_board(trainer.rules, board, komi=15.5))
    ended, lead, _ = trainer._results(states, jnp.array([number]))
    assert (ended[0], lead[0]) == expected


def test_a_value_target_mixes_the_later_searches_of_its_own_game_with_the_result():
    """Black wins a game of three moves, which wraps round the ring, between two others."""
    replay, time = buffer.empty_replay(batch(jaxgo.Game(5).state), 4, values=True), 0
    for moves in ({"pass": 1, "PASS": 1}, {"C3": 0.5, "pass": -0.25, "PASS": 0.75}, {"A1": 1}):
        game = jaxgo.Game(5)
        for name, value in moves.items():
            seen = (game.state, jnp.zeros(26), jnp.float32(value), jnp.bool_(True))
            replay = buffer.add_positions(replay, time, *batch(seen))
            after, time = game.play(name).state, time + 1
            results = jaxgo.is_over(after), jaxgo.score(after), jaxgo.ownership(after)
            replay = buffer.add_results(replay, *batch(results))
    drawn = buffer.draw(replay, buffer.usable(replay), jax.random.key(0), 64, decay=0.5)
    last = 0.75 / 2 + 1 / 2
    middle = -0.25 / 2 - last / 2
    expected = {(0, 0.5 / 2 - middle / 2), (1, middle), (2, last)}
    assert (
        set(zip(drawn.states.move_number.tolist(), drawn.value.tolist(), strict=True)) == expected
    )


def test_the_utility_counts_the_margin_for_the_mover_in_finished_games_too():
    def sure_of_every_point(params, key, states):
        ones = jnp.ones(len(states.end))
        owned = 20 * jnp.ones((len(ones), 5, 5))
        return jnp.zeros((len(ones), 26)), nets.Outputs(None, 0 * ones, owned, None, None)

    def margin(lead):
        return math.atan(4 * lead / 25) * 2 / math.pi

    key, states = jax.random.key(0), batch(jaxgo.Game(5, komi=7.5).play("C3").state)
    guide = Utility(sure_of_every_point, 0.25, None, key, states)
    utility = search.root_output(guide, None, key, states).value
    assert utility[0] == pytest.approx(0.25 * margin(25 + 7.5))
    assert guide.without_margin(utility)[0] == pytest.approx(0, abs=1e-6)

    passed = batch(jaxgo.Game(5, komi=7.5).play("C3", "pass").state)
    reward = search.recurrent_fn(guide)(None, key, jnp.array([25]), passed)[0].reward
    assert reward[0] == pytest.approx(0.75 + 0.25 * margin(25 - 7.5))


@pytest.mark.parametrize("method", ["gumbel", "puct"])
def test_no_early_pass_is_played_or_taught(method):
    changes = ["pass_after=2", "simulations=40", f"search={method}", "temperature_moves=0"]
    trainer = methods.trainer_for(TINY, [f"selfplay.{change}" for change in changes])
    params = trainer.init(jax.random.key(0), None).params
    params["board_head"]["bias"] = jnp.array([50.0, 0, 0, 0])  # it longs to pass
    games = [jaxgo.Game(rules=trainer.rules).play(*moves).state for moves in (["A1"], ["A1", "C3"])]
    states = jax.tree.map(lambda *each: jnp.stack(each), *games)
    moves, policy, _ = jax.jit(trainer._search, static_argnums=3)(
        params, jax.random.key(0), states, True
    )
    assert (moves == 9).tolist() == [False, True]
    assert policy[0, 9] == 0


def test_a_score_utility_is_refused_if_ownership_is_not_learned():
    with pytest.raises(ValueError, match="ownership_weight"):
        methods.trainer_for(TINY, ["selfplay.score_utility=0.3", "learning.ownership_weight=0"])


def test_the_first_iterations_can_fill_the_buffer_and_leave_the_weights_alone():
    program = Program(methods.trainer_for(TINY, ["selfplay.learn_after=2"]))
    state = program.init(None)
    first, unchanged = jax.device_get(state.params), []
    for _ in range(3):
        state, metrics = program.step(state, None)
        assert metrics["positions"] > 0
        unchanged.append(same(state.params, first))
    assert unchanged == [True, True, False]
