"""A network as a search's `evaluate`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxgo import symmetry
from jaxgo.go.state import State
from jaxgo.nets.resnet import PLANES, Architecture, Network, Outputs


def evaluator(
    network: Network, *, symmetries: bool = True, dtype: DTypeLike = jnp.float32
) -> tuple[Callable[[Any, Array, State], tuple[Array, Array]], Any]:
    """The `evaluate` and `params` that the searches take.

    Args:
        network: The network.
        symmetries: Show it each position turned at random, so that its biases average out.
        dtype: What it computes in. The results are float32 either way.
    """
    return evaluate_fn(network.architecture, symmetries, jnp.dtype(dtype)), params_of(network)


@functools.cache  # one function for each architecture, so that `jit` can reuse its work
def evaluate_fn(
    architecture: Architecture, symmetries: bool, dtype: DTypeLike
) -> Callable[[Any, Array, State], tuple[Array, Array]]:
    def evaluate(params: Any, key: Array, states: State) -> tuple[Array, Array]:
        logits, outputs = consult(architecture, symmetries, dtype, params, key, states)
        return logits, jnp.tanh(outputs.value)

    return evaluate


def consult(
    architecture: Architecture,
    symmetries: bool,
    dtype: DTypeLike,
    params: Any,
    key: Array,
    states: State,
) -> tuple[Array, Outputs]:
    """The policy's logits, and all outputs for the board as it was turned."""
    planes = planes_of(architecture, states)
    if symmetries:
        turns = jax.random.randint(key, (len(planes),), 0, symmetry.count(states.rules))
        planes = jax.vmap(symmetry.transform_planes)(planes, turns)
    outputs = apply(architecture, params, planes, dtype)
    logits = outputs.policy
    if symmetries:
        turn_back = jax.vmap(functools.partial(symmetry.transform_policy, states.rules))
        logits = turn_back(logits, symmetry.inverse(turns))
    return logits, outputs


def planes_of(architecture: Architecture, states: State) -> Array:
    return jax.vmap(PLANES[architecture.planes][0])(states)


def params_of(network: Network) -> Any:
    """The weights as nested dictionaries."""
    return nnx.to_pure_dict(nnx.state(network))


def network_with(architecture: Architecture, params: Any) -> Network:
    return nnx.merge(_graph(architecture), params)


def apply(architecture: Architecture, params: Any, planes: Array, dtype: DTypeLike) -> Outputs:
    return network_with(architecture, jax.tree.map(lambda x: x.astype(dtype), params))(planes)


def blank_params(architecture: Architecture) -> Any:
    """The weights' shapes, with nothing allocated."""
    return jax.eval_shape(lambda: params_of(Network(architecture, rngs=nnx.Rngs(0))))


@functools.cache
def _graph(architecture: Architecture) -> nnx.GraphDef[Network]:
    return nnx.graphdef(nnx.eval_shape(lambda: Network(architecture, rngs=nnx.Rngs(0))))
