"""The ratings of a ladder's rungs, from games among them and against other networks.

python benchmarks/ladder_scale.py LADDER B6C96 [NETWORK...] [--games 200] [--keep FILE]

Each rung plays the one above it, and each network's raw policy the rungs near it. A ladder is
fixed, so this shows how it was made, and serves to make a new version.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxgo import arena
from jaxgo._cache import keeping_compilations
from jaxgo.arena.ladder_games import LadderGames
from jaxgo.arena.rungs import rungs_of

ANCHOR = 2000


class AmongRungs(LadderGames):
    """Two games for each pair of rungs. The first of a pair has place 0."""

    def __init__(self, ladder: arena.Ladder, pairs: list[tuple[int, int]], seed: int) -> None:
        self.pairs, player = pairs, rungs_of(ladder.network)
        super().__init__(ladder, player, lambda: 0, 2 * len(pairs), seed, 32, 1, 1)

    def rung_of(self, number: int, place: int = 1) -> int:
        return self.pairs[number // 2][place]


def label(rung: arena.Rung) -> str:
    return f"noise {rung.noise:g}, random {rung.random:g}"


def among(ladder: arena.Ladder, games: int, step: int, seed: int) -> Iterator[list]:
    """Two players, and the points of each."""
    links = range(len(ladder.rungs) - step)
    pairs = [(low, low + step) for low in links for _ in range(games // 2)]
    for result, _ in AmongRungs(ladder, pairs, seed).play() if pairs else ():
        points = (1 + result.winner * (-1) ** result.black) / 2
        yield [*(label(ladder.rungs[n]) for n in pairs[result.number // 2]), points, 1 - points]


def against(ladder: arena.Ladder, network: str, games: int, seed: int) -> Iterator[list]:
    labels = {rung.elo: label(rung) for rung in ladder.rungs}
    rating = arena.rate(f"{network}:simulations=0", ladder, games, seed=seed)
    for elo, (points, count) in rating.against.items():
        yield [network, labels[elo], points, count - points]


def fitted(rows: list[list], anchor: str) -> list[tuple[np.ndarray, int, str]]:
    """Each player's rating and interval, its games and its name, from the weakest."""
    names = list(dict.fromkeys(name for row in rows for name in row[:2]))
    table = np.zeros((len(names), len(names)))
    for first, second, won, lost in rows:
        table[names.index(first), names.index(second)] += won
        table[names.index(second), names.index(first)] += lost
    ratings = np.array(arena.elo(table, names.index(anchor))).round() + ANCHOR
    found = zip(ratings, (table + table.T).sum(1).astype(int).tolist(), names, strict=True)
    return sorted(found, key=lambda row: row[0][0])


def smoothed(elos: list[float]) -> list[int]:
    """Rungs are chosen to be evenly spaced, so a gap's neighbours tell something of it too."""
    gaps = np.convolve(np.pad(np.diff(elos), 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return (elos[-1] - np.append(np.cumsum(gaps[::-1])[::-1], 0)).round().astype(int).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ladder")
    parser.add_argument("networks", nargs="+", help="the first is the anchor")
    parser.add_argument("--games", type=int, default=200, help="for each pair of rungs")
    parser.add_argument("--network-games", type=int, default=400)
    parser.add_argument(
        "--step", type=int, default=1, help="2 pairs each rung with the next but one"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="pools the games of runs with different seeds")
    options = parser.parse_args()
    ladder = arena.ladder(options.ladder)
    rows = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else []
    with keeping_compilations():
        rows += among(ladder, options.games, options.step, options.seed)
        for network in options.networks:
            rows += against(ladder, network, options.network_games, options.seed)
    if options.keep:
        options.keep.write_text(json.dumps(rows))
    found = fitted(rows, options.networks[0])
    for rating, games, name in found:
        print("{:5.0f} ({:.0f} to {:.0f})".format(*rating), f"{games} games: {name}")
    elos = {name: rating[0] for rating, _, name in found}
    print("smoothed:", *smoothed([elos[label(rung)] for rung in ladder.rungs]))


if __name__ == "__main__":
    main()
