"""Compile for NVIDIA's cards with none at hand, and count what they would be asked to do.

It needs JAX's CUDA plugin and NVIDIA's `ptxas`, which assembles each kernel and tells its registers
and spills. Both come with the `cuda` and `cuda12` extras. It fails if a program lacks its kernels,
makes the card wait for the host, takes too many launches, or spills too much. Training has loops of
its own, so it need only compile with kernels.
"""

import argparse
import collections
import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.experimental import topologies

import jaxgo
from jaxgo import features, nets, search
from jaxgo.kernels import cuda, self_test
from jaxgo.training import methods
from jaxgo.training.run.program import Program

from_wheels = sorted(Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/ptxas"))
PTXAS = from_wheels[0] if from_wheels else shutil.which("ptxas") or sys.exit("ptxas is missing")
toolkit = f"--xla_gpu_cuda_data_dir={Path(PTXAS).resolve().parents[1]}"
os.environ["XLA_FLAGS"] = f"{toolkit} {os.environ.get('XLA_FLAGS', '')}"
os.environ |= {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1", "JAXGO_KERNELS": "on"}
jax.config.update("jax_platforms", "cpu")

# Every card is described as this one, but for its capability, which is what decides the code.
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
}
GAMES = 1024  # on each card
SEARCHES = ("simulation", "network", "rounds")  # with none; with a 6x128; with it, by rounds
PROGRAMS = ("self-test", "playouts", "rollouts", "step", *SEARCHES, "inputs", "training")
MOST_LAUNCHES = {"step": 12, "simulation": 50}
MOST_STACK = collections.defaultdict(lambda: 600, inputs=1600)  # bytes
MAY_WAIT = ("training",)
LAUNCHES = ("fusion", "copy", "custom-call", "sort")


@contextlib.contextmanager
def imagined(capability: str, count: int) -> Iterator[list[Any]]:
    """Cards to compile for. The library, which sizes its batches by the back end, sees them too."""
    jax.devices()  # The plugin registers itself on first use.
    major, minor = capability.split(".")
    facts = H100 | {"cuda_compute_capability": f"{{ major: {major} minor: {minor} }}"}
    listed = " ".join(f"{name}: {value}" for name, value in facts.items())
    target = f'platform_name: "CUDA" dnn_version_info {{ major: 9 }} gpu_device_info {{ {listed} }}'
    cards = topologies.get_topology_desc(
        platform="cuda", topology=f"1x1x{count}", target_config=target
    ).devices
    seen = {"devices": cards, "device_count": count, "default_backend": "gpu"}
    with mock.patch.multiple(jax, **{name: lambda x=x: x for name, x in seen.items()}):
        yield cards


def lowered(name: str, size: int, cards: list[Any], recipe: list[str]) -> Any:
    """On several cards, under a `shard_map` with its default checks, as a user would write it."""
    if name == "training":
        training = Program(methods.trainer_for(recipe[0], [*recipe[1:], f"game.size={size}"]))
        return training.step.lower(training.blank_state(), None)
    if name == "self-test":
        there = jax.NamedSharding(jax.sharding.Mesh(np.array(cards[:1]), ("cards",)), jax.P())
        return jax.jit(self_test.launches, in_shardings=there).lower(self_test.cases()[0])

    def no_network(params: None, key: jax.Array, states: jaxgo.State) -> tuple[jax.Array, ...]:
        return jnp.zeros((GAMES, size * size + 1)), states.komi

    def with_network(key: jax.Array, games: jaxgo.State) -> Any:
        shape = nets.Architecture((size, size), 6, 128)
        evaluate, params = nets.evaluator(nets.Network(shape, rngs=nnx.Rngs(key)), dtype="bfloat16")
        params = jax.lax.optimization_barrier(params)  # as if they were given
        options = {"by_rounds": True} if name == "rounds" else {}
        return search.gumbel(evaluate, params, key, games, 32, **options).action

    def playouts(key: jax.Array, games: jaxgo.State) -> Any:
        return jaxgo.playouts(key, jax.tree.map(lambda x: x[0], games), 1 << 22)

    functions: dict[str, Callable[..., Any]] = {
        "playouts": playouts,
        "rollouts": lambda key, games: search.Rollouts(True, True)(None, key, games),
        "step": lambda key, games: jax.vmap(jaxgo.play)(games, games.last_move),
        "simulation": lambda key, games: search.gumbel(no_network, None, key, games, 32),
        "network": with_network,
        "rounds": with_network,
        "inputs": lambda key, games: jax.vmap(features.katago_planes)(games),
    }
    function, mesh = functions[name], jax.sharding.Mesh(np.array(cards), ("cards",))
    specs = jax.P(), jax.P("cards")
    if len(cards) > 1:
        function = jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=specs[1])
    start = jax.vmap(lambda _: jaxgo.new_game(jaxgo.Rules(size)))
    shapes = jax.eval_shape(jax.random.key, 0), jax.eval_shape(start, np.zeros(GAMES * len(cards)))
    shardings = [jax.NamedSharding(mesh, spec) for spec in specs]
    return jax.jit(function, in_shardings=shardings).lower(*shapes)


@functools.cache
def assembled(text: str, capability: str) -> tuple[int, int]:
    """A kernel's registers, and the bytes of stack that its spills take."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(text)
        command = [PTXAS, "-v", f"-arch=sm_{capability.replace('.', '')}", "kernel.ptx"]
        said = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if said.returncode:
        sys.exit(said.stderr)
    registers, stack = (
        re.findall(rf"(\d+) {x}", said.stderr) for x in ("registers", "bytes stack")
    )
    return int(registers[0]), int(stack[0])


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
            parts[name]["kernels"] += f'custom_call_target="{cuda.TARGET}"' in line
            parts[name]["gathers"] += kind[1].startswith("all-gather")
    found = sum(parts.values(), collections.Counter())
    if only_loop:
        bodies = re.findall(r"\bbody=%?([\w.-]+)", program)
        found["launches"] = max(parts[body]["launches"] for body in bodies)
    return found


def is_sound(name: str, size: int, capability: str, count: int, recipe: list[str]) -> bool:
    with imagined(capability, count) as cards:
        program = lowered(name, size, cards, recipe).compile().as_text()
    texts = {json.loads(text) for text in re.findall(r'kernel_data = ("[^"]*")', program)}
    counts = census(program, only_loop=name in SEARCHES)
    kernels, launches, waits = (counts[x] for x in ("kernels", "launches", "host decisions"))
    registers, stack = np.max([(0, 0), *(assembled(text, capability) for text in texts)], 0)
    print(
        f"{capability} x{count} {size}x{size} {name}: {kernels} kernels, {launches} launches, "
        f"{waits} host decisions, {registers} registers, {stack} bytes of stack",
        flush=True,
    )
    is_whole = kernels == 1 if name in ("playouts", "step") else kernels > 0
    is_lean = launches <= MOST_LAUNCHES.get(name, launches) and stack <= MOST_STACK[name]
    return is_whole and is_lean and (name in MAY_WAIT or not (waits or counts["gathers"]))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sizes", nargs="*", type=int, default=[9, 13, 19])
parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=PROGRAMS[:-1])
parser.add_argument("--capabilities", nargs="+", default=["9.0"], help="such as 7.5, a T4's")
parser.add_argument("--cards", nargs="+", type=int, default=[1])
parser.add_argument("--recipe", nargs="+", default=["9x9-gpu"], help="and then any settings")
options = parser.parse_args()
print(f"jax {jax.__version__}")
cases = itertools.product(options.programs, options.sizes, options.capabilities, options.cards)
failed = [case for case in cases if not is_sound(*case, options.recipe)]
sys.exit(f"Over the limits: {failed}" if failed else 0)
