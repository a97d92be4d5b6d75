"""Whether the engine passes and cleans up well, at the end of real games with dead stones marked.

Usage: python benchmarks/gtp_endings.py FOLDER GAMES [FLAGS OF jaxgo gtp...]

FOLDER holds 9x9 records and DEAD_STONES.tsv, with the columns `file` and `dead_stones`.
The engine takes the winner's side by area, after the loser's pass. The loser goes on passing.
"""

import collections
import csv
import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import jaxgo
from jaxgo import sgf
from jaxgo.gtp import Client

folder, games, *flags = sys.argv[1:]
RULES = jaxgo.Rules.named("chinese", 9)


def play_out(engine: Client, path: Path, verb: str, colour: int) -> sgf.Record:
    ours, theirs = "bw" if colour == jaxgo.BLACK else "wb"
    engine.send(f"loadsgf {path}")
    move = ""
    while move != "pass":
        engine.send(f"play {theirs} pass")
        move = engine.send(f"{verb} {ours}")
    return sgf.parse(engine.send("printsgf"))[0]


def endings() -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Stones, dead stones and winner, where the loser has left dead stones on the board."""
    with (Path(folder) / "DEAD_STONES.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            stones = np.asarray(jaxgo.board(sgf.read(Path(folder) / row["file"])[0].state()))
            dead = np.zeros(RULES.size, bool)
            for col, line in row["dead_stones"].split():
                dead[ord(line) - ord("a"), ord(col) - ord("a")] = True
            lead = float(jaxgo.score(jaxgo.from_board(RULES, stones), dead))
            if (dead & (stones * lead < 0)).any():
                yield stones, dead, int(np.sign(lead))


totals: collections.Counter[str] = collections.Counter()
command = [sys.executable, "-m", "jaxgo", "gtp", "--resign", "0", "--seed", "0", *flags]
with Client(command, 600) as engine, tempfile.TemporaryDirectory() as scratch:
    for stones, dead, winner in itertools.islice(endings(), int(games)):
        path = Path(scratch) / "ending.sgf"
        sgf.write(path, sgf.from_moves(RULES, komi=7.5, stones=stones))
        totals["games"] += 1
        as_left = jaxgo.outcome(jaxgo.from_board(RULES, stones))
        totals["as left: wins with every stone alive"] += int(as_left == winner)
        for verb in ("genmove", "kgs-genmove_cleanup"):
            record = play_out(engine, path, verb, winner)
            state = record.state()
            left = dead & (np.asarray(jaxgo.board(state)) == -winner)
            totals[f"{verb}: moves"] += len(record.moves) // 2 - 1
            totals[f"{verb}: wins with every stone alive"] += int(jaxgo.outcome(state) == winner)
            totals[f"{verb}: no dead stone left"] += int(not left.any())
for name, total in totals.items():
    print(f"{total:6} {name}")
