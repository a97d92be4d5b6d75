"""KataGo's utility: a search that cares for the margin still has a lesson in a decided game."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.evaluation import Evaluation
from jaxgo.go.scoring import outcome, score
from jaxgo.go.state import State, point_count
from jaxgo.search import Evaluate


class Utility:
    """The evaluator of one search from `roots`: the outcome, with a `share` of the margin."""

    def __init__(
        self, evaluate: Evaluate, share: float, params: Any, key: Array, roots: State
    ) -> None:
        self._evaluate, self._share = evaluate, share
        self._root, self._root_margin = self._judge(params, key, roots)

    def __call__(self, params: Any, key: Array, states: State) -> Evaluation:
        return self._judge(params, key, states)[0]

    def at_root(self, params: Any, key: Array, states: State) -> Evaluation:
        return self._root

    def at_end(self, states: State) -> Array:
        return self._mix(jax.vmap(outcome)(states), _margin(states, jax.vmap(score)(states)))

    def without_margin(self, utility: Array) -> Array:
        """A root's utility less the network's margin there, so that values stay near win rates."""
        return jnp.clip((utility - self._share * self._root_margin) / (1 - self._share), -1, 1)

    def _judge(self, params: Any, key: Array, states: State) -> tuple[Evaluation, Array]:
        found = Evaluation.of(self._evaluate(params, key, states))
        if self._share and found.lead is None:
            raise ValueError("score_utility needs a network with ownership, a score or a lead")
        margin = _margin(states, found.lead if self._share else jnp.zeros_like(found.value))  # type: ignore[arg-type]
        # With a lead, the search would add a wish for points of its own.
        value = self._mix(found.value, margin)
        return dataclasses.replace(found, value=value, lead=None), margin

    def _mix(self, value: Array, margin: Array) -> Array:
        return (1 - self._share) * value + self._share * margin


def _margin(states: State, lead: Array) -> Array:
    """From -1 to +1; a quarter of the board is worth a half."""
    return jnp.arctan(4 * lead / point_count(states)) * (2 / jnp.pi)
