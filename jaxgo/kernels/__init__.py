"""Running a function of a batch as one kernel, with a game in each thread's registers.

The rules treat every game of a batch alike, and all their other axes are small and static. So
there is no second copy of them here. `unrolling` traces a function for one game and unrolls it into
a `program` over single words, and `pallas` runs that program on a GPU or a TPU.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo.go.bitboard import Grid

_MOST_WORDS = 12  # A 19x19 board already fills a thread's registers.


def are_on() -> bool:
    """What `JAXGO_KERNELS` asks for. Unset, it means off, until the kernels have run on a card."""
    setting = os.environ.get("JAXGO_KERNELS", "").strip().lower() or "off"
    if setting not in ("on", "off"):
        raise ValueError(f"JAXGO_KERNELS must be on or off, not {setting!r}")
    return setting == "on"


def fits(grid: Grid, *arguments: Any) -> bool:
    """Whether a kernel can serve. Pallas cannot where `shard_map` checks how its arrays vary."""
    is_checked = any(jax.typeof(x).manual_axis_type.varying for x in jax.tree.leaves(arguments))
    return grid.words <= _MOST_WORDS and not is_checked


def as_kernel(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, bit for bit.

    Every array holds integers or flags, with the batch axis last. A game's result must not depend
    on the other games, nor on how long a loop goes on for their sake.
    """
    from jaxgo.kernels import pallas
    from jaxgo.kernels.unrolling import unroll

    leaves = jax.tree.leaves(arguments)
    lanes = leaves[0].shape[-1]
    one_game = jax.tree.map(lambda x: jax.ShapeDtypeStruct((*x.shape[:-1], 1), x.dtype), arguments)
    with jax.enable_x64(False):  # or loops would count in 64 bits
        program, shapes = unroll(function, one_game)
    words = jnp.concatenate([_as_words(leaf).reshape(-1, lanes) for leaf in leaves])

    def on_host(words: Array) -> Array:
        shape = jax.ShapeDtypeStruct((len(program.results), lanes), jnp.int32)
        return jax.pure_callback(program.with_numpy, shape, words, vmap_method="sequential")

    on = {"cuda": pallas.on_gpu, "tpu": pallas.on_tpu}
    runners = {platform: functools.partial(run, program) for platform, run in on.items()}
    with jax.enable_x64(False):
        results = lax.platform_dependent(words, default=on_host, **runners)

    layout, shapes = jax.tree.structure(shapes), jax.tree.leaves(shapes)
    parts = jnp.split(results, np.cumsum([shape.size for shape in shapes])[:-1])
    pairs = zip(parts, shapes, strict=True)
    arrays = [part.reshape(*like.shape[:-1], lanes).astype(like.dtype) for part, like in pairs]
    return jax.tree.unflatten(layout, arrays)


def _as_words(values: Array) -> Array:
    return -values.astype(jnp.int32) if values.dtype == bool else values.astype(jnp.int32)
