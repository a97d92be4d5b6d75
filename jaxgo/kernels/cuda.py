"""Launching PTX on an NVIDIA card. The call is XLA's own and no promised interface: it is all here.

XLA hands the kernel the operands' addresses in order, and then the results' (`KernelArguments` in
xla/codegen/emitters/kernel_arguments.cc). Without an alias, no result lies over an operand. Command
buffers take the launch as they take a fusion's (`command_buffer_conversion_pass.cc`).
"""

import json
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array

from jaxgo.kernels import ptx
from jaxgo.kernels.program import Program
from jaxgo.kernels.ptx import Matrix

PLATFORM = "cuda"
TARGET = "__gpu$xla.gpu.ptx"


def cards() -> list[Any]:
    """This process's NVIDIA cards."""
    try:
        return jax.local_devices(backend=PLATFORM)
    except RuntimeError:
        return []


def run(
    program: Program, results: Sequence[Matrix], axis: int, words: Array, *table: Array
) -> Sequence[Array]:
    """The results. `words` has its lanes on `axis`, and a table has them first."""
    lanes = words.shape[axis]
    given = [Matrix(words.size // lanes, words.dtype, axis)]
    given += [Matrix(x.size // lanes, x.dtype, 0) for x in table]
    launch: dict[str, Any] = {"name": ptx.NAME, "kernel_type": "ptx", "shared_mem_bytes": 0}
    launch |= {"grid_x": -(-lanes // ptx.THREADS), "grid_y": 1, "grid_z": 1}
    launch |= {"block_x": ptx.THREADS, "block_y": 1, "block_z": 1}
    launch["kernel_data"] = ptx.text(program, lanes, given, results)
    # XLA reads this as an attribute of MLIR, whose strings are JSON's as far as PTX needs.
    config = ", ".join(f"{name} = {json.dumps(value)}" for name, value in launch.items())
    shapes = [jax.ShapeDtypeStruct(x.shape(lanes), x.dtype) for x in results]
    # This asks XLA for row-major layouts, which the addresses assume.
    call = jax.ffi.ffi_call(
        TARGET, shapes, custom_call_api_version=2, legacy_backend_config=f"{{{config}}}"
    )
    return call(words, *table)
