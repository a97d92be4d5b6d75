"""The residual network. It is fully convolutional, so one set of weights runs on any board."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
from flax import nnx
from jax import Array, lax
from jaxtyping import Bool, Shaped

from jaxgo.features import go_planes, observe, tactical_planes
from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.nets.alphago import with_colour
from jaxgo.nets.conv import board_conv
from jaxgo.nets.isotropic import IsotropicConv
from jaxgo.nets.protocol import Outputs

_Conv = Callable[[int, int, nnx.Rngs, float], Any]  # (inputs, outputs, rngs, gain) -> a layer
# name -> (the function that makes them, how many there are)
PLANES: dict[str, tuple[Callable[[State], Array], int]] = {
    "go": (go_planes, 16),
    "tactical": (tactical_planes, 36),
    "zero": (observe, 17),
    "alphago": (with_colour, 49),
}
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": nnx.relu,
    "hard_swish": lambda x: x * jnp.clip(x / 4 + 0.5, 0, 1),
}
Planes = Literal["go", "tactical", "zero", "alphago"]
Activation = Literal["relu", "hard_swish"]


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The shape of a `Network`.

    Attributes:
        size: The board that it is trained on.
        blocks: Residual blocks, of two 3x3 layers each.
        channels: The width of each layer.
        planes: The input: "go" is `features.go_planes`, "tactical" is `features.tactical_planes`,
            "zero" is `observe`, and "alphago" is `features.alphago_planes` with the mover's colour.
        pooling: Whether every second block sees the whole board, through global pooling.
        isotropic: Whether a layer has one matrix for a point, one for its four neighbours and one
            for its four diagonals. The network then gives the same under every symmetry.
        activation: "relu", or "hard_swish", which is a ReLU with a parabola from -2 to 2.
    """

    size: tuple[int, int] = (9, 9)
    blocks: int = 6
    channels: int = 32
    planes: Planes = "go"
    pooling: bool = True
    isotropic: bool = False
    activation: Activation = "relu"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", Rules(self.size).size)
        for name, most in (("blocks", 256), ("channels", 4096)):
            value = getattr(self, name)
            if not isinstance(value, int) or not 1 <= value <= most:
                raise ValueError(f"{name} must be a whole number from 1 to {most}, not {value!r}")
        for name, known in (("planes", PLANES), ("activation", ACTIVATIONS)):
            if (value := getattr(self, name)) not in tuple(known):
                raise ValueError(f"{name} must be one of {', '.join(known)}; not {value!r}")


class Network(nnx.Module):
    """Maps planes `[batch, rows, cols, planes]` to `Outputs`.

    It has no normalisation, and so no state and no training mode: blocks start small instead.

    Attributes:
        largest_komi: The largest komi that it learned from, for either colour. An evaluator shows
            it no larger one. It is saved with the weights.
    """

    largest_komi: float = math.inf

    def __init__(self, architecture: Architecture, *, rngs: nnx.Rngs) -> None:
        self.architecture = architecture
        width, blocks = architecture.channels, architecture.blocks
        conv: _Conv = IsotropicConv if architecture.isotropic else board_conv
        self.stem = conv(PLANES[architecture.planes][1], width, rngs, 2.0)
        self.blocks = nnx.List(
            [
                _Block(conv, width, blocks, architecture.pooling and i % 2 == 1, rngs)
                for i in range(blocks)
            ]
        )
        small = nnx.initializers.variance_scaling(0.01, "fan_in", "normal")
        self.summary = nnx.Linear(2 * width, 2 * width, rngs=rngs)
        self.board_head = nnx.Linear(2 * width, 4, kernel_init=small, rngs=rngs)
        self.point_head = nnx.Linear(width, 3, kernel_init=small, rngs=rngs)

    def features(self, state: State) -> Shaped[Array, "rows cols planes"]:
        """One game's planes."""
        return PLANES[self.architecture.planes][0](state)

    def __call__(self, planes: Shaped[Array, "batch rows cols planes"]) -> Outputs:
        return self.masked(planes, None)

    def masked(
        self,
        planes: Shaped[Array, "batch rows cols planes"],
        on_board: Bool[Array, "batch rows cols"] | None,
    ) -> Outputs:
        """For games of mixed sizes: each gets what it would on a board of its own."""
        activation = ACTIVATIONS[self.architecture.activation]
        trunk = self.stem(planes.astype(self.stem.kernel.dtype))
        for block in self.blocks:
            trunk = block(trunk, activation, on_board)
        trunk = activation(_inside(trunk, on_board))
        whole = self.board_head(activation(self.summary(_pool(trunk, on_board))))
        whole = whole.astype(jnp.float32)
        points = self.point_head(trunk).astype(jnp.float32)

        def logits(head: int) -> Array:
            return jnp.concatenate(
                [points[..., head].reshape(planes.shape[0], -1), whole[:, head, None]], 1
            )

        return Outputs(logits(0), whole[:, 2], points[..., 2], whole[:, 3], logits(1))


class _Block(nnx.Module):
    def __init__(self, conv: _Conv, width: int, depth: int, pooling: bool, rngs: nnx.Rngs) -> None:
        self.first = conv(width, width, rngs, 2.0)
        self.second = conv(width, width, rngs, 0.5 / depth)
        self.pooled = nnx.Linear(2 * width, width, rngs=rngs) if pooling else None

    def __call__(
        self, trunk: Array, activation: Callable[[Array], Array], on_board: Array | None
    ) -> Array:
        active = activation(_inside(trunk, on_board))
        hidden = self.first(active)
        if self.pooled is not None:
            hidden += self.pooled(_pool(active, on_board))[:, None, None]
        return trunk + self.second(activation(_inside(hidden, on_board)))


def _inside(planes: Array, on_board: Array | None) -> Array:
    """Points off the board stay 0, as a convolution's padding is."""
    return planes if on_board is None else jnp.where(on_board[..., None], planes, 0)


def _pool(planes: Array, on_board: Array | None) -> Array:
    """The mean, and the maximum with 0, of planes that are 0 off the board."""
    points = (
        math.prod(planes.shape[1:3])
        if on_board is None
        else on_board.sum((1, 2), "float32")[:, None]
    )
    total = planes.sum((1, 2), jnp.promote_types(planes.dtype, jnp.float32))
    # Kept apart from what follows, both come from the activation's pass over the planes on a GPU.
    total, largest = lax.optimization_barrier((total, planes.max((1, 2), initial=0)))
    return jnp.concatenate([(total / points).astype(planes.dtype), largest], -1)
