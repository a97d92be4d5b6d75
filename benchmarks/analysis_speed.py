"""Visits a second of CPU time over a whole game, in `jaxgo analysis` and in KataGo's CPU build.

taskset -c 0 python benchmarks/analysis_speed.py KATAGO NETWORK RECORD [--visits 100]

Each turn is a query of its own, as KaTrain sends them. Both engines start from an empty cache, and
first answer a few queries on another opening: that is the wait, and is not in the rate.
"""

import argparse
import json
import os
import subprocess
import tempfile
import threading

from waits import JAXGO, cpu_seconds, started

import jaxgo
from jaxgo import sgf

CONFIG = """numAnalysisThreads = {threads}
numSearchThreadsPerAnalysisThread = 1
numEigenThreadsPerModel = 1
nnMaxBatchSize = {threads}
nnCacheSizePowerOfTwo = 18
"""
OPENING = [["BW"[n % 2], f"{column}{n + 1}"] for n, column in enumerate("ABCDEFG")]


def sweep(engine: subprocess.Popen, moves: list[list[str]], usual: dict[str, object]) -> int:
    """The visits made."""
    queries = [usual | {"id": str(n), "moves": moves[:n]} for n in range(len(moves) + 1)]
    text = "".join(json.dumps(query) + "\n" for query in queries)
    threading.Thread(target=engine.stdin.write, args=(text,)).start()
    return sum(json.loads(engine.stdout.readline())["rootInfo"]["visits"] for _ in queries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("katago", "network", "record"):
        parser.add_argument(name, type=os.path.abspath)
    parser.add_argument("--visits", type=int, default=100)
    parser.add_argument("--turns", type=int, help="Stop after so many moves.")
    parser.add_argument("--threads", type=int, default=1, help="KataGo's turns at a time.")
    parser.add_argument("--engines", nargs="+", default=["jaxgo", "katago"])
    options = parser.parse_args()
    record = next(iter(sgf.stream(options.record)))
    rules = record.rules()
    moves = [
        ["B" if colour > 0 else "W", jaxgo.move_name(rules, move)]
        for colour, move in zip(record.colours, record.moves, strict=True)
    ][: options.turns]
    usual = {"rules": "japanese", "komi": 6.5, "boardXSize": rules.cols, "boardYSize": rules.rows}
    usual |= {"maxVisits": options.visits, "includeOwnership": True, "includePolicy": True}
    commands = {
        "jaxgo": [*JAXGO, "analysis", "--player", options.network],
        "katago": [options.katago, "analysis", "-model", options.network, "-config", "a.cfg"],
    }
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    for name in options.engines:
        with tempfile.TemporaryDirectory() as folder:
            with open(f"{folder}/a.cfg", "w") as file:
                file.write(CONFIG.format(threads=options.threads))
            os.environ["XDG_CACHE_HOME"] = folder
            with started(*commands[name], cwd=folder) as engine:
                sweep(engine, OPENING, usual)
                wait = cpu_seconds(engine)
                visits = sweep(engine, moves, usual)
                rate = round(visits / (cpu_seconds(engine) - wait), 1)
        found = {"turns": len(moves) + 1, "visits": visits, "wait": wait, "visits_a_second": rate}
        print(name, json.dumps(found), flush=True)


if __name__ == "__main__":
    main()
