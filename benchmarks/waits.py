"""What a first answer costs from an empty cache, in CPU seconds. It needs Linux.

taskset -c 0 python benchmarks/waits.py [WAIT...] [--checkout FOLDER]

With a checkout, that version of jaxgo is measured in place of this one.
"""

import argparse
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from jaxgo import Rules, players
from jaxgo.gtp import Client

JAXGO = [sys.executable, "-m", "jaxgo"]
BOARDS, RULES = (19, 13, 9), ("chinese", "japanese", "aga")

# An engine that says on stderr when a move comes from the rule for having no time.
TELLING = """
import importlib, importlib.util, sys
from jaxgo.cli._main import main
package = "engine" if importlib.util.find_spec("jaxgo.engine") else "players"
instinct = importlib.import_module(f"jaxgo.{package}.instinct")
scores = instinct.scores
instinct.scores = lambda *given: print("fallback", file=sys.stderr) or scores(*given)
main()
"""

# Two moves in 64 games of 9x9, by Gumbel's search with 32 simulations of a 6x32 network.
SELF_PLAY = """
import sys, time, jax, mctx
from jaxgo import nets, training
from jaxgo.bench import peers, workloads
work, play = workloads.SelfPlay(6, 32, 32), training.selfplay
if sys.argv[1] == "pgx":
    job = peers.pgx_self_play(9, 64, work)
    call = lambda: jax.jit(job.function)(*job.arguments)
else:
    network, games = nets.evaluator(work.network(9), symmetries=False), workloads.new_games(9, 64)
    call = lambda: play(*network, jax.random.key(0), games, workloads.SELF_PLAY_MOVES, 32)
start = time.process_time()
jax.block_until_ready(call())
print(round(time.process_time() - start, 1))
"""


@contextlib.contextmanager
def started(*command: str, **options: object) -> Iterator[subprocess.Popen]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(engine: subprocess.Popen, *commands: str) -> str:
    for command in commands:
        print(command, file=engine.stdin)
        answer = "".join(itertools.takewhile(str.strip, engine.stdout))
        if not answer.startswith("="):
            raise SystemExit(f"{command}: {answer}")
    return answer[1:].strip().lower()


def cpu_seconds(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return round((int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), 1)


def first_moves(count: int = 9) -> dict[str, float]:
    """In one engine, so far. The first three differ in both board and rules."""
    seconds = {}
    with started(*JAXGO, "gtp") as engine:
        for number in range(count):
            size, rules = BOARDS[number % 3], RULES[(number + number // 3) % 3]
            ask(engine, f"kata-set-rules {rules}", f"boardsize {size}", "clear_board", "genmove b")
            seconds[f"{size} {rules}"] = cpu_seconds(engine)
    return seconds


def first_move() -> dict[str, float]:
    """On 19x19, and then again in a new process."""
    return {cache: first_moves(1)["19 chinese"] for cache in ("empty cache", "full cache")}


def clock() -> dict[str, float]:
    """On 19x19 against GNU Go, with a minute for up to 120 moves. This one is in wall time."""
    gnugo = players.make("gnugo:level=1", Rules.named("chinese", 19))
    with (
        tempfile.TemporaryFile("w+") as log,
        started(sys.executable, "-c", TELLING, "gtp", "--resign", "0", stderr=log) as engine,
        Client([*gnugo.command, "--never-resign"]) as other,
    ):
        ask(engine, "boardsize 19", "komi 7.5", "time_settings 60 0 0")
        seconds, moves = 0.0, []
        while len(moves) < 240 and moves[-2:] != ["pass", "pass"]:
            start = time.monotonic()
            moves.append(ask(engine, *(f"play w {move}" for move in moves[-1:]), "genmove b"))
            seconds += time.monotonic() - start
            other.send(f"play b {moves[-1]}")
            moves.append(other.send("genmove w").lower())
        log.seek(0)
        fallbacks = log.read().count("fallback")
    return {"moves": len(moves) // 2, "by the fallback": fallbacks, "seconds": round(seconds, 1)}


def memory() -> dict[str, int]:
    """The most megabytes that `jaxgo analysis` holds for one query, and for 25 sent at once."""
    games = itertools.product((9, 7, 5, 8, 10), (*RULES, "new-zealand", "tromp-taylor"))
    usual = {"id": "", "maxVisits": 4, "moves": [["B", "C3"]]}
    queries = [usual | {"rules": rules, "boardXSize": n, "boardYSize": n} for n, rules in games]
    found = {}
    for name, sent in (("one query", queries[:1]), ("all", queries)):
        with started(*JAXGO, "analysis") as engine:
            print(*map(json.dumps, sent), sep="\n", file=engine.stdin)
            for _ in sent:
                json.loads(engine.stdout.readline())["moveInfos"]
            status = Path(f"/proc/{engine.pid}/status").read_text()
            found[name] = int(status.partition("VmHWM:")[2].split()[0]) // 1024
    return found


def training() -> dict[str, float]:
    """The whole command, for one iteration of the recipe `7x7`."""
    # By its name, another checkout would find the installed recipe.
    recipe, start = Path(os.environ["PYTHONPATH"], "train", "7x7.toml"), sum(os.times()[2:4])
    subprocess.run([*JAXGO, "train", recipe, "--stop-at", "1"], capture_output=True, check=True)
    return {"7x7": round(sum(os.times()[2:4]) - start, 1)}


def selfplay() -> dict[str, float]:
    """A first call of ours, and of Pgx's with mctx."""
    command = [sys.executable, "-c", SELF_PLAY]
    return {name: float(subprocess.check_output([*command, name])) for name in ("jaxgo", "pgx")}


WAITS = {f.__name__: f for f in (first_move, first_moves, clock, memory, training, selfplay)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("waits", nargs="*", default=list(WAITS), help=", ".join(WAITS))
    parser.add_argument("--checkout", type=Path, default=Path(__file__).parents[1])
    options = parser.parse_args()
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    os.environ["PYTHONPATH"] = str(options.checkout.resolve())
    for name in options.waits:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ["XDG_CACHE_HOME"] = folder
            print(name, json.dumps(WAITS[name]()), flush=True)


if __name__ == "__main__":
    main()
