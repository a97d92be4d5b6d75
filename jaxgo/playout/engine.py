"""Running many playouts in a fixed number of lanes.

Playouts differ in length, so every few moves the finished lanes hand in their results and take up
the next playouts. Memory depends on the number of lanes, not of playouts. In a kernel nothing is
refilled: each lane keeps one playout in registers, from its first move to its count.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgo import kernels
from jaxgo.go.bitboard import Grid, Points
from jaxgo.go.mixing import mix
from jaxgo.go.rules import BLACK
from jaxgo.go.sharding import varying
from jaxgo.go.state import State, grid_of, to_play
from jaxgo.playout import lanes
from jaxgo.playout.lanes import Lanes, Policy, StatefulPolicy


class Finished(NamedTuple):
    """What the lanes hand in. The last axis of every array is the lane."""

    job: Array  # game * playouts a game + playout; out of range in a lane with nothing to hand in
    areas: Points  # Black's and White's
    length: Array
    capped: Array


class _Work(NamedTuple):
    job: Array
    black_began: Array
    lanes: Lanes


def run(
    states: State,
    seeds: Array,
    each: int,
    policy: Policy | StatefulPolicy,
    collect: Callable[[Any, Finished], Any],
    results: Any,
    width: int,
    first: ArrayLike = 0,
    in_kernel: bool = False,
) -> Any:
    """Play `each` playouts from every game of a batch in `width` lanes, into `results`.

    A playout's moves depend only on its game, that game's two words of `seeds`, and its number,
    counted from `first`.
    """
    grid, jobs = grid_of(states), len(seeds) * each
    starts = to_play(states) == BLACK, lanes.begin(states, seeds.T, policy)

    def take_up(job: Array) -> _Work:
        game = jnp.minimum(job // each, len(seeds) - 1)
        black_began, start = jax.tree.map(lambda x: _for_lanes(x, game), starts)
        number = mix(start.seed[0] + (job % each + first).astype(jnp.uint32))
        seed = jnp.stack([number, mix(start.seed[1] ^ number)])
        passes = jnp.where(job < jobs, start.passes, 2)
        return _Work(job, black_began, start._replace(seed=seed, passes=passes))

    def wave(number: Array, results: Any) -> Any:
        work = take_up(jnp.minimum(number * width + jnp.arange(width, dtype=jnp.int32), jobs))
        return collect(results, kernels.as_kernel(functools.partial(_whole, grid, policy), work))

    def stretch(carry: tuple[_Work, Array, Any]) -> tuple[_Work, Array, Any]:
        now, next_job, results = carry
        now = now._replace(lanes=lanes.advance(grid, policy, now.lanes, turns(grid)))
        done = lanes.is_done(grid, now.lanes)
        handed = now._replace(job=jnp.where(done, now.job, jobs))
        results = collect(results, _finished(handed, lanes.count(grid, now.lanes)))

        queue = jnp.cumsum(done, dtype=jnp.int32)
        fresh = take_up(jnp.minimum(next_job + queue - 1, jobs))
        now = jax.tree.map(
            lambda new, old: lax.select(jnp.broadcast_to(done, old.shape), new, old), fresh, now
        )
        return now, jnp.minimum(next_job + queue[-1], jobs), results

    if in_kernel:
        return lax.fori_loop(
            np.int32(0), np.int32(-(-jobs // width)), wave, varying((results, starts))[0]
        )
    start = varying((take_up(jnp.arange(width, dtype=jnp.int32)), jnp.int32(width), results))
    return lax.while_loop(lambda carry: carry[0].job.min() < jobs, stretch, start)[2]


def _whole(grid: Grid, policy: Policy | StatefulPolicy, work: _Work) -> Finished:
    areas, end = lanes.play_out(grid, policy, work.lanes)
    return _finished(work._replace(lanes=end), areas)


def _finished(work: _Work, areas: Points) -> Finished:
    areas = jnp.where(work.black_began[None, None], areas, areas[::-1])
    return Finished(work.job, areas, work.lanes.length, work.lanes.passes < 2)


def kernel_width(grid: Grid) -> int:
    """Several times the lanes that a card holds at once, so that a wave's last matter little."""
    return 1 << 19 if grid.words <= 4 else 1 << 18


def width(grid: Grid) -> int:
    """As many lanes as fit in a CPU's cache, or keep an accelerator busy."""
    if jax.default_backend() != "cpu":
        return 1 << 18 if grid.words <= 4 else 1 << 16
    # Odd multiples of 32: powers of two would crowd the same sets of the cache.
    return 352 if grid.words <= 4 else 160 if grid.words <= 12 else 96


def turns(grid: Grid) -> int:
    """The turns between refills: a refill costs a few, and an idle lane half a stretch."""
    return 2 * max(2, round(np.sqrt(grid.rows * grid.cols) * 0.9))


def _for_lanes(values: Array, game: Array) -> Array:
    if values.shape[-1] == 1:
        return jnp.broadcast_to(values, (*values.shape[:-1], len(game)))
    return jnp.take(values, game, axis=-1, mode="clip")
