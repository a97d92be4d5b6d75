"""A glance at the board: what each move would capture or put at risk."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxgo._traces import unoptimised_jit
from jaxgo.features.alphago import after_each_move
from jaxgo.features.liberties import liberties
from jaxgo.go.planes import around
from jaxgo.go.state import State, bare, board, grid_of, position_of, to_play


class Effects(NamedTuple):
    """For the player to move, on each point in row order.

    Attributes:
        liberties: Of the chain that stands there.
        taken: The stones that a move there would capture.
        saves: Whether it would join a chain in atari.
        at_risk: The mover's stones that it would put in atari, or lose, while taking nothing.
    """

    liberties: np.ndarray
    taken: np.ndarray
    saves: np.ndarray
    at_risk: np.ndarray


def effects(state: State) -> Effects:
    return Effects(*jax.device_get(_effects(bare(state))))


@unoptimised_jit
def _effects(state: State) -> list[Array]:
    alone = jax.tree.map(lambda x: x[..., None], position_of(state))
    taken, size, left = after_each_move(grid_of(state), alone)
    now = liberties(state)
    saves = around((now == 1) & (board(state) == to_play(state))).any(0)
    at_risk = jnp.where((left <= 1) & (taken == 0), size, 0)
    return [plane.ravel() for plane in (now, taken, saves, at_risk)]


def lines(shape: tuple[int, ...]) -> Int[np.ndarray, " points"]:
    """Each point's distance from the nearest edge."""
    rows, cols = np.indices(shape).reshape(2, -1)
    return np.minimum.reduce([rows, cols, shape[0] - 1 - rows, shape[1] - 1 - cols])


def scores(state: State, random: np.random.Generator) -> Float[np.ndarray, " moves"]:
    """Scores for when there is no time to think: capture, escape, and keep off the edge."""
    _, taken, saves, at_risk = effects(state)
    worth = np.minimum(lines(state.rules.size), 2) + random.random(len(taken))
    worth += 4 * np.where(at_risk > 0, -at_risk, taken + saves)
    return np.append(worth, -4.0)  # A pass is better than giving up two stones.
