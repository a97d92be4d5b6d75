"""AlphaGo Zero's input planes."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.rules import BLACK
from jaxgo.go.state import State, grid_of, require_one_game, stones_of


@jax.jit
def observe(state: State) -> Array:
    """AlphaGo Zero's 17 planes: bool[rows, cols, 17].

    Planes 2t and 2t + 1 hold the stones of the player to move and of the opponent, t moves ago;
    they are empty before the game's start. The last plane is set when Black is to move.
    """
    require_one_game(state)
    grid, is_black = grid_of(state), state._to_play == BLACK
    boards = jnp.concatenate([jnp.stack(stones_of(state))[None], state._recent])
    boards = jnp.where(is_black, boards, boards[:, ::-1]).reshape(16, grid.words)
    colour = jnp.where(is_black, grid.board.T, 0)
    return jnp.moveaxis(grid.unpack(jnp.concatenate([boards, colour])), 0, -1)
