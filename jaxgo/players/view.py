"""What the host needs to know of a game, in one trip to the device."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxgo.go.batching import batch_first, batch_last, per_game
from jaxgo.go.state import State, board, grid_of, legal_moves, to_play
from jaxgo.playout.light import candidates


class View(NamedTuple):
    """One game, or a batch. The host holds its fields as NumPy arrays."""

    stones: np.ndarray  # int8[rows, cols]
    legal: np.ndarray  # bool[moves]
    sensible: np.ndarray  # bool[points]: legal, and neither suicide nor the mover's own eye
    to_play: np.ndarray
    last_move: np.ndarray
    end: np.ndarray


def view_of(state: State) -> View:
    """The view of a game or a batch, under `jit`."""
    sensible = (jax.vmap(_sensible) if state.end.ndim else _sensible)(state)
    legal = legal_moves(state)
    fields = (board(state), legal, sensible & legal[..., :-1], to_play(state), state.last_move)
    return View(*fields, state.end)  # type: ignore[arg-type]


@per_game
def _sensible(states: State) -> Array:
    grid = grid_of(states)
    points = batch_first(candidates(grid, batch_last(states._position)))
    return grid.unpack(points).reshape(len(points), -1)
