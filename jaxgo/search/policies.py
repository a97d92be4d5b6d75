"""Whole searches for a move: Gumbel, PUCT and UCT."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Real

from jaxgo._compiling import compiled_once
from jaxgo.go.sharding import on_any_mesh
from jaxgo.go.state import State, legal_moves
from jaxgo.search import fixed, halving
from jaxgo.search.loop import Root, Search, Select, simulate, unevaluated, with_roots
from jaxgo.search.model import LEAST_LEGAL_LOGIT, Evaluate, calls_evaluator, mask_logits
from jaxgo.search.rollouts import Rollouts
from jaxgo.search.selection import Puct, Ucb1
from jaxgo.search.tree import best_move, each_node
from jaxgo.search.utility import in_utilities

# The paper's scale for Go is 1 on values from 0 to 1. Ours span twice that.
gumbel_qtransform = functools.partial(
    mctx.qtransform_completed_by_mix_value, value_scale=0.5, rescale_values=False
)


@compiled_once(calls_evaluator)
@on_any_mesh
def gumbel(
    evaluate: Evaluate,
    params: Any,
    key: Array,
    states: State,
    simulations: int,
    *,
    considered: int = 16,
    noise: Real[ArrayLike, "*#batch"] = 1.0,
    qtransform: Callable[[mctx.Tree, Any], Array] | None = None,
    by_rounds: bool = False,
    score_utility: float = 0.0,
) -> mctx.PolicyOutput:
    """Gumbel AlphaZero's search, which improves on the policy even with a few simulations.

    Args:
        evaluate: Gives logits and values; see `Evaluate`.
        params: Passed to `evaluate`.
        key: A JAX random key.
        states: A batch of games.
        simulations: How many positions to evaluate for each game; static.
        considered: How many moves are sampled at the root; static.
        noise: The scale of the Gumbel noise, one number or one a game: 1 for self-play, 0 for the
            strongest play.
        qtransform: As in mctx: what a node's values add to its logits; static. By default,
            its completion by the mixed value, with a scale of 0.5 and no rescaling.
        by_rounds: Evaluate the leaves of each round of sequential halving in one call, so that
            few games fill a batch; static. A game with fewer legal moves than a round has leaves
            gets fewer simulations.
        score_utility: How much the evaluator's lead counts beside its value; static. 1 is
            KataGo's weight. The tree's values stay win rates.

    Returns:
        `action`, the move to play; `action_weights`, the policy to learn; and `search_tree`.
    """
    _check(simulations)
    if considered < 1:
        raise ValueError(f"a search must consider at least 1 move, not {considered}")
    of_values = qtransform or gumbel_qtransform

    def of_utilities(tree: mctx.Tree, node: Any) -> Array:
        return of_values(in_utilities(tree, node, score_utility), 0)

    qtransform = of_utilities if score_utility else of_values

    at_root = functools.partial(
        mctx.gumbel_muzero_root_action_selection,
        num_simulations=simulations,
        max_num_considered_actions=considered,
    )
    below = mctx.gumbel_muzero_interior_action_selection

    def select(key: Array, tree: mctx.Tree, node: Array, depth: Array) -> Array:
        return lax.cond(
            depth == 0,
            lambda: at_root(key, tree, node, qtransform=qtransform),
            lambda: below(key, tree, node, depth, qtransform=qtransform),
        )

    def choose(tree: mctx.Tree, width: int) -> tuple[Array, Array]:
        def at_node(node: mctx.Tree) -> tuple[Array, Array]:
            values = of_values(node, 0)
            return below(key, node, 0, 1, qtransform=lambda *_: values), values

        nodes = each_node(tree)
        if score_utility:
            every = jnp.arange(len(tree.parents), dtype=jnp.int32)
            nodes = jax.vmap(in_utilities, (None, 0, None))(tree, every, score_utility)
        moves, values = jax.vmap(at_node)(nodes)
        if by_rounds:
            return moves, halving.candidates(tree, values[0], width)
        return moves, at_root(key, tree, 0, qtransform=lambda *_: values[0])[None]

    def walk(tree: mctx.Tree) -> mctx.Tree:
        if not by_rounds:
            return simulate(search, params, key, tree, simulations, root)
        tree = with_roots(search, params, root, tree)
        inside = Search(evaluate, functools.partial(below, qtransform=qtransform))
        return halving.walk(inside, qtransform, rounds, params, key, tree)

    def grow(tree: mctx.Tree) -> mctx.Tree:
        tree = with_roots(search, params, root, tree)
        return fixed.simulate(evaluate, choose, rounds, params, key, tree)

    widest = min(considered, states.rules.num_moves) if by_rounds else 1
    rounds = halving.schedule(widest, simulations)
    root_key, key = jax.random.split(key)
    key, noise_key = jax.random.split(key)
    search, root = Search(evaluate, select), Root(root_key, states)
    tree = unevaluated(search, params, root, simulations + 1)
    scale = jnp.asarray(noise, jnp.float32).reshape(-1, 1)
    draw = scale * jax.random.gumbel(noise_key, tree.root_invalid_actions.shape, jnp.float32)
    tree = tree.replace(extra_data=tree.extra_data._replace(root_gumbel=draw))
    tree = fixed.on_accelerators(tree, grow, walk)

    logits, visits = tree.children_prior_logits[:, 0], tree.children_visits[:, 0]
    improved = logits + jax.vmap(qtransform, (0, None))(tree, 0)
    survivors = jnp.where(visits == visits.max(1, keepdims=True), draw + improved, -jnp.inf)
    move = jnp.argmax(survivors, 1).astype(jnp.int32)
    return mctx.PolicyOutput(action=move, action_weights=jax.nn.softmax(improved), search_tree=tree)


@compiled_once(calls_evaluator)
@on_any_mesh
def puct(
    evaluate: Evaluate,
    params: Any,
    key: Array,
    states: State,
    simulations: int,
    *,
    exploration: float = 1.25,
    noise: float = 0.0,
    temperature: Real[ArrayLike, "*#batch"] = 0.0,
    leaves: int = 1,
    concentration: float = 10.83,
    score_utility: float = 1.0,
) -> mctx.PolicyOutput:
    """AlphaZero's search. The first five arguments and the result are as in `gumbel`.

    Args:
        exploration: The weight of the prior against values that run from 0 to 1.
        noise: The share of Dirichlet noise in the root's prior; AlphaZero's self-play used 0.25.
        temperature: One number, or one a game. Moves are drawn in proportion to visits to the
            power of 1 / temperature; 0 takes the most visited.
        leaves: The positions that each game evaluates at a time; see `Search`.
        concentration: The noise's alpha, summed over the moves. AlphaZero had 361 x 0.03.
        score_utility: As in `gumbel`.
    """
    _check(simulations)
    root_key, noise_key, search_key, move_key = jax.random.split(key, 4)
    legal = legal_moves(states)
    search = Search(evaluate, Puct(exploration, score_utility), leaves)
    noisy = functools.partial(_with_noise, noise_key, legal, noise, concentration)
    root = Root(root_key, states, noisy if noise else None)
    tree = unevaluated(search, params, root, simulations + 1)
    tree = simulate(search, params, search_key, tree, simulations, root)
    summary = tree.summary()
    # Dividing by a tiny temperature would overflow; scaling the noise is the same draw.
    spread = jnp.asarray(temperature, jnp.float32).reshape(-1, 1)
    draw = jnp.log(summary.visit_probs) + spread * jax.random.gumbel(
        move_key, legal.shape, jnp.float32
    )
    move = jnp.argmax(draw + 1e-5 * summary.qvalues, -1).astype(jnp.int32)
    return mctx.PolicyOutput(action=move, action_weights=summary.visit_probs, search_tree=tree)


@on_any_mesh
def uct(
    key: Array,
    states: State,
    playouts: int,
    *,
    select: Select | None = None,
    rollouts: Rollouts | None = None,
    leaves: int = 1,
) -> mctx.PolicyOutput:
    """Search without a network: each new leaf is worth the result of one playout.

    Args:
        key: A JAX random key.
        states: A batch of games.
        playouts: How many for each game; static.
        select: The selection rule; `Ucb1()` by default.
        rollouts: The kind of playouts; light ones by default.
        leaves: The playouts that each game runs at a time; see `Search`.

    Returns:
        `action`, the most visited move; `action_weights`, the shares of visits; and `search_tree`.
    """
    _check(playouts)
    root_key, key = jax.random.split(key)
    search = Search(rollouts or Rollouts(), select or Ucb1(), leaves)
    tree = search.grow(None, key, search.start(None, root_key, states, playouts + 1), playouts)
    weights = tree.summary().visit_probs
    return mctx.PolicyOutput(action=best_move(tree), action_weights=weights, search_tree=tree)


def _with_noise(key: Array, legal: Array, share: float, total: float, logits: Array) -> Array:
    # A move that the evaluator has ruled out gets none.
    allowed = logits - logits.max(-1, keepdims=True) > LEAST_LEGAL_LOGIT
    alpha = total / allowed.sum(-1, keepdims=True, dtype=jnp.float32)
    draw = jax.random.loggamma(key, alpha, legal.shape, jnp.float32)
    dirichlet = jax.nn.softmax(jnp.where(allowed, draw, -jnp.inf))
    return mask_logits(jnp.log((1 - share) * jax.nn.softmax(logits) + share * dirichlet), legal)


def _check(simulations: int) -> None:
    if simulations < 1:
        raise ValueError(f"a search needs at least 1 simulation, not {simulations}")
