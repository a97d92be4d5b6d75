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

_MOST_WORDS = (
    6  # 13x13. Beyond, the kernel spills, and one long ladder could hold a card for seconds.
)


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
        ways = [functools.partial(way.read, grid, limit) for way in (ladder_kernel, ladder_queue)]
        is_wanted = grid.words <= _MOST_WORDS or kernels.asked() == "on"
        if is_wanted and kernels.fit(grid.words, boards):
            return kernels.either(ways[0], ways[1], boards, tasks)
        return ways[1](boards, tasks)

    return per_game(read)
