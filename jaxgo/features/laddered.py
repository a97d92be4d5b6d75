"""Which chains of either colour can be caught in a ladder. `ladder_steps` has the definition."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo import kernels
from jaxgo.features import ladder_kernel, ladder_queue
from jaxgo.features.ladder_steps import SECOND_ATARI
from jaxgo.features.liberties import numbered_chains
from jaxgo.go.batching import per_game
from jaxgo.go.bitboard import Grid
from jaxgo.go.chains import Position


class Laddered(NamedTuple):
    """Each field is [rows, cols]."""

    stones: Array
    working_moves: Array  # the ataris that catch the opponent's chains with two liberties
    liberties: Array  # of each stone's chain, which the reading needs anyway


def laddered(grid: Grid, position: Position, limit: int) -> Laddered:
    """One board's ladders. A task that is not settled in `limit` moves counts as an escape."""
    chain, liberties = numbered_chains(grid, position)
    rows, cols = np.indices((grid.rows, grid.cols), np.int32)
    stone = jnp.zeros_like(liberties).at[chain].max(rows * grid.stride + cols, mode="drop")
    chains = 8 * stone + 4 * (jnp.arange(len(stone), dtype=jnp.int32) & 1)
    first = jnp.where((liberties == 1) | (liberties == 2), chains + liberties - 1, -1)
    tasks = jnp.stack([first, jnp.where(liberties == 2, chains + SECOND_ATARI, -1)])
    is_caught, moves = _reader(grid, limit)(position, tasks.ravel())
    return Laddered(
        is_caught.reshape(tasks.shape).any(0).at[chain].get(mode="fill", fill_value=False),
        moves,
        liberties.at[chain].get(mode="fill", fill_value=0),
    )


@functools.cache
def _reader(grid: Grid, limit: int) -> Any:
    def read(boards: Position, tasks: Array) -> tuple[Array, Array]:
        way = ladder_kernel if kernels.fit(grid.words, boards) else ladder_queue
        return way.read(grid, limit, boards, tasks)

    return per_game(read)
