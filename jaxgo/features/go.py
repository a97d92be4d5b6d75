"""Input planes that tell a network some Go, after KataGo's."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float32

from jaxgo.features.liberties import liberties
from jaxgo.features.masking import masked
from jaxgo.go.batching import on_own_device
from jaxgo.go.scoring import ownership, white_bonus
from jaxgo.go.state import (
    State,
    board,
    grid_of,
    legal_points,
    point_count,
    position_of,
    recent_stones,
    require_one_game,
    to_play,
)


@jax.jit
@on_own_device
def go_planes(state: State) -> Float32[Array, "rows cols 16"]:
    """float32[rows, cols, 16], as the player to move sees the board.

    | Planes | Hold |
    |---|---|
    | 0 | ones, which show where the edge is |
    | 1, 2 | the mover's stones, and the opponent's |
    | 3 to 5 | stones whose chain has one, two, and three liberties |
    | 6 | empty points that the mover may not play |
    | 7 to 9 | the stones played one, two, and three moves ago |
    | 10, 11 | the mover's territory and the opponent's, with every stone counted as alive |
    | 12 | komi for the mover, divided by 15 |
    | 13 | whether the last move was a pass |
    | 14 | if so, +1 where a pass would win by area, and -1 where it would lose |
    | 15 | where komi lies between the two nearest area counts with no seki, from -1 to +1 |
    """
    require_one_game(state)
    rules, grid, mover = state.rules, grid_of(state), to_play(state)
    stones, breaths = board(state) * mover, liberties(state)
    owner = ownership(state) * mover
    empty = stones == 0

    now = position_of(state).mine | position_of(state).theirs
    occupied = jnp.concatenate(
        [now[None], recent_stones(state)[:3, 0] | recent_stones(state)[:3, 1]]
    )
    # Set-up stones were never played.
    was_played = jnp.arange(3, dtype=jnp.int32) < state.move_number
    played = grid.unpack(occupied[:-1] & ~occupied[1:]) & was_played[:, None, None]

    komi = -white_bonus(rules, state.komi, state.handicap) * mover.astype(jnp.float32)
    passed = (state.last_move == rules.pass_move).astype(jnp.float32)
    planes = [
        1.0,
        stones > 0,
        stones < 0,
        *(breaths == count for count in (1, 2, 3)),
        empty & ~grid.unpack(legal_points(state)),
        *played,
        empty & (owner > 0),
        empty & (owner < 0),
        komi / 15,
        passed,
        passed * jnp.sign(owner.sum(dtype=jnp.float32) + komi),
        jnp.sin(jnp.pi * (komi + point_count(state) % 2)),
    ]
    spread = [jnp.broadcast_to(jnp.float32(plane), rules.size) for plane in planes]
    return masked(state, jnp.stack(spread, -1))
