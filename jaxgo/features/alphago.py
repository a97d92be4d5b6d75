"""AlphaGo's input planes (Silver et al. 2016, Extended Data Table 2)."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool

from jaxgo.features.ladders import ladders
from jaxgo.features.liberties import liberties
from jaxgo.features.masking import masked
from jaxgo.go.batching import on_own_device, stage
from jaxgo.go.bitboard import Grid, Points, count
from jaxgo.go.chains import Position, empty_points
from jaxgo.go.state import (
    RECENT,
    State,
    grid_of,
    legal_points,
    position_of,
    recent_stones,
    require_one_game,
    stones_of,
)
from jaxgo.playout.light import eyes


@jax.jit
@on_own_device
def alphago_planes(state: State) -> Bool[Array, "rows cols 48"]:
    """AlphaGo's 48 planes: bool[rows, cols, 48], as the player to move sees the board.

    | Planes | Hold |
    |---|---|
    | 0 to 2 | the mover's stones, the opponent's, and empty points |
    | 3 | ones |
    | 4 to 11 | turns since the stone was played |
    | 12 to 19 | the liberties of the stone's chain |
    | 20 to 27 | the stones that the move would capture |
    | 28 to 35 | the mover's stones that it would leave in atari, its own included |
    | 36 to 43 | the liberties of its chain afterwards |
    | 44, 45 | whether it is a ladder capture, and a ladder escape: see `ladders` |
    | 46 | whether it is legal and fills no eye of the mover's |
    | 47 | zeros |

    Eight planes stand for a count of 1, 2, ..., 7, and 8 or more; none is set for 0. Planes 20 to
    46 are set only at legal moves. Stones that were set up count as played long ago.
    """
    require_one_game(state)
    grid, alone = grid_of(state), jax.tree.map(lambda x: x[..., None], position_of(state))
    sensible = legal_points(state) & ~eyes(grid, alone)[:, 0]
    mine, theirs, legal, sensible = grid.unpack(
        jnp.stack(
            [position_of(state).mine, position_of(state).theirs, legal_points(state), sensible]
        )
    )
    taken, size, breaths = (jnp.where(legal, each, 0) for each in after_each_move(grid, alone))
    in_atari = jnp.where(breaths == 1, size, 0)
    counts = [_turns_since(state), liberties(state), taken, in_atari, breaths]
    before = [mine, theirs, ~(mine | theirs), jnp.ones_like(mine)]
    after = [*ladders(state), sensible, jnp.zeros_like(mine)]
    return masked(state, _unfold(_fold(before, counts, after)))


def _turns_since(state: State) -> Array:
    stones = jnp.stack(stones_of(state))
    standing = [stones]
    for ago in range(RECENT):
        played = standing[-1] & ~recent_stones(state)[ago]
        # The boards before a set-up are blank, as if one move had brought several stones.
        is_known = (ago < state.move_number) & (count(played.T).sum() <= 1)
        standing.append(standing[-1] ^ jnp.where(is_known, played, 0))
    boards = jnp.stack([black | white for black, white in standing])
    return grid_of(state).unpack(boards).sum(0, dtype=jnp.int32)


def after_each_move(grid: Grid, position: Position) -> list[Array]:
    """For a stone on each point: how many it takes, and its chain's stones and liberties.

    The position is a batch of one, and the board's points take the place of the batch.
    """
    stride = grid.stride
    sets = jnp.concatenate([position.mine[None], position.theirs[None], position.labels])[..., 0]
    flags = jnp.pad(grid.unpack(sets), [(0, 0), (1, 1), (0, stride - grid.cols)])
    chains = _chain_on_each_point(position, -flags.reshape(len(sets), 1, -1).astype(jnp.uint32))
    counts = _count(grid, position, *_play_on_each_point(grid, position, chains))
    return [each.reshape(grid.rows, stride)[:, : grid.cols] for each in counts]


@stage
def _chain_on_each_point(position: Position, masks: Array) -> Points:
    chains = (position.mine & masks[0]) | (position.theirs & masks[1])
    for plane, bit in zip(position.labels, masks[2:], strict=True):
        chains &= ~(plane ^ bit)
    return chains


@stage
def _play_on_each_point(grid: Grid, position: Position, chains: Points) -> tuple[Points, Points]:
    """The new stone's chain, with margins, and the stones that it captures."""
    points = grid.rows * grid.stride
    up, left, right, down = (chains[:, grid.stride + step :][:, :points] for step in grid.steps)
    touched = up | left | right | down
    merged = grid.only(jnp.arange(points, dtype=jnp.int32)) | (touched & position.mine)
    return grid.with_margins(merged), touched & position.theirs & position.atari


@stage
def _count(grid: Grid, position: Position, wide: Points, captured: Points) -> tuple[Array, ...]:
    merged = grid.shifted(wide, 0)
    breaths = grid.around(wide) & ~merged & (empty_points(grid, position) | captured)
    return count(captured), count(merged), count(breaths)


@stage
def _fold(before: list[Array], counts: list[Array], after: list[Array]) -> Array:
    """uint8[rows, cols, 6]: the planes as bits. A CPU is slow to interleave 48 arrays."""

    def nibble(flags: list[Array]) -> Array:
        a, b, c, d = (flag.astype(jnp.int32) for flag in flags)
        return a | b << 1 | c << 2 | d << 3

    one_hot = [(1 << jnp.minimum(each, 8)) >> 1 for each in counts]
    lows = [nibble(before), *(each >> 4 for each in one_hot)]
    highs = [*(each & 15 for each in one_hot), nibble(after)]
    pairs = zip(lows, highs, strict=True)
    return jnp.stack([(low | high << 4).astype(jnp.uint8) for low, high in pairs], -1)


@stage
def _unfold(folded: Array) -> Array:
    bits = (1 << np.arange(8)).astype(np.uint8).reshape(1, 1, 1, 8)
    return (folded[..., None] & bits != 0).reshape(*folded.shape[:2], 48)
