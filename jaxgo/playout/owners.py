"""Adding up who owns each point at the ends of playouts."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo.go.batching import batch_first
from jaxgo.go.bitboard import Grid, Points, keep_if


class Sums(NamedTuple):
    blank: Array
    # (sums, Black's and White's areas, each lane's game: out of range to be left out) -> sums
    add: Callable[[Array, Points, Array], Array]
    total: Callable[[Array], Array]  # int32[games, rows, cols]: Black's count less White's


def by_game(grid: Grid, games: int) -> Sums:
    def add(sums: Array, areas: Points, game: Array) -> Array:
        sides = grid.unpack(batch_first(areas)).astype(jnp.int32)
        return sums.at[game].add(sides[:, 0] - sides[:, 1], mode="drop")

    return Sums(jnp.zeros((games, grid.rows, grid.cols), jnp.int32), add, lambda sums: sums)


def by_lane(grid: Grid, lanes: int) -> Sums:
    """For a single game. Each lane keeps its own count of each bit, so nothing is scattered."""
    bit = np.arange(32, dtype=np.uint32)[None, :, None]

    def add(sums: Array, areas: Points, game: Array) -> Array:
        black, white = keep_if((game == 0)[None], areas)[:, :, None]
        return sums + ((black >> bit & 1) - (white >> bit & 1)).astype(jnp.int32)

    def total(sums: Array) -> Array:
        return grid.by_point(sums.sum(2, dtype=jnp.int32))[None]

    return Sums(jnp.zeros((grid.words, 32, lanes), jnp.int32), add, total)
