"""AlphaGo's policy and value networks: plain stacks of convolutions, each for one board size."""

import dataclasses
from typing import Literal, NoReturn

import jax.numpy as jnp
from flax import nnx
from jax import Array
from jaxtyping import Float, Shaped

from jaxgo.features import alphago_planes
from jaxgo.go.rules import BLACK, Rules
from jaxgo.go.state import State, to_play
from jaxgo.nets.conv import board_conv
from jaxgo.nets.protocol import Outputs

_INPUTS = {"policy": 48, "value": 49}
_SENSIBLE = 46  # the plane of the legal moves that fill no eye
_HIDDEN = 256


@dataclasses.dataclass(frozen=True)
class AlphaGoArchitecture:
    """The shape of an `AlphaGoNetwork`. The defaults are the paper's.

    Attributes:
        size: The board. The network runs on no other.
        layers: Convolutions: the first is 5x5, the last 1x1, and those between are 3x3.
        filters: The width of each but the last.
        head: Whether it is the policy network or the value network.
    """

    size: tuple[int, int] = (19, 19)
    layers: int = 13
    filters: int = 192
    head: Literal["policy", "value"] = "policy"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", Rules(self.size).size)
        for name, value, span in (
            ("layers", self.layers, range(2, 257)),
            ("filters", self.filters, range(1, 4097)),
        ):
            if not isinstance(value, int) or value not in span:
                raise ValueError(f"{name} must be from {span[0]} to {span[-1]}, not {value!r}")
        if self.head not in tuple(_INPUTS):
            raise ValueError(f"head must be policy or value, not {self.head!r}")


class AlphaGoNetwork(nnx.Module):
    """Maps `features.alphago_planes`, in a batch, to logits `[batch, rows, cols]`.

    The value network reads a 49th plane, which is set when Black is to move. It gives `[batch]`,
    whose tanh is the mover's expected outcome.

    Attributes:
        komi: The one komi that a value network learned, or None. It is saved with the weights.
    """

    komi: float | None = None

    def __init__(self, architecture: AlphaGoArchitecture, *, rngs: nnx.Rngs) -> None:
        self.architecture = architecture
        (rows, cols), width = architecture.size, architecture.filters
        first = board_conv(_INPUTS[architecture.head], width, rngs, side=5)
        rest = [board_conv(width, width, rngs) for _ in range(architecture.layers - 2)]
        self.trunk = nnx.List([first, *rest])
        self.last = nnx.Linear(width, 1, use_bias=False, rngs=rngs)
        self.point_bias = nnx.Param(jnp.zeros((1, rows, cols), jnp.float32))
        if architecture.head == "value":
            self.hidden = nnx.Linear(rows * cols, _HIDDEN, rngs=rngs)
            self.output = nnx.Linear(_HIDDEN, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(
        self, planes: Shaped[Array, "batch rows cols planes"]
    ) -> Float[Array, "batch ..."]:
        size, head = self.architecture.size, self.architecture.head
        if planes.shape[1:3] != size:
            raise ValueError("the network is for {}x{}, not {}x{}".format(*size, *planes.shape[1:]))
        active = planes[..., : _INPUTS[head]].astype(self.last.kernel.dtype)
        for layer in self.trunk:
            active = nnx.relu(layer(active))
        active = self.last(active)[..., 0] + self.point_bias[...]
        if head == "value":
            active = self.output(nnx.relu(self.hidden(active.reshape(planes.shape[0], -1))))[:, 0]
        return active.astype(jnp.float32)

    def features(self, state: State) -> Shaped[Array, "rows cols planes"]:
        """One game's planes."""
        return with_colour(state)

    def outputs(self, planes: Shaped[Array, "batch rows cols planes"]) -> Outputs:
        """Its one head, and 0 for the other. It fills no eye, and passes for want of a move."""
        sensible = planes[..., _SENSIBLE].reshape(planes.shape[0], -1) > 0
        points = jnp.zeros(sensible.shape, jnp.float32)
        value = jnp.zeros(planes.shape[0], jnp.float32)
        if self.architecture.head == "value":
            value = self(planes)
        else:
            points = self(planes).reshape(sensible.shape)
        allowed = jnp.concatenate([sensible, ~sensible.any(1, keepdims=True)], 1)
        return Outputs(jnp.where(allowed, jnp.pad(points, [(0, 0), (0, 1)]), -jnp.inf), value)

    def masked(self, *_: object) -> NoReturn:
        """It has weights for each point, so it refuses games of mixed sizes."""
        raise ValueError(
            "the network is for {}x{}, not mixed sizes".format(*self.architecture.size)
        )


def with_colour(state: State) -> Array:
    """The 49 planes of one game."""
    colour = jnp.broadcast_to(to_play(state) == BLACK, (*state.rules.size, 1))
    return jnp.concatenate([alphago_planes(state), colour], -1)
