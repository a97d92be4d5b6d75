"""Labelled positions, stored small enough for millions to stay on a device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.evaluation import Evaluation
from jaxgo.training.data.batch import Batch

NEVER = -1e4  # the logarithm of an illegal move's chance


class Labels(NamedTuple):
    """A batch. An input plane is stored as its nonzero points, and the one value that they hold."""

    bits: Array  # uint8[batch, rows, cols, bytes]: each point's planes, then whether it is a point
    levels: Array  # [batch, planes]
    policy: Array  # float16[batch, rows, cols]: logarithms
    passing: Array
    value: Array
    lead: Array
    ownership: Array  # float16[batch, rows, cols]
    graded: Array | None = None  # float16: all the planes, if they hold more values than that


def packed(planes: Array, seen: Evaluation, policy: Array, is_graded: bool = False) -> Labels:
    """A teacher with no lead or no ownership gives zeros."""
    planes, shape = planes.astype(jnp.float32), planes.shape[:3]
    high, low = planes.max((1, 2)), planes.min((1, 2))
    flags = jnp.concatenate([planes != 0, jnp.ones((*shape, 1), bool)], -1)
    policy = jnp.maximum(policy, NEVER)
    return Labels(
        bits=jnp.packbits(flags, -1),
        levels=jnp.where(high > 0, high, low),
        policy=policy[:, :-1].reshape(shape).astype(jnp.float16),
        passing=policy[:, -1],
        value=seen.value,
        lead=jnp.zeros_like(seen.value) if seen.lead is None else seen.lead,
        ownership=jnp.asarray(
            jnp.zeros(shape) if seen.ownership is None else seen.ownership, jnp.float16
        ),
        graded=planes.astype(jnp.float16) if is_graded else None,
    )


def unpacked(labels: Labels) -> tuple[Array, Array]:
    """The planes, and bool[batch, rows, cols] for the board's points."""
    flags = jnp.unpackbits(labels.bits, -1, labels.levels.shape[-1] + 1) != 0
    if labels.graded is not None:
        return labels.graded.astype(jnp.float32), flags[..., -1]
    return jnp.where(flags[..., :-1], labels.levels[:, None, None], 0), flags[..., -1]


def as_batch(labels: Labels) -> Batch:
    planes, on_board = unpacked(labels)
    count, passing = len(planes), labels.passing[:, None]
    return Batch(
        states=None,  # type: ignore[arg-type]
        policy=jax.nn.softmax(jnp.concatenate([labels.policy.reshape(count, -1), passing], 1)),
        value=labels.value,
        ownership=labels.ownership.astype(jnp.float32),
        score=labels.lead,
        # Illegal points are not masked, so that a suicide is unlikely where the rules allow one.
        legal=jnp.pad(on_board.reshape(count, -1), [(0, 0), (0, 1)], constant_values=True),
        planes=planes,
        on_board=on_board,
    )


def padded(labels: Labels, size: tuple[int, int]) -> Labels:
    """The same boards, at the top left of larger arrays."""
    more = [
        (0, 0),
        *((0, big - small) for big, small in zip(size, labels.policy.shape[1:], strict=True)),
    ]
    return labels._replace(
        bits=jnp.pad(labels.bits, [*more, (0, 0)]),
        policy=jnp.pad(labels.policy, more, constant_values=NEVER),
        ownership=jnp.pad(labels.ownership, more),
        graded=None if labels.graded is None else jnp.pad(labels.graded, [*more, (0, 0)]),
    )
