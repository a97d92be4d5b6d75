"""3x3 convolutions by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), for a CPU.

The board is cut into tiles of 4x4 points. With its border a tile is 6x6, and in the right basis
the convolution treats each of those 36 numbers apart. That leaves a quarter of the products.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo._compiling import LARGE_BOARD

_TILE, _SPAN = 4, 6
_FEWEST_CHANNELS = 48
# The paper's B^T, G and A^T, which interpolate at 0, 1, -1, 2, -2 and infinity.
_OF_PLANES = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_OF_KERNEL = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_BACK = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)
_OF_KERNELS = np.kron(_OF_KERNEL, _OF_KERNEL).astype(np.float32)


def pays(planes: Array, kernel: Array) -> bool:
    """Whether the products saved outweigh the changes of basis. Half precision is too coarse."""
    (_, rows, cols, _), (side, _, *channels) = planes.shape, kernel.shape
    is_large = rows * cols >= LARGE_BOARD and min(channels) >= _FEWEST_CHANNELS
    return is_large and side == 3 and planes.dtype == kernel.dtype == jnp.float32


@jax.jit
def convolve(planes: Array, kernel: Array) -> Array:
    """`[batch, rows, cols, in]` with `[3, 3, in, out]`, padded with zeros."""
    batch, rows, cols, _ = planes.shape
    tiles = _tiles(planes)
    weights = (_OF_KERNELS @ kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])
    products = tiles.reshape(_SPAN**2, -1, tiles.shape[-1]) @ weights
    products = products.reshape(*tiles.shape[:-1], -1)
    lines = _combined(_BACK, [products[:, i] for i in range(_SPAN)], 4)
    points = _combined(_BACK, [lines[i] for i in range(_SPAN)], 2)
    return points.reshape(batch, _TILE * tiles.shape[3], -1, kernel.shape[3])[:, :rows, :cols]


def _tiles(planes: Array) -> Array:
    """`[6, 6, batch, tiles down, tiles across, channels]`, in the new basis."""
    borders = [(1, 1 + -length % _TILE) for length in planes.shape[1:3]]
    x = jnp.pad(planes, [(0, 0), *borders, (0, 0)])
    for axis, place in ((1, 0), (3, 1)):
        last = x.shape[axis] - _SPAN
        points = [lax.slice_in_dim(x, i, i + last + 1, _TILE, axis) for i in range(_SPAN)]
        x = _combined(_OF_PLANES, points, place)
    return x


def _combined(matrix: np.ndarray, vectors: Sequence[Array], axis: int) -> Array:
    """The matrix times the vectors, with no product by 0 or 1."""
    rows = []
    for row in matrix.tolist():
        first, *others = (x if n == 1 else n * x for n, x in zip(row, vectors, strict=True) if n)
        rows.append(sum(others, first))
    return jnp.stack(rows, axis)
