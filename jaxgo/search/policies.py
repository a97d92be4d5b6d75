"""Gumbel and PUCT search over a batch of games."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from jax.typing import ArrayLike

from jaxgo.go.state import State, legal_moves
from jaxgo.search.model import ILLEGAL_LOGIT, Evaluate, mask_logits, recurrent_fn, root_output


def gumbel(
    evaluate: Evaluate,
    params: Any,
    key: Array,
    states: State,
    simulations: int,
    *,
    considered: int = 16,
    noise: ArrayLike = 1.0,
) -> mctx.PolicyOutput:
    """Gumbel AlphaZero's search, which improves on the policy even with a few simulations.

    Args:
        evaluate: Gives logits and values; see `Evaluate`.
        params: Passed to `evaluate`.
        key: A JAX random key.
        states: A batch of games.
        simulations: How many positions to evaluate for each game; static.
        considered: How many moves are sampled at the root; static.
        noise: The scale of the Gumbel noise: 1 for self-play, 0 for the strongest play.

    Returns:
        `action`, the move to play; `action_weights`, the policy to learn; and `search_tree`.
    """
    _check(simulations)
    root_key, key = jax.random.split(key)
    return mctx.gumbel_muzero_policy(
        params,
        key,
        root_output(evaluate, params, root_key, states),
        recurrent_fn(evaluate),
        simulations,
        invalid_actions=~legal_moves(states),
        qtransform=functools.partial(
            mctx.qtransform_completed_by_mix_value, value_scale=0.5, rescale_values=False
        ),
        max_num_considered_actions=considered,
        gumbel_scale=noise,
    )


def puct(
    evaluate: Evaluate,
    params: Any,
    key: Array,
    states: State,
    simulations: int,
    *,
    exploration: float = 1.25,
    noise: float = 0.0,
    temperature: ArrayLike = 0.0,
) -> mctx.PolicyOutput:
    """AlphaZero's search. The first five arguments and the result are as in `gumbel`.

    Args:
        exploration: The weight of the prior against values that run from 0 to 1.
        noise: The share of Dirichlet noise in the root's prior; AlphaZero's self-play used 0.25.
        temperature: One number, or one a game. Moves are drawn in proportion to visits to the
            power of 1 / temperature; 0 takes the most visited.
    """
    _check(simulations)
    root_key, noise_key, search_key, move_key = jax.random.split(key, 4)
    legal = legal_moves(states)
    root = root_output(evaluate, params, root_key, states)
    if noise:
        root = root.replace(prior_logits=_with_noise(noise_key, root.prior_logits, legal, noise))
    select = functools.partial(
        mctx.muzero_action_selection, pb_c_init=exploration, qtransform=puct_qtransform
    )
    tree = mctx.search(
        params,
        search_key,
        root=root,
        recurrent_fn=recurrent_fn(evaluate),
        root_action_selection_fn=functools.partial(select, depth=0),
        interior_action_selection_fn=select,
        num_simulations=simulations,
        invalid_actions=~legal,
    )
    summary = tree.summary()
    # Dividing by a tiny temperature would overflow; scaling the noise is the same draw.
    spread = jnp.asarray(temperature, jnp.float32).reshape(-1, 1)
    draw = jnp.log(summary.visit_probs) + spread * jax.random.gumbel(
        move_key, legal.shape, jnp.float32
    )
    move = jnp.argmax(draw + 1e-5 * summary.qvalues, -1).astype(jnp.int32)
    return mctx.PolicyOutput(action=move, action_weights=summary.visit_probs, search_tree=tree)


def puct_qtransform(tree: mctx.Tree, node: Array) -> Array:
    """Values from 0 to 1 for `mctx.muzero_policy`, which keep it off illegal moves at any depth.

    An untried move is worth as much as its parent. mctx's own transforms make it worth the least,
    so that under flat priors every simulation follows the first.
    """
    tried = tree.children_visits[node] > 0
    values = jnp.where(tried, tree.qvalues(node), tree.node_values[node])
    is_legal = tree.children_prior_logits[node] > ILLEGAL_LOGIT / 2
    return jnp.where(is_legal, (values + 1) / 2, ILLEGAL_LOGIT)


def _with_noise(key: Array, logits: Array, legal: Array, share: float) -> Array:
    # AlphaZero's 0.03 on 19x19, scaled to the number of legal moves.
    alpha = 0.03 * 361 / legal.sum(-1, keepdims=True, dtype=jnp.float32)
    draw = jax.random.loggamma(key, alpha, legal.shape, jnp.float32)
    dirichlet = jax.nn.softmax(jnp.where(legal, draw, -jnp.inf))
    return mask_logits(jnp.log((1 - share) * jax.nn.softmax(logits) + share * dirichlet), legal)


def _check(simulations: int) -> None:
    if simulations < 1:
        raise ValueError(f"a search needs at least 1 simulation, not {simulations}")
