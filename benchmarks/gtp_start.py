"""How soon `jaxgo gtp` gives its first move, and how long a game on a 10 s clock takes.

Usage: python benchmarks/gtp_start.py [SIZE] [FLAGS OF jaxgo gtp...]

The game is against GNU Go, from an empty cache. Only the engine's own turns are on its clock.
"""

import os
import resource
import sys
import tempfile
import time

from jaxgo import Rules, players
from jaxgo.gtp import Client

size, *flags = sys.argv[1:] or ["9"]
ENGINE = [sys.executable, "-m", "jaxgo", "gtp", "--resign", "0", *flags]


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def first_move() -> str:
    start, cpu = time.monotonic(), cpu_seconds()
    with Client(ENGINE, 600) as engine:
        engine.send(f"boardsize {size}")
        engine.send("genmove b")
        seconds = time.monotonic() - start
    return f"{seconds:.1f} s ({cpu_seconds() - cpu:.1f} s of CPU)"


def quick_game() -> str:
    gnugo = players.make("gnugo:level=1", Rules.named("chinese", int(size)))
    with Client(ENGINE, 600) as engine, Client([*gnugo.command, "--never-resign"]) as other:
        for command in (f"boardsize {size}", "komi 7.5", "time_settings 10 0 0"):
            engine.send(command)
        other.send(f"boardsize {size}")
        seconds, moves = 0.0, ["", ""]
        while moves[-2:] != ["pass", "pass"]:
            start = time.monotonic()
            if moves[-1]:
                engine.send(f"play w {moves[-1]}")
            moves.append(engine.send("genmove b"))
            seconds += time.monotonic() - start
            other.send(f"play b {moves[-1]}")
            moves.append(other.send("genmove w").lower())
    return f"{seconds:.1f} s for {len(moves) // 2 - 1} moves"


with tempfile.TemporaryDirectory() as cache:
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    os.environ["XDG_CACHE_HOME"] = f"{cache}/game"
    print("A game in 10 s, empty cache:", quick_game(), flush=True)
    os.environ["XDG_CACHE_HOME"] = f"{cache}/start"
    for run in range(4):
        print(f"First move, run {run + 1}:", first_move(), flush=True)
