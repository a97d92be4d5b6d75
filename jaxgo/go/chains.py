"""Placing a stone: merging chains, capturing, and keeping track of atari.

No flood fill is needed, because each stone carries its chain's label, stored one bit to a set.
The chain at a point is then the stones of that colour that agree with the point in every set.

A chain's label is half the number of one of its points, rounded down. Points 2k and 2k + 1 lie
side by side, so two chains of one colour never share a label.
"""

import functools
from typing import Any, NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int32, UInt32

from jaxgo.go.batching import keep_stages, stage
from jaxgo.go.bitboard import (
    NOWHERE,
    Grid,
    Point,
    Points,
    count,
    folded,
    has_one_liberty,
    is_single,
    keep_if,
    one_of,
)

# All ones or all zeros for each game. A CPU applies one faster than it selects by a flag.
Mask: TypeAlias = UInt32[Array, "... 1 batch"]


class Position(NamedTuple):
    """The stones as the player to move sees them. Each field is a set of points."""

    mine: Array
    theirs: Array
    atari: Array  # stones of either colour whose chain has one liberty
    labels: Array  # one set for each bit of a label; meaningless where no stone stands
    ko: Array  # the point, if any, that would retake a ko at once
    board: Array | None = None  # only under mixed rules: see `board_of`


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


def board_of(grid: Grid, position: Position) -> Any:
    """The points of each game's own board."""
    return grid.board if position.board is None else position.board


def empty_points(grid: Grid, position: Position) -> Points:
    return ~(position.mine | position.theirs) & board_of(grid, position)


def breathing_points(grid: Grid, position: Position) -> Points:
    """The empty points where the mover's stone would have a liberty, after any capture."""
    mine, theirs, atari = position.mine, position.theirs, position.atari
    empty = empty_points(grid, position)
    return empty & grid.beside(empty | (mine & ~atari) | (theirs & atari))


def place(
    grid: Grid, position: Position, point: Point, suicide: bool = False, moves: Mask | None = None
) -> tuple[Position, Int32[Array, " batch"]]:
    """Put the mover's stone on an empty point, or pass with NOWHERE, and hand over the move.

    The stone must have a liberty after its captures, unless `suicide` is set. Where `moves` is
    clear the point must be NOWHERE, and the game stays as it is.

    Returns:
        The new position, and the number of stones captured; negative for a suicide.
    """
    moves = mask(jnp.ones_like(point)) if moves is None else moves
    nothing = position.ko & 0
    position, waiting, removed, lost = place_stone(grid, position, point, moves, nothing, suicide)

    def rescue(carry: tuple[Points, Points, Point]) -> tuple[Points, Points, Point]:
        atari, waiting, point = carry
        chain = chain_at(grid, position, point)
        return atari & ~chain, waiting & ~chain, _one_of(waiting & ~chain)

    start = (position.atari, waiting, _one_of(waiting))
    atari = lax.while_loop(lambda carry: keep_stages(carry[2].max()) >= 0, rescue, start)[0]
    return position._replace(atari=atari), jnp.where(lost, -1, 1) * count(removed)


def place_stone(
    grid: Grid,
    position: Position,
    point: Point,
    moves: Mask,
    waiting: Points,
    suicide: bool = False,
) -> tuple[Position, Points, Points, Bool[Array, " batch"]]:
    """`place` without its loop. Some stones are left `waiting` to be rescued.

    Those gained a liberty from a capture, and their chains are still marked as in atari. Where
    `moves` is clear, no stone is placed: the waiting chain at the point is rescued instead.

    Returns:
        The new position, the stones now waiting, those removed, and whether it was a suicide.
    """
    mine, theirs, atari, labels, ko, board = position
    neighbours = _neighbours(grid, point, moves)
    probe = _probe(grid, position, _any_of(grid, neighbours))
    chains = _chains_at(position, probe, neighbours)
    touched = _touched(grid, chains, point)
    merged, removed = _capture(theirs, atari, touched, moves)
    lost = jnp.zeros_like(point, bool)
    if suicide:
        lost = ~_breathes(probe) & (point != NOWHERE)
        removed |= keep_if(lost, merged)
    # Given the whole position, this stage would make XLA copy the labels at every move.
    empty = _empty(grid, board, mine, theirs, merged, removed)
    singles = _singles(grid, chains, merged, empty, removed)
    verdict = _verdict(probe, neighbours, *singles, lost)

    # Outside a stage, a loop can update these in place.
    waiting = (waiting | (grid.beside(removed) & atari)) & ~touched
    atari = (atari & ~touched) | (merged & verdict.own_in_atari)
    for chain, in_atari in zip(chains, verdict.enemy_in_atari, strict=True):
        atari |= chain & in_atari
    labels = (labels & ~merged[None]) | (label_of(grid, point) & merged[None])
    ko = (removed & verdict.is_ko) | (ko & ~moves)
    stones = empty ^ board_of(grid, position)
    theirs = (theirs & ~removed) ^ (stones & moves)
    return Position(stones ^ theirs, theirs, atari, labels, ko, board), waiting, removed, lost


def hand_over(position: Position, passes: Mask) -> Position:
    """The position after a pass, in the games where there is one."""
    mine, theirs, ko = position.mine, position.theirs, position.ko
    swap = (mine ^ theirs) & passes
    return position._replace(mine=mine ^ swap, theirs=theirs ^ swap, ko=ko & ~passes)


def stones_after(grid: Grid, position: Position, point: Point) -> tuple[Points, Points]:
    """Just the mover's stones and the opponent's after a move, suicide included."""
    moves = mask(jnp.ones_like(point))
    neighbours = _neighbours(grid, point, moves)
    probe = _probe(grid, position, _any_of(grid, neighbours))
    touched = _touched(grid, _chains_at(position, probe, neighbours), point)
    merged, captured = _capture(position.theirs, position.atari, touched, moves)
    mine = (position.mine | merged) & ~keep_if(~_breathes(probe), merged)
    return mine, position.theirs ^ captured


def chain_at(grid: Grid, position: Position, point: Point) -> Points:
    """The chain that holds a point; no stones if the point is empty."""
    probe = _probe(grid, position, _any_of(grid, point[None]))
    return _chains_at(position, probe, point[None])[0]


@stage
def mask(flags: Array) -> Mask:
    return _mask(flags)


@stage
def _neighbours(grid: Grid, point: Point, moves: Mask) -> Point:
    """Where nobody moves, the point itself stands on every side."""
    return point[None] + (np.array(grid.steps, np.int32)[:, None] & moves.astype(jnp.int32))


@stage
def _any_of(grid: Grid, points: Point) -> Points:
    return functools.reduce(jnp.bitwise_or, map(grid.only, points))


@stage
def _probe(grid: Grid, position: Position, points: Points) -> Probe:
    sets = (board_of(grid, position), position.mine, position.theirs, position.atari)
    board, mine, theirs, atari = (folded(points & each) for each in sets)
    return Probe(board, mine, theirs, atari, folded(position.labels & points[None]))


def _mask(flags: Array) -> Mask:
    return -flags.astype(jnp.uint32)[..., None, :]


def _answer(word: Array, points: Array) -> Mask:
    """Whether each point's bit is set in a probe's word."""
    topmost = word[..., None, :] << (~points & 31).astype(jnp.uint32)
    return (topmost.astype(jnp.int32) >> 31).astype(jnp.uint32)[..., None, :]


def _chains_at(position: Position, probe: Probe, points: Point) -> Points:
    return _matching(position, _names(probe, points))


@stage
def _names(probe: Probe, points: Point) -> Int32[Array, "points 1 batch"]:
    """The colour and the label at each point, from the top bit down."""
    words, bit = (probe.mine, probe.theirs, *probe.labels), (points & 31).astype(jnp.uint32)
    bits = (word[None] >> bit << 31 >> place for place, word in enumerate(words))
    return functools.reduce(jnp.bitwise_or, bits).astype(jnp.int32)[:, None]


@stage
def _matching(position: Position, names: Array) -> Points:
    def bit(place: int) -> Mask:
        return (names << place >> 31).astype(jnp.uint32)

    chains = (position.mine[None] & bit(0)) | (position.theirs[None] & bit(1))
    for place, plane in enumerate(position.labels, 2):
        chains &= ~(plane[None] ^ bit(place))
    return chains


@stage
def _touched(grid: Grid, chains: Points, point: Point) -> Points:
    return chains[0] | chains[1] | chains[2] | chains[3] | grid.only(point)


@stage
def _capture(theirs: Points, atari: Points, touched: Points, moves: Mask) -> tuple[Points, Points]:
    """The new stone's chain, and the stones that it takes."""
    return touched & ~theirs, touched & theirs & atari & moves


def _breathes(probe: Probe) -> Bool[Array, " batch"]:
    empty = probe.board & ~(probe.mine | probe.theirs)
    return (empty | (probe.mine & ~probe.atari) | (probe.theirs & probe.atari)) != 0


@stage
def _empty(
    grid: Grid, board: Points | None, mine: Points, theirs: Points, merged: Points, removed: Points
) -> Points:
    return (~(mine | theirs | merged) & (grid.board if board is None else board)) | removed


@stage
def _singles(
    grid: Grid, chains: Points, merged: Points, empty: Points, removed: Points
) -> tuple[Array, Array, Array]:
    """Whether each chain has just one liberty, and the merged one; and whether one stone went."""
    beside, own = (has_one_liberty(grid, each, empty) for each in (chains, merged))
    return beside, own, is_single(removed)


@stage
def _verdict(
    probe: Probe, neighbours: Point, beside: Array, own: Array, taken: Array, lost: Array
) -> Verdict:
    survives = _answer(probe.theirs & ~probe.atari, neighbours)
    # A lone stone that took one stone, and has no other liberty, could be taken straight back.
    is_ko = (probe.theirs == probe.board) & ((probe.theirs & probe.atari) != 0)
    return Verdict(survives & _mask(beside), _mask(own & ~lost), _mask(taken & is_ko))


@stage
def label_of(grid: Grid, point: Point) -> Mask:
    bit = lax.broadcasted_iota(jnp.int32, (label_bits(grid), len(point)), 0)
    return _mask((point[None] >> (bit + 1)) & 1)


_one_of = stage(one_of)
