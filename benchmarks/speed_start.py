"""Compilation times, a second run of `jaxgo playouts`, and its gain from a second core.

Usage: python benchmarks/speed_start.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import jax

import jaxgo
from jaxgo.bench.workloads import new_games

jax.config.update("jax_enable_compilation_cache", False)

rules = jaxgo.Rules(19)
game, games = jaxgo.new_game(rules), new_games(19, 256)
FUNCTIONS = {
    "play": (jaxgo.play, game, 0),
    "vmap(play)": (jax.vmap(jaxgo.play), games, games.last_move),
    "vmap(legal_moves)": (jax.vmap(jaxgo.legal_moves), games),
    "vmap(observe)": (jax.vmap(jaxgo.observe), games),
    "vmap(score)": (jax.vmap(jaxgo.score), games),
    "from_board": (lambda stones: jaxgo.from_board(rules, stones), jaxgo.board(game)),
    "playouts": (lambda *pair: jaxgo.playouts(*pair, 4096), jax.random.key(0), game),
}
for name, (function, *arguments) in FUNCTIONS.items():
    jax.clear_caches()
    began = time.perf_counter()
    jax.jit(function).lower(*arguments).compile()
    print(f"{name}: traced and compiled in {time.perf_counter() - began:.1f} s")

with tempfile.TemporaryDirectory() as cache:
    env = {**os.environ, "XDG_CACHE_HOME": cache, "JAX_COMPILATION_CACHE_DIR": ""}

    def playouts(cores: str, *flags: str) -> tuple[float, float]:
        command = ["taskset", "-c", cores, sys.executable, "-m", "jaxgo", "playouts", "--json"]
        began = time.perf_counter()
        printed = subprocess.check_output([*command, *flags], env=env)
        return time.perf_counter() - began, json.loads(printed)["moves_per_second"]

    print("jaxgo playouts, four times:", *(f"{playouts('0,1')[0]:.1f} s" for _ in range(4)))
    for size, count in (("9", "300000"), ("19", "25000")):
        flags = ("--size", size, "--games", count)
        gains = [playouts("0,1", *flags)[1] / playouts("0", *flags)[1] for _ in range(3)]
        print(f"{size}x{size}: two cores give {statistics.median(gains):.2f} times one")
