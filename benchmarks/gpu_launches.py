"""Compile for an H100 with no card, and count what the card would be asked to do.

Usage: python benchmarks/gpu_launches.py [SIZE...]

It needs JAX's CUDA plugin (the `cuda` extra) and `ptxas`, which also prints each kernel's registers
and spills. It fails if a program makes the card wait for the host, or takes too many launches.
KataGo's inputs loop until every ladder is read, so they need only compile, which no callback does.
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
    "JAXGO_KERNELS": "on",
    "MOSAIC_GPU_DUMP_PTXAS": "1",
}

import jax
import jax.numpy as jnp
from jax.experimental import topologies

import jaxgo
from jaxgo import features, search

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
MOST_LAUNCHES = {"vmap(play)": 12, "a simulation": 50}
INPUTS = "KataGo's inputs"
LAUNCHES = ("fusion", "copy", "custom-call", "sort")


def compiled_for_the_card(function: Callable[..., Any], *shapes: Any) -> str:
    jax.devices()  # The plugin registers itself on first use.
    facts = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = f'platform_name: "CUDA" dnn_version_info {{ major: 9 }} gpu_device_info {{ {facts} }}'
    machine = topologies.get_topology_desc(platform="cuda", topology="1x1x1", target_config=target)
    on_card = jax.sharding.SingleDeviceSharding(machine.devices[0])
    return jax.jit(function, in_shardings=on_card).lower(*shapes).compile().as_text()


def census(program: str, only_loop: bool) -> collections.Counter[str]:
    """Each instruction outside the fusions counts once, however often its loop runs.

    With `only_loop`, launches are counted in the longest loop alone, which is a simulation.
    """
    fused = set(re.findall(r"\b(?:calls|to_apply)=%?([\w.-]+)", program))
    parts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    name = ""
    for line in program.splitlines():
        if head := re.match(r"(?:ENTRY )?%?([\w.-]+) .*\{$", line):
            name = head[1]
        elif name not in fused and (kind := re.search(r"\s([a-z-]+)\(", line.partition(" = ")[2])):
            is_open_loop = kind[1] == "while" and "known_trip_count" not in line
            parts[name]["host decisions"] += is_open_loop or kind[1] == "conditional"
            parts[name]["launches"] += kind[1] in LAUNCHES
            parts[name]["kernels"] += 'custom_call_target="mosaic_gpu' in line
    found = sum(parts.values(), collections.Counter())
    if only_loop:
        bodies = re.findall(r"\bbody=%?([\w.-]+)", program)
        found["launches"] = max(parts[body]["launches"] for body in bodies)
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
        "a simulation": (lambda *given: search.gumbel(no_network, None, *given, 32), key, games),
        INPUTS: (jax.vmap(features.katago_planes), games),
    }


failed = []
for size in map(int, sys.argv[1:] or (9, 13, 19)):
    for name, call in programs(size).items():
        counts = census(compiled_for_the_card(*call), only_loop=name == "a simulation")
        kernels, launches, waits = (counts[x] for x in ("kernels", "launches", "host decisions"))
        print(
            f"{size}x{size} {name}: {kernels} kernels, {launches} launches, {waits} host decisions"
        )
        is_whole = kernels == 1 if name == "playouts" else kernels > 0
        is_lean = is_whole and not waits and launches <= MOST_LAUNCHES.get(name, launches)
        if not is_lean and name != INPUTS:
            failed.append(f"{name} on {size}x{size}")
sys.exit(f"Over the limits: {', '.join(failed)}" if failed else 0)
