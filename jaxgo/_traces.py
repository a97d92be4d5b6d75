"""Keeping traced programs on disk, for a quick start.

JAX's compilation cache is looked up by the traced program, and tracing a search takes seconds. So
the commands also keep the StableHLO, under a name that changes with anything that could change it.
"""

import dataclasses
import functools
import hashlib
import json
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from jax.tree_util import PyTreeDef

from jaxgo import kernels
from jaxgo._cache import TRACES, local_folder
from jaxgo._files import write_atomically
from jaxgo.go.rules import Rules

_FORMAT = 1
_SETTINGS = ("jax_enable_x64", "jax_default_matmul_precision", "jax_threefry_partitionable")

_folder: Path | None = None


def keep_traces() -> None:
    """From now on, keep traces beside JAX's compilations, if those are kept in a local folder."""
    global _folder
    cache = local_folder()
    _folder = cache / TRACES if cache else None


def kept(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """The same function, for `jax.jit`. `name` and jaxgo's source must fix all that it does."""

    def traced(*arguments: Any) -> Any:
        # A kernel holds calls that JAX does not export.
        if _folder is None or kernels.are_on():
            return function(*arguments)
        leaves, layout = jax.tree.flatten(arguments)
        settings = [jax.default_backend(), *(jax.config.values.get(s) for s in _SETTINGS)]
        facts = (_FORMAT, _sources(), name, settings, layout, [jax.typeof(x) for x in leaves])
        path = _folder / hashlib.sha256(repr(facts).encode()).hexdigest()
        try:
            program, results = _read(path)
        except Exception:  # Missing or damaged: it is only a cache.
            try:
                _write(path, *_trace(function, layout, leaves))
                program, results = _read(path)  # so that this run compiles what the next will
            except Exception:  # A fault of the function's own will come again.
                return function(*arguments)
        return results.unflatten(program.call(*leaves))

    return traced


def _trace(
    function: Callable[..., Any], layout: PyTreeDef, leaves: list[Any]
) -> tuple[jax.export.Exported, PyTreeDef]:
    layouts = []

    def flat(*leaves: Any) -> list[Any]:
        values, results = jax.tree.flatten(function(*layout.unflatten(leaves)))
        layouts.append(results)
        return values

    return jax.export.export(jax.jit(flat))(*map(jax.typeof, leaves)), layouts[0]


def _write(path: Path, program: jax.export.Exported, results: PyTreeDef) -> None:
    body = json.dumps(_encode(results)).encode() + b"\n" + program.serialize()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, hashlib.sha256(body).digest() + body)


def _read(path: Path) -> tuple[jax.export.Exported, PyTreeDef]:
    content = path.read_bytes()
    if hashlib.sha256(content[32:]).digest() != content[:32]:
        raise ValueError(f"{path} is damaged")
    head, _, program = content[32:].partition(b"\n")
    return jax.export.deserialize(bytearray(program)), _decode(json.loads(head))


@functools.cache
def _sources() -> list[Any]:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return [digest, *map(version, ("jax", "mctx", "flax"))]


def _encode(item: Any) -> Any:
    """A pytree's structure as JSON, since a pickle could run code."""
    if isinstance(item, PyTreeDef):
        return {"node": _encode((item.node_data(), item.children()))}
    if isinstance(item, type):
        return {"type": [item.__module__, item.__qualname__]}
    if isinstance(item, Rules):
        return {"rules": dataclasses.asdict(item)}
    if isinstance(item, tuple | list):
        return {type(item).__name__: [_encode(part) for part in item]}
    return item


def _decode(item: Any) -> Any:
    match item:
        case {"node": node}:
            return PyTreeDef.from_node_data_and_children(
                jax.tree_util.default_registry, *_decode(node)
            )
        case {"type": ["builtins", "NoneType"]}:
            return type(None)
        case {"type": [module, name]}:
            found = getattr(sys.modules[module], name)
            if not isinstance(found, type):
                raise TypeError(f"{name} is not a type")
            return found
        case {"rules": fields}:
            return Rules(**fields)
        case {"tuple": parts}:
            return tuple(map(_decode, parts))
        case {"list": parts}:
            return list(map(_decode, parts))
    return item
