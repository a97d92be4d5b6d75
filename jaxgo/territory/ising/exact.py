"""log Z and the marginals of a planar model, under `jit`, `vmap` and `grad`.

The work is done in float64, inside functions that no transformation enters: each has its own
rules for batching and differentiation. So the caller's program may leave x64 off.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jaxtyping import Float

from jaxgo.territory.ising.junction import JunctionTree, TooWide
from jaxgo.territory.ising.model import Inference, checked_values
from jaxgo.territory.ising.pfaffian import kasteleyn, passes_check, pfaffian_and_inverse
from jaxgo.territory.ising.planar import LOOP, PlanarGraph, node_count, require_one_graph

_PIECES = 3  # of 24 bits, for 53


def infer(graph: PlanarGraph, weights: Any, potentials: Any = None) -> Inference:
    """log Z and the marginals, exactly. Both can be differentiated, log Z twice.

    `stable` is False where the elimination failed its check, which takes weights of about 30 and
    a frustrated graph. The answer then comes from a junction tree on the host.

    Args:
        graph: From `planar_graph`.
        weights: One for each edge. The results are float32 if these are, and float64 otherwise.
        potentials: One for each of the graph's `with_potentials`; zeros by default.

    Raises:
        FloatingPointError: The check failed, and the graph is too wide for a junction tree. Under
            a transformation, where nothing can be raised, the results are NaN instead.
    """
    require_one_graph(graph)
    edges = len(graph._edge_slots)
    weights = _checked(weights, edges, "weights")
    if potentials is None:
        potentials = np.zeros(len(graph._potential_slots), weights.dtype)
    potentials = _checked(potentials, len(graph._potential_slots), "potentials")
    with jax.enable_x64(weights.dtype == np.float64 or jax.config.values["jax_enable_x64"]):
        values = jnp.concatenate([weights, potentials.astype(weights.dtype)])
        log_z, chances, stable = _infer(graph, values)
        if not isinstance(log_z, jax.core.Tracer) and np.isnan(log_z):
            raise FloatingPointError(
                "the weights are too large for the elimination, and the graph too wide for a "
                "junction tree"
            )
        return Inference(log_z, chances[:edges], chances[edges:], stable)


def log_partition(graph: PlanarGraph, weights: Any, potentials: Any = None) -> Float[Array, ""]:
    """log Z alone; see `infer`. Its gradient is the marginals."""
    return infer(graph, weights, potentials).log_partition


def _checked(values: Any, count: int, name: str) -> Any:
    if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values)):
        single = getattr(values, "dtype", None) == np.float32
        return checked_values(values, count, name).astype(np.float32 if single else np.float64)
    values = jnp.asarray(values)
    if values.shape != (count,):
        raise ValueError(f"expected {count} {name}, not an array of shape {values.shape}")
    return values if values.dtype == np.float64 else values.astype(np.float32)


@jax.custom_jvp
def _infer(graph: PlanarGraph, values: Array) -> tuple[Array, Array, Array]:
    return _solver(False)(graph, values)


@_infer.defjvp
def _infer_jvp(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
    log_z, chances, stable = _infer(*primals)
    covariance, change = _covariance(*primals), tangents[1]
    slopes = ((chances * change).sum(), (covariance * change[None]).sum(1))
    return (log_z, chances, stable), (*slopes, np.zeros((), jax.dtypes.float0))


@jax.custom_jvp
def _covariance(graph: PlanarGraph, values: Array) -> Array:
    return _solver(True)(graph, values)


@_covariance.defjvp
def _covariance_jvp(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Array, Array]:
    # A Hessian of log Z traces this rule but never uses it. Anything that does use it gets NaN.
    covariance = _covariance(*primals)
    return covariance, covariance * jnp.nan * tangents[1][None]


@functools.cache
def _solver(second_order: bool) -> Callable[[PlanarGraph, Array], Any]:
    """A batch runs one graph after another: each has its own pivots, and so its own loops."""

    @custom_vmap
    def solve(graph: PlanarGraph, values: Array) -> Any:
        with jax.enable_x64(True):
            return _solve(graph, values, second_order)

    @solve.def_vmap
    def solve_each(size: int, mapped: list[Any], *args: Any) -> tuple[Any, Any]:
        def spread(is_mapped: bool, x: Array) -> Array:
            return x if is_mapped else jnp.broadcast_to(x, (size, *x.shape))

        results = lax.map(lambda one: solve(*one), jax.tree.map(spread, tuple(mapped), args))
        return results, jax.tree.map(lambda _: True, results)

    return jax.jit(solve)


def _solve(graph: PlanarGraph, values: Array, second_order: bool) -> Any:
    """The covariance of the values' statistics; or else log Z, their means, and the check."""
    slots = jnp.concatenate([graph._edge_slots, graph._potential_slots])
    darts, carried, wide = len(graph._tails), slots >= 0, values.astype(jnp.float64)
    weights = jnp.zeros(darts // 2, jnp.float64).at[slots].add(jnp.where(carried, wide, 0))

    matrix = kasteleyn(jnp.asarray(graph._follows), weights)
    log_pfaffian, inverse = pfaffian_and_inverse(matrix)
    stable = passes_check(matrix, inverse) & jnp.isfinite(log_pfaffian)
    across = jnp.exp(jnp.minimum(weights, 0))
    agree = -across * jnp.diagonal(inverse, 1)[::2]
    if second_order:
        # Wick's theorem: two edges are both matched with the Pfaffian of their 4x4 block.
        joint = inverse[::2, 1::2] * inverse[1::2, ::2] - inverse[::2, ::2] * inverse[1::2, 1::2]
        found = across[:, None] * across[None] * joint + jnp.diag(agree)
    else:
        found = jnp.append(agree, np.log(2) + log_pfaffian + jnp.maximum(weights, 0).sum())
    found = lax.cond(stable, lambda: found, lambda: _on_host(graph._tails, weights, found))

    if second_order:
        both = carried[:, None] & carried[None]
        return jnp.where(both, found[slots][:, slots], 0).astype(values.dtype)
    # Each node beyond the caller's own, padding or bias, has doubled Z.
    log_z = found[-1] - np.log(2) * (node_count(darts) - graph.nodes).astype(jnp.float64)
    log_z += jnp.where(slots == LOOP, wide, 0).sum()
    chances = jnp.where(carried, jnp.clip(found[slots], 0, 1), slots == LOOP)
    return log_z.astype(values.dtype), chances.astype(values.dtype), stable


def _on_host(tails: Array, weights: Array, like: Array) -> Array:
    """The same by junction tree. A callback would round float64, so each crosses in pieces."""

    def callback(tails: Array, pieces: Array) -> np.ndarray:
        weights = np.asarray(pieces, np.float64).sum(0)
        found = np.full(like.shape, np.nan)
        if np.isfinite(weights).all():
            found = _by_junction_tree(np.asarray(tails), weights, found)
        return np.stack(_pieces(found, np.asarray))

    shape = jax.ShapeDtypeStruct((_PIECES, *like.shape), np.float32)
    # Without the barrier, XLA may skip a rounding to float32 that is undone at once.
    pieces = jnp.stack(_pieces(weights, lax.optimization_barrier))
    return jax.pure_callback(callback, shape, tails, pieces).astype(jnp.float64).sum(0)


def _pieces(values: Any, rounded: Callable[[Any], Any]) -> list[Any]:
    """Arrays of float32 that add up to one of float64. A TPU cannot take the bits of those."""
    pieces = []
    for _ in range(_PIECES):
        pieces.append(rounded(values.astype(np.float32)))
        values = values - pieces[-1].astype(np.float64)
    return pieces


def _by_junction_tree(tails: np.ndarray, weights: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    try:
        tree = JunctionTree(node_count(len(tails)), tails.reshape(-1, 2))
    except TooWide:
        return unknown
    log_z, agree, _, _ = tree.infer(weights)
    if unknown.ndim == 1:
        return np.append(agree, log_z)
    # An overwhelming weight makes an edge agree, which gives the others' chances on that condition.
    force = (np.abs(weights).sum() + 50) * np.eye(len(weights))
    return agree[:, None] * (np.stack([tree.infer(weights + row).edges for row in force]) - agree)
