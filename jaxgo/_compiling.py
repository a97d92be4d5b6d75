"""Compiling less: XLA's cheaper settings, and a memory for plain calls of pure functions."""

import collections
import contextlib
import functools
import gc
import hashlib
import inspect
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar, cast

import jax
import numpy as np

from jaxgo._machine import cores

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_PROGRAMS = 16  # that `compiled_once` keeps, over all functions
_PATIENCE, _LOOKS = 1.5, 15  # seconds of compiling that pass in silence, and looks in that time

_programs: collections.OrderedDict[Hashable, Callable[..., Any]] = collections.OrderedDict()
_lock = threading.Lock()


def trace_quickly() -> None:
    """For a process of our own: these settings hold for all of it."""
    # Tracing makes objects by the million, and few of them are garbage.
    gc.freeze()
    gc.set_threshold(100_000)
    # Each operation would carry ten frames of Python into the compiler.
    jax.config.update("jax_traceback_in_locations_limit", 0)


def announce_waits(say: Callable[[], object]) -> None:
    """From now on, call `say` whenever JAX has been tracing or compiling for about two seconds."""
    events: list[str] = []  # under way

    def begin(event: str, *_: Any, **__: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            events.append(event)

    def end(event: str, *_: Any, **__: Any) -> None:
        if event in events:
            events.remove(event)

    def watch() -> None:
        busy = idle = 0
        while True:
            time.sleep(_PATIENCE / _LOOKS)
            busy, idle = (busy + 1, 0) if events else (busy * (idle < _LOOKS), idle + 1)
            if events and busy == _LOOKS:
                say()

    jax.monitoring.register_scalar_listener(begin)
    jax.monitoring.register_event_duration_secs_listener(end)
    threading.Thread(target=watch, daemon=True).start()


def quick_options() -> dict[str, Any]:
    """For `jax.jit`. A CPU then compiles a search or a network in half the time, as fast to run."""
    return _options(0 if jax.config.values["jax_disable_most_optimizations"] else 1)


def unoptimised_options() -> dict[str, Any]:
    """For `jax.jit`: a quarter of the time to compile, and three times as long to run."""
    return _options(0)


@functools.cache
def _options(level: int) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    cheap = {
        "xla_backend_optimization_level": level,
        "xla_llvm_disable_expensive_passes": True,
        "xla_cpu_parallel_codegen_split_count": min(cores(), 32),  # Each part has its cost.
        "xla_cpu_prefer_vector_width": 512,  # where the processor has them
    }
    # XLA's options come and go between releases.
    for options in ({**cheap, "xla_cpu_use_fusion_emitters": False}, cheap):
        try:
            jax.jit(lambda: None, compiler_options=options).lower().compile()
        except (jax.errors.JaxRuntimeError, ValueError):
            continue
        return options
    return {}


def compiled_once(calls: Callable[..., list[tuple[Any, ...]]]) -> Callable[[Function], Function]:
    """Have a pure function compile as a whole, and only once, when it is called outside `jit`.

    Its arrays are data, and all else is static. A user's function may close over something that
    changes between two calls, such as a network in training. So it is lowered each time, which is
    cheap beside the whole, and the program is reused only if that gives the same text.

    Args:
        calls: Takes the function's arguments, and gives `(callee, *arguments)` for each
            function of the user's that it calls.
    """

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            arrays, static = _parted((args, options))
            if _is_traced(arrays) or not _is_hashable(static):
                return function(*args, **options)
            try:
                texts = tuple(_digest(*each) for each in calls(*args, **options))
            except Exception:  # The function's own checks say better what is wrong.
                return function(*args, **options)

            def run(arrays: list[Any]) -> Any:
                args, options = _joined(arrays, static)
                return function(*args, **options)

            try:
                with _no_collections():
                    return _kept((function, static, texts), run)(arrays)
            except jax.errors.JAXTypeError:  # An array stands where a static number is wanted.
                return function(*args, **options)

        return cast(Function, call)

    return decorate


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """Looking for garbage takes a third of a trace's time, and finds little."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _kept(name: Hashable, function: Callable[..., Any]) -> Callable[..., Any]:
    with _lock:
        program = _programs.pop(name, None) or jax.jit(function, compiler_options=quick_options())
        _programs[name] = program
        if len(_programs) > _MOST_PROGRAMS:
            _programs.popitem(last=False)
    return program


def _digest(callee: Callable[..., Any], *arguments: Any) -> bytes:
    if isinstance(inspect.unwrap(callee, stop=_is_jitted), jax.stages.Wrapped):
        return b""  # JAX itself never looks at it again.
    arrays, static = _parted(arguments)
    lowered = jax.jit(lambda arrays: callee(*_joined(arrays, static))).lower(arrays)
    return hashlib.sha256(lowered.as_text().encode()).digest()


def _is_jitted(function: Any) -> bool:
    return isinstance(function, jax.stages.Wrapped)


def _parted(tree: Any) -> tuple[list[Any], Any]:
    """A tree's arrays, and the rest. With their types, since 1 and 1.0 are equal keys."""
    leaves, layout = jax.tree.flatten(tree)
    is_array = [isinstance(x, jax.Array | np.ndarray) for x in leaves]
    pairs = list(zip(leaves, is_array, strict=True))
    rest = tuple(None if array else (type(x), x) for x, array in pairs)
    return [x for x, array in pairs if array], (layout, rest)


def _joined(arrays: list[Any], static: Any) -> Any:
    (layout, rest), left = static, iter(arrays)
    return jax.tree.unflatten(layout, [next(left) if x is None else x[1] for x in rest])


def _is_traced(arrays: list[Any]) -> bool:
    # Under `jit`, even a constant becomes a tracer.
    return any(isinstance(x, jax.core.Tracer) for x in (*arrays, jax.device_put(np.int32(0))))


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except (TypeError, ValueError):
        return False
    return True
