"""AlphaGo's rollout policy: a linear softmax over local patterns, on a board of any size."""

import functools
import itertools
import os
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float32

from jaxgo import _tensors
from jaxgo.go.batching import batch_last, stage
from jaxgo.go.bitboard import NOWHERE, Grid, Point
from jaxgo.go.chains import Position
from jaxgo.go.mixing import mix
from jaxgo.go.sharding import on_any_mesh
from jaxgo.go.state import State, grid_of, position_in_play
from jaxgo.playout import cues
from jaxgo.playout.lanes import StatefulPolicy

__all__ = ["Weights", "load", "logits", "save"]

FORMAT = 1
SHIPPED = "alphago-rollout"
_SMALL = (1, 2, 1, 4)  # the sizes of the fields after the tables
_LARGEST = 30.0  # logits are clipped to this, so that odds can neither overflow nor vanish


class Weights(NamedTuple):
    """A move's logit is the sum of the weights of its features. All are float32.

    The first two are tables of a power of two in size, read by the top bits of a pattern's hash.

    Attributes:
        shapes: The 3x3 pattern round the move.
        diamonds: The 12 points round the last move and the move's place among them.
        response: [1], for any move among those 12.
        neighbour: [2], for a move beside the last one, and diagonal to it.
        save_atari: [1], for saving a chain that the last move put in atari.
        nakade: [4], for the vital point where the last move captured 3, 4, 5 and 6 stones.
    """

    shapes: Float32[Array, " shapes"]
    diamonds: Float32[Array, " diamonds"]
    response: Float32[Array, "1"]
    neighbour: Float32[Array, "2"]
    save_atari: Float32[Array, "1"]
    nakade: Float32[Array, "4"]


def blank(shape_bits: int, diamond_bits: int) -> Weights:
    """The weights of a uniform choice."""
    sizes = (1 << shape_bits, 1 << diamond_bits, *_SMALL)
    return Weights(*(jnp.zeros(size, jnp.float32) for size in sizes))


def save(weights: Weights, path: str | os.PathLike[str], description: str = "") -> None:
    """Write weights atomically, rounded to float16. `description` says what they learned from."""
    largest = np.finfo(np.float16).max
    rounded = (np.clip(np.asarray(each), -largest, largest).astype(np.float16) for each in weights)
    tensors = dict(zip(Weights._fields, rounded, strict=True))
    _tensors.write(path, tensors, format=FORMAT, kind="rollout", description=description)


def load(source: str | os.PathLike[str] = SHIPPED) -> Weights:
    """Read a weights file, or by default the shipped weights. No code in it is run."""
    path = _tensors.SHIPPED / f"{SHIPPED}.safetensors" if source == SHIPPED else source
    with _tensors.reading(path, "rollout weights", ("rollout",), FORMAT) as (file, _):
        return _checked([file.get_tensor(name).astype(np.float32) for name in Weights._fields])


def _checked(tensors: list[np.ndarray]) -> Weights:
    tables = (max(1 << table.size.bit_length() >> 1, 2) for table in tensors[:2])
    for name, tensor, size in zip(Weights._fields, tensors, (*tables, *_SMALL), strict=True):
        if tensor.shape != (size,) or not np.isfinite(tensor).all():
            raise ValueError(f"{name} must be {size:,} finite numbers")
    return Weights(*map(jnp.asarray, tensors))


@on_any_mesh
@jax.jit
def logits(weights: Weights, states: State) -> Float32[Array, "batch moves"]:
    """float32[batch, moves]: the logits by which a playout would choose its first move.

    They are minus infinity for an illegal move, a suicide, or filling one's own eye; and for the
    pass, unless there is no other move.
    """
    if states.end.ndim != 1:
        raise ValueError(f"expected a batch of games, not states of shape {states.end.shape}")
    grid, position = grid_of(states), batch_last(position_in_play(states))
    seen = cues.cues(grid, position, grid.point_of(states.last_move), cues.first_notes(states))
    rows, cols = np.divmod(np.arange(states.rules.pass_move), grid.cols)
    points = _logits(weights, seen)[rows * grid.stride + cols].T
    passing = jnp.where(jnp.isneginf(points).all(1, keepdims=True), 0, -jnp.inf)
    return jnp.concatenate([points, passing.astype(jnp.float32)], 1)


def policy(weights: Weights) -> StatefulPolicy:
    """The policy, for playouts."""

    def choose(
        grid: Grid, position: Position, last: Point, random: Array, notes: cues.Notes
    ) -> tuple[Point, cues.Notes]:
        notes = cues.follow(grid, position, notes)
        odds = jnp.exp(_logits(weights, cues.cues(grid, position, last, notes)))
        return _sample(odds.reshape(grid.words, 32, -1), random), notes

    check(weights)
    return StatefulPolicy(cues.first_notes, choose)


def lanes() -> int:
    """For the engine. With a number for every point, fewer lanes fit in a CPU's cache."""
    return 64 if jax.default_backend() == "cpu" else 1 << 13


def check(weights: Weights) -> None:
    if not isinstance(weights, Weights):
        raise TypeError(f"expected weights from patterns.load, not {type(weights).__name__}")


def _logits(weights: Weights, seen: cues.Cues) -> Array:
    """[32 * words, batch]"""
    check(weights)
    by_place = weights.response + jnp.repeat(jnp.pad(weights.neighbour, (0, 1)), 4)
    local = by_place[:, None] + _look_up(weights.diamonds, seen.diamonds).sum(0)
    games = lax.broadcasted_iota(jnp.int32, local.shape, 1)
    total = _look_up(weights.shapes, seen.shapes).at[seen.answers, games].add(local, mode="drop")
    nakade = jnp.take(weights.nakade, jnp.clip(seen.captured - 3, 0, 3))
    for points, weight in ((seen.saves, weights.save_atari), (seen.nakade, nakade)):
        total += jnp.where(cues.each_point(points) == 1, weight[None], 0)
    return jnp.where(cues.each_point(seen.allowed) == 1, total.clip(-_LARGEST, _LARGEST), -jnp.inf)


@stage
def _look_up(table: Array, hashes: Array) -> Array:
    slots = (hashes >> 33 - len(table).bit_length()).astype(jnp.int32)
    return table.at[slots].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _sample(odds: Array, random: Array) -> Point:
    """Draw a word by its total, and then a bit of it."""
    word = _draw(_totals(odds), random)
    bit = _draw(_row(odds, word), mix(random))
    return jnp.where(word < len(odds), 32 * word + bit, NOWHERE)


@stage
def _totals(odds: Array) -> Array:
    return functools.reduce(lax.add, (odds[:, bit] for bit in range(32)))


@stage
def _row(odds: Array, word: Array) -> Array:
    return jnp.take_along_axis(odds, word[None, None], 0, mode="clip")[0]


@stage
def _draw(odds: Array, random: Array) -> Array:
    """An index along the first axis, never of odds of 0; past the end if all are 0."""
    through = list(itertools.accumulate(odds))
    # With 23 bits, rounding cannot carry the mark up to the total.
    mark = (random >> 9).astype(jnp.int32).astype(jnp.float32) * 2.0**-23 * through[-1]
    return functools.reduce(lax.add, ((each <= mark).astype(jnp.int32) for each in through))
