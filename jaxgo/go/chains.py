"""Placing a stone: merging chains, capturing, and keeping track of atari.

No flood fill is needed, because each stone carries its chain's label, stored one bit to a set.
The chain at a point is then the stones of that colour that agree with the point in every set.

A chain's label is half the number of one of its points, rounded down. Points 2k and 2k + 1 lie
side by side, so two chains of one colour never share a label.
"""

from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int32, UInt32

from jaxgo.go.batching import keep_stages, stage
from jaxgo.go.bitboard import Grid, Point, Points, count, is_empty, keep_if, one_of, union

# All ones or all zeros for each game. A CPU applies one faster than it selects by a flag.
Mask: TypeAlias = UInt32[Array, "... 1 batch"]


class Position(NamedTuple):
    """The stones as the player to move sees them. Each field is a set of points."""

    mine: Array
    theirs: Array
    atari: Array  # stones of either colour whose chain has one liberty
    labels: Array  # one set for each bit of a label; meaningless where no stone stands
    ko: Array  # the point, if any, that would retake a ko at once


class Probe(NamedTuple):
    """What stands at some points. Each field is a word in which point p answers at bit p % 32.

    A point's neighbours never share a bit, so one word answers for all four.
    """

    board: Array
    mine: Array
    theirs: Array
    atari: Array
    labels: Array


class Verdict(NamedTuple):
    """What a move has done to the chains that it touches."""

    enemy_in_atari: Mask  # one for each side of the stone
    own_in_atari: Mask
    is_ko: Mask


def label_bits(grid: Grid) -> int:
    return max(((grid.span - 1) >> 1).bit_length(), 1)


def empty_points(grid: Grid, position: Position) -> Points:
    return ~(position.mine | position.theirs) & grid.board


def breathing_points(grid: Grid, position: Position) -> Points:
    """The empty points where the mover's stone would have a liberty, after any capture."""
    mine, theirs, atari = position.mine, position.theirs, position.atari
    empty = empty_points(grid, position)
    return empty & grid.beside(empty | (mine & ~atari) | (theirs & atari))


def place(
    grid: Grid, position: Position, point: Point, suicide: bool = False
) -> tuple[Position, Int32[Array, " batch"]]:
    """Put the mover's stone on an empty point, or pass with NOWHERE, and hand over the move.

    The stone must have a liberty after its captures, unless `suicide` is set.

    Returns:
        The new position, and the number of stones captured; negative for a suicide.
    """
    position, taken, waiting = place_stone(grid, position, point, suicide)

    def free_one(carry: tuple[Points, Points, Point]) -> tuple[Points, Points, Point]:
        atari, waiting = _free(grid, position._replace(atari=carry[0]), *carry[1:])
        return atari, waiting, _one_of(waiting)

    start = (position.atari, waiting, _one_of(waiting))
    atari = lax.while_loop(lambda carry: keep_stages(carry[2].max()) >= 0, free_one, start)[0]
    return position._replace(atari=atari), taken


def place_stone(
    grid: Grid, position: Position, point: Point, suicide: bool = False
) -> tuple[Position, Int32[Array, " batch"], Points]:
    """`place` without its loop. Also returns the stones that are waiting for `rescue_one`.

    Those gained a liberty from the capture, and their chains are still marked as in atari.
    """
    stone, neighbours, around = _surroundings(grid, point)
    probe = _probe(grid, position, around)
    chains = _chains_at(position, probe, neighbours)
    touched = _union_of(chains)
    mine, theirs, merged, removed = _capture(position, stone, touched)
    lost = jnp.zeros_like(point, bool)
    if suicide:
        lost = ~_breathes(probe) & ~is_empty(stone)
        mine, removed = _give_up(mine, removed, merged, lost)
    empty = _empty(grid, mine, theirs)
    liberties, own_liberties, taken = _count_liberties(grid, chains, merged, empty, removed)
    verdict = _verdict(probe, neighbours, liberties, own_liberties, taken, lost)
    atari, ko = _mark(position.atari, touched, chains, merged, removed, verdict)
    # Outside a stage, a loop can update the labels in place.
    labels = (position.labels & ~merged[None]) | (_label_of(grid, point) & merged[None])
    waiting = _next_to_removed(grid, atari, removed, touched, stone)
    return Position(theirs, mine, atari, labels, ko), jnp.where(lost, -taken, taken), waiting


def rescue_one(grid: Grid, position: Position, waiting: Points) -> tuple[Position, Points]:
    """Take one waiting chain out of atari, if there is one."""
    atari, waiting = _free(grid, position, waiting, _one_of(waiting))
    return position._replace(atari=atari), waiting


def keep_stopped(moved: Bool[Array, " batch"], before: Position, after: Position) -> Position:
    """Undo the pass that was given to the games that did not move."""
    old, new = ([each.mine, each.theirs, each.ko] for each in (before, after))
    mine, theirs, ko = _blend(_stored_mask(moved), new, old)
    return after._replace(mine=mine, theirs=theirs, ko=ko)


def stones_after(grid: Grid, position: Position, point: Point) -> tuple[Points, Points]:
    """Just the mover's stones and the opponent's after a move, suicide included."""
    stone, neighbours, around = _surroundings(grid, point)
    probe = _probe(grid, position, around)
    touched = _union_of(_chains_at(position, probe, neighbours))
    mine, theirs, merged, _ = _capture(position, stone, touched)
    return mine & ~keep_if(~_breathes(probe), merged), theirs


def chain_at(grid: Grid, position: Position, point: Point) -> Points:
    """The chain that holds a point; no stones if the point is empty."""
    probe = _probe(grid, position, _only(grid, point))
    return _chains_at(position, probe, point[None])[0]


@stage
def _only(grid: Grid, point: Point) -> Points:
    return grid.only(point)


@stage
def _surroundings(grid: Grid, point: Point) -> tuple[Points, Point, Points]:
    up, left, right, down = (grid.only(point + step) for step in grid.steps)
    neighbours = point[None] + np.array(grid.steps, np.int32)[:, None]
    return grid.only(point), neighbours, up | left | right | down


@stage
def _probe(grid: Grid, position: Position, points: Points) -> Probe:
    sets = (grid.board, position.mine, position.theirs, position.atari)
    board, mine, theirs, atari = (union(points & each, -2) for each in sets)
    return Probe(board, mine, theirs, atari, union(position.labels & points[None], -2))


def _mask(flags: Array) -> Mask:
    return -flags.astype(jnp.uint32)[..., None, :]


@stage
def _blend(mask: Mask, ones: list[Points], others: list[Points]) -> list[Points]:
    return [(one & mask) | (other & ~mask) for one, other in zip(ones, others, strict=True)]


def _answer(word: Array, points: Array) -> Mask:
    """Whether each point's bit is set in a probe's word."""
    topmost = word[..., None, :] << (~points & 31).astype(jnp.uint32)
    return (topmost.astype(jnp.int32) >> 31).astype(jnp.uint32)[..., None, :]


def _chains_at(position: Position, probe: Probe, points: Point) -> Points:
    return _matching(position, *_answers(probe, points))


@stage
def _answers(probe: Probe, points: Point) -> tuple[Mask, Mask, Mask]:
    label = _answer(probe.labels, points[None])
    return _answer(probe.mine, points), _answer(probe.theirs, points), label


@stage
def _matching(position: Position, is_mine: Array, is_theirs: Array, label: Array) -> Points:
    chains = (position.mine[None] & is_mine) | (position.theirs[None] & is_theirs)
    for plane, bit in zip(position.labels, label, strict=True):
        chains &= ~(plane[None] ^ bit)
    return chains


@stage
def _union_of(chains: Points) -> Points:
    return chains[0] | chains[1] | chains[2] | chains[3]


@stage
def _capture(
    position: Position, stone: Points, touched: Points
) -> tuple[Points, Points, Points, Points]:
    merged = stone | (touched & position.mine)
    captured = touched & position.theirs & position.atari
    return position.mine | stone, position.theirs ^ captured, merged, captured


def _breathes(probe: Probe) -> Bool[Array, " batch"]:
    empty = probe.board & ~(probe.mine | probe.theirs)
    return (empty | (probe.mine & ~probe.atari) | (probe.theirs & probe.atari)) != 0


@stage
def _give_up(
    mine: Points, removed: Points, merged: Points, lost: Bool[Array, " batch"]
) -> tuple[Points, Points]:
    dead = keep_if(lost, merged)
    return mine ^ dead, removed | dead


@stage
def _empty(grid: Grid, mine: Points, theirs: Points) -> Points:
    return ~(mine | theirs) & grid.board


@stage
def _count_liberties(
    grid: Grid, chains: Array, merged: Points, empty: Points, removed: Points
) -> tuple[Int32[Array, "4 batch"], Int32[Array, " batch"], Int32[Array, " batch"]]:
    beside = count(grid.beside(chains) & empty[None])
    return beside, count(grid.beside(merged) & empty), count(removed)


@stage
def _verdict(
    probe: Probe,
    neighbours: Point,
    liberties: Int32[Array, "4 batch"],
    own_liberties: Int32[Array, " batch"],
    taken: Int32[Array, " batch"],
    lost: Bool[Array, " batch"],
) -> Verdict:
    survives = _answer(probe.theirs & ~probe.atari, neighbours)
    # A lone stone that took one stone, and has no other liberty, could be taken straight back.
    is_ko = (taken == 1) & (probe.theirs == probe.board) & ((probe.theirs & probe.atari) != 0)
    own_in_atari = (own_liberties == 1) & ~lost
    return Verdict(survives & _mask(liberties == 1), _mask(own_in_atari), _mask(is_ko))


@stage
def _mark(
    atari: Points, touched: Points, chains: Array, merged: Points, removed: Points, verdict: Verdict
) -> tuple[Points, Points]:
    atari = (atari & ~touched) | (merged & verdict.own_in_atari)
    for chain, in_atari in zip(chains, verdict.enemy_in_atari, strict=True):
        atari |= chain & in_atari
    return atari, removed & verdict.is_ko


@stage
def _label_of(grid: Grid, point: Point) -> Mask:
    bit = lax.broadcasted_iota(jnp.int32, (label_bits(grid), len(point)), 0)
    return _mask((point[None] >> (bit + 1)) & 1)


def _free(grid: Grid, position: Position, waiting: Points, point: Point) -> tuple[Points, Points]:
    chain = chain_at(grid, position, point)
    return position.atari & ~chain, waiting & ~chain


@stage
def _next_to_removed(
    grid: Grid, atari: Points, removed: Points, touched: Points, stone: Points
) -> Points:
    return grid.beside(removed) & atari & ~(touched | stone)


_one_of = stage(one_of)
_stored_mask = stage(_mask)
