"""From a JAX function of one game to a `Program`.

The jaxpr is interpreted with each array as a NumPy grid of words. Slices, pads and broadcasts then
cost nothing, and what works on whole arrays becomes one step for each word.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.extend import core

from jaxgo.kernels.program import Builder, Program, Register, Word

_SIGN = -(2**31)
_REDUCTIONS = {"sum": "add", "or": "or", "and": "and", "max": "max", "min": "min"}


class Unrolled(NamedTuple):
    program: Program
    used: list[int]  # the arguments whose words the program takes
    shapes: Any  # of the function's results
    sources: list[int | None]  # for each result, the argument that it is; None if it is computed


class _Table(NamedTuple):
    """In place of the grid of an array that stays in memory."""

    shape: tuple[int, ...]


@jax.jit
def look_up(table: Array, games: Array, *indices: Array) -> Array:
    """`table[games, *indices]`, all in bounds. In a kernel, each game reads its own part."""
    return table.at[games, *indices].get(mode="promise_in_bounds")


def unroll(function: Callable[..., Any], likes: Sequence[Any], *table: Any) -> Unrolled:
    """The program for arrays of these shapes, and then any table."""
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*likes, *table)
    build = Builder()
    given = [[Register() for _ in range(like.size)] for like in likes]
    grids = [*_shaped([*itertools.chain(*given)], likes), *(_Table(like.shape) for like in table)]
    results = [list(grid.flat) for grid in _interpret(build, traced, grids)]

    def source_of(words: list[Word], like: Any) -> int | None:
        at = given.index(words) if words in given else None  # type: ignore[arg-type]
        is_same = at is not None and (likes[at].shape, likes[at].dtype) == (like.shape, like.dtype)
        return at if is_same else None

    sources = list(map(source_of, results, traced.out_avals))
    computed = [word for i, words in enumerate(results) if sources[i] is None for word in words]
    body, read = build.steps_for(computed)
    used = [i for i, words in enumerate(given) if read.intersection(words)]
    if floats := [likes[i].dtype for i in used if likes[i].dtype.kind == "f"]:
        raise NotImplementedError(f"a kernel cannot hold {floats[0]}")
    program = Program([word for i in used for word in given[i]], body, computed)
    return Unrolled(program, used, shapes, sources)


def _interpret(build: Builder, closed: Any, arguments: Sequence[Any]) -> list[np.ndarray]:
    jaxpr = closed.jaxpr
    given = [*map(_constant, closed.consts), *arguments]
    grids = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def read(name: Any) -> np.ndarray:
        return _constant(name.val) if isinstance(name, core.Literal) else grids[name]

    for equation in jaxpr.eqns:
        results = _apply(build, equation, [read(name) for name in equation.invars])
        results = results if equation.primitive.multiple_results else [results]
        for name, result in zip(equation.outvars, results, strict=True):
            grids[name] = np.asarray(result, object).reshape(name.aval.shape)
    return [read(name) for name in jaxpr.outvars]


def _apply(build: Builder, equation: Any, grids: list[np.ndarray]) -> Any:
    name, options = equation.primitive.name, equation.params
    match name:
        case "jit" if options["name"] == "look_up":
            return [_looked_up(build, grids[0], grids[2:])]
        case "jit":
            return _interpret(build, options["jaxpr"], grids)
        case "platform_index":  # the default, in which `stage` does nothing
            return len(options["platforms"]) - 1
        case "cond" if isinstance(branch := grids[0].item(), int):
            return _interpret(build, options["branches"][branch], grids[1:])
        case "while":
            return _while(build, options, grids)
        case "scan":
            return _scan(build, options, grids)
    if any(isinstance(grid, _Table) for grid in grids):
        raise NotImplementedError(f"a kernel cannot apply {name} to its table")
    if (moved := _moved(name, options, grids, equation.outvars[0].aval.shape)) is not None:
        return moved
    source, target = equation.invars[-1].aval.dtype, equation.outvars[0].aval.dtype
    if kind := _REDUCTIONS.get(name.removeprefix("reduce_") * name.startswith("reduce_")):
        combine: Any = np.frompyfunc(functools.partial(_word, build, kind, source, target), 2, 1)
        axes = sorted(options["axes"], reverse=True)
        return functools.reduce(lambda grid, axis: combine.reduce(grid, axis), axes, grids[0])
    return np.frompyfunc(functools.partial(_word, build, name, source, target), len(grids), 1)(
        *grids
    )


def _looked_up(build: Builder, table: Any, indices: list[np.ndarray]) -> list[Word]:
    start: Word = 0
    for axis, index in enumerate(indices, 2):
        # A stray address would cost the process its card, whatever a state may hold.
        inside = build("min", build("max", index.item(), 0), table.shape[axis - 1] - 1)
        start = build("add", start, build("mul", inside, math.prod(table.shape[axis:])))
    size = math.prod(table.shape[1 + len(indices) :])
    return [build("load", start, offset) for offset in range(size)]


def _moved(name: str, options: Any, grids: list[np.ndarray], shape: tuple[int, ...]) -> Any:
    """The result of an operation that only moves words about; None for any other."""
    match name:
        case "iota":
            return np.indices(shape)[options["dimension"]].astype(object)
        case "reshape" | "squeeze" | "copy" if not options.get("dimensions") or name == "squeeze":
            return grids[0]
        case "reshard" | "pvary":  # Under `shard_map`, these change only an array's type.
            return grids[0]
        case "broadcast_in_dim":
            sides = dict(zip(options["broadcast_dimensions"], grids[0].shape, strict=True))
            return np.broadcast_to(
                grids[0].reshape([sides.get(a, 1) for a in range(len(shape))]), shape
            )
        case "slice":
            strides = options["strides"] or [1] * len(shape)
            return grids[0][
                *map(slice, options["start_indices"], options["limit_indices"], strides)
            ]
        case "concatenate":
            return np.concatenate(grids, options["dimension"])
        case "stack":
            return np.stack(grids, options["axis"])
        case "unstack":
            return list(np.moveaxis(grids[0], options["axis"], 0))
        case "split":
            return np.split(grids[0], np.cumsum(options["sizes"])[:-1], options["axis"])
        case "transpose":
            return grids[0].transpose(options["permutation"])
        case "rev":
            return np.flip(grids[0], options["dimensions"])
        case "pad":
            padded = np.full(shape, grids[1].item(), object)
            for index in np.ndindex(grids[0].shape):
                pads = zip(index, options["padding_config"], strict=True)
                place = tuple(low + at * (gap + 1) for at, (low, _, gap) in pads)
                if all(0 <= at < side for at, side in zip(place, shape, strict=True)):
                    padded[place] = grids[0][index]
            return padded
    return None


def _word(build: Builder, name: str, source: np.dtype, target: np.dtype, *words: Word) -> Word:
    """One element of an elementwise operation."""
    if name == "convert_element_type":
        return _converted(build, words[0], source, target)
    if name == "select_n" and len(words) == 3:
        return build("select", words[0], words[2], words[1])
    if name in ("eq", "ne", "lt", "gt", "le", "ge"):
        return _compared(build, name, source, *words)
    if name in ("and", "or", "xor"):
        return build(name, *words)
    if name == "not":
        return build("xor", words[0], -1)
    if source == np.int8 and name in ("neg", "mul"):
        wide = np.dtype(np.int32)
        return _converted(build, _word(build, name, wide, wide, *words), wide, source)
    if source in (np.int32, np.uint32):
        if name in ("add", "sub", "mul", "population_count", "clz"):
            return build(name, *words)
        if name == "neg":
            return build("sub", 0, words[0])
        if name in ("max", "min") and source == np.int32:
            return build(name, *words)
        if name == "abs" and source == np.int32:
            return build("max", words[0], build("sub", 0, words[0]))
        if name == "div" and source == np.int32 and isinstance(words[1], int) and words[1] > 0:
            return build(name, *words)
        if name.startswith("shift_"):
            return _shifted(build, name, *words)
    raise NotImplementedError(f"a kernel cannot hold {name} of {source}")


def _compared(build: Builder, name: str, dtype: np.dtype, a: Word, b: Word) -> Word:
    if name in ("eq", "ne"):
        flag = build("eq", a, b)
    else:
        if dtype.kind != "i":
            a, b = build("xor", a, _SIGN), build("xor", b, _SIGN)
        flag = build("lt", a, b) if name in ("lt", "ge") else build("lt", b, a)
    return build("xor", flag, -1) if name in ("ne", "ge", "le") else flag


def _shifted(build: Builder, name: str, word: Word, bits: Word) -> Word:
    """XLA defines a shift by 32 or more, and the rules count on that. Not every machine does."""
    beyond = build(name, word, 31) if name == "shift_right_arithmetic" else 0
    is_short = _compared(build, "lt", np.dtype(np.uint32), bits, 32)
    return build("select", is_short, build(name, word, build("and", bits, 31)), beyond)


def _converted(build: Builder, word: Word, source: np.dtype, target: np.dtype) -> Word:
    if source == target:
        return word
    if target.kind == "b":
        return _compared(build, "ne", source, word, 0)
    if target not in (np.int8, np.int32, np.uint32) or source.kind == "f":
        raise NotImplementedError(f"a kernel cannot turn {source} into {target}")
    if source.kind == "b":
        return build("and", word, 1)
    spare = 32 - 8 * target.itemsize
    return build("shift_right_arithmetic", build("shift_left", word, spare), spare)


def _while(build: Builder, options: Any, grids: list[np.ndarray]) -> list[np.ndarray]:
    tests, start = options["cond_nconsts"], options["cond_nconsts"] + options["body_nconsts"]

    def with_flag(carry: list[np.ndarray]) -> list[Word]:
        return _flat([*_interpret(build, options["cond_jaxpr"], grids[:tests] + carry), *carry])

    def body(words: Sequence[Word]) -> list[Word]:
        carry = _shaped(words[1:], grids[start:])
        return with_flag(_interpret(build, options["body_jaxpr"], grids[tests:start] + carry))

    return _shaped(build.loop(None, with_flag(grids[start:]), body)[1:], grids[start:])


def _scan(build: Builder, options: Any, grids: list[np.ndarray]) -> list[np.ndarray]:
    """Only as `fori_loop` uses it: all that it returns is carried."""
    start = len(grids) - len(options["jaxpr"].out_avals)

    def body(words: Sequence[Word]) -> list[Word]:
        carry = _shaped(words, grids[start:])
        return _flat(_interpret(build, options["jaxpr"], grids[:start] + carry))

    return _shaped(build.loop(options["length"], _flat(grids[start:]), body), grids[start:])


def _constant(value: Any) -> np.ndarray:
    value = np.asarray(value)
    words = value.astype(np.int32, casting="same_kind")
    return np.asarray(-words if value.dtype == bool else words).astype(object)


def _flat(grids: Sequence[np.ndarray]) -> list[Word]:
    return [word for grid in grids for word in grid.flat]


def _shaped(words: Sequence[Word], likes: Sequence[Any]) -> list[np.ndarray]:
    parts = np.split(np.array(words, object), np.cumsum([like.size for like in likes])[:-1])
    return [part.reshape(like.shape) for part, like in zip(parts, likes, strict=True)]
