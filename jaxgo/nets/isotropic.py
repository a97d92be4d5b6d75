"""A 3x3 layer that treats all directions alike, as the rules of Go do.

    2 1 2
    1 0 1     It has one matrix for each of these rings.
    2 1 2

So it learns a shape in all eight orientations at once, and a CPU, which sums each ring first,
needs a third of the products.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array, lax
from jaxtyping import Float

from jaxgo.nets.conv import convolve

_RINGS = np.array([[2, 1, 2], [1, 0, 1], [2, 1, 2]])
_SHARES = np.array([1, 0.5, 0.5], np.float32)  # A sum of four then varies as much as one point.


class IsotropicConv(nnx.Module):
    """Keeps the board's shape. Its initial variance is `gain` / fan-in."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs, gain: float = 2.0) -> None:
        draw = nnx.initializers.variance_scaling(gain, "fan_in", "normal")
        self.kernel = nnx.Param(draw(rngs.params(), (3, inputs, outputs), jnp.float32))
        self.bias = nnx.Param(jnp.zeros(outputs, jnp.float32))

    def __call__(self, planes: Float[Array, "batch rows cols planes"]) -> Array:
        kernel, bias = self.kernel[...], self.bias[...]
        kernel = (kernel * _SHARES[:, None, None].astype(kernel.dtype)).astype(planes.dtype)
        found = lax.platform_dependent(planes, kernel, cpu=by_rings, default=as_convolution)
        return found + bias[None, None, None]


def as_convolution(planes: Array, kernel: Array) -> Array:
    """For an accelerator, where products are cheap beside passes over memory."""
    return convolve(planes, kernel[_RINGS])


def _rings(planes: Array) -> list[Array]:
    (_, rows, cols, _), padded = planes.shape, jnp.pad(planes, [(0, 0), (1, 1), (1, 1), (0, 0)])

    def ring(number: int) -> Array:
        first, *rest = (
            padded[:, row : row + rows, col : col + cols]
            for row, col in np.argwhere(number == _RINGS).tolist()
        )
        return sum(rest, first)

    return [each.reshape(-1, planes.shape[3]) for each in (planes, ring(1), ring(2))]


def _forward(planes: Array, kernel: Array) -> tuple[Array, tuple[list[Array], Array]]:
    point, sides, corners = rings = _rings(planes)
    found = point @ kernel[0] + sides @ kernel[1] + corners @ kernel[2]
    return found.reshape(*planes.shape[:3], -1), (rings, kernel)


@jax.custom_vjp
def by_rings(planes: Array, kernel: Array) -> Array:
    """`[batch, rows, cols, in]` with `[3, in, out]`, padded with zeros."""
    return _forward(planes, kernel)[0]


def _backward(saved: tuple[list[Array], Array], change: Array) -> tuple[Array, Array]:
    # A ring is its own mirror image, so the same sums serve. JAX would pad each of eight slices.
    rings, kernel = saved
    flat = change.reshape(-1, change.shape[3])
    return by_rings(change, kernel.swapaxes(1, 2)), jnp.stack([ring.T @ flat for ring in rings])


by_rings.defvjp(_forward, _backward)
