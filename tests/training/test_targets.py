"""What self-play teaches is what happened in its games."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import search, training
from jaxgo.training import methods
from jaxgo.training.data import actors, selfplay
from jaxgo.training.data.trajectory import Counters
from jaxgo.training.methods import alphazero
from jaxgo.training.run.program import Program
from jaxgo.training.trainer import TrainState
from tests.diagrams import same, stones
from tests.training.runs import TINY

pytestmark = pytest.mark.usefixtures("unoptimised")
PRIOR = -np.arange(10, dtype=np.float32) / 2


def batch(state):
    return jax.tree.map(lambda x: x[None], state)


@pytest.mark.parametrize(
    ("switch", "number", "expected"),
    [("true", 5, (True, 9.5)), ("true", 6, (False, 5.5)), ("false", 5, (False, 5.5))],
)
def test_a_settled_game_ends_with_its_dead_stones_counted_dead(switch, number, expected):
    changes = ["game.size=5", f"selfplay.end_settled={switch}", "selfplay.play_out_every=3"]
    trainer = methods.trainer_for(TINY, changes)
    board = stones(".X.O. XXXXX .X.X. XXXXX .X.X.")
    states = batch(jaxgo.from_board(trainer.model.rules, board, komi=15.5))
    ended, lead, _ = selfplay.results(trainer.recipe.selfplay, states, jnp.array([number]))
    assert (ended[0], lead[0]) == expected


def test_a_game_that_the_network_is_sure_of_is_counted_by_its_ownership():
    # By row of the batch: sure, played out, unsure of the points, and unsure of the winner.
    sureness, values = np.float32([0.9, 0.9, 0.7, 0.9]), np.float32([0.9, 0.9, 0.9, -0.9])
    owners = np.float32([[1, 1, -1]] * 3)

    def evaluate(params, key, states):
        mover = jaxgo.to_play(states).astype(jnp.float32)
        owned = (sureness * mover)[:, None, None] * owners[None]
        return search.Evaluation(jnp.zeros((4, 10)), values * mover, ownership=owned)

    def actor(evaluate, params, key, states, memory):
        return training.Choice(jnp.full(4, 4), jnp.zeros((4, 10)), jnp.zeros(4)), memory

    states = jax.vmap(lambda _: jaxgo.new_game(jaxgo.Rules(3), 0.5))(jnp.arange(4))
    counters = Counters(jnp.int32(0), jnp.zeros(4, jnp.int32), jnp.full(4, 3, jnp.int32))
    settings = {"actor": actor, "counters": counters, "end_doubt": 0.2, "play_out_every": 4}
    games = training.selfplay(evaluate, None, jax.random.key(0), states, 1, **settings)
    assert games.ends[0].tolist() == [True, False, False, False]
    assert (games.scores[0, 0], games.outcomes[0, 0]) == (2.5, 1)
    assert (games.ownership[0, 0] == owners).all() and games.last.move_number[0] == 0


def test_a_score_utility_teaches_the_better_margin_and_leaves_the_value_a_win_rate():
    def won(params, key, states):
        """Black has won, and by most with the centre."""
        mover = jaxgo.to_play(states).astype(jnp.float32)
        lead = (2 + 4 * jaxgo.board(states)[:, 1, 1]) * mover
        return search.Evaluation(jnp.zeros((len(mover), 10)), 0.9 * mover, lead=lead)

    def choice(share, evaluate=won):
        actor = training.search_actor(simulations=10, score_utility=share)
        return actor(evaluate, None, jax.random.key(0), batch(jaxgo.Game(3).state), None)[0]

    found = choice(0.3)
    assert found.policy[0, 4] > 0.5 and found.value[0] == pytest.approx(0.9)
    with pytest.raises(ValueError, match="score_utility needs"):
        jax.eval_shape(lambda: choice(0.3, uniform))


@pytest.mark.parametrize("method", ["gumbel", "puct"])
def test_no_early_pass_is_played_or_taught(method):
    changes = ["pass_after=2", "simulations=40", f"search={method}", "temperature_moves=0"]
    trainer = methods.trainer_for(TINY, [f"selfplay.{change}" for change in changes])
    params = trainer.model.init(jax.random.key(0))
    params["board_head"]["bias"] = jnp.array([50.0, 0, 0, 0])  # it longs to pass
    games = [
        jaxgo.Game(rules=trainer.model.rules).play(*moves).state for moves in (["A1"], ["A1", "C3"])
    ]
    states = jax.tree.map(lambda *each: jnp.stack(each), *games)
    settings = trainer.recipe.selfplay.model_dump(include=set(selfplay.Play.model_fields))
    play = functools.partial(training.selfplay, trainer.model.evaluate, **settings | {"moves": 1})
    games = jax.jit(play)(params, jax.random.key(0), states)
    moves, policy = games.moves[0], games.policy[0]
    assert (moves == 9).tolist() == [False, True]
    assert policy[0, 9] == 0


def taught(**settings):
    """The policy of a search that likes the early moves, and finds the others' values higher."""

    def evaluate(params, key, states):
        return jnp.tile(PRIOR, (len(states.end), 1)), -(states.last_move % 4) / 4.0

    actor = jax.jit(training.search_actor(simulations=24, **settings), static_argnums=0)
    return actor(evaluate, None, jax.random.key(0), batch(jaxgo.Game(3).state), None)[0].policy[0]


@pytest.mark.slow
def test_the_searches_follow_their_settings():
    prior = jax.nn.softmax(PRIOR)
    assert jnp.allclose(taught(value_scale=0.0), prior, atol=1e-6)
    usual = taught()
    for change in ({"considered": 1}, {"visit_offset": 0.0}, {"rescale_values": True}):
        assert jnp.abs(taught(**change) - usual).max() > 0.01, change
    assert jnp.abs(taught(search="puct", noise=0.0, exploration=1e4) - prior).max() < 2 / 24
    spread = taught(search="puct", noise=1.0, exploration=1e4, concentration=1e5)
    assert jnp.abs(spread - 0.1).max() < 1 / 24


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


def uniform(params, key, states):
    return jnp.zeros((len(states.end), 10)), jnp.zeros(len(states.end))


def test_the_states_of_self_play_go_on_under_superko_and_serve_as_starts():
    states = jax.vmap(lambda _: jaxgo.new_game(jaxgo.Rules(3), 0.5))(jnp.arange(64))
    play = functools.partial(selfplay.selfplay, uniform, None, jax.random.key(0), pass_after=50)
    games = jax.jit(play, static_argnums=(1, 2))(states, 40, 1)
    goes_on, real = ~np.asarray(games.ends[:-1]), np.asarray(jaxgo.legal_moves(games.states))[1:]

    def repeats(states):
        again = jaxgo.legal_moves(jax.vmap(jax.vmap(jaxgo.play))(states, games.moves))[:-1]
        return int((np.asarray(again) != real)[goes_on].sum())

    light = jaxgo.with_simple_ko(games.states)
    assert repeats(games.states) == 0 < repeats(light) and light.rules.ko == "simple"
    later = jax.eval_shape(lambda: play(games.last, 2, 1, starts=games.states))
    assert later.last.rules == states.rules
    drawn = selfplay.new_games(selfplay.Play(), jax.random.key(0), games.states, 200)[0]
    assert drawn.end.shape == (200,) and len(set(drawn.move_number.tolist())) > 10


def test_each_seed_has_its_own_schedule_of_cheap_searches(monkeypatch):
    def schedule(seed):
        source = methods.trainer_for(TINY, [f"seed={seed}", "selfplay.cheap_share=0.5"]).source
        with pytest.raises(StopIteration) as started:
            source.collect(None, TrainState(0, None, None, None, (None, None, blank, None)), None)
        return [bool(actors.gets_full_search(0.5, started.value.value + n)) for n in range(24)]

    def stop(*_, counters, **__):
        raise StopIteration(counters.time)

    blank = training.Replay(*[None] * 11)
    monkeypatch.setattr(alphazero, "selfplay", stop)
    assert schedule(0) == schedule(0) != schedule(1)


def test_a_recipe_can_send_a_rounds_leaves_to_the_network_together():
    def widest(**settings):
        def evaluate(params, key, states):
            batches.append(len(states.end))
            return uniform(params, key, states)

        batches, actor = [], training.search_actor(simulations=8, considered=4, **settings)
        choose = functools.partial(actor, evaluate, None)
        jax.eval_shape(choose, jax.random.key(0), batch(jaxgo.new_game(jaxgo.Rules(3))), None)
        return max(batches)

    assert (widest(), widest(by_rounds=True)) == (1, 4)
