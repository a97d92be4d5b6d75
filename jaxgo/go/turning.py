"""A whole state under one of the board's symmetries."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.batching import on_own_device
from jaxgo.go.labelling import position_from
from jaxgo.go.orientation import compose, orient, orient_move, orient_size
from jaxgo.go.state import State, grid_of


@jax.jit
@on_own_device
def orient_state(state: State, symmetry: Array) -> State:
    grid, old, history = grid_of(state), state._position, state._history
    size, turned_size = state._size, orient_size(state._size, symmetry)

    def turn(sets: Array) -> Array:
        planes = jnp.moveaxis(grid.unpack(sets), (-2, -1), (0, 1))
        return grid.pack(jnp.moveaxis(orient(planes, symmetry, size), (0, 1), (-2, -1)))

    # Labels are points' numbers, so the chains are labelled anew.
    stones = grid.unpack(old.mine).astype(jnp.int8) - grid.unpack(old.theirs).astype(jnp.int8)
    position = position_from(grid, orient(stones, symmetry, size), turned_size)[0]
    if history is not None:
        history = history._replace(
            used=turn(history.used), symmetry=compose(history.symmetry, symmetry)
        )
    return state.replace(
        last_move=orient_move(state.rules.size, state.last_move, symmetry, size),
        _position=position._replace(ko=turn(old.ko)),
        _legal=turn(state._legal),
        _recent=turn(state._recent),
        _history=history,
        _size=turned_size,
    )
