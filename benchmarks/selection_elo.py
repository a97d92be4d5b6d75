"""The selection rules' Elo on 9x9 at equal playouts.

python benchmarks/selection_elo.py FOLDER     keeps the games there, and resumes from them
"""

import argparse
from pathlib import Path

import numpy as np

import jaxgo
from jaxgo.arena import match
from jaxgo.arena.ratings import elo

PLAYERS = {
    "UCB1": "uct:",
    "mean and variance": "variance:",
    "Thompson": "thompson:",
    "Gittins": "gittins:",
    "clusters": "clusters:",
    "RAVE": "rave:playouts=light,",
    "RAVE, heavy playouts": "rave:playouts=heavy,",
}
# The last would win every game against the first, which measures nothing.
PAIRS = [(5, 0), (6, 5), (1, 0), (2, 0), (3, 0), (4, 0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--playouts", type=int, default=400)
    parser.add_argument("--games", type=int, default=50)
    options = parser.parse_args()
    names, points = list(PLAYERS), np.zeros((len(PLAYERS),) * 2)
    for a, b in PAIRS:
        specs = [f"{PLAYERS[names[i]]}simulations={options.playouts}" for i in (a, b)]
        folder = options.folder / f"{a}-{b}"
        row, _ = match(specs, jaxgo.Rules(9), options.games, out=folder, resign=0.05, batch=25)
        points[a, b], points[b, a] = row.wins + row.ties / 2, row.losses + row.ties / 2
        print(f"{names[a]} against {names[b]}: {row.wins}-{row.losses}", flush=True)
    for name, rating in zip(names, elo(points, anchor=0), strict=True):
        print(f"{name:22}{rating.value:+6.0f} ({rating.low:+.0f} to {rating.high:+.0f})")


if __name__ == "__main__":
    main()
