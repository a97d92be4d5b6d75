"""Reading ladders on XLA's path.

Lanes take the tasks of all boards from one queue and read them depth first, a move to a turn of the
loop, so that a long ladder holds up only its own lane.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgo.features.ladder_steps import DEFENCE, Lanes, Plan, decide, first_node, onward, select
from jaxgo.features.ladders import FORKS, Node, as_rows, from_rows
from jaxgo.go.batching import batch_last, keep_stages, stage
from jaxgo.go.bitboard import NOWHERE, Grid, Points
from jaxgo.go.chains import Position, place

_FEWEST_LANES = 8  # one vector register of a CPU
_BOARDS_TO_A_LANE, _BOARDS_TO_A_CPU_LANE = 3, 6  # on a CPU, idle lanes cost as much as busy ones


def read(grid: Grid, limit: int, boards: Position, tasks: Array) -> tuple[Array, Array]:
    """Which of the `[boards, slots]` tasks end in a capture, and the mover's ataris that work."""
    openings = _openings(grid, limit, boards, tasks)
    works = jnp.where(
        (openings >= 0) & (tasks & 4 == 0) & (tasks & 3 != DEFENCE), openings, NOWHERE
    )

    def as_board(points: Array) -> Array:
        moves = jnp.zeros(32 * grid.words, bool).at[points].set(True, mode="drop")
        return grid.by_point(moves.reshape(grid.words, 32))

    return openings >= 0, jax.vmap(as_board)(works)


def _openings(grid: Grid, limit: int, boards: Position, tasks: Array) -> Array:
    """For each of the `[boards, slots]` tasks, the first move if the chain is caught, or -1."""
    slots, flat = tasks.shape[1], tasks.ravel()
    # Not `jnp.nonzero`, whose histogram has a GPU's threads wait for one another.
    places = jnp.where(flat >= 0, jnp.cumsum(flat >= 0, dtype=jnp.int32) - 1, len(flat))
    queue = (
        jnp.full_like(flat, len(flat)).at[places].set(lax.iota(jnp.int32, len(flat)), mode="drop")
    )
    roots = as_rows(grid, Node(*_unbarred(boards)))
    share = _BOARDS_TO_A_CPU_LANE if jax.default_backend() == "cpu" else _BOARDS_TO_A_LANE
    lanes = jnp.arange(max(len(tasks) // share, _FEWEST_LANES), dtype=jnp.int32)

    def take(places: Array) -> tuple[Node, Array, Array]:
        slot = queue.at[places].get(mode="fill", fill_value=len(flat))
        task = flat.at[slot].get(mode="fill", fill_value=8 * NOWHERE)
        root = from_rows(grid, roots.at[slot // slots].get(mode="clip"))
        return first_node(root.position, task), slot, task

    def turn(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        now, held, stack, taken, results = carry
        point, plan = decide(grid, now, now.played >= limit)
        # A position that is no fork is written too, but above the top of the stack.
        row = as_rows(grid, now.node._replace(barred=now.node.barred | grid.only(point)))
        stack = stack.at[lanes, plan.top].set(row, mode="drop", unique_indices=True)
        fork = from_rows(grid, stack.at[lanes, plan.fork].get(mode="promise_in_bounds"))
        after = place(grid, now.node.position, plan.point)[0]

        results = results.at[held].set(plan.result, mode="drop")
        ranks = jnp.cumsum(plan.is_done, dtype=jnp.int32)
        fresh, slot, task = take(taken + ranks - 1)
        now = Lanes(
            _next_node(plan, now.task, after, fork, fresh),
            jnp.where(plan.is_done, task, now.task),
            plan.opening,
            plan.played,
            plan.forks,
        )
        held = jnp.where(plan.is_done, slot, held)  # past the end once the queue is empty
        return now, held, stack, jnp.minimum(taken + ranks[-1], len(flat)), results

    # Under `shard_map`, a loop's carry must vary by device from the start.
    node, slot, task = take(lanes)
    zero, none = slot & 0, (slot & 0).astype(jnp.uint32)
    stack = jnp.broadcast_to(none[:, None, None], (len(lanes), FORKS, roots.shape[1]))
    start = (Lanes(node, task, zero, zero, (none, none)), slot, stack, zero[0] + len(lanes))
    *_, results = lax.while_loop(
        lambda carry: keep_stages(carry[1].min()) < len(flat), turn, (*start, flat | -1)
    )
    return results.reshape(tasks.shape)


def _unbarred(boards: Position) -> tuple[Position, Points]:
    position = batch_last(boards)
    return position, position.ko & 0


@stage
def _next_node(plan: Plan, task: Array, after: Position, fork: Node, fresh: Node) -> Node:
    going_on = select(plan.goes_back, fork, onward(plan, task, after))
    return select(plan.is_done, fresh, going_on)
