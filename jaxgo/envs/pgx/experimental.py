"""The helpers that Pgx keeps under this name."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxgo.envs.pgx.go import State
from jaxgo.go.restarts import swap_if
from jaxgo.go.sharding import varying

__all__ = ["act_randomly", "auto_reset"]


def act_randomly(
    rng: Array, legal_action_mask: Bool[ArrayLike, "*batch moves"]
) -> Int[Array, "*batch"]:
    """A uniform choice among the legal moves of each game."""
    logits = jnp.where(legal_action_mask, np.float32(0), -np.inf)
    return jax.random.categorical(*varying((rng, logits)))


def auto_reset(
    step_fn: Callable[[State, Any, Array], State], init_fn: Callable[[Array], State]
) -> Callable[[State, Any, Array], State]:
    """A step that puts a new game in place of one that ends.

    The new game's state carries the old one's `terminated`, `truncated` and `rewards`.
    """

    def step(state: State, action: Any, key: Array) -> State:
        step_key, init_key = jax.random.split(key)
        going = jnp.zeros_like(state.terminated)
        state = step_fn(state.replace(terminated=going, truncated=going), action, step_key)
        ended = state.terminated | state.truncated
        fresh = init_fn(init_key).replace(
            terminated=state.terminated, truncated=state.truncated, rewards=state.rewards
        )
        chosen = jax.tree.map(functools.partial(jnp.where, ended), fresh, state)
        return chosen.replace(_game=swap_if(ended, fresh.game, state.game))

    return step
