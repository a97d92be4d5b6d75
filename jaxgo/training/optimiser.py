"""The optimiser, and the schedule of its rate."""

import collections
import functools
import math
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import optax
from jax import Array
from pydantic import Field

from jaxgo.training.recipe import Section
from jaxgo.training.trainer import Optimiser

_THIN = 8  # A matrix with a shorter side is a head, which Muon suits no better than a vector.


class Learning(Section):
    """The `[learning]` section of a method with one loss."""

    batch: int = Field(default=128, ge=1)
    updates: int = Field(default=32, ge=1)
    optimiser: Literal["muon", "adam", "sgd"] = "muon"
    rate: float = Field(default=0.003, ge=0)
    final_rate: float = Field(default=0.0003, ge=0)
    warm_up: int = Field(default=50, ge=0)
    weight_decay: float = Field(default=0.01, ge=0)
    symmetries: bool = True
    average: float = Field(default=0.0, ge=0, le=0.999999)

    steady: ClassVar[float] = 0.5  # the share of the run before the rate falls

    def usual_warm_up(self, updates: int) -> int:
        return min(50, updates // 4 + 1)


def optimiser(
    learning: Learning, iterations: int, dense: bool = False, stacked: bool = False
) -> Optimiser:
    """Clipped gradients, a short warm-up, and a rate that falls at the run's end.

    Muon takes the convolutions, and with `dense` the other matrices too. The rest get Adam. The
    residual networks have dense layers only for pooling and heads, and were tuned without.

    `stacked` is for deep networks in half precision. Weights of one shape are updated together, so
    that a GPU launches a few kernels for all the layers, and a gradient's NaNs count as 0.
    """
    steps = iterations * learning.updates
    steady = int(learning.steady * steps)
    decay = optax.linear_schedule(learning.rate, learning.final_rate, steps - steady, steady)
    rate = warmed_up(decay, learning.warm_up, first=1 / 50)
    axes = _as_matrices if stacked else functools.partial(as_matrix, dense=dense)
    if learning.optimiser == "muon":
        update = optax.contrib.muon(
            rate,
            weight_decay=learning.weight_decay,
            consistent_rms=0.2,
            muon_weight_dimension_numbers=functools.partial(jax.tree.map_with_path, axes),
        )
    elif learning.optimiser == "adam":
        update = optax.adamw(rate, weight_decay=learning.weight_decay)
    else:
        update = optax.chain(optax.add_decayed_weights(learning.weight_decay), optax.sgd(rate, 0.9))
    parts = optax.clip_by_global_norm(5.0), update
    rule = _on_stacks(optax.chain(optax.zero_nans(), *parts)) if stacked else optax.chain(*parts)
    return Optimiser(rule, rate)


def warmed_up(rate: optax.Schedule, updates: int, first: float) -> optax.Schedule:
    """The schedule times a factor that rises from `first` to 1 over so many updates."""
    factor = optax.linear_schedule(first, 1.0, updates) if updates else optax.constant_schedule(1)
    return lambda done: rate(done) * factor(done)


def as_matrix(place: jax.tree_util.KeyPath, weights: Array, dense: bool) -> Any:
    """Which of an array's axes Muon takes for its inputs and its outputs; None for Adam."""
    shape, name = weights.shape, jax.tree_util.keystr(place[-1:], simple=True)
    if len(shape) == 4 or (len(shape) == 3 and name == "kernel" and not dense):
        *inputs, output = range(len(shape))
        return optax.contrib.MuonDimensionNumbers(tuple(inputs), output)
    if not dense or len(shape) < 2 or name in ("bias", "scale", "embedding"):
        return None

    def shorter_side(cut: int) -> int:
        return min(math.prod(shape[:cut]), math.prod(shape[cut:]))

    # Attention has its heads on the output side of some kernels, and on the input side of others.
    cut, axes = max(range(1, len(shape)), key=shorter_side), tuple(range(len(shape)))
    is_wide = shorter_side(cut) >= _THIN
    return optax.contrib.MuonDimensionNumbers(axes[:cut], axes[cut:]) if is_wide else None


def _as_matrices(place: jax.tree_util.KeyPath, stack: Array) -> Any:
    if stack.ndim < 3 or min(stack.shape[-2:]) < _THIN:
        return None
    return optax.contrib.MuonDimensionNumbers(tuple(range(1, stack.ndim - 1)), stack.ndim - 1)


def _on_stacks(rule: optax.GradientTransformation) -> optax.GradientTransformation:
    def shape(weights: Array) -> str:
        return "x".join(map(str, weights.shape))

    def stacks(tree: Any) -> dict[str, Array]:
        groups = collections.defaultdict(list)
        for leaf in jax.tree.leaves(tree):
            groups[shape(leaf)].append(leaf)
        return {name: jnp.stack(leaves) for name, leaves in groups.items()}

    def update(gradient: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        changes, state = rule.update(stacks(gradient), state, stacks(params))
        rows = {name: iter(stack) for name, stack in changes.items()}  # type: ignore[union-attr]
        return jax.tree.map(lambda x: next(rows[shape(x)]), gradient), state

    return optax.GradientTransformation(lambda params: rule.init(stacks(params)), update)
