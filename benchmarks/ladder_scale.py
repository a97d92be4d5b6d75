"""The ratings of a ladder's rungs, from games among them and against the anchor.

python benchmarks/ladder_scale.py LADDER B6C96 [--games 200] [--anchor-games 400] [--keep FILE]

Each rung plays the next `--reach` rungs, and the anchor those near it. A ladder's ratings are
fixed, so this shows how they were made, and serves a new version, with `--temperatures`.
"""

import argparse
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxgo import arena
from jaxgo._cache import keeping_compilations
from jaxgo.arena.ladder_games import LadderGames, frozen

ANCHOR = 2000


class AmongRungs(LadderGames):
    """Two games for each pair of rungs. The first of a pair has place 0."""

    def __init__(self, ladder: arena.Ladder, pairs: list[tuple[int, int]], seed: int) -> None:
        self.pairs, pick = pairs, iter([second for _, second in pairs]).__next__
        super().__init__(ladder, frozen(ladder.network), pick, 2 * len(pairs), seed, 32, 1, 1)

    def _temperature(self, place: int, number: int) -> float:
        return self._ladder.temperatures[self.pairs[number // 2][place]]


def games(ladder: arena.Ladder, options: argparse.Namespace) -> Iterator[list]:
    """Two players, as temperatures or "anchor", and the points of each."""
    names, rungs = ladder.temperatures, len(ladder.temperatures)
    links = [(a, b) for a in range(rungs) for b in range(a + 1, min(a + 1 + options.reach, rungs))]
    if pairs := links * (options.games // 2):
        for result, _ in AmongRungs(ladder, pairs, options.seed).play():
            points = (1 + result.winner * (-1) ** result.black) / 2
            yield [*(names[rung] for rung in pairs[result.number // 2]), points, 1 - points]
    if options.anchor_games:
        spec = f"{options.anchor}:simulations=0"
        rating = arena.rate(spec, ladder, options.anchor_games, seed=options.seed)
        for elo, (points, count) in rating.against.items():
            yield ["anchor", names[ladder.elos.index(elo)], points, count - points]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ladder")
    parser.add_argument("anchor", metavar="B6C96")
    parser.add_argument("--games", type=int, default=200, help="for each pair of rungs")
    parser.add_argument("--anchor-games", type=int, default=400)
    parser.add_argument("--reach", type=int, default=1)
    parser.add_argument("--temperatures", type=float, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="pools the games of runs with different seeds")
    options = parser.parse_args()
    ladder, rows = arena.ladder(options.ladder), []
    if given := options.temperatures:
        guesses = tuple(range(ANCHOR - 200 * len(given), ANCHOR, 200))
        ladder = dataclasses.replace(ladder, temperatures=tuple(given), elos=guesses)
    if options.keep and options.keep.exists():
        rows = json.loads(options.keep.read_text())
    with keeping_compilations():
        rows += games(ladder, options)
    if options.keep:
        options.keep.write_text(json.dumps(rows))

    names = sorted({name for row in rows for name in row[:2]} - {"anchor"}, reverse=True)
    names += ["anchor"] * any(row[0] == "anchor" for row in rows)
    table = np.zeros((len(names), len(names)))
    for first, second, won, lost in rows:
        table[names.index(first), names.index(second)] += won
        table[names.index(second), names.index(first)] += lost
    for name, rating, count in zip(names, arena.elo(table), (table + table.T).sum(1), strict=True):
        print(
            name, "{:.0f} ({:.0f} to {:.0f})".format(*np.add(rating, ANCHOR)), f"{count:.0f} games"
        )


if __name__ == "__main__":
    main()
