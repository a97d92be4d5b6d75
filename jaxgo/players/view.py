"""What the host needs to know of a game, in one trip to the device."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxgo._traces import unoptimised_jit
from jaxgo.go.batching import batch_first, batch_last, per_game
from jaxgo.go.moves import suicidal_points, tolerable_moves
from jaxgo.go.state import (
    State,
    bare,
    board,
    grid_of,
    legal_moves,
    pass_would_end,
    position_of,
    to_play,
)
from jaxgo.playout.light import candidates


class View(NamedTuple):
    """One game, or a batch. The host holds its fields as NumPy arrays."""

    stones: np.ndarray  # int8[rows, cols]
    legal: np.ndarray  # bool[moves]
    sensible: np.ndarray  # bool[points]: legal, and neither suicide nor the mover's own eye
    to_play: np.ndarray
    last_move: np.ndarray
    end: np.ndarray
    tolerable: np.ndarray  # bool[moves]: legal under some rule set
    pass_would_end: np.ndarray
    suicidal: np.ndarray  # bool[points]: empty, and forbidden as suicide

    def only(self, allowed: np.ndarray) -> "View":
        """With no other moves than these, or the pass if none of them is legal."""
        legal = self.legal & allowed
        legal[-1] |= not legal.any()
        return self._replace(legal=legal, sensible=self.sensible & legal[:-1])


def view_of(state: State) -> View:
    """The view of a game or a batch, under `jit`."""
    sensible, tolerable, suicidal = (
        (jax.vmap(read) if state.end.ndim else read)(state)
        for read in (_sensible, tolerable_moves, suicidal_points)
    )
    legal = legal_moves(state)
    fields = (board(state), legal, sensible & legal[..., :-1], to_play(state), state.last_move)
    return View(*fields, state.end, tolerable, pass_would_end(state), suicidal)  # type: ignore[arg-type]


_view_of = unoptimised_jit(view_of, View)


def look(state: State) -> View:
    """The view of a game or a batch, on the host."""
    return jax.device_get(_view_of(bare(state)))


@per_game
def _sensible(states: State) -> Array:
    grid = grid_of(states)
    points = batch_first(candidates(grid, batch_last(position_of(states))))
    return grid.unpack(points).reshape(len(points), -1)
