"""A small convolutional network that says who will own each point.

It convolves over the common fate graph, not the grid: a block is one node however long it is, and
a finished 19x19 game has about 150. A kernel has a matrix each for a node's friends, its foes and
the neutral points beside it. So turning the board or swapping the colours changes nothing, and no
example has to be learned 16 times. Each layer also pools, over empty areas or over whole groups.
"""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo.territory import parameters
from jaxgo.territory.inputs import FEATURES, UNIT, Inputs, inputs

Params = dict[str, Any]

_GATES = 8
_SIZES = (512, 4096)  # the node counts that are compiled; the larger holds any board


def shapes(layers: int, channels: int) -> dict[str, tuple[int, ...]]:
    """The parameters' names and shapes."""
    return {
        "stem": (FEATURES, channels),
        "kernels": (layers, 5 * channels, channels),
        "biases": (layers, channels),
        "mixers": (layers, channels, channels),
        "head": (channels, 1 + 2 * _GATES),
    }


def random_params(key: Array, layers: int, channels: int) -> Params:
    """Weights to start from."""
    gains = {"stem": 2.0, "kernels": 1.0, "biases": 0.0, "mixers": 0.5, "head": 0.05}
    return {
        name: jax.random.normal(jax.random.fold_in(key, number), shape, jnp.float32)
        * (gains[name] / shape[-2] ** 0.5)
        for number, (name, shape) in enumerate(shapes(layers, channels).items())
    }


def load(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """The weights that `jaxgo train` wrote."""
    params = parameters.load(path, "ownership")
    size = np.shape(params.get("biases", 0))
    if len(size) != 2 or {name: array.shape for name, array in params.items()} != shapes(*size):
        raise ValueError(f"the arrays in {path} have the wrong names or shapes")
    return params


def log_odds(params: Params, given: Inputs) -> Array:
    """float32[nodes]: the log odds that Black, not White, owns each node.

    Spare nodes pool with the last node, and spare edges join it to itself.
    """
    count, side = len(given.side), given.side.astype(jnp.int32)
    senders, receivers = given.edges.ravel(), given.edges[:, ::-1].ravel()
    # Slots: friends, foes, neutral. A neutral point tells stones from empty points instead.
    is_stone = given.features[senders, 0] > 0
    is_other = jnp.where(side[receivers] == 0, is_stone, side[senders] != side[receivers])
    slots = 3 * receivers + jnp.where(side[senders] == 0, 2, is_other.astype(jnp.int32))

    def layer(trunk: Array, weights: tuple[Array, ...]) -> tuple[Array, None]:
        kernel, bias, mixer, pool, sizes = weights
        level = _normalised(trunk)
        active = jax.nn.relu(level)
        heard = _saturated(_sums(active[senders], slots, 3 * count)).reshape(count, -1)
        sums = _sums(active, pool, count)
        # Half the channels are averaged. The rest are added up, which can count eyes.
        averaged = (np.arange(sums.shape[1]) < sums.shape[1] // 2)[None]
        pooled = jnp.where(averaged, sums / sizes[:, None], _saturated(sums))[pool]
        hidden = jnp.concatenate([level, heard, pooled], 1) @ kernel + bias[None]
        return trunk + jax.nn.relu(hidden) @ mixer, None

    turns = np.arange(len(params["biases"])) % 2
    sizes = jnp.stack([_sums(jnp.ones(count, jnp.float32), pool, count) for pool in given.pools.T])
    pools = (given.pools.T[turns], jnp.maximum(sizes, 1)[turns])
    trunk = (given.features.astype(jnp.float32) / UNIT) @ params["stem"]
    trunk, _ = jax.lax.scan(
        layer, trunk, (params["kernels"], params["biases"], params["mixers"], *pools), unroll=True
    )
    own, gates, votes = jnp.split(trunk @ params["head"], [1, 1 + _GATES], 1)
    # A neutral point has no side of its own, so it listens to its neighbours.
    sign = side[:, None].astype(jnp.float32)
    votes = jnp.tanh(gates) * _sums((sign * votes)[senders], receivers, count)
    return jnp.where(side == 0, votes.sum(1), (sign * own)[:, 0])


def ownership(params: Params, boards: np.ndarray) -> np.ndarray:
    """float32[games, rows, cols], from -1 to +1. Boards of all sizes share two compilations."""
    given, nodes = inputs(boards)
    starts = np.append(nodes[:, 0, 0], len(given.side))
    room = next(size for size in _SIZES if size > len(given.side) or size == _SIZES[-1])
    found, first = [], 0
    while first < starts[-1]:
        last = starts[np.searchsorted(starts, first + room) - 1]
        answer = _ownership(params, _padded(given, first, last, room))
        found.append(np.asarray(answer)[: last - first])
        first = last
    return np.concatenate(found)[nodes]


@jax.jit
def _ownership(params: Params, given: Inputs) -> Array:
    return jnp.tanh(log_odds(params, given) / 2)


def _padded(given: Inputs, first: int, last: int, room: int) -> Inputs:
    """The nodes from `first` to `last`. A planar graph has under three edges a node."""
    spare = (0, room - (last - first))
    edges = given.edges[slice(*np.searchsorted(given.edges[:, 0], [first, last]))] - first
    return Inputs(
        np.pad(given.features[first:last], [spare, (0, 0)]),
        np.pad(given.side[first:last], spare),
        np.pad(given.pools[first:last] - first, [spare, (0, 0)], constant_values=room - 1),
        np.pad(edges, [(0, 3 * room - len(edges)), (0, 0)], constant_values=room - 1),
    )


def _sums(values: Array, places: Array, count: int) -> Array:
    return jax.ops.segment_sum(values, places, count)


def _saturated(sums: Array) -> Array:
    return sums / (1 + sums / 4)


def _normalised(trunk: Array) -> Array:
    return trunk * jax.lax.rsqrt(jnp.square(trunk).mean(1, keepdims=True) + 1e-3)
