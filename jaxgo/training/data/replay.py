"""The replay buffer: for each game in the batch, a ring of its latest positions.

Games run on across iterations, so a position is stored before its result is known. It carries its
game's number, and can be learned from once that game has ended.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo.go.state import State, grid_of, to_play, without_history
from jaxgo.training.data import ring
from jaxgo.training.data.batch import Batch
from jaxgo.training.data.selfplay import Trajectory

_HORIZON = 32  # moves whose values go into a target


class Replay(NamedTuple):
    """Every array is `[games, window, ...]`, but for `finished`."""

    states: State  # without their superko histories
    policy: Array
    value: Array | None  # what the search made of the position, if the targets need it
    searched: Array  # whether the policy came from a full search
    game: Array
    finished: Array  # [games]: how many have ended, which is the number of the one under way
    # Results, by game number modulo the window, which never holds more games than positions.
    score: Array
    areas: Array  # Black's and White's, as sets of points


def empty(states: State, window: int, values: bool = False) -> Replay:
    shape = (len(states.end), window)
    blank = ring.empty(states := without_history(states), window)
    if states.rules.mixed:  # A board of no points would make NaN of the network's means.
        blank = jax.tree.map(lambda x: jnp.repeat(x[:, None], window, 1), states)
    return Replay(
        states=blank,
        policy=jnp.zeros((*shape, states.rules.num_moves), jnp.float16),
        value=jnp.zeros(shape, jnp.float16) if values else None,
        searched=jnp.zeros(shape, bool),
        game=jnp.zeros(shape, jnp.int32),
        finished=jnp.zeros(shape[0], jnp.int32),
        score=jnp.zeros(shape, jnp.float32),
        areas=jnp.zeros((*shape, 2, grid_of(states).words), jnp.uint32),
    )


def add(replay: Replay, time: Array, played: Trajectory) -> Replay:
    """Store self-play's positions, and the results of the games that end. `time` counts moves."""
    (games, window), moves = replay.game.shape, played._replace(last=None, counters=None)  # type: ignore[arg-type]

    def add_move(number: Array, replay: Replay) -> Replay:
        now = jax.tree.map(lambda x: x[number], moves)
        value = None if replay.value is None else now.values
        position = without_history(now.states), now.policy, value, now.searched, replay.finished
        mover = to_play(now.states)
        owners = now.ownership * mover[:, None, None]
        areas = grid_of(now.states).pack(jnp.stack([owners > 0, owners < 0], 1))
        at = (jnp.arange(games), jnp.where(now.ends, replay.finished % window, window))
        return Replay._make([*ring.put(replay[:5], time + number, position), *replay[5:]])._replace(
            finished=replay.finished + now.ends.astype(jnp.int32),
            score=replay.score.at[at].set(now.scores * mover, mode="drop"),
            areas=replay.areas.at[at].set(areas, mode="drop"),
        )

    return lax.fori_loop(0, len(played.ends), add_move, replay)


def usable(replay: Replay) -> Array:
    """The running count of the positions that can be learned from, for `draw`."""
    return jnp.cumsum(replay.searched & (replay.game < replay.finished[:, None]), dtype=jnp.int32)


def draw(replay: Replay, counts: Array, key: Array, size: int, decay: float = 1.0) -> Batch:
    """A uniform sample of the usable positions. While there are none, it has no weight."""
    window = replay.game.shape[1]
    rank = jax.random.randint(key, (size,), 0, counts[-1], jnp.int32)
    lane, slot = jnp.divmod(jnp.searchsorted(counts, rank, side="right") % len(counts), window)
    states = ring.take(replay.states, lane, slot)
    game, following = replay.game[lane, slot], (slot + 1) % window
    has_reply = replay.states.move_number[lane, following] == states.move_number + 1
    has_reply &= replay.game[lane, following] == game

    mover = to_play(states).astype(jnp.float32)
    score = replay.score[lane, game % window] * mover
    areas = grid_of(states).unpack(replay.areas[lane, game % window]).astype(jnp.float32)
    return Batch(
        states=states,
        policy=replay.policy[lane, slot].astype(jnp.float32),
        reply=jnp.where(has_reply[:, None], replay.policy[lane, following], 0).astype(jnp.float32),
        value=_lambda_return(replay, lane, slot, jnp.sign(score), decay),
        score=score,
        ownership=(areas[:, 0] - areas[:, 1]) * mover[:, None, None],
        weight=jnp.full(size, counts[-1] > 0, jnp.float32),
        has_result=jnp.ones(size, bool),
    )


def _lambda_return(replay: Replay, lane: Array, slot: Array, result: Array, decay: float) -> Array:
    """TD(lambda)'s target: later searches' values, which blunders disturb less than a result."""
    if replay.value is None:
        return result
    window = replay.game.shape[1]
    ahead = np.arange(min(_HORIZON, window), dtype=np.int32)[None]
    at = (lane[:, None], (slot[:, None] + ahead) % window)
    numbers = replay.states.move_number[at]
    follows = (replay.game[at] == replay.game[lane, slot, None]) & (
        numbers == numbers[:, :1] + ahead
    )
    seen = replay.value[at].astype(jnp.float32) * np.float32((-1.0) ** ahead)
    shares = np.float32((1 - decay) * decay**ahead)
    return result + jnp.where(follows, shares * (seen - result[:, None]), 0).sum(1)
