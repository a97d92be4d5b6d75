"""Whether the engine keeps a half-point win under Japanese rules, at the end of real games.

Usage: python benchmarks/gtp_territory.py FOLDER GAMES [FLAGS OF jaxgo gtp...]

FOLDER holds finished records. Komi is set so that the engine, which moves first, is half a point
ahead by its own count. Its colour alternates, and the opponent only passes.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np

import jaxgo
from jaxgo import sgf
from jaxgo.gtp import Client

folder, games, *flags = sys.argv[1:]


def lead(engine: Client) -> float:
    return float(engine.send("final_score").replace("B+", "").replace("W+", "-"))


wins = moves = 0
command = [sys.executable, "-m", "jaxgo", "gtp", "--resign", "0", "--seed", "0", *flags]
with Client(command, 600) as engine, tempfile.TemporaryDirectory() as scratch:
    for number, record in enumerate(itertools.islice(sgf.stream(folder), int(games))):
        colour, (ours, theirs) = (jaxgo.WHITE, "wb") if number % 2 else (jaxgo.BLACK, "bw")
        rules, stones = jaxgo.Rules.named("japanese", record.size), jaxgo.board(record.state())
        sgf.write(
            path := Path(scratch) / "end.sgf",
            sgf.from_moves(rules, komi=0, stones=np.asarray(stones)),
        )
        engine.send(f"loadsgf {path}")
        engine.send(f"komi {lead(engine) - colour / 2}")
        while engine.send(f"genmove {ours}") != "pass":
            engine.send(f"play {theirs} pass")
            moves += 1
        wins += lead(engine) * colour > 0
print(f"{wins} of {games} won, after {moves / int(games):.1f} moves a game")
