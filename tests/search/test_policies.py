"""Gumbel and PUCT, and the root and recurrent functions under stock mctx."""

import functools

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

import jaxgo
from jaxgo import search
from tests.search.helpers import KEY, PASS, Opinion, batch, check_tree, evaluate, one_game

SIMULATIONS = 200
KO = "B5 C5 A4 B4 E1 A5"
SUPERKO = "A5 A4 C4 B4 D5 C5 B5 C5"
CROWDED = "A5 B5 C5 D5 A4 B4 C4 D4 A3 B3 C3 D3 A2 B2 C2 D2 A1 E1"
GAMES = (KO, SUPERKO, CROWDED, "C3 pass pass")

METHODS = {
    "gumbel": jax.jit(
        functools.partial(search.gumbel, evaluate, simulations=SIMULATIONS, considered=PASS + 1)
    ),
    "puct": jax.jit(functools.partial(search.puct, evaluate, simulations=SIMULATIONS, noise=0.25)),
}
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


@each_method
@pytest.mark.parametrize("value", [-1.0, 0.3, 1.0])
def test_a_pass_that_ends_the_game_is_worth_its_result(method, value):
    states = batch("C3 pass", "pass C3 pass", "C3 D3 C2 D2 C4 D4 C1 D1 C5 D5 pass", "pass")
    found = method(Opinion(value, on_pass=2.0), KEY, states)
    assert found.search_tree.summary().qvalues[:, PASS].tolist() == [1, 1, -1, 0]
    assert found.action[2] != PASS
    if value == 0.3:
        assert found.action[:2].tolist() == [PASS, PASS]


@each_method
@pytest.mark.parametrize("on_illegal", [1e4, np.nan])
def test_every_edge_is_legal_and_rightly_rewarded(method, on_illegal):
    states = batch(*GAMES)
    found = method(Opinion(spread=3.0, on_illegal=on_illegal, on_pass=2.0), KEY, states)
    trees = [one_game(found.search_tree, game) for game in range(len(GAMES))]
    assert sum(check_tree(tree, moves) for tree, moves in zip(trees, GAMES, strict=True)) > 5
    legal, weights = np.asarray(jaxgo.legal_moves(states)), np.asarray(found.action_weights)
    assert not weights[~legal].any()
    np.testing.assert_allclose(weights.sum(1), 1, rtol=1e-5)
    assert legal[np.arange(len(GAMES)), found.action].all()


@each_method
def test_values_change_sides_at_each_level(method):
    tree = one_game(method(Opinion(spread=1.0), KEY, batch(*GAMES)).search_tree, 0)
    depth = np.zeros(len(tree.parents), int)
    for node in range(1, len(depth)):
        depth[node] = depth[tree.parents[node]] + 1
    assert depth.max() >= 3
    assert not np.asarray(jaxgo.is_over(tree.embeddings)).any()
    assert tree.node_values[0] == pytest.approx(np.mean(tree.raw_values * (-1) ** depth), abs=1e-5)


@each_method
def test_a_restarted_game_is_searched(method):
    start = jaxgo.new_game(jaxgo.Rules(5), 0.0)
    states, _, result = jax.vmap(jaxgo.restart_finished, (0, None))(batch(*GAMES), start)
    tree = method(Opinion(), KEY, states).search_tree
    assert result[3] == 1
    assert search.nodes_used(tree)[3] > SIMULATIONS * 0.9


@each_method
def test_means_of_bfloat16_values_keep_their_precision(method):
    tree = method(Opinion(for_black=0.7, on_pass=-99.0), KEY, batch("", "", "C3", KO)).search_tree
    np.testing.assert_allclose(tree.node_values[:, 0], [0.7, 0.7, -0.7, 0.7], atol=2e-3)


def test_gumbel_scales_values_as_the_paper_does_for_go():
    found = METHODS["gumbel"](Opinion(spread=0.25), KEY, batch(*GAMES))
    tree = one_game(found.search_tree, 0)
    tried, chances = tree.children_visits[0] > 0, (tree.qvalues(0) + 1) / 2
    logits = tree.children_prior_logits[0] + (50 + tree.children_visits[0].max()) * chances
    np.testing.assert_allclose(
        found.action_weights[0][tried], jax.nn.softmax(logits[tried]), atol=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", [search.gumbel, search.puct])
def test_one_simulation_gives_an_illegal_move_no_weight(method):
    states = batch(*GAMES)
    found = jax.jit(method, static_argnums=(0, 4))(evaluate, Opinion(0, 1, 1e4), KEY, states, 1)
    legal = np.asarray(jaxgo.legal_moves(states))
    assert not np.asarray(found.action_weights)[~legal].any()
    assert legal[np.arange(len(GAMES)), found.action].all()


def test_stock_mctx_gives_the_same_visits():
    @jax.jit
    def stock(opinion, states):
        return mctx.gumbel_muzero_policy(
            opinion,
            jax.random.split(KEY)[1],
            search.root_output(evaluate, opinion, KEY, states),
            search.recurrent_fn(evaluate),
            SIMULATIONS,
            invalid_actions=~jaxgo.legal_moves(states),
            qtransform=search.gumbel_qtransform,
            max_num_considered_actions=PASS + 1,
        )

    states = batch("C3 pass", "pass C3 pass", CROWDED, SUPERKO)
    opinion = Opinion(-0.5, 1.0, 1e4)
    theirs, ours = stock(opinion, states), METHODS["gumbel"](opinion, KEY, states)
    tree = theirs.search_tree
    np.testing.assert_array_equal(ours.action, theirs.action)
    np.testing.assert_array_equal(
        ours.search_tree.children_visits[:, 0], tree.children_visits[:, 0]
    )
    assert tree.summary().qvalues[:2, PASS].tolist() == [1, 1]
    assert not (tree.embeddings.end == jaxgo.End.FORFEIT).any()


def test_bad_arguments_are_named():
    states = batch(*GAMES)
    with pytest.raises(ValueError, match="at least 1 simulation"):
        search.gumbel(evaluate, Opinion(), KEY, states, 0)
    with pytest.raises(ValueError, match="a batch of games"):
        search.puct(evaluate, Opinion(), KEY, jaxgo.new_game(states.rules), 4)
    with pytest.raises(ValueError, match="evaluate must return"):
        search.puct(lambda *_: (jnp.zeros((4, PASS)), jnp.zeros(4)), None, KEY, states, 4)
