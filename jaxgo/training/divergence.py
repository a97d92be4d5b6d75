"""Telling that a run has diverged. Weights are ruined long before they reach infinity."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

# A loss, as a multiple of a blind guess's.
SOUND, RUINED = 2.0, 10.0
# The weights' root mean square, which is well under 1 in a sound network.
LARGE, _HUGE = 1.0, 10.0
_LEAP = 1.1  # A long run may creep past `LARGE`, but no iteration of it multiplies the size so.


class Diverged(ValueError):
    """The run has stopped, and `weights` holds its last sound weights."""

    def __init__(self, cause: str, weights: Path) -> None:
        super().__init__(f"{cause}: the run has diverged. Its last sound weights are {weights}")
        self.weights = weights


def signs(before: Any, after: Any, large: float) -> dict[str, Array]:
    """What an iteration did to the weights' size. This shows even where the loss is bounded."""
    old, new = _size(before), _size(after)
    has_leapt = (new > large) & (new > _LEAP * old) & (old > 0)
    return {"large": new > large, "exploded": (new > _HUGE) | has_leapt}


def _size(params: Any) -> Array:
    leaves = jax.tree.leaves(params)
    return jnp.sqrt(sum(jnp.square(x).sum() for x in leaves) / sum(x.size for x in leaves))


def excess(row: Mapping[str, float], blind: Mapping[str, float]) -> float:
    """An iteration's worst loss, as a multiple of a blind guess's."""
    return max((row[name] / loss for name, loss in blind.items() if name in row), default=0.0)
