"""Finding every move that would repeat an earlier position, without trying every move.

A move adds one stone of the mover's and removes none, unless it is a suicide. So it can repeat
only a position in which the mover had today's stones and exactly one more. The history keeps, for
each colour, a key that is a sum over its stones; when two keys differ by one stone's share, the
difference names the point. Those few suspects are then played, and their hashes looked up.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int32, UInt32

from jaxgo.go import orientation
from jaxgo.go.batching import stage
from jaxgo.go.bitboard import NOWHERE, Grid, Point, Points, keep_if, one_of
from jaxgo.go.chains import Position, breathing_points, stones_after
from jaxgo.go.mixing import mix
from jaxgo.go.rules import BLACK, Rules


class History(NamedTuple):
    """Every position of a game so far, by move number. Here the batch axis comes first."""

    keys: Array  # [2, moves]: Black's and White's
    hashes: Array  # [2, moves]: the halves of a 64-bit hash
    symmetry: Array  # how the board has been turned; keys and hashes are of the unturned board


class Turn(NamedTuple):
    """Whose move it is, and how many moves came before."""

    colour: Array
    number: Array


def blank_history(rules: Rules) -> History:
    # A CPU reduces axes of at most 32 in one pass, so the moves are folded into such axes.
    runs = -(-(rules.max_moves + 1) // 32)
    blocks = -(-runs // 32)
    zeros = jnp.zeros((2, blocks, -(-runs // blocks), 32), jnp.uint32)
    return History(zeros, zeros, jnp.int32(0))


def remember(
    rules: Rules, history: History, position: Position, turn: Turn, wanted: Bool[Array, " batch"]
) -> tuple[History, UInt32[Array, "2 batch"]]:
    """Enter the position in the wanted games' histories. Also returns its two keys."""
    grid = Grid(*rules.size)
    stones = _unturned(grid, history, position.mine, position.theirs, turn.colour)
    keys = _keys(grid, stones)
    hashes = _hash(stones, _side(rules, turn.colour))
    size, _, _, runs, _ = (len(history.keys), *history.keys.shape[1:])
    slot = jnp.where(wanted & (turn.number <= rules.max_moves), turn.number, np.iinfo(np.int32).max)
    at = (
        jnp.arange(size, dtype=jnp.int32),
        slice(None),
        slot // 32 // runs,
        slot // 32 % runs,
        slot % 32,
    )

    def enter(table: Array, values: Array) -> Array:
        return table.at[at].set(values.T, mode="drop", unique_indices=True, indices_are_sorted=True)

    return History(enter(history.keys, keys), enter(history.hashes, hashes), history.symmetry), keys


def current_keys(rules: Rules, history: History, position: Position, turn: Turn) -> Array:
    grid = Grid(*rules.size)
    return _keys(grid, _unturned(grid, history, position.mine, position.theirs, turn.colour))


def without_repeats(
    rules: Rules,
    history: History,
    position: Position,
    turn: Turn,
    keys: UInt32[Array, "2 batch"],
    legal: Points,
    in_turn: bool,
) -> Points:
    """The legal points, less those that would repeat a position.

    After a move by the opponent (`in_turn`), only retaking a ko can repeat the position before it.
    That ban is known already, and sparing it leaves most moves with no suspect at all.
    """
    grid = Grid(*rules.size)
    suspects = _one_stone_short(grid, history, keys, turn.colour, turn.number - int(in_turn))
    suspects = _turn_sets(grid, suspects[None], history.symmetry)[0]
    if rules.suicide:
        same = _opponent_unchanged(history, keys, turn)
        suspects |= keep_if(same, ~breathing_points(grid, position))

    def try_one(carry: tuple[Points, Points, Point]) -> tuple[Points, Points, Point]:
        legal, suspects, point = carry
        stones = _unturned(grid, history, *stones_after(grid, position, point), turn.colour)
        seen = _has_seen(history.hashes, _hash(stones, _side(rules, -turn.colour)), turn.number)
        tried = grid.only(point)
        suspects &= ~tried
        return legal & ~keep_if(seen, tried), suspects, _one_of(suspects)

    suspects &= legal
    start = (legal, suspects, _one_of(suspects))
    return lax.while_loop(lambda carry: carry[2].max() >= 0, try_one, start)[0]


_one_of = stage(one_of)


def _share(point: Array) -> Array:
    """What a stone adds to its colour's key: its point, below 20 bits that vouch for it."""
    check = (point + 1) * np.uint32(0x9E3779B1)
    return point | (((check ^ (check >> 15)) * np.uint32(0x846CA68B)) & np.uint32(0xFFFFF000))


@stage
def _keys(grid: Grid, stones: UInt32[Array, "2 words batch"]) -> UInt32[Array, "2 batch"]:
    shares = _share(np.arange(32 * grid.words, dtype=np.uint32)).reshape(1, -1, 32, 1)  # type: ignore[arg-type]
    bits = np.uint32(1) << np.arange(32, dtype=np.uint32).reshape(1, 1, 32, 1)
    return jnp.where(stones[:, :, None] & bits != 0, shares, 0).sum((1, 2), dtype=jnp.uint32)


def _side(rules: Rules, colour: Array) -> UInt32[Array, " batch"]:
    return ((colour == BLACK) & (rules.ko == "situational")).astype(jnp.uint32)


@stage
def _hash(
    stones: UInt32[Array, "2 words batch"], side: UInt32[Array, " batch"]
) -> UInt32[Array, "2 batch"]:
    words = stones.shape[1]
    salts = mix(np.arange(1, 1 + 8 * words, dtype=np.uint32)).reshape(2, 2, 2, words, 1)
    # The second round keeps words that differ by their salts from standing in for each other.
    mixed = mix(mix(stones[None] ^ salts[0]) + salts[1])
    return mixed.sum((1, 2), dtype=jnp.uint32) + side[None] * np.uint32(0x9E3779B1)


def _unturned(grid: Grid, history: History, mine: Points, theirs: Points, colour: Array) -> Points:
    """Black's stones and White's, as they lay before any symmetry."""
    return _turn_sets(grid, _by_colour(mine, theirs, colour), orientation.inverse(history.symmetry))


@stage
def _by_colour(mine: Points, theirs: Points, colour: Array) -> Points:
    is_mine = colour[None, None] == np.array([BLACK, -BLACK], np.int8)[:, None, None]
    return jnp.where(is_mine, mine[None], theirs[None])


def _turn_sets(grid: Grid, sets: Points, symmetry: Int32[Array, " batch"]) -> Points:
    def turn(sets: Array, symmetry: Array) -> Array:
        planes = jnp.moveaxis(grid.unpack(sets), 0, -1)
        return grid.pack(jnp.moveaxis(orientation.orient(planes, symmetry), -1, 0))

    turn_all = jax.vmap(turn, in_axes=(-1, 0), out_axes=-1)
    return lax.cond(symmetry.any(), turn_all, lambda sets, _: sets, sets, symmetry)


def _each(values: Array) -> Array:
    """One value a game, against all of that game's history."""
    return values[:, None, None, None]


def _numbers(table: Array) -> Array:
    """The move number of each place in a history."""
    shape = (1, *table.shape[2:])
    block, run, place = (lax.broadcasted_iota(jnp.int32, shape, axis) for axis in (1, 2, 3))
    return (block * shape[2] + run) * 32 + place


def _key_changes(table: Array, keys: Array, colour: Array) -> Array:
    black = colour == BLACK
    then = jnp.where(_each(black), table[:, 0], table[:, 1])
    return then - _each(jnp.where(black, keys[0], keys[1]))


def _one_stone_short(
    grid: Grid, history: History, keys: Array, colour: Array, before: Array
) -> Points:
    """The points that would give the mover the same stones as at some earlier move."""

    def narrow(carry: tuple[Points, Point, Point]) -> tuple[Points, Point, Point]:
        found, low, high = carry
        low, high = _outermost(history.keys, keys, colour, before, low, high)
        return found | grid.only(low) | grid.only(high), low, high

    zero = before * 0
    start = (grid.only(zero + NOWHERE), zero - 1, zero + NOWHERE)
    return lax.while_loop(lambda carry: (carry[1] < carry[2]).any(), narrow, start)[0]


@stage
def _outermost(
    table: Array, keys: Array, colour: Array, before: Array, low: Point, high: Point
) -> tuple[Point, Point]:
    """The lowest and the highest suspect strictly between two points."""
    change = _key_changes(table, keys, colour)
    point = (change & 0xFFF).astype(jnp.int32)
    suspect = (_share(change & 0xFFF) == change) & (_numbers(table) < _each(before))
    suspect &= (point > _each(low)) & (point < _each(high))
    return lax.reduce(
        (jnp.where(suspect, point, NOWHERE), jnp.where(suspect, point, -1)),
        (np.int32(NOWHERE), np.int32(-1)),
        lambda a, b: (jnp.minimum(a[0], b[0]), jnp.maximum(a[1], b[1])),
        (1, 2, 3),
    )


@stage
def _opponent_unchanged(history: History, keys: Array, turn: Turn) -> Bool[Array, " batch"]:
    """Whether the opponent had today's stones before, as a suicide that repeats requires."""
    same = _key_changes(history.keys, keys, -turn.colour) == 0
    return (same & (_numbers(history.keys) < _each(turn.number))).any((1, 2, 3))


@stage
def _has_seen(table: Array, hashes: Array, number: Array) -> Bool[Array, " batch"]:
    same = (table[:, 0] == _each(hashes[0])) & (table[:, 1] == _each(hashes[1]))
    return (same & (_numbers(table) <= _each(number))).astype(jnp.int32).max((1, 2, 3)) != 0
