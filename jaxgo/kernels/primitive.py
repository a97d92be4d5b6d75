"""A `Kernel` as one operation of JAX's, so that the way to run it is chosen when it is lowered.

Only then is it known which platform the program is for, whether XLA is to divide it among devices,
and whether it is being exported. Only the chosen way is traced.
"""

import contextvars
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap
from jax.extend import core
from jax.interpreters import mlir
from jax.sharding import PartitionSpec

from jaxgo.kernels import cuda
from jaxgo.kernels.kernel import Kernel, with_batch

_primitive = core.Primitive("jaxgo_kernel")
_primitive.multiple_results = True
_will_run = core.Primitive("jaxgo_kernels_run")
_is_for_this_jax = contextvars.ContextVar("is_for_this_jax", default=False)


def run(kernel: Kernel, arrays: Sequence[Array], anywhere: bool) -> list[Array]:
    """The computed results. Without `anywhere`, only NVIDIA's cards run the kernel's program."""
    call = custom_vmap(lambda *arrays: _primitive.bind(*arrays, kernel=kernel, anywhere=anywhere))
    axes = [kernel.axis] * len(kernel.used) + [0] * kernel.has_table

    @call.def_vmap
    def as_more_lanes(size: int, mapped: Sequence[bool], *arrays: Array) -> tuple[Any, Any]:
        def merged(x: Array, is_mapped: bool, axis: int) -> Array:
            x = x if is_mapped else jnp.broadcast_to(x, (size, *x.shape))
            return jax.lax.collapse(x, 0, 2) if axis == 0 else _merged_last(x)

        def parted(x: Array) -> Array:
            if kernel.axis == 0:
                return x.reshape(size, lanes, *x.shape[1:])
            return jnp.moveaxis(x.reshape(*x.shape[:-1], size, lanes), -2, 0)

        lanes = arrays[0].shape[int(mapped[0]) if kernel.axis == 0 else -1]
        results = [parted(x) for x in call(*map(merged, arrays, mapped, axes))]
        return results, [True] * len(results)

    return call(*arrays)


def will_run() -> Array:
    """A flag that becomes a constant at lowering: whether kernels run there, unasked."""
    return jax.jit(_will_run.bind)()


def export_for_here(function: Any, *shapes: Any) -> jax.export.Exported:
    """`jax.export` with the kernels left in, for a cache that only this release of JAX reads."""
    allowed = [jax.export.DisabledSafetyCheck.custom_call(cuda.TARGET)]
    before = _is_for_this_jax.set(True)
    try:
        return jax.export.export(function, disabled_checks=allowed)(*shapes)
    finally:
        _is_for_this_jax.reset(before)


def _merged_last(values: Array) -> Array:
    return jax.lax.collapse(jnp.moveaxis(values, 0, -2), values.ndim - 2)


@_primitive.def_abstract_eval
def _result_types(*given: Any, kernel: Kernel, anywhere: bool) -> list[Any]:
    """Under `shard_map`, each result varies along every axis that an argument does."""
    first, lanes = given[0], given[0].shape[kernel.axis]
    varying = frozenset().union(*(x.manual_axis_type.varying for x in given))
    common = {
        "weak_type": False,
        "sharding": first.sharding.update(spec=PartitionSpec()),
        "manual_axis_type": first.manual_axis_type.update(varying=varying),
    }
    likes = (with_batch(like, kernel.axis, lanes) for like in kernel.computed)
    return [first.update(shape=like.shape, dtype=like.dtype, **common) for like in likes]


@functools.partial(jax.jit, static_argnames=("kernel", "anywhere"))
def _compiled(*arrays: Array, kernel: Kernel, anywhere: bool) -> Any:
    return _primitive.bind(*arrays, kernel=kernel, anywhere=anywhere)


@_primitive.def_impl
def _at_once(*arrays: Array, **options: Any) -> Any:
    with jax.disable_jit(False):
        return _compiled(*arrays, **options)


def _lowered(context: Any, *values: Any, kernel: Kernel, anywhere: bool) -> Any:
    lanes = context.avals_in[0].shape[kernel.axis]
    if not lanes:  # A card refuses a launch of no blocks.
        return mlir.lower_fun(lambda *_: [jnp.zeros(x.shape, x.dtype) for x in context.avals_out])(
            context, *values
        )
    way = getattr(kernel, _way(context.module_context, anywhere))
    return mlir.lower_fun(way)(context, *values)


def _lowered_flag(context: Any) -> Any:
    return mlir.lower_fun(lambda: [_way(context.module_context, False) != "with_xla"])(context)


def _way(module: Any, anywhere: bool) -> str:
    """The method of `Kernel` that serves."""
    # JAX exports only the calls that XLA promises to keep.
    must_last = module.lowering_parameters.for_export and not _is_for_this_jax.get()
    if must_last or len(module.platforms) > 1 or _is_divided(module):
        return "with_xla"
    if module.platforms[0] == cuda.PLATFORM:
        return "on_card"
    others = {"tpu": "on_tpu", "cpu": "on_host"} if anywhere else {}
    return others.get(module.platforms[0], "with_xla")


def _is_divided(module: Any) -> bool:
    """XLA cannot divide a kernel among devices: it would run all of it on each."""
    axes = module.axis_context
    if not hasattr(axes, "manual_axes"):
        return axes.num_devices > 1
    return any(size > 1 for name, size in axes.mesh.shape.items() if name not in axes.manual_axes)


mlir.register_lowering(_primitive, _lowered)
mlir.register_lowering(_will_run, _lowered_flag)
_will_run.def_abstract_eval(lambda: jax.core.ShapedArray((), bool))
