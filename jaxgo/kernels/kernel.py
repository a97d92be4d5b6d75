"""A function with its unrolled program, and the ways to run one or the other on arrays."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo.kernels import cuda
from jaxgo.kernels.program import Program
from jaxgo.kernels.ptx import Matrix
from jaxgo.kernels.setting import UNROLLING, using
from jaxgo.kernels.unrolling import unroll


def with_batch(values: Any, axis: int, size: int) -> jax.ShapeDtypeStruct:
    shape = list(values.shape)
    shape[axis] = size
    return jax.ShapeDtypeStruct(tuple(shape), values.dtype)


@dataclasses.dataclass(frozen=True)
class Signature:
    """A function, and the shapes of its arrays for one game."""

    function: Callable[..., Any]
    static: tuple[Any, ...]  # its first arguments
    layout: Any
    likes: tuple[jax.ShapeDtypeStruct, ...]
    axis: int
    table: tuple[jax.ShapeDtypeStruct, ...]  # one or none

    def call(self, leaves: Sequence[Array], *table: Array) -> Any:
        past = [jnp.arange(len(table[0]), dtype=jnp.int32), *table] if table else []
        return self.function(*self.static, *jax.tree.unflatten(self.layout, leaves), *past)


class Kernel:
    """Each way to run it takes the `used` leaves and then any table, and gives those `computed`."""

    def __init__(self, signature: Signature) -> None:
        self._signature, self.axis, count = signature, signature.axis, len(signature.likes)
        with jax.enable_x64(False), using(UNROLLING):  # Loops would count in 64 bits.
            self._program, self.used, shapes, self._sources = unroll(
                lambda *x: signature.call(x[:count], *x[count:]), signature.likes, *signature.table
            )
        likes, self._layout = jax.tree.flatten(shapes)
        self.computed = self._only_computed(likes)
        self.has_table = bool(signature.table)

    def __repr__(self) -> str:
        return getattr(self._signature.function, "__name__", "kernel")

    def results(self, leaves: Sequence[Array], computed: Sequence[Array]) -> Any:
        """The function's results, of which some are its arguments."""
        found = iter(computed)
        results = [next(found) if source is None else leaves[source] for source in self._sources]
        return jax.tree.unflatten(self._layout, results)

    def with_xla(self, *arrays: Array) -> list[Array]:
        used, table, lanes = self._parted(arrays)
        shapes = (with_batch(like, self.axis, lanes) for like in self._signature.likes)
        given = dict(zip(self.used, used, strict=True))
        leaves = [given.get(at, jnp.zeros(x.shape, x.dtype)) for at, x in enumerate(shapes)]
        with using("off"):
            found = jax.tree.leaves(self._signature.call(leaves, *table))
        return self._shaped(self._only_computed(found), lanes)

    def on_card(self, *arrays: Array) -> list[Array]:
        used, table, lanes = self._parted(arrays)
        # From a copy, so that in a caller's loop the results can go where the arguments were.
        shape = (lanes, -1) if self.axis == 0 else (-1, lanes)
        words = jnp.concatenate([_as_words(x).reshape(shape) for x in used], 1 + self.axis)
        results = [Matrix(x.size, _as_stored(x.dtype), self.axis) for x in self.computed]
        return self._shaped(cuda.run(self._program, results, self.axis, words, *table), lanes)

    def on_tpu(self, *arrays: Array) -> list[Array]:
        from jaxgo.kernels import tpu  # Pallas is slow to import.

        return self.with_xla(*arrays) if self.has_table else self._by_rows(tpu.run, arrays)

    def on_host(self, *arrays: Array) -> list[Array]:
        return self._by_rows(_with_numpy, arrays)

    def _by_rows(self, run: Callable[..., Array], arrays: Sequence[Array]) -> list[Array]:
        used, table, lanes = self._parted(arrays)
        rows = [_as_words(jnp.moveaxis(x, self.axis, -1)).reshape(-1, lanes) for x in used]
        with jax.enable_x64(False):
            words = run(self._program, jnp.concatenate(rows), *table)
        parts = jnp.split(words, np.cumsum([like.size for like in self.computed])[:-1])
        return self._shaped([jnp.moveaxis(x, -1, self.axis) for x in parts], lanes)

    def _parted(self, arrays: Sequence[Array]) -> tuple[Sequence[Array], Sequence[Array], int]:
        return arrays[: len(self.used)], arrays[len(self.used) :], arrays[0].shape[self.axis]

    def _only_computed(self, results: Sequence[Any]) -> list[Any]:
        return [x for x, source in zip(results, self._sources, strict=True) if source is None]

    def _shaped(self, found: Sequence[Array], lanes: int) -> list[Array]:
        return [
            x.reshape(with_batch(like, self.axis, lanes).shape).astype(like.dtype)
            for x, like in zip(found, self.computed, strict=True)
        ]


def _with_numpy(program: Program, words: Array, *table: Array) -> Array:
    # `pure_callback` would copy large arguments on the threads that the devices hold, and hang.
    from jax.experimental.buffer_callback import buffer_callback

    def fill(_: Any, results: Any, *buffers: Any) -> None:
        np.asarray(results)[...] = program.with_numpy(*buffers)

    shape = jax.ShapeDtypeStruct((len(program.results), words.shape[1]), jnp.int32)
    return buffer_callback(fill, shape)(words, *table)


def _as_words(values: Array) -> Array:
    return -values.astype(jnp.int32) if values.dtype == bool else values.astype(jnp.int32)


def _as_stored(dtype: np.dtype) -> np.dtype:
    """The result's own type where a kernel can store that, since converting takes a launch."""
    if dtype in (np.int8, np.uint32):
        return dtype
    return np.dtype(np.int8 if dtype.kind == "b" else np.int32)
