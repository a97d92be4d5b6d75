"""Reading ladders as one kernel, with the results of `ladder_queue`.

A board gets six threads, one for each colour and way to open, and each reads its chains in turn.

A thread has no memory for a stack of positions. To go back to a fork, it plays the line again from
the start. For that it keeps only how many moves were tried in vain before each open fork, and
counts through the tree as an odometer does:

    tried   1 0 2 0     the line passes over one move, opens two forks, passes over two, opens one
    tried   1 1 0 0     after going back to the second fork
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo import kernels
from jaxgo.features.ladder_steps import Lanes, decide, depth, first_node, onward, select
from jaxgo.features.ladders import FORKS, Node, last_of
from jaxgo.go.batching import batch_last
from jaxgo.go.bitboard import Grid, Points, keep_if
from jaxgo.go.chains import Position, place
from jaxgo.go.sharding import varying

_KINDS = np.array([0, 1, 2, 4, 5, 6], np.int32)  # the last three bits of a task


class _Thread(NamedTuple):
    """The last axis of every array is the thread."""

    lanes: Lanes  # Its moves are counted from the start of the line, replayed ones too.
    preys: Points  # a stone of each chain still to read; the last is being read
    tried: Array  # [FORKS, threads]
    passed_over: Array  # moves since the latest fork was opened
    fork: Array  # the one that it last went back to
    played: Array  # the task's moves, each counted once
    caught: Points  # of the preys
    works: Points  # the first moves that caught them


def read(grid: Grid, limit: int, boards: Position, tasks: Array) -> tuple[Array, Array]:
    """Which of the `[boards, slots]` tasks end in a capture, and the mover's ataris that work."""
    count, point = len(tasks), tasks >> 3
    kind = jnp.where(tasks < 0, len(_KINDS), (tasks & 3) + 3 * (tasks >> 2 & 1))
    at = point >> 5, kind, lax.broadcasted_iota(jnp.int32, tasks.shape, 0)
    bit = np.uint32(1) << (point & 31).astype(jnp.uint32)
    shape = (grid.words, len(_KINDS), count)
    preys = jnp.zeros_like(bit, shape=shape).at[at].add(bit, mode="drop")

    copies = jax.tree.map(lambda x: jnp.tile(x, len(_KINDS)), batch_last(boards))
    given = copies, jnp.asarray(_KINDS).repeat(count), preys.reshape(grid.words, -1)
    caught, works = (x.reshape(shape) for x in kernels.as_kernel(_reader(grid, limit), *given))
    is_caught = caught.at[at].get(mode="fill", fill_value=0) & bit != 0
    return is_caught, grid.unpack((works[:, 1] | works[:, 2]).T)


@functools.cache
def _reader(grid: Grid, limit: int) -> Any:
    return functools.partial(_read, grid, limit)


def _read(
    grid: Grid, limit: int, board: Position, kind: Array, preys: Points
) -> tuple[Points, Points]:
    zero, nothing = preys[0].astype(jnp.int32) & 0, preys & 0
    root, no_forks = first_node(board, kind), (nothing[0], nothing[0])
    places = lax.broadcasted_iota(jnp.int32, (FORKS, len(kind)), 0)

    def turn(now: _Thread) -> _Thread:
        lanes, top = now.lanes, depth(now.lanes.forks).astype(jnp.int32)
        is_behind = now.passed_over < jnp.where(places == top[None], now.tried, 0).max(0)
        replays = is_behind | (top < now.fork)
        point, plan = decide(grid, lanes, ~replays & (now.played >= limit))
        opens = depth(plan.forks).astype(jnp.int32) > top
        passes_over, restarts = opens & is_behind, plan.goes_back | plan.is_done

        after = onward(plan, lanes.task, place(grid, lanes.node.position, plan.point)[0])
        same = Node(lanes.node.position, lanes.node.barred | grid.only(point))
        prey, works = grid.only(lanes.task >> 3), plan.is_done & (plan.result >= 0)
        preys = now.preys & ~keep_if(plan.is_done, prey)

        def unless_restarted(kept: Array, new: Array) -> Array:
            return jnp.where(restarts, 0, jnp.where(passes_over, kept, new))

        fork = jnp.where(plan.goes_back, plan.fork, jnp.where(plan.is_done, 0, now.fork))
        turned = jnp.where(places > fork[None], 0, now.tried + (places == fork[None]))
        return _Thread(
            lanes=Lanes(
                node=select(restarts, root, select(passes_over, same, after)),
                task=8 * last_of(preys) + kind,
                opening=plan.opening,
                played=unless_restarted(lanes.played, plan.played),
                forks=jax.tree.map(unless_restarted, lanes.forks, plan.forks),
            ),
            preys=preys,
            tried=jnp.where(restarts[None], jnp.where(plan.is_done[None], 0, turned), now.tried),
            passed_over=unless_restarted(now.passed_over + 1, jnp.where(opens, 0, now.passed_over)),
            fork=fork,
            played=jnp.where(plan.is_done, 0, now.played + (~replays & ~restarts)),
            caught=now.caught | keep_if(works, prey),
            works=now.works | keep_if(works, grid.only(plan.result)),
        )

    lanes = Lanes(root, 8 * last_of(preys) + kind, zero, zero, no_forks)
    start = _Thread(lanes, preys, places & zero[None], zero, zero, zero, nothing, nothing)
    end = lax.while_loop(lambda now: now.preys.any(), turn, varying(start))
    return end.caught, end.works
