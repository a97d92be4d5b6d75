"""A convolution that is fast on a CPU, as is its gradient inside a loop.

JAX writes a convolution's gradient with permuted axes. Inside `scan`, XLA runs those on a slow
path, some 25 times slower. Transposing the operands instead keeps all three on the fast one.
"""

from typing import Any

import jax
from flax import nnx
from jax import Array, lax
from jaxtyping import Float

from jaxgo.nets import winograd


def board_conv(
    inputs: int, outputs: int, rngs: nnx.Rngs, gain: float = 2.0, side: int = 3
) -> nnx.Conv:
    """A layer that keeps the board's shape, with initial variance `gain` / fan-in."""
    return nnx.Conv(
        inputs,
        outputs,
        (side, side),
        kernel_init=nnx.initializers.variance_scaling(gain, "fan_in", "normal"),
        conv_general_dilated=_for_flax,
        rngs=rngs,
    )


def _for_flax(planes: Array, kernel: Array, *_: Any, **__: Any) -> Array:
    return convolve(planes, kernel)


def _plain(planes: Array, kernel: Array, reach: int | None = None) -> Array:
    reach = kernel.shape[0] // 2 if reach is None else reach
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        planes, kernel, (1, 1), [(reach, reach)] * 2, dimension_numbers=layout
    )


def _forward(planes: Array, kernel: Array) -> Array:
    if not winograd.pays(planes, kernel):
        return _plain(planes, kernel)
    return lax.platform_dependent(planes, kernel, cpu=winograd.convolve, default=_plain)


@jax.custom_vjp
def convolve(
    planes: Float[Array, "batch rows cols planes"], kernel: Float[Array, "side side planes out"]
) -> Float[Array, "batch rows cols out"]:
    """`[batch, rows, cols, in]` with an odd square kernel `[k, k, in, out]`, padded with zeros."""
    return _forward(planes, kernel)


def _cpu_gradients(planes: Array, kernel: Array, change: Array) -> tuple[Array, Array]:
    of_planes = _forward(change, kernel[::-1, ::-1].swapaxes(2, 3))
    of_kernel = _plain(planes.swapaxes(0, 3), change.transpose(1, 2, 0, 3), kernel.shape[0] // 2)
    return of_planes, of_kernel.transpose(1, 2, 0, 3)


def _usual_gradients(planes: Array, kernel: Array, change: Array) -> tuple[Array, Array]:
    return jax.vjp(_plain, planes, kernel)[1](change)


def _backward(saved: tuple[Array, Array], change: Array) -> tuple[Array, Array]:
    return lax.platform_dependent(*saved, change, cpu=_cpu_gradients, default=_usual_gradients)


convolve.defvjp(lambda planes, kernel: (_forward(planes, kernel), (planes, kernel)), _backward)
