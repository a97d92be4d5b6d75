"""How code written for a whole batch passes for a function of one game.

`vmap` alone would put the batch first, where a CPU cannot vectorise over a dozen words, and it
would turn every rare branch into work for all games. So the rules are written for a batch, and
`per_game` hands them whatever batch the caller's `vmap`s add up to.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata

from jaxgo.go.sharding import is_spread, mesh_of, on_each_device

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_CHUNK = 544  # a power of two would crowd the same sets of the cache
_LARGE = 1 << 14
_in_one_function = jax.make_user_context(False)


def per_game(batched: Function) -> Function:
    """Turn a function whose arrays all lead with a batch axis into a function of one game."""
    merging = custom_vmap(functools.wraps(batched)(lambda *args: on_each_device(batched, *args)))

    @merging.def_vmap
    def merge(size: int, mapped: list[Any], *args: Any) -> tuple[Any, Any]:
        def spread(is_mapped: bool, x: jax.Array) -> jax.Array:
            return x if is_mapped else jnp.broadcast_to(x, (size, *x.shape))

        args = jax.tree.map(spread, tuple(mapped), args)
        inner = jax.tree.leaves(args)[0].shape[1]
        result = merging(*jax.tree.map(lambda x: x.reshape(size * inner, *x.shape[2:]), args))
        result = jax.tree.map(lambda x: x.reshape(size, inner, *x.shape[1:]), result)
        return result, jax.tree.map(lambda _: True, result)

    @functools.wraps(batched)
    def one_game(*args: Any) -> Any:
        return jax.tree.map(lambda x: x[0], merging(*jax.tree.map(lambda x: x[None], args)))

    return cast(Function, jax.jit(one_game))


def on_own_device(function: Function) -> Function:
    """On a mesh, have each device map a function of one game over its own games.

    Under a plain `vmap` its loops would make the devices talk, and Explicit axes refuse it.
    """

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        mesh = mesh_of((args, options))
        if not mesh.explicit_axes and (mesh.size <= 1 or mesh.manual_axes):
            return function(*args, **options)
        arrays = {name: x for name, x in options.items() if not isinstance(x, int)}
        one_game = jax.vmap(lambda args, arrays: function(*args, **options | arrays))
        return per_game(one_game)(args, arrays)

    return cast(Function, call)


def in_chunks(function: Callable[..., Any], batch: tuple[Any, ...], *shared: Any) -> Any:
    """`function(*batch, *shared)`. A CPU takes a large batch in parts that stay in its cache."""
    size = len(jax.tree.leaves(batch)[0])
    if size < _LARGE or is_spread(batch):
        return function(*batch, *shared)

    def by_parts(*batch: Any) -> Any:
        leaves, layout = jax.tree.flatten(batch)
        likes, results = jax.tree.flatten(jax.eval_shape(function, *batch, *shared))
        # The leading results that are shaped as the leading arguments take their places.
        alike = (
            x.shape == y.shape and x.dtype == y.dtype for x, y in zip(leaves, likes, strict=False)
        )
        reused = sum(itertools.takewhile(bool, alike))

        def rows(wholes: list[jax.Array], start: jax.Array) -> list[jax.Array]:
            return [lax.dynamic_slice_in_dim(whole, start, _CHUNK) for whole in wholes]

        def part(number: jax.Array, wholes: list[jax.Array]) -> list[jax.Array]:
            # The last part reaches back into the one before, whose results it must leave alone.
            start = jnp.minimum(number * np.uint32(_CHUNK), np.uint32(size - _CHUNK))
            is_new = start + np.arange(_CHUNK, dtype=np.uint32) >= number * np.uint32(_CHUNK)
            taken = stage(rows)([*wholes[:reused], *map(_flat, leaves[reused:])], start)
            given = (x.reshape(_CHUNK, *y.shape[1:]) for x, y in zip(taken, leaves, strict=True))
            found = jax.tree.leaves(function(*jax.tree.unflatten(layout, given), *shared))

            def with_part(whole: jax.Array, new: jax.Array, old: jax.Array) -> jax.Array:
                new = jnp.where(is_new.reshape(-1, *[1] * (old.ndim - 1)), _flat(new), old)
                return lax.dynamic_update_slice_in_dim(whole, new, start, 0)

            olds = [*taken[:reused], *stage(rows)(wholes[reused:], start)]
            return list(map(with_part, wholes, found, olds))

        blanks = [jnp.zeros_like(leaves[0], x.dtype, x.shape) for x in likes[reused:]]
        first = [_flat(x) for x in (*leaves[:reused], *blanks)]
        last = lax.fori_loop(np.uint32(0), np.uint32(-(-size // _CHUNK)), part, first)
        shaped = (x.reshape(y.shape) for x, y in zip(last, likes, strict=True))
        return jax.tree.unflatten(results, shaped)

    return lax.platform_dependent(*batch, cpu=by_parts, default=lambda *x: function(*x, *shared))


def _flat(values: jax.Array) -> jax.Array:
    """A CPU copies one long row for each game sooner than many short ones."""
    return values.reshape(len(values), -1) if values.ndim > 2 else values


def stage(function: Function) -> Function:
    """Have a CPU compute the function's results once, and store them.

    XLA counts integer operations as free, so it would fuse the whole move into each of its
    results and compute it many times over. It fuses nothing across a call that it may not inline.
    """

    @jax.jit
    @functools.wraps(function)
    def call(*args: Any) -> Any:
        # Calls within, such as `jnp.where`, would inherit the mark.
        with set_xla_metadata(inlineable="true"):
            return function(*args), np.zeros(0, bool)

    def apart(*args: Any) -> Any:
        with set_xla_metadata(inlineable="false"):
            results = call(*args)
        if len(jax.tree.leaves(results)) == 2:
            # jax 0.10 shares a call with one result among threads, which `one_function` cannot do.
            # The barrier keeps the second, empty result from being dropped.
            results = lax.optimization_barrier(results)
        return results[0]

    @functools.wraps(function)
    def staged(*args: Any) -> Any:
        return lax.platform_dependent(*args, cpu=apart, default=function)

    return cast(Function, staged)


def one_function(function: Callable[..., Result], *args: Any) -> Result:
    """`function(*args)`. A CPU runs all of its stages and loops as one piece of machine code.

    That saves starting each stage, a fifth of a playout's time. But reductions are slow there, and
    it cannot hold a sort, a scatter, `keep_stages`, or anything that looks across the batch.
    """

    @jax.jit
    def call(*args: Any) -> Result:
        with set_xla_metadata(inlineable="true", xla_cpu_small_call="false"):
            return function(*args)

    def whole(*args: Any) -> Result:
        # Where the call is a loop's whole body, XLA wrongly lifts it out, and the loop never ends.
        args = lax.optimization_barrier(args)
        with set_xla_metadata(inlineable="false", xla_cpu_small_call="true"):
            return call(*args)

    with _in_one_function(True):
        return lax.platform_dependent(*args, cpu=whole, default=function)


def in_one_function() -> bool:
    """Whether the code being traced is part of a `one_function`."""
    return _in_one_function.value


def keep_stages(number: jax.Array) -> jax.Array:
    """The same number. Used in a loop, it keeps the stages apart, there and in the loops around.

    The XLA of jax 0.12 compiles a whole loop as one function, at a third of the speed, unless the
    loop holds something like a sort.
    """
    return lax.platform_dependent(
        number, cpu=lambda x: lax.sort(jnp.stack([x, x]))[0], default=lambda x: x
    )


def batch_last(tree: Any) -> Any:
    """Move every array's batch axis from the front to the back."""
    return jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), tree)


def batch_first(tree: Any) -> Any:
    """Move every array's batch axis from the back to the front."""
    return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), tree)
