"""Leads, bans, and evaluators that misbehave."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import search
from jaxgo.search import fixed, utility
from tests.diagrams import stones
from tests.search.helpers import KEY, PASS, Opinion, batch, check_tree, evaluate, one_game


def likes_a_corner(blacks_value, key, states):
    """Black's lead is 5 with a stone on E1, and else 0. The value does not show it."""
    mover = jaxgo.to_play(states).astype(jnp.float32)
    lead = 5.0 * (jaxgo.board(states)[:, 4, 4] == jaxgo.BLACK)
    logits = jnp.zeros((len(mover), PASS + 1)).at[:, 12].set(1).at[:, PASS].set(-20)
    return search.Evaluation(logits, blacks_value * mover, lead=lead * mover)


@pytest.mark.parametrize("value", [1.0, -1.0, 0.0])
@pytest.mark.parametrize(
    ("select", "move"),
    [
        (search.Puct(), 24),
        pytest.param(search.Puct(score_utility=0), 12, marks=pytest.mark.slow),
        pytest.param(search.Ucb1(), 24, marks=pytest.mark.slow),
    ],
)
def test_a_lead_decides_among_equal_values_which_stay_win_rates(select, move, value):
    method = search.Search(likes_a_corner, select)
    tree = method.grow(value, KEY, method.start(value, KEY, batch(""), 201), 200)
    assert search.best_move(tree)[0] == move
    assert tree.node_values[0, 0] == pytest.approx(value)


@pytest.mark.slow
@pytest.mark.parametrize("path", ["walk", "grow"])
def test_gumbel_learns_a_policy_for_points(path, monkeypatch):
    monkeypatch.setattr(fixed, "on_accelerators", lambda tree, *ways: ways[path == "walk"](tree))
    options = {"considered": 26, "noise": 0.0, "score_utility": 1.0}
    found = jax.jit(lambda games: search.gumbel(likes_a_corner, 1.0, KEY, games, 64, **options))(
        batch("")
    )
    assert found.action[0] == found.action_weights[0].argmax() == 24
    assert found.search_tree.children_visits[0, 0, 24] > 1
    assert found.search_tree.node_values[0, 0] == pytest.approx(1)


def test_the_quick_arctangent_is_close():
    x = np.float32([-1e4, -3, -1, -0.3, 0, 0.01, 0.5, 2, 40])
    np.testing.assert_allclose(utility._squashed(x), np.arctan(x) * 2 / np.pi, atol=1e-4)


def test_utility_plays_an_even_game_for_points():
    method = search.Search(likes_a_corner, search.Utility(), details=True)
    tree = method.grow(0.0, KEY, method.start(0.0, KEY, batch(""), 201), 200)
    assert search.bounded_move(tree)[0] == 24
    check_tree(one_game(tree, 0), "")

    # A move with the same mean and more visits loses to one whose results agree.
    visits, child = tree.children_visits.at[0, 0].set(0), tree.children_index[0, 0, 24]
    leads = jnp.zeros_like(tree.extra_data.leads)
    extra = tree.extra_data._replace(leads=leads, squares=leads[..., 0].at[0, child].set(50))
    tree = tree.replace(children_visits=visits.at[0, 0, 24].set(90).at[0, 0, 12].set(30))
    assert search.bounded_move(tree.replace(extra_data=extra))[0] == 12
    with pytest.raises(ValueError, match="details=True"):
        search.bounded_move(tree.replace(extra_data=extra._replace(squares=None)))


def test_an_evaluation_unpacks_like_a_tuple():
    logits, value = found = jax.jit(likes_a_corner)(1.0, KEY, batch(""))
    assert (logits.shape, value[0], found[1][0], found.lead[0]) == ((1, 26), 1, 1, 0)


def knows_the_dead(params, key, states):
    mover = jaxgo.to_play(states).astype(jnp.float32)
    owner = jnp.where(np.arange(5) < 3, 1.0, -1.0)[None, None] * jnp.ones((1, 5, 1))
    logits = jnp.zeros((len(mover), PASS + 1))
    return search.Evaluation(logits, mover * 0, ownership=owner * mover[:, None, None])


def test_dead_stones_come_off_when_a_search_counts_territory():
    board = stones("..XO. ..XO. O.XO. ..XO. ..XO.")
    state = jaxgo.from_board(jaxgo.Rules.named("japanese", 5), board, jaxgo.WHITE, komi=5.5)
    states = jax.tree.map(lambda x: x[None], jaxgo.play(state, PASS))
    found, _ = jax.jit(search.recurrent_fn(knows_the_dead))(None, KEY, np.array([PASS]), states)
    assert (jaxgo.outcome(state), found.reward[0]) == (-1, 1)


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, 1e30])
def test_no_value_makes_a_search_play_an_illegal_move(value):
    method, opinion = search.Search(evaluate, search.Puct()), Opinion(for_black=value, on_pass=-9.0)
    states = batch("A5 B5")
    tree = method.grow(opinion, KEY, method.start(opinion, KEY, states, 41), 40)
    check_tree(one_game(tree, 0), "A5 B5")
    found = _gumbel(opinion, states)
    assert found.action[0] > 1
    assert found.action_weights[0, :2].tolist() == [0, 0]


_gumbel = jax.jit(lambda opinion, states: search.gumbel(evaluate, opinion, KEY, states, 8))


def test_an_infinite_logit_is_the_favourite():
    assert _gumbel(Opinion(on_pass=np.inf), batch("A5 B5")).action[0] == PASS


def test_a_player_with_every_move_banned_passes():
    method, avoid = search.Search(evaluate, search.Puct()), np.ones((1, 2, 26), int)
    tree = method.start(Opinion(), KEY, batch("A5 B5"), 41, avoid)
    assert method.grow(Opinion(), KEY, tree, 40).children_visits[0, 0, PASS] == 40
