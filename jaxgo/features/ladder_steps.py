"""One step in reading a ladder by KataGo's definition, for many lanes at once.

A chain in atari is laddered if it is caught although it moves first. A chain with two liberties is
laddered if an atari on either leaves it so. The defender extends or captures, and has escaped with
two liberties on its turn, three on the attacker's, or a ko.

A task is a chain and a first move, as one number: 8 times a point of the chain, plus 4 if the chain
is the mover's, plus how it opens.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo import kernels
from jaxgo.features.ladders import FORKS, Node, candidate_moves, last_of
from jaxgo.go.batching import stage
from jaxgo.go.benson import fill
from jaxgo.go.bitboard import NOWHERE, Grid, Point, Points, count, is_empty, keep_if
from jaxgo.go.chains import Position, board_of, chain_at, empty_points

DEFENCE, FIRST_ATARI, SECOND_ATARI = range(3)  # how a task opens


class Lanes(NamedTuple):
    """The last axis of every array is the lane."""

    node: Node
    task: Array
    opening: Point
    played: Array
    forks: tuple[Array, Array]  # the attacker's places on the stack, and the defender's, as bits


class Plan(NamedTuple):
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


@stage
def first_node(root: Position, task: Array) -> Node:
    """The board with the task's first player to move. Only an attacker obeys its ko."""
    attacks = task & 3 != DEFENCE
    swaps = ((task & 4 != 0) == attacks)[None]
    mine, theirs = (
        jnp.where(swaps, root.theirs, root.mine),
        jnp.where(swaps, root.mine, root.theirs),
    )
    ko = keep_if(attacks, root.ko)
    return Node(root._replace(mine=mine, theirs=theirs, ko=ko), ko & 0)


def decide(grid: Grid, now: Lanes, is_spent: Array) -> tuple[Point, Plan]:
    """The next move to try, and the plan. A lane that is spent gives up rather than play."""
    position = now.node.position
    prey = chain_at(grid, position, now.task >> 3)
    moves, breaths, attacks, liberties = candidate_moves(grid, now.node, prey)
    moves, has_escaped = _allowed(grid, now, moves, breaths, attacks, liberties)
    is_double_ko = _double_ko(grid, position, prey, breaths, attacks & (now.played > 0))
    is_caught = jnp.where(attacks, (liberties < 2) | is_double_ko, ~has_escaped)
    point, choices = last_of(moves), jnp.where(is_double_ko, 0, stage(count)(moves))
    return point, _plan(is_spent, now, attacks, is_caught, choices, point)


@stage
def _allowed(
    grid: Grid, now: Lanes, moves: Points, breaths: Points, attacks: Array, liberties: Array
) -> tuple[Points, Array]:
    """The moves to try, and whether a defender is out already."""
    last = grid.only(last_of(breaths))
    opening = jnp.where((now.task & 3 == FIRST_ATARI)[None], last, ~last)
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
    if kernels.are_unrolling():  # A kernel has no branches.
        return read_on(suspects)
    return lax.cond(suspects.any(), read_on, lambda suspects: suspects, suspects)


@stage
def _may_be_double_ko(grid: Grid, position: Position, prey: Points, breaths: Points) -> Array:
    mine, theirs, atari, *_ = position
    kos = grid.beside(theirs & atari) & ~grid.beside(~theirs & board_of(grid, position))
    is_safe = is_empty((breaths & ~kos) | (grid.beside(prey) & mine & atari))
    return is_safe & (count(breaths) == 2)


@stage
def _plan(
    is_spent: Array, now: Lanes, attacks: Array, is_caught: Array, choices: Array, point: Point
) -> Plan:
    """`is_caught` is the verdict on a position with no move left to try."""
    one, top = np.uint32(1), depth(now.forks)
    gives_up = (choices > 0) & (is_spent | ((choices > 1) & (top == FORKS)))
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
    return Plan(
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


def onward(plan: Plan, task: Array, after: Position) -> Node:
    """The next node. The defence starts afresh after the opening, even if that took a ko."""
    ko = keep_if((plan.played > 1) | (task & 3 == DEFENCE), after.ko)
    return Node(after._replace(ko=ko), ko & 0)


def select(flags: Array, chosen: Node, other: Node) -> Node:
    return jax.tree.map(
        lambda x, y: lax.select(jnp.broadcast_to(flags, x.shape), x, y), chosen, other
    )


def depth(forks: tuple[Array, Array]) -> Array:
    """How many forks are open."""
    return 32 - lax.clz(forks[0] | forks[1])
