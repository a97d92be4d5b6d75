"""3x3 convolutions by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), for a CPU.

The board is cut into tiles of 4x4 points. With its border a tile is 6x6, and in the right basis
the convolution treats each of those 36 numbers apart. That leaves a quarter of the products.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo.go.batching import stage

_TILE, _SPAN = 4, 6
_FEWEST_POINTS, _FEWEST_CHANNELS = 150, 48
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
    is_large = rows * cols >= _FEWEST_POINTS and min(channels) >= _FEWEST_CHANNELS
    return is_large and side == 3 and planes.dtype == kernel.dtype == jnp.float32


@jax.jit
def convolve(planes: Array, kernel: Array) -> Array:
    """`[batch, rows, cols, in]` with `[3, 3, in, out]`, padded with zeros."""
    batch, rows, cols, _ = planes.shape
    tiles = _tiles(planes)
    weights = (_OF_KERNELS @ kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])
    products = tiles.reshape(_SPAN**2, -1, tiles.shape[-1]) @ weights
    products = products.reshape(*tiles.shape[:-1], -1)
    points = _back(_back(products, 1, 4), 0, 2)
    return points.reshape(batch, _TILE * tiles.shape[3], -1, kernel.shape[3])[:, :rows, :cols]


def _tiles(planes: Array) -> Array:
    """`[6, 6, batch, tiles down, tiles across, channels]`, in the new basis."""
    borders = [(1, 1 + -length % _TILE) for length in planes.shape[1:3]]
    x = jnp.pad(planes, [(0, 0), *borders, (0, 0)])
    return _forth(_forth(x, 1, 0), 3, 1)


def _forth(x: Array, axis: int, place: int) -> Array:
    def points(x: Array) -> list[Array]:
        last = x.shape[axis] - _SPAN
        return [lax.slice_in_dim(x, i, i + last + 1, _TILE, axis) for i in range(_SPAN)]

    return stage(lambda x: _combined(_OF_PLANES, points(x), place))(x)


def _back(x: Array, axis: int, place: int) -> Array:
    return stage(lambda x: _combined(_BACK, jnp.unstack(x, axis=axis), place))(x)


def _combined(matrix: np.ndarray, vectors: Sequence[Array], axis: int) -> Array:
    """The matrix times the vectors. Leaving out its zeros would take a `stack`, which is slower."""
    others = [each for each in range(vectors[0].ndim + 1) if each != axis]
    first, *rest = (
        np.expand_dims(column.astype(np.float32), others) * jnp.expand_dims(vector, axis)
        for column, vector in zip(matrix.T, vectors, strict=True)
    )
    return sum(rest, first)
