"""The environment and its state."""

import dataclasses
import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int32, Integer, Real

import jaxgo
from jaxgo.envs.pgx import pictures
from jaxgo.features.zero import from_other_side, zero_planes
from jaxgo.go.moves import play_if
from jaxgo.go.restarts import outcome_if_over
from jaxgo.go.serialising import Serialisable

__all__ = ["Go", "State"]

_REMEMBERED = 8  # the boards in `jaxgo.observe`


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class State(Serialisable):
    """A game, with Pgx's fields.

    Attributes:
        current_player: int32, 0 or 1. Which of them is Black is drawn at the start.
        observation: bool[size, size, 2 * history_length + 1]. The last plane is set for White.
        rewards: float32[2], by player, on the step that ends the game.
        terminated: Whether the game has ended.
        truncated: For wrappers to set.
        legal_action_mask: bool[size * size + 1]; all set once the game has ended.
    """

    current_player: Int32[Array, "*batch"]
    observation: Bool[Array, "*batch rows cols planes"]
    rewards: Float32[Array, "*batch 2"]
    terminated: Bool[Array, "*batch"]
    truncated: Bool[Array, "*batch"]
    legal_action_mask: Bool[Array, "*batch moves"]
    _game: jaxgo.State
    _step_count: Array
    _player_order: Array  # who is Black, and who is White

    @property
    def game(self) -> jaxgo.State:
        """The game, for playouts, searches and the rest of jaxgo."""
        return self._game

    @property
    def env_id(self) -> str:
        return _name(self.game.rules)

    def replace(self, **changes: Any) -> "State":
        return dataclasses.replace(self, **changes)

    def to_svg(self, *, color_theme: str | None = None, scale: float | None = None) -> str:
        """A picture of the game, or of a batch's games. There is only one theme."""
        return pictures.to_svg(self, scale)

    def save_svg(self, filename: str | os.PathLike[str], **options: Any) -> None:
        pictures.save_svg(self, filename, **options)

    def _repr_html_(self) -> str:
        return self.to_svg()


class Go:
    """Go under positional superko and area scoring, without suicide.

    Args:
        size: The board's side.
        komi: What White adds to the count.
        history_length: The boards in an observation.
        max_terminal_steps: The move limit; twice the number of points by default.
    """

    version = "v1"
    num_players = 2

    def __init__(
        self,
        *,
        size: int = 19,
        komi: float = 7.5,
        history_length: int = 8,
        max_terminal_steps: int | None = None,
    ) -> None:
        if history_length < 1:
            raise ValueError(f"history_length must be at least 1, not {history_length}")
        limit = max_terminal_steps or 2 * jaxgo.Rules(size).pass_move
        self._rules = jaxgo.Rules(size, max_moves=limit)
        self._history_length = history_length
        # A constant, so that no step of `auto_reset` has to set a board up.
        self._start = jaxgo.new_game(self._rules, komi)
        self.id, self.num_actions = _name(self._rules), self._rules.num_moves
        self.observation_shape = (*self._rules.size, 2 * history_length + 1)

    def init(
        self,
        key: Array,
        komi: Real[ArrayLike, ""] | None = None,
        handicap: Integer[ArrayLike, ""] | None = None,
    ) -> State:
        """An empty board. The key decides which player is Black.

        A game may have a komi and a fixed handicap of its own, under `vmap` too.
        """
        black = jax.random.bernoulli(key).astype(jnp.int32)
        state = State(
            current_player=black,
            observation=jnp.zeros(self.observation_shape, bool),
            rewards=jnp.zeros(2, jnp.float32),
            terminated=jnp.bool_(False),
            truncated=jnp.bool_(False),
            legal_action_mask=jnp.ones(self.num_actions, bool).at[:-1].set(self.num_actions > 2),
            _game=self._start,
            _step_count=jnp.int32(0),
            _player_order=jnp.stack([black, 1 - black]),
        )
        if komi is None and handicap is None:
            return state
        komi = self._start.komi if komi is None else komi
        game = jaxgo.new_game(self._rules, komi, handicap=0 if handicap is None else handicap)
        planes = zero_planes(game, 1, marked=jaxgo.WHITE)
        return state.replace(
            current_player=black ^ (jaxgo.to_play(game) == jaxgo.WHITE).astype(jnp.int32),
            observation=state.observation.at[..., np.array([0, 1, -1])].set(planes),
            terminated=jaxgo.is_over(game),
            legal_action_mask=jaxgo.legal_moves(game) | jaxgo.is_over(game),
            _game=game,
        )

    def step(self, state: State, action: Integer[ArrayLike, ""], key: Array | None = None) -> State:
        """Play a move. An illegal one loses; one after the end changes nothing but the rewards."""
        stopped = state.terminated | state.truncated
        # The game itself may not be over, as when a wrapper has truncated it.
        game = play_if(state.game, action, ~stopped)
        terminated = state.terminated | jaxgo.is_over(game)
        to_white = (jaxgo.to_play(game) == jaxgo.WHITE).astype(jnp.int32)
        black = state._player_order[0]
        sides = jnp.where(jnp.arange(2) == black, 1, -1).astype(jnp.float32)
        return state.replace(
            current_player=black ^ to_white,
            observation=self._observation(game, state),
            rewards=jnp.where(stopped, 0, outcome_if_over(game) * sides),
            terminated=terminated,
            legal_action_mask=jaxgo.legal_moves(game) | terminated,
            _game=game,
            _step_count=state._step_count + (~stopped).astype(jnp.int32),
        )

    def observe(
        self, state: State, player_id: Integer[ArrayLike, "*#batch"] | None = None
    ) -> Bool[Array, "*batch rows cols planes"]:
        """The observation of a player; by default, of the one to move."""
        if player_id is None:
            return state.observation
        planes = state.observation
        if np.shape(player_id) not in ((), state.current_player.shape):
            raise ValueError(f"expected a player for each game, not shape {np.shape(player_id)}")
        is_mover = jnp.asarray(player_id == state.current_player)[..., None, None, None]
        return jnp.where(is_mover, planes, from_other_side(planes))

    def _observation(self, game: jaxgo.State, before: State) -> Array:
        boards = min(self._history_length, _REMEMBERED)
        planes = zero_planes(game, boards, marked=jaxgo.WHITE)
        if self._history_length == boards:
            return planes
        older = from_other_side(before.observation)[..., 2 * boards - 2 : -3]
        planes = jnp.concatenate([planes[..., :-1], older, planes[..., -1:]], -1)
        return jnp.where(game.move_number > before.game.move_number, planes, before.observation)


def _name(rules: jaxgo.Rules) -> str:
    return f"go_{rules.rows}x{rules.cols}"
