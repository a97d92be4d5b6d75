"""The built-in losses, to build an objective from. Each is a batch's mean, by its weights."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Integer
from pydantic import Field

from jaxgo.nets.protocol import Outputs, lead_of
from jaxgo.training.data.batch import Batch
from jaxgo.training.optimiser import Learning
from jaxgo.training.trainer import Mean, Metrics

__all__ = ["ownership", "policy", "reply", "score", "standard", "tanh_cross_entropy", "value"]

# (outputs, batch, the update's number) -> the loss, and metrics
Objective = Callable[[Outputs, Batch, Array], tuple[Array, Metrics]]

_NEVER = -1e9  # a logit
_OF_RESULT = ("value", "ownership", "score")  # these need to know how a game ended


class HeadWeights(Learning):
    """The `[learning]` section for all of a network's heads."""

    value_weight: float = Field(default=1.0, ge=0)
    ownership_weight: float = Field(default=1.5, ge=0)
    score_weight: float = Field(default=1.0, ge=0)
    reply_weight: float = Field(default=0.15, ge=0)

    @property
    def objective(self) -> Objective:
        return functools.partial(standard, **{k: x for k, x in self if k.endswith("_weight")})


def standard(
    outputs: Outputs,
    batch: Batch,
    step: Integer[ArrayLike, ""] = 0,
    *,
    value_weight: float = 1.0,
    ownership_weight: float = 1.5,
    score_weight: float = 1.0,
    reply_weight: float = 0.15,
) -> tuple[Float[Array, ""], Metrics]:
    """The objective of self-play and of `supervised`: the total, and the usual metrics.

    It covers the heads that the network has, and for which the batch has targets. A metric that
    only some positions have is a `Mean`.
    """
    total, logits = policy(outputs, batch), _legal(outputs.policy, batch)
    metrics = {"policy_loss": total}
    for name, weight, loss, head in (
        ("value", value_weight, value, outputs.value),
        ("ownership", ownership_weight, ownership, outputs.ownership),
        ("score", score_weight, score, lead_of(outputs, _points(batch))),
        ("reply", reply_weight, reply, outputs.reply),
    ):
        if head is not None and getattr(batch, name) is not None:
            total += weight * (part := loss(outputs, batch))
            metrics[f"{name}_loss"] = Mean(part, _weights(batch, name).mean())  # type: ignore[assignment]
    measures = {
        "policy_entropy": optax.softmax_cross_entropy(logits, jax.nn.softmax(logits)),
        "policy_kl": _cross_entropy(logits, _allowed(batch), divergence=True),
        "policy_accuracy": logits.argmax(-1) == batch.policy.argmax(-1),
    }
    counted = _weights(batch, "policy")
    return total, metrics | {
        k: Mean((x * counted).mean(), counted.mean()) for k, x in measures.items()
    }


def policy(
    outputs: Outputs, batch: Batch, *, temperature: float = 1.0, divergence: bool = False
) -> Float[Array, ""]:
    """The cross-entropy with `batch.policy`, over the legal moves.

    Args:
        outputs: The network's.
        batch: With one move as its policy, and advantages as its weights, this is REINFORCE.
        temperature: Above 1, both are flattened, so that unlikely moves count too (Hinton et al.,
            2015).
        divergence: Less the targets' own entropy, so that matching them scores 0.
    """
    logits, target = _legal(outputs.policy / temperature, batch), _allowed(batch)
    if temperature != 1:
        target **= 1 / temperature
        target /= jnp.maximum(target.sum(-1, keepdims=True), 1e-20)
    return _mean(_cross_entropy(logits, target, divergence), batch, "policy")


def reply(outputs: Outputs, batch: Batch) -> Float[Array, ""]:
    """The cross-entropy with the opponent's next policy."""
    return _mean(_cross_entropy(*_pair(outputs.reply, batch, "reply"), False), batch, "reply")


def value(outputs: Outputs, batch: Batch, *, divergence: bool = False) -> Float[Array, ""]:
    """`tanh_cross_entropy` with `batch.value`."""
    each = tanh_cross_entropy(*_pair(outputs.value, batch, "value"), divergence=divergence)
    return _mean(each, batch, "value")


def ownership(outputs: Outputs, batch: Batch, *, divergence: bool = False) -> Float[Array, ""]:
    """`tanh_cross_entropy` with `batch.ownership`, for a point of the board."""
    each = tanh_cross_entropy(*_pair(outputs.ownership, batch, "ownership"), divergence=divergence)
    return _mean(each.sum((1, 2), where=batch.on_board) / _points(batch), batch, "ownership")


def score(outputs: Outputs, batch: Batch, *, delta: float | None = None) -> Float[Array, ""]:
    """Huber's loss for the lead, as a share of the board, and linear beyond a fifth.

    With a `delta` it is in points, and linear beyond so many.
    """
    lead, target = _pair(lead_of(outputs, points := _points(batch)), batch, "score")
    if batch.lead is not None:
        target = jnp.where(batch.head_weights["lead"] > 0, batch.lead, target)
    unit, delta = (points, 0.2) if delta is None else (1, delta)
    return _mean(optax.huber_loss(lead / unit, target / unit, delta=delta), batch, "score")


def tanh_cross_entropy(
    output: Float[Array, "*shape"], target: Float[Array, "*shape"], *, divergence: bool = False
) -> Float[Array, "*shape"]:
    """For each output whose tanh should be a target from -1 to +1."""
    chance = jnp.clip((target + 1) / 2, 0, 1)
    loss = optax.sigmoid_binary_cross_entropy(2 * output, chance)
    entropy = jax.scipy.special.entr
    return loss - entropy(chance) - entropy(1 - chance) if divergence else loss


def _cross_entropy(logits: Array, target: Array, divergence: bool) -> Array:
    loss = optax.softmax_cross_entropy(logits, target)
    return loss - jax.scipy.special.entr(target).sum(-1) if divergence else loss


def _legal(logits: Array, batch: Batch) -> Array:
    return jnp.where(batch.legal, jnp.maximum(logits, _NEVER), _NEVER)


def _allowed(batch: Batch) -> Array:
    return jnp.where(*_pair(batch.legal, batch, "policy"), 0)


def _pair(head: Any, batch: Batch, name: str) -> tuple[Array, Array]:
    if head is None or getattr(batch, name) is None:
        raise ValueError(f"the {'network' if head is None else 'batch'} has no {name} for its loss")
    if (found := jnp.shape(target := getattr(batch, name))) != head.shape:
        raise ValueError(f"the batch's {name} must have shape {head.shape}, not {found}")
    return head, target


def _points(batch: Batch) -> Array:
    return batch.on_board.sum((1, 2), dtype=jnp.float32)


def _weights(batch: Batch, name: str) -> Array:
    weights = jnp.ones(len(batch.legal), jnp.float32) if batch.weight is None else batch.weight
    if batch.head_weights is not None:
        own, lead = batch.head_weights[name], batch.head_weights.get("lead", 0)
        return weights * (jnp.where(lead > 0, lead, own) if name == "score" else own)
    return (
        weights * batch.has_result
        if name in _OF_RESULT and batch.has_result is not None
        else weights
    )


def _mean(each: Array, batch: Batch, name: str) -> Array:
    return (each * _weights(batch, name)).mean()
