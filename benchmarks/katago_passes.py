"""How often `jaxgo analysis` names KataGo's winner in real positions just after a pass.

python benchmarks/katago_passes.py KATAGO NETWORK GAMES... [--games 50] [--skip 0] [--visits 100]

Each of GAMES gives so many games under its first game's board and rules, cut after the first pass.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

import jaxgo
from jaxgo import sgf
from jaxgo.go.rule_names import katago_json

CONFIG = """numAnalysisThreads = 1
numSearchThreadsPerAnalysisThread = 1
nnMaxBatchSize = 1
logToStderr = false
reportAnalysisWinratesAs = BLACK
"""


def queries(games: str, visits: int) -> Iterator[dict[str, Any]]:
    rules = None
    for record in sgf.stream(games):
        rules = rules or record.rules()
        passes = np.flatnonzero(record.moves == rules.pass_move)
        if record.rules() != rules or not len(passes) or record.komi is None or record.stones.any():
            continue
        turns = list(zip(record.colours.tolist(), record.moves.tolist(), strict=True))
        yield {
            "id": f"{record.file} {record.index}",
            "rules": json.loads(katago_json(rules)) | {"friendlyPassOk": True},
            "komi": record.komi,
            "boardXSize": rules.cols,
            "boardYSize": rules.rows,
            "moves": [["WB"[c > 0], jaxgo.move_name(rules, m)] for c, m in turns[: passes[0] + 1]],
            "maxVisits": visits,
        }


def answers(command: list[str], asked: list[dict[str, Any]]) -> np.ndarray:
    """Black's win rate and lead for each query."""
    lines = "".join(json.dumps(query) + "\n" for query in asked)
    done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    found = {each["id"]: each.get("rootInfo") for each in map(json.loads, done.stdout.splitlines())}
    return np.array([[found[q["id"]][key] for key in ("winrate", "scoreLead")] for q in asked])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("katago")
    parser.add_argument("network")
    parser.add_argument("sources", nargs="+", metavar="GAMES")
    parser.add_argument("--games", type=int, default=50)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--visits", type=int, default=100)
    options = parser.parse_args()
    span = options.skip, options.skip + options.games
    parts = [itertools.islice(queries(games, options.visits), *span) for games in options.sources]
    asked = list(itertools.chain(*parts))
    with tempfile.NamedTemporaryFile("w", suffix=".cfg") as config:
        print(CONFIG, file=config, flush=True)
        theirs = [options.katago, "analysis", "-model", options.network, "-config", config.name]
        reference = answers(theirs, asked)
        for player in (options.network, "best"):
            ours = [sys.executable, "-m", "jaxgo", "analysis", "--player", player, "--seed", "0"]
            found = answers([*ours, "--config", config.name], asked)
            agrees = (found[:, 0] > 0.5) == (reference[:, 0] > 0.5)
            gap = np.abs(found[:, 1] - reference[:, 1])
            print(f"{player}: {agrees.sum()} of {len(asked)}; leads {gap.mean():.2f} apart")
            for place in np.flatnonzero(~agrees):
                print(" ", asked[place]["id"], reference[place].round(2), found[place].round(2))


if __name__ == "__main__":
    main()
