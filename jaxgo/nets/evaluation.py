"""A network's judgement of positions: for a search, and for a reader."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Integer

from jaxgo.go.evaluation import Evaluation
from jaxgo.go.sharding import on_any_mesh
from jaxgo.go.state import State, legal_moves, mixed_size
from jaxgo.nets.counting import as_trained, by_the_rules, evaluation_of
from jaxgo.nets.protocol import Graph, forward, merge, planes_of, random_symmetries, split
from jaxgo.symmetry import count

Evaluate = Callable[[Any, Array, State], Evaluation]


def evaluator(
    network: nnx.Module, *, symmetries: bool = True, dtype: DTypeLike = jnp.float32
) -> tuple[Evaluate, Any]:
    """The `evaluate` and `params` that the searches take.

    `evaluate` gives a `search.Evaluation` by the games' own rules, which unpacks as logits and
    values. Beyond the network's `largest_komi`, the value follows from the lead. Dropout is off,
    and batch statistics are the running ones. `nnx.state(network)` serves as `params` too.

    AlphaGo's policy network gives every position the value 0, and its value network gives equal
    logits. With either, they are minus infinity for one's own eyes and for a needless pass.

    Args:
        network: Any network.
        symmetries: Show it each position turned at random, so that its biases average out.
        dtype: What it computes in. The results are float32 either way.
    """
    graph, params = split(network)
    return _compiled(graph, jnp.dtype(dtype))[symmetries], params


def predict(
    network: nnx.Module,
    states: State,
    *,
    symmetry: Integer[ArrayLike, "*#batch"] = 0,
    dtype: DTypeLike = jnp.float32,
) -> Evaluation:
    """What a network makes of a batch, with no search.

    The result has `policy`, the chances of the legal moves, and `value`, `lead` and `ownership`,
    all for the mover. The last two are None if the network has no head for them.

    Args:
        network: Any network.
        states: A batch of games.
        symmetry: How the board is turned for the network: one number, or one for each game.
        dtype: What it computes in.
    """
    if isinstance(symmetry, int) and symmetry not in range(limit := count(states.rules)):
        raise ValueError(f"this board's symmetries go from 0 to {limit - 1}, not {symmetry}")
    return predict_with_extra(network, states, symmetry, dtype)[0]


def predict_with_extra(
    network: nnx.Module, states: State, symmetry: ArrayLike, dtype: DTypeLike = jnp.float32
) -> tuple[Evaluation, Any]:
    """`predict`, and the network's `Outputs.extra`."""
    graph, params = split(network)
    return _compiled(graph, jnp.dtype(dtype))[2](params, states, symmetry)


def evaluate_network(
    network: nnx.Module, states: State, symmetries: Array | None, dtype: DTypeLike
) -> Evaluation:
    """The evaluation of a batch under its own rules, by a network as it stands."""
    return _with_extra(network, states, symmetries, dtype)[0]


def _with_extra(
    network: nnx.Module, states: State, symmetries: Array | None, dtype: DTypeLike
) -> tuple[Evaluation, Any]:
    how = symmetries, dtype, mixed_size(states)
    if getattr(network, "knows_rules", False):
        outputs = forward(network, planes_of(network, states), *how)
        return evaluation_of(states, outputs), outputs.extra
    komi = getattr(network, "largest_komi", math.inf)
    outputs = forward(network, planes_of(network, as_trained(states, komi)), *how)
    return by_the_rules(states, komi, outputs), outputs.extra


def _compiled(graph: Graph, dtype: Any) -> tuple[Evaluate, Evaluate, Any]:
    """The same functions for the same graph, so that `jit` can reuse its work."""
    try:
        return _functions(graph, dtype)
    except (TypeError, ValueError):  # a module with a list or an array among its settings
        return _functions.__wrapped__(graph, dtype)


@functools.lru_cache(64)
def _functions(graph: Graph, dtype: DTypeLike) -> tuple[Evaluate, Evaluate, Any]:
    # A search then traces them once, however often it calls them.
    @on_any_mesh
    @jax.jit(inline=True)
    def plain(params: Any, key: Array, states: State) -> Evaluation:
        return evaluate_network(merge(graph, params, dtype), states, None, dtype)

    @on_any_mesh
    @jax.jit(inline=True)
    def turned(params: Any, key: Array, states: State) -> Evaluation:
        symmetries = random_symmetries(key, states)
        return evaluate_network(merge(graph, params, dtype), states, symmetries, dtype)

    def predict(params: Any, states: State, symmetry: Array) -> tuple[Evaluation, Any]:
        symmetries = jnp.broadcast_to(symmetry, states.end.shape)
        found, extra = _with_extra(merge(graph, params, dtype), states, symmetries, dtype)
        logits = jnp.where(legal_moves(states), found.logits, -jnp.inf)
        return dataclasses.replace(found, logits=logits), extra

    return plain, turned, on_any_mesh(jax.jit(predict))
