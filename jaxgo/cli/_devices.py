"""Giving JAX all the CPU's cores."""

import contextlib
import os

import jax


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
