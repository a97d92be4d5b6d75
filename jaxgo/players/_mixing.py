"""AlphaGo's leaf: (1 - mixing) x a network's value + mixing x the result of a rollout."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.evaluation import Evaluation, expected_komi
from jaxgo.go.state import State
from jaxgo.playout import patterns
from jaxgo.search import Rollouts

_NEAR = 1.5  # points of komi


def check_mixing(mixing: float) -> None:
    if not 0 <= mixing <= 1:
        raise ValueError(f"mixing must be from 0 to 1, not {mixing}")


def mixed_leaf(
    network: Callable[[Array, State], Evaluation],
    rollout: patterns.Weights | None,
    mixing: float,
    key: Array,
    states: State,
    komi: float | None = None,
) -> Evaluation:
    """The network's logits, and the mixed value. A mixing of 0 needs no rollout weights.

    If the network learned just one `komi`, the rollout alone judges a game far from it.
    """
    network_key, rollout_key = jax.random.split(key)
    found = network(network_key, states)
    if not mixing:
        return found
    played = Rollouts(patterns=True)(rollout, rollout_key, states)
    # One playout's lead and owners are rough, so a network's own go first.
    better = played if found.ownership is None else found
    value = (1 - mixing) * found.value + mixing * played.value
    if komi is not None:
        value = jnp.where(jnp.abs(expected_komi(states) - komi) > _NEAR, played.value, value)
    return Evaluation(found.logits, value, lead=better.lead, ownership=better.ownership)


def awaiting_rollouts(root: Evaluation) -> Evaluation:
    """A root with no rollout, whose tree must still have room for the leaves' leads."""
    return dataclasses.replace(root, lead=jnp.zeros_like(root.value))
