"""The methods that learn nothing: influence, and playouts."""

import functools

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.go.setup import from_board
from jaxgo.playout import playouts
from jaxgo.territory import regions

_SPREADS = 6
_ROOM_TO_LIVE = 1.0  # points' worth of influence
_PLAYOUTS = 64  # with each colour to move


def by_influence(boards: np.ndarray) -> np.ndarray:
    """Stones spread influence over empty points, and a group that holds too little is dead."""
    side = regions.nearest_colour(boards)
    groups = regions.components(side)
    held = regions.total(groups, _influence(boards) * side * (boards == 0))
    return _influence(np.where(held[groups] < _ROOM_TO_LIVE, -boards, boards))


def _influence(boards: np.ndarray) -> np.ndarray:
    """Each empty point takes the mean of its neighbours, again and again."""
    field = boards.astype(np.float32)
    beside = np.maximum(regions.neighbours(np.ones_like(field), 0).sum(0), 1)
    for _ in range(_SPREADS):
        field = np.where(boards != 0, boards, regions.neighbours(field, 0).sum(0) / beside)
    return field


def by_playouts(boards: np.ndarray) -> np.ndarray:
    """The mean owner after light playouts. The seed is fixed, so the answer is too."""
    rules = Rules(boards.shape[1:], ko="simple")  # type: ignore[arg-type]
    return np.stack([_play_out(rules, stones) for stones in boards])


@functools.partial(jax.jit, static_argnums=0)
def _play_out(rules: Rules, stones: Array) -> Array:
    def owner(key: Array, to_play: ArrayLike) -> Array:
        return playouts(key, from_board(rules, stones, to_play), _PLAYOUTS).ownership

    return jax.vmap(owner)(jax.random.split(jax.random.key(0)), np.array([BLACK, WHITE])).mean(0)
