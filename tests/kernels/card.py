"""The CPU as an NVIDIA card: XLA's call of a PTX kernel goes to the interpreter.

`python -m tests.kernels.card ARGUMENTS` is the `jaxgo` command on such cards.
"""

import atexit
import json
import re
import sys

import jax
import numpy as np
import pytest
from jax.experimental.buffer_callback import buffer_callback

from tests.kernels.interpreter import Fault, Launch

launches = []  # the threads of each so far


def fields_of(config):
    pairs = re.findall(r'(\w+) = (\d+|"(?:[^"\\]|\\n)*")(?:, |\}$)', config)
    return {name: json.loads(value) for name, value in pairs}


def ffi_call(target, shapes, *, custom_call_api_version, legacy_backend_config):
    """As XLA's `KernelCall::Parse` reads the call, and `KernelArguments` orders its buffers."""
    fields = fields_of(legacy_backend_config)
    assert (target, fields["kernel_type"], fields["shared_mem_bytes"]) == (
        "__gpu$xla.gpu.ptx",
        "ptx",
        0,
    )
    assert [fields[name] for name in ("grid_y", "grid_z", "block_y", "block_z")] == [1] * 4
    if fields["grid_x"] < 1:
        raise Fault("a launch of no blocks")
    idle = []  # Devices run side by side, and each needs its own registers.

    def on_host(_, targets, *operands):
        try:
            launch = idle.pop()
        except IndexError:
            blocks = range(fields["grid_x"])
            launch = Launch(fields["kernel_data"], fields["name"], blocks, fields["block_x"])
        results = [np.asarray(x) for x in targets]
        for result in results:
            result[...] = 0x5A
        launch.run([np.asarray(x) for x in operands], results)
        launches.append(launch.count)
        idle.append(launch)

    return buffer_callback(on_host, shapes)


def insert(patch):
    patch.setattr("jaxgo.kernels.cuda.PLATFORM", "cpu")
    patch.setattr(jax.ffi, "ffi_call", ffi_call)


if __name__ == "__main__":
    from jaxgo.cli._main import main

    insert(pytest.MonkeyPatch())
    atexit.register(lambda: print(f"{len(launches)} launches", file=sys.stderr))
    sys.exit(main())
