"""Counting a position."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgo.go.batching import batch_first, batch_last, per_game, stage
from jaxgo.go.bitboard import Grid, Points, count, union
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.go.seki import uncounted
from jaxgo.go.state import End, State, grid_of, require_one_game, stones_of


def score(state: State, dead: ArrayLike | None = None) -> Array:
    """Black's points less White's, less komi and handicap compensation: float32.

    Args:
        state: A game, finished or not.
        dead: bool[rows, cols], the stones to take off first. By default all count as alive.
            Giving it, even with no stone marked, asks for the final count. Territory scoring then
            leaves out the eyes of a seki and the points where a side must still connect.
    """
    marked = _dead_set(state, dead)
    if dead is None or state.rules.scoring == "area":
        return _score(state, marked)
    return _final_count(state, marked)


def outcome(state: State, dead: ArrayLike | None = None) -> Array:
    """+1 if Black wins, -1 if White does, 0 for a tie: float32.

    A forfeit decides; otherwise the sign of `score`, whether or not the game is over.
    """
    by_count = jnp.sign(score(state, dead))
    return jnp.where(state.end == int(End.FORFEIT), -state._to_play.astype(jnp.float32), by_count)


def ownership(state: State, dead: ArrayLike | None = None) -> Array:
    """int8[rows, cols]: +1 for Black's live stones and territory, -1 for White's, 0 for neither."""
    return _ownership(state, _dead_set(state, dead))


def areas(grid: Grid, stones: Points) -> Points:
    """From two colours' stones, `[2, words, batch]`: those and the points that only they reach."""
    empty = ~(stones[0] | stones[1]) & grid.board

    def spread(carry: tuple[Points, Points]) -> tuple[Points, Points]:
        return _spread(grid, carry[0], empty), carry[0]

    def is_growing(carry: tuple[Points, Points]) -> Array:
        return union(carry[0] ^ carry[1], 1).any()

    reach, _ = lax.while_loop(is_growing, spread, spread((stones, stones)))
    return reach & ~reach[::-1]


@stage
def _spread(grid: Grid, reach: Points, empty: Points) -> Points:
    return reach | (grid.beside(reach) & empty[None])


def white_bonus(rules: Rules, komi: Array, handicap: Array) -> Array:
    """Komi and the compensation for handicap stones."""
    if rules.compensation == "none":
        return komi
    stones = jnp.where(handicap > 1, handicap - int(rules.compensation == "n-1"), 0)
    return komi + stones.astype(jnp.float32)


def _dead_set(state: State, dead: ArrayLike | None) -> Array:
    require_one_game(state)
    if dead is None:
        return jnp.zeros_like(state._legal)
    dead = jnp.asarray(dead)
    if dead.shape != state.rules.size:
        raise ValueError(f"dead has shape {dead.shape}, but the board is {state.rules.size}")
    return grid_of(state).pack(dead.astype(bool))


def _stones(state: State) -> Points:
    return jnp.stack(batch_last(stones_of(state)))


@per_game
def _score(state: State, dead: Array) -> Array:
    stones = _stones(state)
    points = count(areas(grid_of(state), stones & ~batch_last(dead)[None]))
    if state.rules.scoring == "territory":
        # A live stone is no point, and a dead one is a point for the opponent: both cost one.
        points += state.prisoners.T - count(stones)
    lead = (points[0] - points[1]).astype(jnp.float32)
    return lead - white_bonus(state.rules, state.komi, state.handicap)


@jax.jit
def _final_count(state: State, dead: Array) -> Array:
    grid = grid_of(state)
    stones = jnp.stack(stones_of(state))
    alive, owner = grid.unpack(stones & ~dead[None]), _ownership(state, dead)
    surrounded = jnp.stack([owner == BLACK, owner == WHITE]) & ~alive
    lost = uncounted(alive, surrounded, grid.unpack(dead & (stones[0] | stones[1]))).sum((1, 2))
    return _score(state, dead) - (lost[0] - lost[1]).astype(jnp.float32)


@per_game
def _ownership(state: State, dead: Array) -> Array:
    grid = grid_of(state)
    owned = grid.unpack(batch_first(areas(grid, _stones(state) & ~batch_last(dead)[None])))
    return owned[:, 0].astype(np.int8) - owned[:, 1].astype(np.int8)
