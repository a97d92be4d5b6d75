"""Running a function of a batch as one kernel, with a game in each thread's registers.

The rules treat every game of a batch alike, and all their other axes are small and static. So
there is no second copy of them here. `unrolling` traces a function for one game and unrolls it into
a `program` over single words. `ptx` writes that out for an NVIDIA card, and `tpu` for a TPU.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from jaxgo.kernels import primitive, self_test
from jaxgo.kernels.kernel import Kernel, Signature, with_batch
from jaxgo.kernels.primitive import export_for_here
from jaxgo.kernels.setting import are_on, are_unrolling, asked, using
from jaxgo.kernels.unrolling import look_up

__all__ = [
    "are_on",
    "are_unrolling",
    "as_kernel",
    "asked",
    "either",
    "export_for_here",
    "fit",
    "hold",
    "look_up",
    "using",
]

_MOST_WORDS = 12  # A 19x19 board already fills a thread's registers.


def hold(words: int) -> bool:
    """Whether a board of so many words is small enough for a kernel."""
    return words <= _MOST_WORDS


def fit(words: int, *arguments: Any) -> bool:
    """Whether kernels are on, and can serve a board of so many words with these arrays.

    On a mesh they can inside a `shard_map`, which gives each device its own games.
    """
    meshes = (jax.typeof(x).sharding.mesh for x in jax.tree.leaves(arguments))
    is_spread = any(x.explicit_axes or (x.size > 1 and not x.are_all_axes_manual) for x in meshes)
    return hold(words) and not is_spread and are_on()


def either(for_kernels: Callable[..., Any], for_xla: Callable[..., Any], *arguments: Any) -> Any:
    """For an algorithm that suits only a kernel. Lowering chooses, and XLA drops the other."""
    if asked() == "on":
        return for_kernels(*arguments)
    return jax.lax.cond(primitive.will_run(), for_kernels, for_xla, *arguments)


def as_kernel(
    function: Callable[..., Any], *arguments: Any, axis: int = -1, table: Array | None = None
) -> Any:
    """`function(*arguments)`, bit for bit.

    A game's result must not depend on the other games, nor on how long a loop goes on for their
    sake. Only integers and flags can be computed with.

    Args:
        function: Written for a batch. It may be a `functools.partial` of hashable arguments.
        arguments: Pytrees of arrays.
        axis: The batch's axis, 0 or -1, in the arguments and in the results.
        table: Words, `[batch, ...]`, that stay in memory. The function then takes two more
            arguments, which `look_up` alone may read: the games' numbers, and the table.
    """
    leaves, layout = jax.tree.flatten(arguments)
    tables = [] if table is None else [table]
    static: tuple[Any, ...] = ()
    if isinstance(function, functools.partial) and not function.keywords:
        static, function = function.args, function.func  # No partial equals another.
    likes = tuple(with_batch(x, axis, 1) for x in leaves)
    signature = Signature(
        function, static, layout, likes, axis, tuple(with_batch(x, 0, 1) for x in tables)
    )
    is_asked_for = asked() == "on"
    if (kernel := _kernel(signature, is_asked_for)) is None:
        with using("off"):
            return signature.call(leaves, *tables)
    arrays = [*(leaves[at] for at in kernel.used), *tables]
    return kernel.results(leaves, primitive.run(kernel, arrays, anywhere=is_asked_for))


@functools.lru_cache(64)
def _kernel(signature: Signature, is_asked_for: bool) -> Kernel | None:
    try:
        return Kernel(signature)
    except Exception as error:  # A newer JAX may trace the rules into operations unknown here.
        if is_asked_for:
            raise
        self_test.fall_back(f"{type(error).__name__}: {error}")
        return None
