"""Whether kernels are on: what the user asks for, and what the card allows."""

import os

import jax

from jaxgo.kernels import cuda, self_test

UNROLLING = "unrolling"

# `with using("on"):` takes the place of `JAXGO_KERNELS`, in a way that `jit`'s caches notice.
using = jax.make_user_context(None)


def asked() -> str:
    """`on`, `off`, `UNROLLING`, or nothing."""
    setting = using.value or os.environ.get("JAXGO_KERNELS", "").strip().lower()
    if setting not in ("on", "off", "", UNROLLING):
        raise ValueError(f"JAXGO_KERNELS must be on or off, not {setting!r}")
    return setting


def are_on() -> bool:
    """With an NVIDIA card, if it passes the self-test; without one, if they are asked for."""
    if (setting := asked()) in ("off", UNROLLING):
        return False
    return not self_test.fault() if cuda.cards() else setting == "on"


def are_unrolling() -> bool:
    """Whether the code being traced is to become a kernel."""
    return using.value == UNROLLING
