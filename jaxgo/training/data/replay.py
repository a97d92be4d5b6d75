"""The replay buffer: for each place in a batch of games, a ring of its latest positions.

Games run on across calls, so a position is stored before its result is known. It carries its
game's number, and can be learned from once that game has ended.
"""

import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Integer, Real

from jaxgo.go.sharding import on_any_mesh
from jaxgo.go.state import State, grid_of, recent_stones, stones_of, to_play, without_history
from jaxgo.training.data import ring
from jaxgo.training.data.batch import Batch, for_users
from jaxgo.training.data.trajectory import Trajectory

_LAMBDA_HORIZON = 32  # moves whose values go into a target
_TICKETS = 2**30  # Priorities are drawn as whole numbers, whose running sum is exact.
_PER_POSITION = ("states", "policy", "value", "searched", "game", "move", "priority")


class Replay(NamedTuple):
    """A replay buffer, which the trainer uses too. Make one with `empty`.

    It is a pytree, and its methods are pure and jittable. Every array leads with the games' axis,
    so it divides among devices as they do. Its fields are private.
    """

    # Each is [games, window, ...]. A run leaves as None those of the last four that it can spare.
    states: State  # without their superko histories
    policy: Any
    searched: Any  # whether to learn from the position
    game: Any
    # Results, by game number modulo the window, which never holds more games than positions.
    score: Any
    areas: Any  # Black's and White's, as sets of points
    finished: Any  # [games]: how many have ended, which is the number of the one under way
    time: Any  # [games]: the moves stored so far
    value: Any  # what the search made of the position
    move: Any
    priority: Any

    @classmethod
    @on_any_mesh
    def empty(cls, states: State, window: int = 512) -> "Replay":
        """Room for the latest `window` positions in each place of a batch of games.

        A position that is overwritten before its game ends is never drawn, so make the window a
        few games long.
        """
        if not isinstance(states, State) or states.end.ndim != 1:
            found = f"shape {states.end.shape}" if isinstance(states, State) else type(states)
            raise ValueError(f"a Replay needs a batch of games, not {found}")
        if operator.index(window) < 2:
            raise ValueError(f"window must be at least 2, not {window}")
        shape = (len(states.end), window)
        # Not zeros: a board of no points, or with no legal move, makes NaN of a network's means.
        blank = jax.tree.map(lambda x: jnp.repeat(x[:, None], window, 1), without_history(states))
        return cls(
            states=blank,
            policy=jnp.zeros((*shape, states.rules.num_moves), jnp.float16),
            searched=jnp.zeros(shape, bool),
            game=jnp.full(shape, -1, jnp.int32),
            score=jnp.zeros(shape, jnp.float32),
            areas=jnp.zeros((*shape, 2, grid_of(states).words), jnp.uint32),
            finished=jnp.zeros(shape[0], jnp.int32),
            time=jnp.zeros(shape[0], jnp.int32),
            value=jnp.zeros(shape, jnp.float16),
            move=jnp.zeros(shape, jnp.int16),
            priority=jnp.zeros(shape, jnp.float32),
        )

    @on_any_mesh
    def add(self, games: Trajectory) -> "Replay":
        """Store what `selfplay` played, and the results of games that began in earlier calls.

        New positions get the highest priority that the buffer holds, or 1. A game that `games`
        does not go on with is never drawn.
        """
        (count, window), rules = self.game.shape, self.states.rules
        if not isinstance(games, Trajectory):
            raise TypeError(f"expected a Trajectory, as selfplay gives, not {type(games).__name__}")
        if (games.ends.shape[1:], games.states.rules) != ((count,), rules):
            raise ValueError(
                f"this Replay takes [moves, {count}] positions under {rules}, "
                f"not {list(games.ends.shape)} under {games.states.rules}"
            )
        highest = 0 if self.priority is None else self.priority.max()
        priority = jnp.full(count, jnp.where(highest > 0, highest, 1))

        def add_move(number: Array, replay: Replay) -> Replay:
            now = jax.tree.map(lambda x: x[number], games.per_move())
            position = without_history(now.states), now.policy, now.values, now.searched
            fields = zip(_PER_POSITION, (*position, replay.finished, now.moves, priority))  # noqa: B905
            new = {name: x for name, x in fields if getattr(replay, name) is not None}
            stored = ring.put({name: getattr(replay, name) for name in new}, replay.time[0], new)
            mover = to_play(now.states)
            owners = now.ownership * mover[:, None, None]
            areas = grid_of(now.states).pack(jnp.stack([owners > 0, owners < 0], 1))
            # The outcome is stored as the score's sign, so a forfeit is a loss by half a point.
            score = jnp.where(jnp.sign(now.scores) == now.outcomes, now.scores, now.outcomes / 2)
            at = (jnp.arange(count), jnp.where(now.ends, replay.finished % window, window))
            return replay._replace(
                **stored,
                time=replay.time + 1,
                finished=replay.finished + now.ends.astype(jnp.int32),
                score=replay.score.at[at].set(score * mover, mode="drop"),
                areas=replay.areas.at[at].set(areas, mode="drop"),
            )

        first = jax.tree.map(lambda x: x[0], without_history(games.states))
        return lax.fori_loop(0, len(games.ends), add_move, _going_on_with(self, first))

    @on_any_mesh
    def draw(
        self,
        key: Array,
        size: int,
        *,
        horizon: int = 0,
        value_lambda: float = 1.0,
        importance: float = 0.0,
    ) -> Batch:
        """Positions of finished games, with replacement, in proportion to their priorities.

        While there are none, the batch's `weight` is 0.

        Args:
            key: A JAX random key.
            size: How many; static.
            horizon: How many later positions `Batch.ahead` holds; static.
            value_lambda: TD(λ): below 1, `value` mixes the result with later searches' values.
            importance: Prioritised replay's β. Weights go as priority to the power of -β, and
                the batch's largest is 1.
        """
        if operator.index(size) < 1 or operator.index(horizon) < 0:
            raise ValueError(f"expected size >= 1 and horizon >= 0, not {size} and {horizon}")
        if not isinstance(value_lambda, Array) and not 0 <= value_lambda <= 1:
            raise ValueError(f"value_lambda must be from 0 to 1, not {value_lambda}")
        places = sample(tickets(self), key, size)
        batch = for_users(batch_at(self, places, horizon, value_lambda))
        priority = jnp.where(batch.weight > 0, self.priority.ravel()[batch.places], 1)
        return batch._replace(weight=batch.weight * (priority.min() / priority) ** importance)

    @on_any_mesh
    def update(
        self,
        places: Integer[ArrayLike, " drawn"],
        *,
        priority: Real[ArrayLike, " drawn"] | None = None,
        policy: Real[ArrayLike, "drawn moves"] | None = None,
        value: Real[ArrayLike, " drawn"] | None = None,
    ) -> "Replay":
        """Give positions new priorities, or the results of a new search, as MuZero Reanalyse does.

        Args:
            places: A batch's `places`. They hold until the next `add`.
            priority: At least 0. A position with 0 is not drawn again.
            policy: The policy to learn.
            value: The search's value, which `value_lambda` and `Batch.ahead` read.
        """
        at, changes = jnp.divmod(jnp.asarray(places), self.game.shape[1]), {}
        for name, new in {"priority": priority, "policy": policy, "value": value}.items():
            old = getattr(self, name)
            if new is None:
                continue
            if jnp.shape(new) != (shape := (*jnp.shape(places), *old.shape[2:])):
                raise ValueError(f"{name} must have shape {shape}, not {jnp.shape(new)}")
            if name == "priority":
                new = jnp.clip(jnp.nan_to_num(new), 0, 1e20)
            changes[name] = old.at[at].set(jnp.asarray(new, old.dtype), mode="drop")
        return self._replace(**changes)

    @property
    def size(self) -> Integer[Array, ""]:
        """How many positions can be drawn."""
        usable = _is_usable(self)
        return (usable if self.priority is None else usable & (self.priority > 0)).sum()


def _is_usable(replay: Replay) -> Array:
    return replay.searched & (replay.game < replay.finished[:, None])


def _going_on_with(replay: Replay, states: State) -> Replay:
    """Give up each game under way that does not lead to its place's state: its result is lost."""
    slot = (replay.time[0] - 1) % replay.game.shape[1]
    last = jax.tree.map(lambda x: x[:, slot], replay.states)
    follows = (recent_stones(states)[:, 0] == jnp.stack(stones_of(last), 1)).all((1, 2))
    follows &= (states.move_number == last.move_number + 1) & (states.komi == last.komi)
    is_lost = ~follows[:, None] & (replay.game == replay.finished[:, None])
    return replay._replace(
        searched=replay.searched & ~is_lost, game=jnp.where(is_lost, -1, replay.game)
    )


def tickets(replay: Replay) -> Array:
    """The running sum of the positions' chances, as whole numbers. Many draws can share it."""
    chances = _is_usable(replay)
    if replay.priority is not None:
        priorities = jnp.where(chances, replay.priority, 0)
        chances = jnp.ceil(priorities / jnp.maximum(priorities.sum(), 1e-30) * _TICKETS)
    return jnp.cumsum(chances.astype(jnp.int32), dtype=jnp.int32)


def sample(tickets: Array, key: Array, size: int) -> Array:
    """Places. While there is nothing to draw, they lie past the end."""
    rank = jax.random.randint(key, (size,), 0, tickets[-1], jnp.int32)
    return jnp.searchsorted(tickets, rank, side="right").astype(jnp.int32)


def batch_at(replay: Replay, places: Array, horizon: int | None, decay: float) -> Batch:
    """The positions with their targets, and their states as a network should see them."""
    lane, slot = jnp.divmod(places % replay.game.size, replay.game.shape[1])
    now = jax.tree.map(lambda x: x[0], following(replay, lane, slot, 0))
    reply = replay.policy[lane, (slot + 1) % replay.game.shape[1]]
    return Batch(
        states=now.states,
        policy=now.policy,
        reply=jnp.where(now.ends[:, None], 0, reply).astype(jnp.float32),
        value=_lambda_return(replay, lane, slot, now.outcomes, decay),
        score=now.scores,
        ownership=now.ownership.astype(jnp.float32),
        weight=(places < replay.game.size).astype(jnp.float32),
        has_result=jnp.ones(len(places), bool),
        ahead=None if horizon is None else following(replay, lane, slot, horizon),
        places=places,
    )


def following(replay: Replay, lane: Array, slot: Array, horizon: int) -> Trajectory:
    """`[horizon + 1, ...]` positions from each of these, which stay at their game's last."""
    window, game = replay.game.shape[1], replay.game[lane, slot][None]
    goes_on = _goes_on(replay, lane, slot, horizon + 2)
    at = lane[None], (slot[None] + jnp.cumsum(goes_on[:-1], 0, jnp.int32) - 1) % window
    states, policy, value, searched, move = ring.take(
        (replay.states, replay.policy, replay.value, replay.searched, replay.move), *at
    )
    mover = to_play(states)
    score = replay.score[lane[None], game % window] * mover
    areas = grid_of(states).unpack(replay.areas[lane[None], game % window]).astype(jnp.int8)
    return Trajectory(
        states=states,
        moves=None if move is None else move.astype(jnp.int32),  # type: ignore[arg-type]
        policy=policy.astype(jnp.float32),
        values=None if value is None else value.astype(jnp.float32),  # type: ignore[arg-type]
        outcomes=jnp.sign(score),
        scores=score,
        ownership=(areas[:, :, 0] - areas[:, :, 1]) * mover[..., None, None],
        finished=jnp.broadcast_to(game < replay.finished[lane][None], mover.shape),
        searched=searched,
        ends=~goes_on[1:],
    )


def _goes_on(replay: Replay, lane: Array, slot: Array, length: int) -> Array:
    """bool[length, ...]: whether the position so many moves on is still of the same game."""
    ahead = np.arange(length, dtype=np.int32)[:, None]
    at = lane[None], (slot[None] + ahead) % replay.game.shape[1]
    games, numbers = replay.game[at], replay.states.move_number[at]
    return (games == games[:1]) & (numbers == numbers[:1] + ahead)


def _lambda_return(replay: Replay, lane: Array, slot: Array, result: Array, decay: float) -> Array:
    """TD(lambda)'s target: later searches' values, which blunders disturb less than a result."""
    if isinstance(decay, int | float) and decay == 1:
        return result
    window = replay.game.shape[1]
    ahead = np.arange(min(_LAMBDA_HORIZON, window), dtype=np.int32)[:, None]
    values = replay.value[lane[None], (slot[None] + ahead) % window].astype(jnp.float32)
    gaps = values * np.float32((-1.0) ** ahead) - result[None]
    shares = jnp.float32((1 - decay) * decay**ahead)
    return result + jnp.where(_goes_on(replay, lane, slot, len(ahead)), shares * gaps, 0).sum(0)


def latest_games(replay: Replay, count: int) -> Trajectory:
    """The newest game that has ended in each of the first places, from its oldest position.

    Each stays at its last position. Where no game has ended, `finished` is false.
    """
    lane = jnp.arange(min(count, len(replay.game)), dtype=jnp.int32)
    newest = replay.finished[lane, None] - 1
    is_newest = (replay.game[lane] == newest) & (newest >= 0)
    slot = jnp.where(is_newest, replay.states.move_number[lane], 2**30).argmin(1)
    length = min(replay.game.shape[1], replay.states.rules.max_moves)
    games = following(replay, lane, slot.astype(jnp.int32), length - 1)
    return games._replace(finished=games.finished & is_newest.any(1)[None])
