"""The loss of a network's heads."""

import jax
import jax.numpy as jnp
import optax
from jax import Array
from pydantic import Field

from jaxgo.go.state import on_board, point_count
from jaxgo.nets.protocol import Outputs
from jaxgo.training.data.batch import Batch
from jaxgo.training.optimiser import Learning
from jaxgo.training.trainer import Mean, Metrics

OF_RESULT = ("value_loss", "ownership_loss", "score_loss")  # these need to know how a game ended


class HeadWeights(Learning):
    """The `[learning]` section for all of a network's heads."""

    value_weight: float = Field(default=1.0, ge=0)
    ownership_weight: float = Field(default=1.5, ge=0)
    score_weight: float = Field(default=1.0, ge=0)
    reply_weight: float = Field(default=0.15, ge=0)


def of_heads(weights: HeadWeights, outputs: Outputs, batch: Batch) -> tuple[Array, Metrics]:
    """A batch's mean loss and its parts, for the heads that the network has."""
    logits = jnp.where(batch.legal, outputs.policy, -1e9)
    points = point_count(batch.states)
    parts = {
        "policy_loss": optax.softmax_cross_entropy(logits, batch.policy),
        "value_loss": tanh_cross_entropy(outputs.value, batch.value),
        "policy_entropy": optax.softmax_cross_entropy(logits, jax.nn.softmax(logits)),
        "policy_kl": optax.kl_divergence(jax.nn.log_softmax(logits), batch.policy),
        "policy_accuracy": (logits.argmax(-1) == batch.policy.argmax(-1)).astype(jnp.float32),
    }
    if outputs.ownership is not None:
        each = tanh_cross_entropy(outputs.ownership, batch.ownership)
        parts["ownership_loss"] = each.sum((1, 2), where=on_board(batch.states)) / points
    if (score := outputs.score if outputs.lead is None else outputs.lead / points) is not None:
        parts["score_loss"] = optax.huber_loss(score, batch.score / points, delta=0.2)
    if outputs.reply is not None and batch.reply is not None:
        parts["reply_loss"] = optax.softmax_cross_entropy(outputs.reply, batch.reply)
    known = batch.weight * batch.has_result
    means = {
        name: (part * (known if name in OF_RESULT else batch.weight)).mean()
        for name, part in parts.items()
    }
    return means["policy_loss"] + sum(
        getattr(weights, f"{head}_weight") * means.get(f"{head}_loss", 0)
        for head in ("value", "ownership", "score", "reply")
    ), means | {name: Mean(means[name], known.mean()) for name in OF_RESULT if name in means}


def tanh_cross_entropy(output: Array, target: Array) -> Array:
    """For an output whose tanh should be a target from -1 to +1."""
    return optax.sigmoid_binary_cross_entropy(2 * output, (target + 1) / 2)
