"""Which chains of either colour can be caught in a ladder, by KataGo's definition.

A chain in atari is laddered if it is caught although it moves first. A chain with two liberties is
laddered if an atari on either leaves it so. The defender extends or captures, and has escaped with
two liberties on its turn, three on the attacker's, or a ko.

Each chain and first move is a task. Lanes take the tasks of all boards from one queue and read
them depth first, a move to a turn of the loop, so that a long ladder holds up only its own lane.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo.features.ladders import (
    FORKS,
    Node,
    as_rows,
    candidate_moves,
    from_rows,
    last_of,
)
from jaxgo.features.liberties import numbered_chains
from jaxgo.go.batching import batch_last, keep_stages, per_game, stage
from jaxgo.go.benson import fill
from jaxgo.go.bitboard import NOWHERE, Grid, Point, Points, count, is_empty, keep_if
from jaxgo.go.chains import Position, board_of, chain_at, empty_points, place

_FEWEST_LANES = 8  # one vector register of a CPU
_BOARDS_TO_A_LANE, _BOARDS_TO_A_CPU_LANE = 3, 6  # on a CPU, idle lanes cost as much as busy ones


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
    # A task is a stone of its chain, then whether the chain is the mover's, then its opening.
    chains = 8 * stone + 4 * (jnp.arange(len(stone), dtype=jnp.int32) & 1)
    first = jnp.where((liberties == 1) | (liberties == 2), chains + liberties - 1, -1)
    tasks = jnp.stack([first, jnp.where(liberties == 2, chains + _SECOND_ATARI, -1)])
    openings = _reader(grid, limit)(position, tasks.ravel()).reshape(tasks.shape)

    is_caught = (openings >= 0).any(0)
    works = jnp.where((openings >= 0) & (liberties == 2)[None], openings, NOWHERE)[:, ::2]
    moves = jnp.zeros(32 * grid.words, bool).at[works].set(True, mode="drop")
    return Laddered(
        is_caught.at[chain].get(mode="fill", fill_value=False),
        grid.by_point(moves.reshape(grid.words, 32)),
        liberties.at[chain].get(mode="fill", fill_value=0),
    )


_DEFENCE, _FIRST_ATARI, _SECOND_ATARI = range(3)  # how a task opens


class _Lanes(NamedTuple):
    """The last axis of every array is the lane."""

    node: Node
    slot: Array  # where the task's result goes; past the end if the queue is empty
    task: Array
    opening: Point
    played: Array
    forks: tuple[Array, Array]  # the attacker's places on the stack, and the defender's, as bits


class _Plan(NamedTuple):
    """What each lane does in one turn: play on, go back to a fork, or finish its task."""

    point: Point  # NOWHERE unless it plays on
    top: Array  # the first free place on the stack
    fork: Array
    goes_back: Array
    is_done: Array
    result: Point  # the opening if the chain is caught, and else -1
    opening: Point
    played: Array
    forks: tuple[Array, Array]


@functools.cache
def _reader(grid: Grid, limit: int) -> Any:
    return per_game(lambda boards, tasks: _read(grid, limit, boards, tasks))


def _read(grid: Grid, limit: int, boards: Position, tasks: Array) -> Array:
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
        return _first_node(root.position, task), slot, task

    def turn(carry: tuple[_Lanes, Array, Array, Array]) -> tuple[_Lanes, Array, Array, Array]:
        now, stack, taken, results = carry
        point, plan = _decide(grid, limit, now)
        # A position that is no fork is written too, but above the top of the stack.
        row = as_rows(grid, now.node._replace(barred=now.node.barred | grid.only(point)))
        stack = stack.at[lanes, plan.top].set(row, mode="drop", unique_indices=True)
        fork = from_rows(grid, stack.at[lanes, plan.fork].get(mode="promise_in_bounds"))
        after = place(grid, now.node.position, plan.point)[0]

        results = results.at[now.slot].set(plan.result, mode="drop")
        ranks = jnp.cumsum(plan.is_done, dtype=jnp.int32)
        fresh, slot, task = take(taken + ranks - 1)
        now = _Lanes(
            _next_node(plan, now.task, after, fork, fresh),
            jnp.where(plan.is_done, slot, now.slot),
            jnp.where(plan.is_done, task, now.task),
            plan.opening,
            plan.played,
            plan.forks,
        )
        return now, stack, jnp.minimum(taken + ranks[-1], len(flat)), results

    # Under `shard_map`, a loop's carry must vary by device from the start.
    node, slot, task = take(lanes)
    zero, none = slot & 0, (slot & 0).astype(jnp.uint32)
    stack = jnp.broadcast_to(none[:, None, None], (len(lanes), FORKS, roots.shape[1]))
    start = (_Lanes(node, slot, task, zero, zero, (none, none)), stack, zero[0] + len(lanes))
    *_, results = lax.while_loop(
        lambda carry: keep_stages(carry[0].slot.min()) < len(flat), turn, (*start, flat | -1)
    )
    return results.reshape(tasks.shape)


def _unbarred(boards: Position) -> tuple[Position, Points]:
    position = batch_last(boards)
    return position, position.ko & 0


@stage
def _first_node(root: Position, task: Array) -> Node:
    """The board with the task's first player to move. Only an attacker obeys its ko."""
    attacks = task & 3 != _DEFENCE
    swaps = ((task & 4 != 0) == attacks)[None]
    mine, theirs = (
        jnp.where(swaps, root.theirs, root.mine),
        jnp.where(swaps, root.mine, root.theirs),
    )
    ko = keep_if(attacks, root.ko)
    return Node(root._replace(mine=mine, theirs=theirs, ko=ko), ko & 0)


def _decide(grid: Grid, limit: int, now: _Lanes) -> tuple[Point, _Plan]:
    position = now.node.position
    prey = chain_at(grid, position, now.task >> 3)
    moves, breaths, attacks, liberties = candidate_moves(grid, now.node, prey)
    moves, has_escaped = _allowed(grid, now, moves, breaths, attacks, liberties)
    is_double_ko = _double_ko(grid, position, prey, breaths, attacks & (now.played > 0))
    is_caught = jnp.where(attacks, (liberties < 2) | is_double_ko, ~has_escaped)
    point, choices = last_of(moves), jnp.where(is_double_ko, 0, stage(count)(moves))
    return point, _plan(limit, now, attacks, is_caught, choices, point)


@stage
def _allowed(
    grid: Grid, now: _Lanes, moves: Points, breaths: Points, attacks: Array, liberties: Array
) -> tuple[Points, Array]:
    """The moves to try, and whether a defender is out already."""
    last = grid.only(last_of(breaths))
    opening = jnp.where((now.task & 3 == _FIRST_ATARI)[None], last, ~last)
    moves = jnp.where((attacks & (now.played == 0))[None], moves & opening, moves)
    has_ko = ~is_empty(now.node.position.ko & ~now.node.barred)
    has_escaped = ~attacks & ((liberties != 1) | has_ko)
    return keep_if(~has_escaped, moves), has_escaped


def _double_ko(
    grid: Grid, position: Position, prey: Points, breaths: Points, attacks: Array
) -> Array:
    """Whether the prey's two liberties are both kos, and it gains nothing by filling either."""

    def read_on(suspects: Array) -> Array:
        last = grid.only(last_of(breaths))
        each = keep_if(suspects[None], jnp.stack([last, breaths & ~last]))
        joined = fill(grid, each, position.theirs[None] | each)
        liberties = count(grid.beside(joined) & empty_points(grid, position)[None] & ~each)
        victims = count(joined & position.atari[None])
        return suspects & ((liberties <= 2) & (victims == 1)).all(0)

    suspects = attacks & _may_be_double_ko(grid, position, prey, breaths)
    return lax.cond(suspects.any(), read_on, lambda suspects: suspects, suspects)


@stage
def _may_be_double_ko(grid: Grid, position: Position, prey: Points, breaths: Points) -> Array:
    mine, theirs, atari, *_ = position
    kos = grid.beside(theirs & atari) & ~grid.beside(~theirs & board_of(grid, position))
    is_safe = is_empty((breaths & ~kos) | (grid.beside(prey) & mine & atari))
    return is_safe & (count(breaths) == 2)


@stage
def _plan(
    limit: int, now: _Lanes, attacks: Array, is_caught: Array, choices: Array, point: Point
) -> _Plan:
    """`is_caught` is the verdict on a position with no move left to try."""
    one, top = np.uint32(1), 32 - lax.clz(now.forks[0] | now.forks[1])
    gives_up = (choices > 0) & ((now.played >= limit) | ((choices > 1) & (top == FORKS)))
    plays = (choices > 0) & ~gives_up

    # The loser of a line goes back to its latest fork. The winner's later forks no longer matter.
    losers = jnp.where(is_caught, now.forks[1], now.forks[0])
    goes_back = (choices == 0) & (losers != 0)
    is_done, fork = ~plays & ~goes_back, 31 - lax.clz(losers | one)
    kept = jnp.where(plays, ~np.uint32(0), jnp.where(goes_back, (one << fork) - one, 0))
    attackers, defenders = (
        (places & kept) | ((plays & (choices > 1) & is_mover).astype(jnp.uint32) << top)
        for places, is_mover in zip(now.forks, (attacks, ~attacks), strict=True)
    )
    opening = jnp.where(now.played == 0, point, now.opening)
    return _Plan(
        point=jnp.where(plays, point, NOWHERE),
        top=top.astype(jnp.int32),
        fork=fork.astype(jnp.int32),
        goes_back=goes_back,
        is_done=is_done,
        result=jnp.where(is_caught & ~gives_up, opening, -1),
        opening=opening,
        played=jnp.where(is_done, 0, now.played + plays.astype(jnp.int32)),
        forks=(attackers, defenders),
    )


@stage
def _next_node(plan: _Plan, task: Array, after: Position, fork: Node, fresh: Node) -> Node:
    def choose(onward: Array, back: Array, new: Array) -> Array:
        is_done, goes_back = (
            jnp.broadcast_to(x, new.shape) for x in (plan.is_done, plan.goes_back)
        )
        return lax.select(is_done, new, lax.select(goes_back, back, onward))

    # The defence starts afresh after the opening atari, even if that took a ko.
    ko = keep_if((plan.played > 1) | (task & 3 == _DEFENCE), after.ko)
    return jax.tree.map(choose, Node(after._replace(ko=ko), ko & 0), fork, fresh)
