"""A network as a search's `evaluate`."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxgo import symmetry
from jaxgo.go.evaluation import Evaluation
from jaxgo.go.state import State
from jaxgo.nets.alphago import AlphaGoArchitecture, AlphaGoNetwork, move_logits
from jaxgo.nets.counting import as_trained, by_the_rules
from jaxgo.nets.resnet import PLANES, Architecture, Network, Outputs

AnyArchitecture = Architecture | AlphaGoArchitecture
AnyNetwork = Network | AlphaGoNetwork

_turn = jax.vmap(functools.partial(symmetry.transform_planes, batch_axes=0))


def evaluator(
    network: AnyNetwork, *, symmetries: bool = True, dtype: DTypeLike = jnp.float32
) -> tuple[Callable[[Any, Array, State], Evaluation], Any]:
    """The `evaluate` and `params` that the searches take.

    `evaluate` gives a `search.Evaluation` by the games' own rules, which unpacks as logits and
    values. Beyond the network's `largest_komi`, the value follows from the lead.

    AlphaGo's policy network gives every position the value 0, and its value network gives equal
    logits. With either, they are minus infinity for one's own eyes and for a needless pass.

    Args:
        network: The network.
        symmetries: Show it each position turned at random, so that its biases average out.
        dtype: What it computes in. The results are float32 either way.
    """
    komi = network.largest_komi if isinstance(network, Network) else math.inf
    return evaluate_fn(network.architecture, symmetries, jnp.dtype(dtype), komi), params_of(network)


@functools.cache  # one function for each architecture, so that `jit` can reuse its work
def evaluate_fn(
    architecture: AnyArchitecture, symmetries: bool, dtype: DTypeLike, komi: float = math.inf
) -> Callable[[Any, Array, State], Evaluation]:
    def evaluate(params: Any, key: Array, states: State) -> Evaluation:
        turns = random_turns(key, states, symmetries)
        if isinstance(architecture, AlphaGoArchitecture):
            planes = planes_of(architecture, states)
            return Evaluation(*consult_alphago(architecture, dtype, params, planes, turns))
        seen = as_trained(states, komi)
        logits, outputs = consult(architecture, symmetries, dtype, params, key, seen)
        owners = _turn(outputs.ownership, symmetry.inverse(turns))
        return by_the_rules(states, komi, logits, jnp.tanh(outputs.value), jnp.tanh(owners))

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
    if symmetries:
        return consult_turned(architecture, dtype, params, states, random_turns(key, states))
    outputs = apply(architecture, params, planes_of(architecture, states), dtype)
    return outputs.policy, outputs


def consult_turned(
    architecture: Architecture, dtype: DTypeLike, params: Any, states: State, turns: Array
) -> tuple[Array, Outputs]:
    """`consult`, with a given symmetry for each game."""
    planes = _turn(planes_of(architecture, states), turns)
    outputs = apply(architecture, params, planes, dtype)
    turn_back = jax.vmap(functools.partial(symmetry.transform_policy, states.rules))
    return turn_back(outputs.policy, symmetry.inverse(turns)), outputs


def consult_alphago(
    architecture: AlphaGoArchitecture, dtype: DTypeLike, params: Any, planes: Array, turns: Array
) -> tuple[Array, Array]:
    """Logits and values, from a look at each position under its symmetry."""
    output = apply(architecture, params, _turn(planes, turns), dtype)
    if architecture.head == "value":
        return move_logits(jnp.zeros(planes.shape[:3], jnp.float32), planes), jnp.tanh(output)
    points = _turn(output, symmetry.inverse(turns))
    return move_logits(points, planes), jnp.zeros(len(planes), jnp.float32)


def random_turns(key: Array, states: State, symmetries: bool = True) -> Array:
    count = symmetry.count(states.rules) if symmetries else 1
    return jax.random.randint(key, states.end.shape, 0, count)


def planes_of(architecture: AnyArchitecture, states: State) -> Array:
    name = architecture.planes if isinstance(architecture, Architecture) else "alphago"
    return jax.vmap(PLANES[name][0])(states)


def params_of(network: AnyNetwork) -> Any:
    """The weights as nested dictionaries."""
    return nnx.to_pure_dict(nnx.state(network))


def network_with(architecture: AnyArchitecture, params: Any) -> AnyNetwork:
    return nnx.merge(_graph(architecture), params)


def apply(architecture: AnyArchitecture, params: Any, planes: Array, dtype: DTypeLike) -> Any:
    return network_with(architecture, jax.tree.map(lambda x: x.astype(dtype), params))(planes)


def random_params(architecture: AnyArchitecture, seed: Array | int) -> Any:
    return params_of(_new(architecture, seed))


def blank_params(architecture: AnyArchitecture) -> Any:
    """The weights' shapes, with nothing allocated."""
    return jax.eval_shape(lambda: random_params(architecture, 0))


def _new(architecture: AnyArchitecture, seed: Array | int) -> AnyNetwork:
    if isinstance(architecture, Architecture):
        return Network(architecture, rngs=nnx.Rngs(seed))
    return AlphaGoNetwork(architecture, rngs=nnx.Rngs(seed))


@functools.cache
def _graph(architecture: AnyArchitecture) -> nnx.GraphDef[AnyNetwork]:
    return nnx.graphdef(nnx.eval_shape(lambda: _new(architecture, 0)))
