"""Finding the chains of a board that was set up, not played."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, Int32

from jaxgo.go.bitboard import NOWHERE, Grid
from jaxgo.go.chains import Position, label_bits


def position_from(
    grid: Grid, stones: Int[Array, "rows cols"]
) -> tuple[Position, Bool[Array, "rows cols"]]:
    """One game's position, from a board with the mover's stones as +1 and the others as -1.

    Also returns the stones whose chain has no liberty.
    """
    rows, cols = np.indices((grid.rows, grid.cols), np.int32)
    points = jnp.asarray(rows * grid.stride + cols)
    joined = (_neighbours(stones, 0) == stones[None]) & (stones != 0)[None]

    # Each chain agrees on three minima: of its points, its liberties, and its negated liberties.
    def least_liberty(value: Int32[Array, "rows cols"]) -> Int32[Array, "rows cols"]:
        return _neighbours(jnp.where(stones == 0, value, NOWHERE), NOWHERE).min(0)

    def spread(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        least = carry[0]
        offered = jnp.where(joined[:, None], _neighbours(least, NOWHERE), NOWHERE)
        return jnp.minimum(least, offered.min(0)), least

    start = jnp.stack([points, least_liberty(points), least_liberty(-points)])
    (root, first, negated_last), _ = lax.while_loop(
        lambda carry: (carry[0] != carry[1]).any(), spread, (start, start + 1)
    )
    bits = np.arange(1, label_bits(grid) + 1, dtype=np.int32)[:, None, None]
    mine = grid.pack(stones > 0)
    position = Position(
        mine=mine,
        theirs=grid.pack(stones < 0),
        atari=grid.pack((stones != 0) & (first == -negated_last)),
        labels=grid.pack((root[None] >> bits) & 1 == 1),
        ko=jnp.zeros_like(mine),
    )
    return position, (stones != 0) & (first == NOWHERE)


def _neighbours(values: Array, outside: int) -> Array:
    """The values above, below, left and right of each point, along a new first axis."""
    padding = [(0, 0)] * (values.ndim - 2) + [(1, 1), (1, 1)]
    wide = jnp.pad(values, padding, constant_values=outside)
    return jnp.stack(
        [wide[..., :-2, 1:-1], wide[..., 2:, 1:-1], wide[..., 1:-1, :-2], wide[..., 1:-1, 2:]]
    )
