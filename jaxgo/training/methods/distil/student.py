"""How a student learns from labels: the loss and the optimiser."""

import collections
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import Array
from pydantic import Field

from jaxgo.nets import protocol
from jaxgo.training.methods.distil.labels import NEVER, Labels, unpacked
from jaxgo.training.optimiser import warmed_up
from jaxgo.training.recipe import Section
from jaxgo.training.trainer import Optimiser

_LOSSES = ("policy", "soft_policy", "value", "lead", "ownership")
_SOFT = 2.0  # the temperature at which unlikely moves count too (Hinton et al., 2015)
_LEAD_DELTA = 4.0  # points of error, beyond which the loss is linear
_STEADY = 0.2  # of the run, before the rate falls


class Learning(Section):
    """The `[learning]` section."""

    batch: int = Field(default=128, ge=1)
    updates: int = Field(default=32, ge=1)
    rate: float = Field(default=0.002, ge=0)
    final_rate: float = Field(default=0.00002, ge=0)
    warm_up: int = Field(default=200, ge=0)
    weight_decay: float = Field(default=0.05, ge=0)
    symmetries: bool = True
    soft_policy_weight: float = Field(default=1.0, ge=0)
    value_weight: float = Field(default=2.0, ge=0)
    lead_weight: float = Field(default=0.02, ge=0)
    ownership_weight: float = Field(default=8.0, ge=0)

    def usual_warm_up(self, updates: int) -> int:
        return min(200, updates // 10 + 1)


def loss(
    student: nnx.Module, labels: Labels, symmetries: Array, settings: Learning, dtype: str
) -> tuple[Array, dict[str, Array]]:
    """A batch's mean loss, and its parts. All but the lead's are divergences from the teacher."""
    boards = ("bits", "policy", "ownership")
    labels = labels._replace(
        **{name: protocol.turn_planes(getattr(labels, name), symmetries) for name in boards}
    )
    planes, on_board = unpacked(labels)
    outputs, batch = protocol.apply(student, planes, dtype), len(planes)
    points = on_board.sum((1, 2), dtype=jnp.float32)
    # Illegal points are not masked, so that a suicide is unlikely where the rules allow one.
    is_move = jnp.pad(on_board.reshape(batch, -1), [(0, 0), (0, 1)], constant_values=True)
    logits = jnp.where(is_move, outputs.policy, NEVER)
    taught = jnp.concatenate([labels.policy.reshape(batch, -1), labels.passing[:, None]], 1)
    parts = {
        "policy_loss": _divergence(logits, taught),
        "soft_policy_loss": _divergence(logits / _SOFT, taught / _SOFT),
        "value_loss": _tanh_divergence(outputs.value, labels.value),
        "policy_accuracy": logits.argmax(1) == taught.argmax(1),
    }
    if outputs.ownership is not None and settings.ownership_weight:
        each = _tanh_divergence(outputs.ownership, labels.ownership.astype(jnp.float32))
        parts["ownership_loss"] = each.sum((1, 2), where=on_board) / points
    lead = outputs.score * points if outputs.score is not None else None
    if (
        lead := lead if outputs.lead is None else outputs.lead
    ) is not None and settings.lead_weight:
        parts["lead_loss"] = optax.huber_loss(lead, labels.lead, delta=_LEAD_DELTA)
        parts["lead_error"] = jnp.abs(lead - labels.lead)
    parts = {name: part.mean(dtype=jnp.float32) for name, part in parts.items()}
    total = parts["policy_loss"] + sum(
        getattr(settings, f"{name}_weight") * parts.get(f"{name}_loss", 0) for name in _LOSSES[1:]
    )
    return total, {"loss": total, **parts}


def _divergence(logits: Array, taught: Array) -> Array:
    ours, theirs = jax.nn.log_softmax(logits), jax.nn.log_softmax(taught)
    return optax.losses.kl_divergence_with_log_targets(ours, theirs)


def _tanh_divergence(output: Array, target: Array) -> Array:
    chance = jnp.clip((target + 1) / 2, 0, 1)
    entropy = jax.scipy.special.entr(chance) + jax.scipy.special.entr(1 - chance)
    return optax.sigmoid_binary_cross_entropy(2 * output, chance) - entropy


def optimiser(settings: Learning, iterations: int) -> Optimiser:
    """Muon, at a rate that falls for most of the run.

    Weights of one shape are stacked, so that a GPU launches a few kernels for all the layers.
    """

    def axes(stack: Array) -> Any:
        if stack.ndim < 3 or min(stack.shape[-2:]) < 8:  # These are left to Adam.
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(1, stack.ndim - 1)), stack.ndim - 1)

    steps = iterations * settings.updates
    steady = int(_STEADY * steps)
    falling = optax.linear_schedule(settings.rate, settings.final_rate, steps - steady, steady)
    rate = warmed_up(falling, max(settings.warm_up - 1, 0), first=1 / max(settings.warm_up, 1))
    muon = optax.contrib.muon(
        rate,
        weight_decay=settings.weight_decay,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=lambda stacks: jax.tree.map(axes, stacks),
    )
    inner = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(5.0), muon)

    def update(gradient: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        stacks, state = inner.update(_stacked(gradient), state, _stacked(params))
        rows = {shape: iter(stack) for shape, stack in stacks.items()}
        return jax.tree.map(lambda x: next(rows[_shape(x)]), gradient), state

    rule = optax.GradientTransformation(lambda params: inner.init(_stacked(params)), update)
    return Optimiser(rule, rate)


def _shape(weights: Array) -> str:
    return "x".join(map(str, weights.shape))


def _stacked(tree: Any) -> dict[str, Array]:
    groups = collections.defaultdict(list)
    for leaf in jax.tree.leaves(tree):
        groups[_shape(leaf)].append(leaf)
    return {shape: jnp.stack(leaves) for shape, leaves in groups.items()}
