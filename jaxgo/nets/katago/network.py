"""A KataGo network as a Flax module."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array, export
from jaxtyping import Float

from jaxgo.features.katago import GLOBAL, LADDER_LIMIT, SPATIAL, RuleFlags, katago_planes
from jaxgo.go.batching import stage
from jaxgo.go.state import State, to_play
from jaxgo.nets.katago import profiles
from jaxgo.nets.katago.architecture import KataGoArchitecture
from jaxgo.nets.katago.layers import (
    ACTIVATIONS,
    Affine,
    Linear,
    NormAct,
    board_size,
    mean,
    pool,
    rms_norm,
    trunk,
)
from jaxgo.nets.protocol import Outputs

_SUPERKO, _TERRITORY = 6, 9  # among the global inputs
_SMALL = 0.01  # the gain of a last layer


class Extra(NamedTuple):
    """KataGo's further outputs, for the mover, as `Outputs.extra`. Each is [batch].

    Attributes:
        win: The chance of a win.
        loss: Of a loss.
        no_result: Of neither, by a long cycle.
        score_mean: The expected final score in KataGo's own games.
        score_square: The expectation of its square.
        variance_time: How many moves, weighted by their variance, are left. From version 9.
        value_error: The expected error of the value over the next moves. From version 9.
        score_error: That of the score.
    """

    win: Array
    loss: Array
    no_result: Array
    score_mean: Array
    score_square: Array
    variance_time: Array | None = None
    value_error: Array | None = None
    score_error: Array | None = None


export.register_namedtuple_serialization(Extra, serialized_name="jaxgo.nets.katago.Extra")


class Metadata(nnx.Variable):
    """What a human-style network is told of the players. It is saved, and not trained."""


class KataGoNetwork(nnx.Module):
    """Maps `features.katago_planes` to `Outputs`, on a board of any size.

    Points where the first plane is 0 are off the board, so one batch may hold several sizes.
    """

    knows_rules = True
    takes_flags = True  # `features` can be told other rules, and boards may be padded
    search = "points"

    def __init__(self, architecture: KataGoArchitecture, *, rngs: nnx.Rngs) -> None:
        self.architecture = shape = architecture
        self.stem = Linear(SPATIAL, shape.channels, rngs, shape.kernels[0])
        self.globals = Linear(GLOBAL, shape.channels, rngs, gain=1.0)
        self.encoder = _Encoder(shape, rngs) if shape.encoder else None
        self.blocks = trunk(shape.blocks, shape.channels, shape.activation, rngs)
        self.tip = NormAct(shape.channels, shape.activation)
        self.policy = _PolicyHead(shape, rngs)
        self.value = _ValueHead(shape, rngs)

    def features(
        self, state: State, flags: RuleFlags | None = None, ladder_limit: int = LADDER_LIMIT
    ) -> Float[Array, "rows cols planes"]:
        """One game's `katago_planes`. A human-style network gets one more: White is to move."""
        strict = self.architecture.strict_life
        planes = katago_planes(state, flags, strict_life=strict, ladder_limit=ladder_limit)
        if self.encoder is None:
            return planes
        return jnp.concatenate([planes, planes[..., :1] * (to_play(state) < 0)], -1)

    def set_profile(self, profile: str) -> None:
        """Have a human-style network play like "rank_5k", "rank_3d_5k" or "proyear_1950"."""
        if self.encoder is None:
            raise ValueError("only a human-style network takes a profile")
        self.encoder.metadata[...] = jnp.asarray(profiles.metadata(profile))

    def __call__(self, planes: Float[Array, "batch rows cols planes"]) -> Outputs:
        shape, is_white = self.architecture, None
        if self.encoder is not None and planes.shape[-1] == SPATIAL + GLOBAL + 1:
            planes, is_white = planes[..., :-1], (planes[..., 0] * planes[..., -1]).any((1, 2))
        if planes.shape[-1] != SPATIAL + GLOBAL:
            raise ValueError(f"expected the 41 planes of katago_planes, not {planes.shape[-1]}")
        # Stored, or XLA would work it out again for every channel of every layer.
        mask = stage(lambda x: x[..., :1])(jax.lax.stop_gradient(planes))
        whole = mean(planes[..., SPATIAL:] * mask, mask)
        bias = self.globals(whole)
        if self.encoder is not None:
            bias += self.encoder(mask, is_white)
        x = self.stem(planes[..., :SPATIAL] * mask) + bias.astype(planes.dtype)[:, None, None]
        for block in self.blocks:
            x = block(x, mask)
        if shape.tip != "affine":
            x = rms_norm(x, shape.epsilon, mask if shape.tip == "board-rms" else None)
        x = self.tip(x, mask)

        outcomes, scores, ownership = self.value(x, mask)
        always_ends = (whole[:, _SUPERKO] > 0.5) & (whole[:, _TERRITORY] < 0.5)
        value, lead, extra = _verdict(shape, outcomes, scores, always_ends)
        score = lead / mask.sum((1, 2, 3), dtype=jnp.float32)
        return Outputs(self.policy(x, mask), value, ownership, score, lead=lead, extra=extra)


class _Encoder(nnx.Module):
    def __init__(self, shape: KataGoArchitecture, rngs: nnx.Rngs) -> None:
        self.activation, (first, second) = shape.activation, shape.encoder
        self.metadata = Metadata(jnp.asarray(profiles.metadata(profiles.DEFAULT)))
        self.first = Affine(profiles.VALUES, first, rngs)
        self.second = Affine(first, second, rngs)
        self.last = Linear(second, shape.channels, rngs, gain=_SMALL)

    def __call__(self, mask: Array, is_white: Array | None) -> Array:
        area = jnp.log(mask.sum((1, 2, 3), dtype=jnp.float32) / 361) / 2
        for_black = self.metadata[...]
        for_white = for_black[profiles.FOR_WHITE]
        if is_white is None:
            differ = (for_black != for_white).any()
            if not isinstance(differ, jax.core.Tracer) and differ:
                raise ValueError("a profile of two ranks needs the planes of `network.features`")
            # jit cannot raise.
            x = jnp.tile(jnp.where(differ, jnp.nan, for_black), (mask.shape[0], 1))
        else:
            x = jnp.where(is_white[:, None], for_white, for_black)
        activate = ACTIVATIONS[self.activation]
        return self.last(
            activate(self.second(activate(self.first(x.at[:, profiles.AREA].set(area)))))
        )


class _PolicyHead(nnx.Module):
    def __init__(self, shape: KataGoArchitecture, rngs: nnx.Rngs) -> None:
        width, pooled, self.activation = shape.policy_width, shape.pooled_width, shape.activation
        self.local = Linear(shape.channels, width, rngs)
        self.pooled = Linear(shape.channels, pooled, rngs)
        self.pooled_norm = NormAct(pooled, shape.activation)
        self.bias = Linear(3 * pooled, width, rngs, gain=0.2)
        self.norm = NormAct(width, shape.activation)
        self.points = Linear(width, shape.policies, rngs, gain=_SMALL)
        self.pass_hidden = Affine(3 * pooled, shape.pass_width, rngs) if shape.pass_width else None
        self.passing = Linear(shape.pass_width or 3 * pooled, shape.policies, rngs, gain=_SMALL)

    def __call__(self, x: Array, mask: Array) -> Array:
        whole = pool(self.pooled_norm(self.pooled(x), mask), mask)
        hidden = self.norm(self.local(x) + self.bias(whole)[:, None, None], mask)
        points = _first_channel(self.points, hidden).reshape(x.shape[0], -1)
        whole = whole.astype(jnp.float32)
        if self.pass_hidden is not None:
            whole = ACTIVATIONS[self.activation](self.pass_hidden(whole))
        return jnp.concatenate([points, self.passing(whole)[:, :1]], 1)


class _ValueHead(nnx.Module):
    def __init__(self, shape: KataGoArchitecture, rngs: nnx.Rngs) -> None:
        self.activation = shape.activation
        self.local = Linear(shape.channels, shape.value_width, rngs)
        self.norm = NormAct(shape.value_width, shape.activation)
        self.hidden = Affine(3 * shape.value_width, shape.value_hidden, rngs)
        self.outcomes = Affine(shape.value_hidden, 3 if shape.scores > 1 else 1, rngs, _SMALL)
        self.scores = Affine(shape.value_hidden, shape.scores, rngs, _SMALL)
        self.ownership = Linear(shape.value_width, 1, rngs, gain=_SMALL)

    def __call__(self, x: Array, mask: Array) -> tuple[Array, Array, Array]:
        x = self.norm(self.local(x), mask)
        average, size = mean(x, mask), board_size(mask)
        whole = jnp.concatenate([average, average * size, average * (size**2 - 0.1)], -1)
        hidden = ACTIVATIONS[self.activation](self.hidden(whole))
        return self.outcomes(hidden), self.scores(hidden), _first_channel(self.ownership, x)


def _first_channel(layer: Linear, x: Array) -> Array:
    """In float32, since a logit in bfloat16 is only good to a few percent of a probability."""
    weights = jnp.broadcast_to(layer.kernel[...][:, 0].astype(jnp.float32), x.shape)
    return (x.astype(jnp.float32) * weights).sum(-1)


def _verdict(
    shape: KataGoArchitecture, outcomes: Array, scores: Array, always_ends: Array
) -> tuple[Array, Array, Extra | None]:
    """The value before its tanh, the lead, and the rest."""
    if shape.scores == 1:
        return outcomes[:, 0], shape.multipliers[2] * scores[:, 0], None
    winning, losing, neither = outcomes.T
    neither = jnp.where(always_ends, -1e30, neither)
    win, loss, no_result = jax.nn.softmax(jnp.stack([winning, losing, neither]), 0)
    half = neither - math.log(2)
    value = (jnp.logaddexp(winning, half) - jnp.logaddexp(losing, half)) / 2

    scale, ends, softplus = shape.multipliers, 1 - no_result, jax.nn.softplus
    centre, spread = scale[0] * scores[:, 0], scale[1] * softplus(scores[:, 1])
    extra = Extra(win, loss, no_result, ends * centre, ends * (centre**2 + spread**2))
    if shape.scores == 6:
        if shape.version == 9:
            errors = [softplus(scores[:, 4]), 10 * softplus(scores[:, 5])]
        elif shape.version < 14:
            errors = [jnp.sqrt(scale[i] * softplus(scores[:, i])) for i in (4, 5)]
        else:
            errors = [math.sqrt(scale[i]) * softplus(scores[:, i] / 2) for i in (4, 5)]
        time = scale[3] * softplus(scores[:, 3])
        extra = extra._replace(variance_time=time, value_error=errors[0], score_error=errors[1])
    return value, ends * scale[2] * scores[:, 2], extra
