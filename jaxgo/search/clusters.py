"""The group graph's regions, which `Clustered` treats as clusters of dependent moves."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo.go.batching import on_own_device
from jaxgo.go.planes import around
from jaxgo.go.sharding import varying
from jaxgo.go.state import State, board, on_board


@on_own_device
def move_clusters(state: State) -> Array:
    """int16[moves]: the lowest move of each move's region. The pass is a region of its own.

    A point sides with the colour whose nearest stone is nearer, or with neither. A region is a
    connected set of points on one side.
    """
    stones = board(state)
    side = jnp.sign(_distance(stones < 0) - _distance(stones > 0))
    side = jnp.where(on_board(state), side, 3)
    joined = around(side, 2) == side[None]

    def spread(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        least = carry[0]
        offered = jnp.where(joined, around(least), least[None])
        return jnp.minimum(offered.min(0), least), least

    own = jnp.arange(stones.size, dtype=jnp.int16).reshape(stones.shape)
    start = varying((own, own + 1, side))[:2]
    least, _ = lax.while_loop(lambda carry: (carry[0] != carry[1]).any(), spread, start)
    return jnp.append(least.ravel(), np.int16(stones.size))


def _distance(marked: Array) -> Array:
    """The Manhattan distance to the nearest marked point, one axis at a time."""
    found = jnp.where(marked, np.int16(0), np.int16(1000))
    for _ in range(2):
        places = np.arange(len(found), dtype=np.int16)
        found = (found[None] + abs(places[:, None] - places)[:, :, None]).min(1).T
    return found
