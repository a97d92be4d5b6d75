"""A `Program` as a Pallas kernel for a TPU."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl

from jaxgo.kernels.program import Machine, Program

_TILE = (8, 128)  # a TPU's vector register


def run(program: Program, words: Array, interpret: bool = False) -> Array:
    """From int32[arguments, lanes] to int32[results, lanes]."""

    def kernel(source: Any, target: Any) -> None:
        arguments = [source[row] for row in range(len(words))]
        machine = _tile_machine(arguments[0])
        for row, result in enumerate(program.run(machine, arguments)):
            target[row] = result

    def tiles(rows: int) -> Any:
        return pl.BlockSpec((rows, *_TILE), lambda tile: (np.int32(0), tile, np.int32(0)))

    # Copies of a real game end when it does.
    padded = jnp.pad(words, [(0, 0), (0, -words.shape[1] % (_TILE[0] * _TILE[1]))], mode="edge")
    padded = padded.reshape(len(words), -1, _TILE[1])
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


def _tile_machine(like: Array) -> Machine:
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
        "div": lax.div,
        "max": lax.max,
        "min": lax.min,
        "shift_left": lax.shift_left,
        "shift_right_arithmetic": lax.shift_right_arithmetic,
        "shift_right_logical": lax.shift_right_logical,
        "eq": lambda a, b: select(lax.eq(a, b), -1, 0),
        "lt": lambda a, b: select(lax.lt(a, b), -1, 0),
        "select": lambda flag, yes, no: select(lax.ne(flag, np.int32(0)), yes, no),
        "population_count": lax.population_count,
        "clz": lax.clz,
    }
    return Machine(operations, constant, _loop)


def _loop(turns: int | None, body: Callable[[list[Any]], list[Any]], carry: list[Any]) -> list[Any]:
    if turns is None:
        return lax.while_loop(lambda carry: jnp.min(carry[0]) < 0, body, carry)
    return lax.fori_loop(np.int32(0), np.int32(turns), lambda _, carry: body(carry), carry)
