"""The processes of one run must build the same programs, so they take kernels all or none.

A collective would hang if some process never came to a kernel. So each leaves its result with the
coordinator, and waits a while for the others'. The first to decide does so for all, late ones too.
"""

import contextlib
import time
from typing import Any

import jax

_PATIENCE = 60.0  # seconds
_FOLDER = "jaxgo/kernels"
_SOUND = "passed"


def fault_of_any(own: str) -> str:
    """Given this process's fault, or nothing: the same answer in every process."""
    if jax.process_count() == 1:
        return own
    try:
        from jax._src.distributed import global_state  # JAX has no public way to its coordinator.

        store: Any = global_state.client
        write, read = store.key_value_set, store.blocking_key_value_get
    except (ImportError, AttributeError):
        return "this JAX gives its processes no way to compare their self-tests"

    def tell(name: Any, result: str) -> None:
        with contextlib.suppress(jax.errors.JaxRuntimeError):  # What was written first stands.
            write(f"{_FOLDER}/{name}", result)

    def hear(name: Any) -> str:
        seconds = max(deadline - time.monotonic(), 1)
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            return read(f"{_FOLDER}/{name}", round(1000 * seconds))
        return "no self-test was run in time"

    deadline = time.monotonic() + _PATIENCE
    tell(jax.process_index(), own or _SOUND)
    results = ((process, hear(process)) for process in range(jax.process_count()))
    faults = (f"in process {process}, {result}" for process, result in results if result != _SOUND)
    tell("decision", next(faults, _SOUND))
    decision = read(f"{_FOLDER}/decision", round(1000 * _PATIENCE))
    return own if decision == _SOUND else decision
