"""A `Program` as a Pallas kernel. Pallas changes between releases, so all of it is in this file.

Each function maps int32[arguments, lanes] to int32[results, lanes].
"""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl

from jaxgo.kernels.program import Machine, Program

_WARPGROUP = 128  # threads, which stay in a loop together
_TILE = (8, 128)  # a TPU's vector register


def on_gpu(program: Program, words: Array) -> Array:
    from jax.experimental.pallas import mosaic_gpu as plgpu

    layout = plgpu.Layout.WG_STRIDED((_WARPGROUP,), 1)
    # jax 0.10 requires an index, and later releases deprecate it.
    given = inspect.signature(plgpu.load).parameters.get("idx")
    index = [()] if given and given.default is given.empty else []

    def kernel(source: Any, target: Any) -> None:
        lanes = pl.ds(lax.axis_index("block") * _WARPGROUP, _WARPGROUP)
        rows = (source.at[row, lanes] for row in range(len(words)))
        arguments = [plgpu.load(row, *index, layout=layout, optimized=False) for row in rows]
        machine = _machine(arguments[0], _population_count)
        for row, result in enumerate(program.run(machine, arguments)):
            target[row, lanes] = result

    padded = _padded(words, _WARPGROUP)
    call = plgpu.kernel(
        kernel,
        out_type=jax.ShapeDtypeStruct((len(program.results), padded.shape[1]), jnp.int32),
        grid=(padded.shape[1] // _WARPGROUP,),
        grid_names=("block",),
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )
    return call(padded)[:, : words.shape[1]]


def on_tpu(program: Program, words: Array, interpret: bool = False) -> Array:
    def kernel(source: Any, target: Any) -> None:
        arguments = [source[row] for row in range(len(words))]
        machine = _machine(arguments[0], lax.population_count)
        for row, result in enumerate(program.run(machine, arguments)):
            target[row] = result

    def tiles(rows: int) -> Any:
        return pl.BlockSpec((rows, *_TILE), lambda tile: (np.int32(0), tile, np.int32(0)))

    padded = _padded(words, _TILE[0] * _TILE[1]).reshape(len(words), -1, _TILE[1])
    results = len(program.results)
    call = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((results, *padded.shape[1:]), jnp.int32),
        grid=(padded.shape[1] // _TILE[0],),
        in_specs=[tiles(len(words))],
        out_specs=tiles(results),
        interpret=interpret,
    )
    return call(padded).reshape(results, -1)[:, : words.shape[1]]


def _padded(words: Array, multiple: int) -> Array:
    # Copies of a real game end when it does.
    return jnp.pad(words, [(0, 0), (0, -words.shape[1] % multiple)], mode="edge")


def _machine(like: Array, population_count: Callable[[Array], Array]) -> Machine:
    def constant(word: Any) -> Array:
        # A loop's carry must be laid out as the loaded words are, which a bare number is not.
        return lax.bitwise_or(lax.bitwise_and(like, np.int32(0)), np.int32(word))

    def select(flag: Array, yes: Any, no: Any) -> Array:
        return lax.select(flag, *(x if np.ndim(x) else constant(x) for x in (yes, no)))

    operations: dict[str, Callable[..., Any]] = {
        "and": lax.bitwise_and,
        "or": lax.bitwise_or,
        "xor": lax.bitwise_xor,
        "add": lax.add,
        "sub": lax.sub,
        "mul": lax.mul,
        "max": lax.max,
        "min": lax.min,
        "shift_left": lax.shift_left,
        "shift_right_arithmetic": lax.shift_right_arithmetic,
        "shift_right_logical": lax.shift_right_logical,
        "eq": lambda a, b: select(lax.eq(a, b), -1, 0),
        "lt": lambda a, b: select(lax.lt(a, b), -1, 0),
        "select": lambda flag, yes, no: select(lax.ne(flag, np.int32(0)), yes, no),
        "population_count": population_count,
        "clz": lax.clz,
    }
    return Machine(operations, constant, _loop)


def _loop(turns: int | None, body: Callable[[list[Any]], list[Any]], carry: list[Any]) -> list[Any]:
    if turns is None:
        return lax.while_loop(lambda carry: jnp.min(carry[0]) < 0, body, carry)
    return lax.fori_loop(np.int32(0), np.int32(turns), lambda _, carry: body(carry), carry)


def _population_count(words: Array) -> Array:
    """Mosaic GPU has none. LLVM knows this way to write it, and emits the one instruction."""

    def down(words: Array, bits: int) -> Array:
        return lax.shift_right_logical(words, np.int32(bits))

    pairs = words - (down(words, 1) & 0x55555555)
    fours = (pairs & 0x33333333) + (down(pairs, 2) & 0x33333333)
    return down(((fours + down(fours, 4)) & 0x0F0F0F0F) * 0x01010101, 24)
