"""Sequential halving by whole rounds, and weights that are cast once."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from mctx._src.seq_halving import get_sequence_of_considered_visits

import jaxgo
from jaxgo import search
from jaxgo.search import fixed, halving
from jaxgo.search.casting import cast_once
from tests.search import helpers

pytestmark = pytest.mark.usefixtures("unoptimised")
OPINION = helpers.Opinion(spread=2.0, on_pass=1.0)
# Black has two stones to play and the pass.
CRAMPED = "A2 pass B2 pass B1 pass " + " ".join(
    f"{col}{row} pass" for col in "ABCDE" for row in range(1, 6) if row > 2 or col > "B"
).removesuffix(" E5 pass")


def test_the_rounds_are_those_of_mctx():
    for considered in range(1, 20):
        for simulations in range(1, 70):
            rounds = halving.schedule(considered, simulations)
            widths = [width for width, steps in rounds for _ in range(steps)]
            visits = get_sequence_of_considered_visits(considered, simulations)
            assert widths == np.bincount(visits).tolist()


def plain_values(tree, node):
    """A candidate's score then does not depend on the others' visits, nor a round on its order."""
    return 3 * tree.qvalues(node)


@pytest.mark.slow
@pytest.mark.parametrize("path", ["walk", "grow"])
def test_the_trees_are_those_that_mctx_grows_a_leaf_at_a_time(path, monkeypatch):
    lines, batches = ("", "C3 pass", "B2 C2 A1", CRAMPED), []
    games, key = helpers.batch(*lines), helpers.KEY
    monkeypatch.setattr(fixed, "on_accelerators", lambda tree, *ways: ways[path == "walk"](tree))

    def evaluate(opinion, key, states):
        jax.debug.callback(lambda: batches.append(len(states.end)))
        return helpers.evaluate(opinion, key, states)

    options = {"considered": 4, "qtransform": plain_values, "by_rounds": True, "noise": 0.0}
    ours = jax.device_get(
        jax.jit(lambda games: search.gumbel(evaluate, OPINION, key, games, 32, **options))(games)
    )
    jax.effects_barrier()
    assert sorted(batches) == [4] + [4 * 2] * 8 + [4 * 4] * 4

    @jax.jit
    def stock(games):
        root = search.root_output(helpers.evaluate, OPINION, key, games)
        step, barred = search.recurrent_fn(helpers.evaluate), ~jaxgo.legal_moves(games)
        return mctx.gumbel_muzero_policy(
            OPINION, key, root, step, 32, barred,
            qtransform=plain_values, max_num_considered_actions=4, gumbel_scale=0.0,
        )  # fmt: skip

    theirs = jax.device_get(stock(games))
    assert ours.action[:3].tolist() == theirs.action[:3].tolist()
    for name in ("children_visits", "children_values", "node_values"):
        found, wanted = (getattr(x.search_tree, name)[:3, 0] for x in (ours, theirs))
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    np.testing.assert_allclose(ours.action_weights[:3], theirs.action_weights[:3], atol=1e-5)
    assert sorted(ours.search_tree.children_visits[3, 0])[-4:] == [0, 4, 12, 12]
    trees = (helpers.one_game(ours.search_tree, game) for game in range(4))
    assert sum(map(helpers.check_tree, trees, lines)) > 0


def test_only_weights_that_are_always_cast_are_cast_beforehand():
    def function(params, x):
        narrow = params["cast"].astype(jnp.bfloat16) + params["both"].astype(jnp.bfloat16)
        return narrow.astype(jnp.float32) * x + params["both"] * params["plain"], params["shown"]

    third = jnp.float32(1 / 3)
    params = dict.fromkeys(("cast", "both", "plain", "shown"), third) | {"name": "a network"}
    given = cast_once(function, params, third)()
    assert function(given, third) == function(params, third)
    assert [name for name in params if given[name] != params[name]] == ["cast"]
