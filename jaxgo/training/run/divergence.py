"""Telling that a run has diverged. Weights are ruined long before they reach infinity."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo._files import Place

# A loss, as a multiple of a blind guess's.
_SOUND, _RUINED = 2.0, 10.0
_HUGE = 10.0  # The weights' root mean square is well under 1 in a sound network.
_LEAP = 1.1  # A long run may creep to large weights, but no iteration multiplies their size so.


class Diverged(ValueError):
    """The run has stopped, and `weights` holds its last sound weights."""

    def __init__(self, cause: str, weights: Place) -> None:
        super().__init__(f"{cause}: the run has diverged. Its last sound weights are {weights}")
        self.weights = weights


def signs(before: Any, after: Any, large: float) -> dict[str, Array]:
    """What an iteration did to the weights' size. This shows even where the loss is bounded."""
    old, new = root_mean_square(before), root_mean_square(after)
    has_leapt = (new > large) & (new > _LEAP * old) & (old > 0)
    return {"large": new > large, "exploded": (new > max(_HUGE, 5 * large)) | has_leapt}


def root_mean_square(params: Any) -> Array:
    return jnp.sqrt(jnp.square(_numbers(params)).mean())


def stays_finite(before: Any, after: Any) -> Array:
    """A network's mask keeps the infinities that it was built with, and so may an optimiser."""
    old, new = _numbers(before), _numbers(after)
    return (jnp.isfinite(new) | (new == old)).all()


def _numbers(tree: Any) -> Array:
    """In one row, so that one kernel is compiled, and not one for each array."""
    floats = [x for x in jax.tree.leaves(tree) if jnp.issubdtype(x.dtype, jnp.floating)]
    return jnp.concatenate([x.ravel() for x in floats], dtype=jnp.float32)


class Watch:
    """Judges a run's iterations as they come.

    Attributes:
        is_sound: Whether the last iteration's losses vouch for the weights that it began with.
        is_astray: Whether they were high, and not falling from a bad start.
    """

    def __init__(self, blind: Mapping[str, float], last: Mapping[str, float]) -> None:
        """`blind` has a guess's losses, and `last` the metrics after which the run resumes."""
        self._blind, self._lowest = blind, 0.0 if last else math.inf
        self.is_sound = self._excess(last) <= _SOUND
        self.is_astray = not self.is_sound

    def fault(self, row: Mapping[str, float], is_final: bool) -> str:
        """What an iteration did wrong, if anything, by its metrics and its `signs`."""
        excess = self._excess(row)
        self.is_sound, self.is_astray = excess <= _SOUND, excess > max(_SOUND, self._lowest)
        self._lowest = min(self._lowest, excess)
        if not row["finite"]:
            return "gave a NaN or an infinity"
        is_ruined = row["exploded"] or excess > (1 if row["large"] else _RUINED)
        # At the end there is no time left to recover.
        return "ruined the weights" if is_ruined or (self.is_astray and is_final) else ""

    def _excess(self, row: Mapping[str, float]) -> float:
        """The worst loss, as a multiple of a blind guess's."""
        return max((row[k] / loss for k, loss in self._blind.items() if k in row), default=0.0)
