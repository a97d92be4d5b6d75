"""A network that gives a NaN stops whatever relies on it."""

import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxgo
from jaxgo import analysis, arena, gtp, nets, players, search, training
from jaxgo.players.base import batch_of_one
from jaxgo.training import accuracy
from jaxgo.training.data import collecting, positions

RULES, KEY = jaxgo.Rules(3, "simple"), jax.random.key(0)


class Faulty(nnx.Module):
    """Its value is NaN once the board has so many stones. Occupied points' logits always are."""

    def __init__(self, stones):
        self.stones = nnx.Param(jnp.float32(stones))

    def features(self, state):
        return (jaxgo.board(state) != 0)[..., None]

    def __call__(self, planes):
        taken = planes.reshape(len(planes), -1)
        logits = jnp.pad(jnp.where(taken > 0, jnp.nan, 5.0), [(0, 0), (0, 1)])
        return logits, jnp.where(taken.sum(1) >= self.stones[...], jnp.nan, 0.0)


@pytest.mark.parametrize(("method", "stones"), [("puct", 1), ("gumbel", 1), ("policy", 0)])
def test_a_player_stops_at_a_nan_in_any_leaf(method, stones):
    def player(stones):
        options = {"simulations": 0} if method == "policy" else {"simulations": 4, "search": method}
        return players.from_network(Faulty(stones), RULES, **options)

    states = batch_of_one(jaxgo.new_game(RULES))
    assert np.isfinite(player(99).rank(KEY, states).scores).all()
    with pytest.raises(ValueError, match="the player Faulty gave a NaN"):
        player(stones).rank(KEY, states)
    with pytest.raises(ValueError, match="the player Faulty gave a NaN"):
        list(player(stones).think(KEY, jaxgo.new_game(RULES)))


def test_a_match_stops_for_a_nan_only_at_a_legal_move():
    class Own(players.Player):
        def __init__(self, where):
            self.where = where

        def rank(self, key, states):
            legal = np.asarray(jaxgo.legal_moves(states))
            return players.Ranking(np.where(legal == self.where, np.nan, 0), np.zeros(len(legal)))

    assert arena.match([Own(False), "random"], RULES, 2)[0].games == 2
    with pytest.raises(ValueError, match="the player Own gave a NaN"):
        arena.match([Own(True), "random"], RULES, 2)


@pytest.mark.slow
def test_the_engine_and_the_analysis_say_so():
    player = players.from_network(Faulty(0), RULES, 4)
    with pytest.raises(ValueError, match="gave a NaN"):
        list(analysis.analyse(player, jaxgo.new_game(RULES)))
    gtp.serve(io.BytesIO(b"genmove b\nkata-raw-nn 0\n"), sink := io.BytesIO(), player, rules=RULES)
    assert sink.getvalue().count(b"? the ") == sink.getvalue().count(b"gave a NaN") == 2


def test_a_prediction_of_nan_is_no_miss(tmp_path):
    def evaluate(params, key, states):
        return jnp.full((len(states.end), 10), params), None

    (tmp_path / "a.sgf").write_text("(;SZ[3];B[aa];W[bb])")
    games = collecting.games_in([tmp_path / "a.sgf"], None, print)
    draws = [positions.sample(games, games.part("all"), [0], 1, 2)]
    assert accuracy.measure(evaluate, -np.inf, draws).top1 == 0
    with pytest.raises(ValueError, match="the policy gave a NaN"):
        accuracy.measure(evaluate, np.nan, draws)


def test_pure_functions_pass_a_nan_on():
    @jax.jit
    def results(params):
        states = batch_of_one(jax.device_get(start))
        games = training.selfplay(evaluate, params, KEY, states, 1, 2)
        duel = arena.duel(KEY, (evaluate, params), (arena.random_policy, None), states)
        step, after = search.recurrent_fn(evaluate)(params, KEY, jnp.array([0]), states)
        values = step.value, search.root_output(evaluate, params, KEY, after).value
        return jnp.hstack([games.values[0], games.policy.sum(), duel.outcome, duel.score, *values])

    start, (evaluate, sound) = jaxgo.new_game(RULES), nets.evaluator(Faulty(99))
    assert np.isfinite(results(sound)).all()
    assert np.isnan(results(nets.evaluator(Faulty(1))[1])).all()
