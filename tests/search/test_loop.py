"""`Search`: slices, reuse, full trees and several leaves a step."""

import jax
import mctx
import numpy as np
import pytest

import jaxgo
from jaxgo import search
from tests.search.helpers import KEY, PASS, TRACES, Opinion, batch, check_tree, evaluate, one_game

SEARCH = search.Search(evaluate, search.Puct())
NODES = 201
GAMES = ("", "C3", "B5 C5 A4 B4 E1 A5", "C3 pass")
SHARP = Opinion(spread=2.0, on_pass=-9.0)


def grown(simulations, opinion=SHARP, games=GAMES, method=SEARCH):
    tree = method.start(opinion, KEY, batch(*games), NODES)
    return method.grow(opinion, KEY, tree, np.broadcast_to(simulations, len(games)))


def root_visits(tree):
    return np.asarray(tree.children_visits[:, 0])


def after_best_moves(tree, games):
    names = [jaxgo.move_name(tree.embeddings.rules, move) for move in search.best_move(tree)]
    return [f"{game} {name}" for game, name in zip(games, names, strict=True)]


@pytest.mark.parametrize(("value", "most"), [(0.0, 20), (-0.5, 120), (0.5, 120)])
def test_flat_priors_spread_the_visits(value, most):
    visits = root_visits(grown(200, Opinion(value)))[0]
    assert visits.min() > 0 and visits.max() < most


def test_slices_add_up_to_one_search_and_compile_nothing():
    whole, tree = grown(150), grown(1)
    traces = len(TRACES)
    for simulations in ([9, 0, 49, 149], [140, 149, 100, 0]):
        before = root_visits(tree).sum(1)
        tree = SEARCH.grow(SHARP, KEY, tree, simulations)
        assert (root_visits(tree).sum(1) - before).tolist() == simulations
    assert len(TRACES) == traces
    np.testing.assert_array_equal(tree.children_visits, whole.children_visits)


def test_a_finished_position_takes_one_node_however_often_it_is_visited():
    tree = grown(200, Opinion(on_pass=5.0))
    assert root_visits(tree)[3, PASS] > 190
    assert search.nodes_used(tree)[3] <= 11
    assert search.variations(tree, 3)[3, PASS].tolist() == [PASS, -1, -1]


def test_a_full_tree_keeps_its_nodes_and_goes_on_counting():
    tree = grown(600)
    assert search.nodes_used(tree)[:3].tolist() == [NODES] * 3
    assert root_visits(tree).sum(1).tolist() == [600] * 4
    check_tree(one_game(tree, 2), GAMES[2])


def test_reuse_keeps_all_that_lies_below_the_move():
    games = ("", "C3", "B5 C5 A4 B4 E1 A5", "B2")
    tree = grown(NODES, games=games)
    for _ in range(3):
        old, moves = jax.tree.map(np.array, tree), np.asarray(search.best_move(tree))
        child = old.children_index[np.arange(4), 0, moves]
        assert search.nodes_used(tree).min() == NODES and child.min() > 0
        games = after_best_moves(tree, games)
        tree = SEARCH.reuse(SHARP, KEY, tree, batch(*games))
        np.testing.assert_array_equal(root_visits(tree), old.children_visits[np.arange(4), child])
        assert search.nodes_used(tree).min() > 5
        np.testing.assert_array_equal(tree.root_invalid_actions, ~jaxgo.legal_moves(batch(*games)))
        tree = SEARCH.grow(SHARP, KEY, tree, NODES + 1 - search.nodes_used(tree))
        check_tree(one_game(tree, 2), games[2])


def test_reuse_starts_afresh_after_an_undo_or_a_change_of_komi():
    games = ("C3", "C3", "C3", "A1 B2 C3")
    tree = grown(100, games=games)
    states = batch("C3", "", "C3", "C3 B2 A1")
    tree = SEARCH.reuse(SHARP, KEY, tree, states.replace(komi=states.komi.at[2].set(5.5)))
    assert search.nodes_used(tree).tolist()[1:] == [1, 1, 1]
    assert root_visits(tree).sum(1).tolist() == [100, 0, 0, 0]
    check_tree(one_game(SEARCH.grow(SHARP, KEY, tree, [50] * 4), 2), "C3", komi=5.5)


def test_a_search_that_cannot_fit_is_refused_with_its_size():
    each = search.bytes_per_node(grown(1))
    with pytest.raises(ValueError, match=f"needs {4 * each:,}.0 GB"):
        SEARCH.start(SHARP, KEY, batch(*GAMES), 10**9)


@pytest.mark.slow
def test_virtual_losses_spread_the_leaves_and_leave_no_trace():
    method = search.Search(evaluate, search.Puct(), leaves=8)
    assert search.nodes_used(grown(8, Opinion(), method=method)).tolist() == [9] * 4
    tree = grown(157, Opinion(spread=2.0, on_pass=2.0), method=method)
    assert root_visits(tree).sum(1).tolist() == [157] * 4
    assert tree.summary().qvalues[3, PASS] == 1
    for game, moves in enumerate(GAMES):
        check_tree(one_game(tree, game), moves)


@pytest.mark.slow
def test_stock_mctx_gives_the_same_visits():
    @jax.jit
    def stock(states):
        return mctx.search(
            SHARP,
            KEY,
            root=search.root_output(evaluate, SHARP, KEY, states),
            recurrent_fn=search.recurrent_fn(evaluate),
            root_action_selection_fn=lambda *at: SEARCH.select(*at, 0),
            interior_action_selection_fn=SEARCH.select,
            num_simulations=200,
        )

    np.testing.assert_array_equal(root_visits(grown(200)), root_visits(stock(batch(*GAMES))))
