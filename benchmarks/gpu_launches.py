"""Compile for an H100 with no card, and count what the card would be asked to do.

Usage: JAXGO_KERNELS=on python benchmarks/gpu_launches.py [SIZE...]

It needs JAX's CUDA plugin (the `cuda` extra) and `ptxas`, which also prints each kernel's registers
and spills. It fails if a program with kernels on makes the card wait for the host in playouts.
"""

import collections
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

if ptxas := shutil.which("ptxas"):
    toolkit = Path(ptxas).resolve().parents[1]
    os.environ.setdefault("CUDA_ROOT", str(toolkit))
    os.environ.setdefault("XLA_FLAGS", f"--xla_gpu_cuda_data_dir={toolkit}")
os.environ |= {
    "JAX_PLATFORMS": "cpu",
    "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
    "MOSAIC_GPU_DUMP_PTXAS": "1",
}

import jax
import jax.numpy as jnp
from jax.experimental import topologies

import jaxgo
from jaxgo import kernels, search

H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 1 << 16,
    "registers_per_core_limit": 1 << 16,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "shared_memory_per_core": 228 << 10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "l2_cache_size": 50 << 20,
    "device_memory_size": 79 << 30,
    "memory_bandwidth": 3352 * 10**9,
    "cuda_compute_capability": "{ major: 9 }",
}
LAUNCHES = ("fusion", "copy", "custom-call", "sort")


def compiled_for_the_card(function: Callable[..., Any], *shapes: Any) -> str:
    jax.devices()  # The plugin registers itself on first use.
    facts = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = f'platform_name: "CUDA" dnn_version_info {{ major: 9 }} gpu_device_info {{ {facts} }}'
    machine = topologies.get_topology_desc(platform="cuda", topology="1x1x1", target_config=target)
    on_card = jax.sharding.SingleDeviceSharding(machine.devices[0])
    return jax.jit(function, in_shardings=on_card).lower(*shapes).compile().as_text()


def census(program: str) -> collections.Counter[str]:
    """Each instruction outside the fusions counts once, however often its loop runs."""
    fused = set(re.findall(r"\b(?:calls|to_apply)=%?([\w.-]+)", program))
    found: collections.Counter[str] = collections.Counter()
    is_fused = False
    for line in program.splitlines():
        if head := re.match(r"(?:ENTRY )?%?([\w.-]+) .*\{$", line):
            is_fused = head[1] in fused
        elif not is_fused and (kind := re.search(r"\s([a-z-]+)\(", line.partition(" = ")[2])):
            is_open_loop = kind[1] == "while" and "known_trip_count" not in line
            found["host decisions"] += is_open_loop or kind[1] == "conditional"
            found["launches"] += kind[1] in LAUNCHES
            found["kernels"] += 'custom_call_target="mosaic_gpu' in line
    return found


def programs(size: int) -> dict[str, tuple[Any, ...]]:
    key = jax.eval_shape(jax.random.key, 0)
    game = jax.eval_shape(lambda: jaxgo.new_game(jaxgo.Rules(size)))
    games = jax.tree.map(lambda x: jax.ShapeDtypeStruct((1024, *x.shape), x.dtype), game)

    def no_network(params: None, key: jax.Array, states: jaxgo.State) -> tuple[jax.Array, ...]:
        return jnp.zeros((1024, size * size + 1)), states.komi

    return {
        "playouts": (lambda key, game: jaxgo.playouts(key, game, 1 << 22), key, game),
        "heavy rollouts": (lambda *given: search.Rollouts(True, True)(None, *given), key, games),
        "vmap(play)": (jax.vmap(jaxgo.play), games, games.last_move),
        "Gumbel search": (lambda *given: search.gumbel(no_network, None, *given, 32), key, games),
    }


for size in map(int, sys.argv[1:] or (9, 13, 19)):
    for name, call in programs(size).items():
        counts = census(compiled_for_the_card(*call))
        print(f"{size}x{size} {name}:", ", ".join(f"{n} {what}" for what, n in counts.items()))
        is_whole = (counts["kernels"], counts["host decisions"]) == (1, 0)
        if name == "playouts" and kernels.are_on() and not is_whole:
            sys.exit("playouts are not one kernel that the card runs by itself")
