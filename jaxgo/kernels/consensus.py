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
    write(f"{_FOLDER}/{jax.process_index()}", own or _SOUND)
    deadline = time.monotonic() + _PATIENCE

    def look(name: Any, seconds: float) -> str:
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            return read(f"{_FOLDER}/{name}", max(round(1000 * seconds), 1))
        return ""

    def first_fault() -> str:
        for process in range(jax.process_count()):
            result = look(process, max(deadline - time.monotonic(), 1))
            if result != _SOUND:
                return f"in process {process}, {result or 'no self-test was run in time'}"
        return ""

    proposal = first_fault() or _SOUND
    with contextlib.suppress(jax.errors.JaxRuntimeError):  # Another process has decided.
        write(f"{_FOLDER}/decision", proposal)
    decision = read(f"{_FOLDER}/decision", round(1000 * _PATIENCE))
    return "" if decision == _SOUND else decision
