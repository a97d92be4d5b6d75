"""Giving JAX all the CPU's cores."""

import contextlib
import os
import platform
from pathlib import Path

import jax


def cores() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def processor() -> str:
    """The CPU's name."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def use_cpu_devices(count: int) -> None:
    """Split the CPU into devices, unless the user has.

    XLA runs a loop of small steps on one core, however many there are. Several devices run one
    loop each. This changes nothing where there is an accelerator.
    """
    chosen = jax.config.values["jax_num_cpu_devices"] > 0
    if not chosen and "host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        # It is too late if the caller has already run JAX.
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", count)
