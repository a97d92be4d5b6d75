"""A hash of a user's object that is the same in every process: its code, settings and arrays."""

import dataclasses
import decimal
import enum
import fractions
import functools
import hashlib
import os
import re
import sys
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

# Their code is known by its name, so that an upgrade does not make everything new.
_LIBRARIES = {*sys.stdlib_module_names, "flax", "jax", "jaxgo", "jaxlib", "mctx", "numpy", "optax"}
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, np.dtype, os.PathLike)
_HOLD_SETTINGS = ("argparse", "flax")  # Others' objects are loggers, locks, files and the like.
_VALUES = (decimal.Decimal, fractions.Fraction, enum.Enum, re.Pattern)
_AND = " and strictly "


def fingerprint(thing: Any) -> str:
    """It follows attributes, closures and the globals that the code names.

    It begins with a looser hash, which is all that a stored match may have.
    """
    return _hash(thing, strict=False) + _AND + _hash(thing, strict=True)


def fits(stored: str, found: str) -> bool:
    """Whether a fingerprint is the stored one, as far as that goes."""
    return stored in (found, found.partition(_AND)[0])


def _hash(thing: Any, strict: bool) -> str:
    digest, waiting = hashlib.sha256(), [thing]
    seen: dict[int, tuple[int, Any]] = {}  # holds them too, so that no id is used twice
    while waiting:
        part = waiting.pop()
        if isinstance(part, _PLAIN) or (strict and isinstance(part, _VALUES)):
            # A player inside another has a whole fingerprint.
            part = part.partition(_AND)[0] if type(part) is str and not strict else part
            digest.update(repr(part).encode() + b"," * strict)
        elif isinstance(part, np.ndarray | np.generic | jax.Array) and part.dtype != object:
            is_key = jax.dtypes.issubdtype(part.dtype, jax.dtypes.prng_key)
            array = np.asarray(jax.random.key_data(part) if is_key else part)  # type: ignore[arg-type]
            digest.update(repr((array.shape, array.dtype)).encode() + array.tobytes())
        elif strict and type(part) is tuple:  # Python shares equal ones when it likes.
            waiting.extend((*part, len(part)))
        elif id(part) not in seen:
            seen[id(part)] = len(seen), part
            parts = list(_parts(part, strict))
            waiting.extend([*parts, len(parts)] if strict else parts)
        elif strict:
            digest.update(b"@%d," % seen[id(part)][0])
    return digest.hexdigest()


def _parts(thing: Any, strict: bool) -> Iterable[Any]:
    match thing:
        case Mapping():
            return [part for item in thing.items() for part in item]
        case list() | tuple():
            return thing
        case set() | frozenset():
            return sorted(_hash(member, strict) for member in thing)
        case Sequence() | np.ndarray() if strict and _is_library(type(thing)):
            return np.ravel(thing).tolist() if isinstance(thing, np.ndarray) else thing
        case functools.partial():
            return thing.func, thing.args, thing.keywords
        case types.MethodType():
            return thing.__func__, thing.__self__
        case property() | functools.cached_property() if strict:
            return (thing.fget if isinstance(thing, property) else thing.func,)
        case types.CodeType():
            return thing.co_code, thing.co_consts, thing.co_names
        case types.ModuleType():
            return (thing.__name__,)
        case types.FunctionType():
            return _function_parts(thing, strict)
        case type() if _is_library(thing):
            return (thing.__qualname__,)
        case type():
            methods = {k: v for k, v in vars(thing).items() if k == "__call__" or k[:2] != "__"}
            return thing.__qualname__, thing.__bases__, methods
    if wrapped := getattr(thing, "__wrapped__", None):  # as by `jax.jit`
        return (wrapped,)
    is_open = dataclasses.is_dataclass(thing) or isinstance(thing, types.SimpleNamespace)
    members: Any = getattr(thing, "__dict__", {}) if is_open or not _is_library(type(thing)) else {}
    known = getattr(thing, "fingerprint", None), getattr(thing, "identity", None)  # of our players
    if strict and hasattr(thing, "__slots__") and not _is_library(type(thing)):
        members = object.__getstate__(thing)
    elif strict and not members and type(thing).__module__.partition(".")[0] in _HOLD_SETTINGS:
        members = {k: x for k, x in getattr(thing, "__dict__", {}).items() if k[0] != "_"}
    return type(thing), known, members, jax.tree.leaves(thing)


def _function_parts(function: types.FunctionType, strict: bool) -> Iterable[Any]:
    named = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    if _is_library(function):
        return function.__qualname__, named
    names = _names(function.__code__)
    named += [function.__globals__.get(name) for name in names]
    if strict:  # as `settings.temperature`
        named += [vars(part).get(name) for part in named if _is_own_module(part) for name in names]
    else:
        named = [part for part in named if not isinstance(part, list | set) or _has_weights(part)]
    return function.__code__, function.__defaults__, function.__kwdefaults__, named


def _names(code: types.CodeType) -> list[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]


def _has_weights(thing: Any) -> bool:
    return any(getattr(leaf, "ndim", 0) for leaf in jax.tree.leaves(thing))


def _is_own_module(thing: Any) -> bool:
    if not isinstance(thing, types.ModuleType) or thing.__name__.partition(".")[0] in _LIBRARIES:
        return False
    return "-packages" not in str(vars(thing).get("__file__"))


def _is_library(code: Any) -> bool:
    return str(code.__module__).partition(".")[0] in _LIBRARIES
