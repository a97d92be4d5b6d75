"""Keeping traced programs on disk, for a quick start.

JAX's compilation cache is looked up by the traced program, and tracing a search takes seconds. So
the commands also keep its export, under a name that changes with anything that could change it.
"""

import contextlib
import ctypes
import dataclasses
import functools
import gc
import hashlib
import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import jax
from jax import export

from jaxgo import _sources, kernels
from jaxgo._cache import TRACES, local_folder
from jaxgo._compiling import unoptimised_options
from jaxgo._files import write_atomically
from jaxgo.go.chains import Position
from jaxgo.go.history import History
from jaxgo.go.rules import Rules
from jaxgo.go.state import State

_SETTINGS = ("jax_enable_x64", "jax_default_matmul_precision", "jax_threefry_partitionable")
_MOST_RULE_SETS = 4  # whose programs a command keeps in memory

_Result = TypeVar("_Result")
_folder: Path | None = None
_in_memory: set[Rules] = set()


def keep_traces() -> None:
    """From now on, keep traces beside JAX's compilations, if those are kept in a local folder."""
    global _folder
    cache = local_folder()
    _folder = cache / TRACES if cache else None


def make_room(rules: Rules) -> None:
    """Before work under these rules. A command that has met many drops its compiled programs.

    Each holds memory, and memory maps, of which Linux allows a process 65,530. Those that are
    needed again come back from the disk. A user's own process is left alone.
    """
    if _folder and rules not in _in_memory and len(_in_memory) >= _MOST_RULE_SETS:
        _in_memory.clear()
        jax.clear_caches()
        gc.collect()
        with contextlib.suppress(AttributeError, OSError, TypeError):
            ctypes.CDLL(None).malloc_trim(0)  # glibc would keep what the compiler has freed.
    if _folder:
        _in_memory.add(rules)


def cached_export(function: Callable[..., Any], name: str, *records: type) -> Callable[..., Any]:
    """The same function, for `jax.jit`. `name` and jaxgo's source must fix all that it does.

    `records` are the named tuples and dataclasses in its result, other than a state's.
    """

    def traced(*arguments: Any) -> Any:
        # Asked for, kernels may run in NumPy, which no export can call.
        if _folder is None or kernels.asked() == "on":
            return function(*arguments)
        for record in (State, Position, History, *records):
            _register(record)
        leaves, layout = jax.tree.flatten(arguments)
        shapes = [jax.typeof(leaf) for leaf in leaves]
        settings = [jax.default_backend(), *(jax.config.values.get(s) for s in _SETTINGS)]
        if not (code := _code()):
            return function(*arguments)
        facts = (code, name, settings, kernels.are_on(), layout, shapes)
        path = _folder / hashlib.sha256(repr(facts).encode()).hexdigest()
        try:
            program = _read(path)
        except Exception:  # Missing or damaged: it is only a cache.
            try:
                flat = jax.jit(lambda *leaves: function(*jax.tree.unflatten(layout, leaves)))
                program = kernels.export_for_here(flat, *shapes)
                if _code():  # Tracing imports modules, which may be newer than the rest.
                    _write(path, program.serialize())
                    program = _read(path)  # so that this run compiles what the next will
            except Exception:  # A fault of the function's own will come again.
                return function(*arguments)
        return program.call(*leaves)

    traced.__name__ = getattr(function, "__name__", "traced")  # JAX names the program by it.
    return traced


def placed(arrays: _Result) -> _Result:
    """As a kept trace leaves its results. `jit` compiles anew for arrays that are not so placed."""
    return jax.device_put(arrays, jax.local_devices()[0]) if _folder else arrays


def unoptimised_jit(function: Callable[..., _Result], *records: type) -> Callable[..., _Result]:
    """`jax.jit` of a `cached_export` in a third of the time, for what runs once a move.

    JAX takes compiler options only at the top level, so the result cannot be traced.
    """

    @functools.cache
    def jitted() -> Callable[..., Any]:
        name = f"{function.__module__}.{function.__qualname__}"
        return jax.jit(
            cached_export(function, name, *records), compiler_options=unoptimised_options()
        )

    return functools.wraps(function)(lambda *args: jitted()(*args))


def _write(path: Path, program: bytearray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, hashlib.sha256(program).digest() + program)


def _read(path: Path) -> export.Exported:
    content = path.read_bytes()
    if hashlib.sha256(content[32:]).digest() != content[:32]:
        raise ValueError(f"{path} is damaged")
    return export.deserialize(bytearray(content[32:]))


def _code() -> list[str] | None:
    """What names the running code; None once it has been updated, and is not what is on disk."""
    try:
        digest = _digest()
    except (OSError, ImportError):  # in the middle of an update
        return None
    return digest if _sources.are_unchanged() else None


@functools.cache
def _digest() -> list[str]:
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in _sources.files())).hexdigest()
    return [digest, *map(version, _sources.LIBRARIES)]


@functools.cache
def _register(record: type) -> None:
    name = f"{record.__module__}.{record.__qualname__}"
    if issubclass(record, tuple):
        export.register_namedtuple_serialization(record, serialized_name=name)
        return
    # What is static in them is a state's rules, or the names of a tree's fields.
    export.register_pytree_node_serialization(
        record,
        serialized_name=name,
        serialize_auxdata=lambda static: json.dumps(static, default=dataclasses.asdict).encode(),
        deserialize_auxdata=lambda text: tuple(json.loads(text, object_hook=lambda f: Rules(**f))),
    )
