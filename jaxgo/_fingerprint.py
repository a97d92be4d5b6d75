"""A hash of a player's weights and settings that is the same in every process.

Those are the arrays and plain values in its attributes, its closures and the global variables that
it names. Code is known only by its name.
"""

import dataclasses
import enum
import functools
import hashlib
import numbers
import os
import re
import sys
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

_PREFIX = "settings:"
_PLAIN = (type(None), numbers.Number, str, bytes, enum.Enum, os.PathLike, np.dtype)
# Their objects are loggers, locks, generators and the like, unless they are records or pytrees.
_LIBRARIES = {*sys.stdlib_module_names, "flax", "jax", "jaxgo", "jaxlib", "mctx", "numpy", "optax"}
_LIBRARIES -= {"argparse"}


def fingerprint(thing: Any) -> str:
    digest, waiting = hashlib.sha256(), [thing]
    seen: dict[int, tuple[int, Any]] = {}  # holds them too, so that no id is used twice
    while waiting:
        part = waiting.pop()
        if isinstance(part, _PLAIN):
            digest.update(f"{part!r},".encode())
        elif isinstance(part, np.ndarray | np.generic | jax.Array) and part.dtype != object:
            is_key = jax.dtypes.issubdtype(part.dtype, jax.dtypes.prng_key)
            array = np.asarray(jax.random.key_data(part) if is_key else part)  # type: ignore[arg-type]
            digest.update(repr((array.shape, array.dtype)).encode() + array.tobytes())
        elif type(part) is tuple:  # Python shares equal ones when it likes, so none is `seen`.
            waiting += [*part, len(part)]
        elif id(part) in seen:
            digest.update(b"@%d," % seen[id(part)][0])
        else:
            seen[id(part)] = len(seen), part
            waiting.append(tuple(_parts(part)))
    return _PREFIX + digest.hexdigest()


def fits(stored: str, found: str) -> bool:
    """Whether a match may resume. One that stored a hash of the player's code cannot be checked."""
    return stored == found or bool(found.startswith(_PREFIX) and re.match("[0-9a-f]{64}", stored))


def _parts(thing: Any) -> Iterable[Any]:
    match thing:
        case Mapping():
            return thing.items()
        case Sequence():
            return thing
        case set() | frozenset():
            return sorted(map(fingerprint, thing))
        case functools.partial():
            return thing.func, thing.args, thing.keywords
        case types.MethodType():
            return thing.__func__, thing.__self__
        case types.FunctionType():
            cells = (cell for cell in thing.__closure__ or () if cell != types.CellType())
            names = () if _is_library(thing) else thing.__code__.co_names
            held = *(cell.cell_contents for cell in cells), *map(thing.__globals__.get, names)
            return thing.__qualname__, thing.__defaults__, thing.__kwdefaults__, held
        case type() if not _is_library(thing):
            members = {k: v for k, v in vars(thing).items() if k == "__call__" or k[:2] != "__"}
            return thing.__qualname__, thing.__bases__, members
        case type() | types.ModuleType():
            return (thing.__name__,)
    if wrapped := getattr(thing, "__wrapped__", None):  # as by `jax.jit`
        return (wrapped,)
    is_record = dataclasses.is_dataclass(thing) or isinstance(thing, types.SimpleNamespace)
    is_open = is_record or not _is_library(type(thing))
    named = (getattr(thing, name, None) for name in ("fingerprint", "identity"))  # our players
    return type(thing), *named, is_open and object.__getstate__(thing), jax.tree.leaves(thing)


def _is_library(code: Any) -> bool:
    return str(code.__module__).partition(".")[0] in _LIBRARIES
