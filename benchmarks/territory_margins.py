"""How often `jaxgo score` gives the recorded margin of games that have no marks.

python benchmarks/territory_margins.py FOLDER [--games 300]
"""

import argparse
import collections
import itertools
import random
from pathlib import Path

from jaxgo import sgf, territory
from jaxgo.sgf.survey import endings
from jaxgo.training.data import collecting, provenance


def key_of(record: sgf.Record) -> int:
    opening = collecting.digest(record.stones, record.moves, collecting.OPENING)
    return int.from_bytes(opening[:4], "little")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--games", type=int, default=300)
    parser.add_argument("--weights")
    parser.add_argument("--all", action="store_true", help="games that jaxgo-19x19 learned, too")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.rglob("*.sgf"))
    random.Random(0).shuffle(paths)
    counted = (game for game in sgf.stream(*paths) if game.margin and game.komi is not None)
    if not arguments.all:
        seen = set(provenance.trained_on("jaxgo-19x19").keys.tolist())
        counted = (game for game in counted if key_of(game) not in seen)
    counts = collections.Counter()
    for ending in endings(itertools.islice(counted, arguments.games)):
        count, margin = (
            territory.count(ending.state, weights=arguments.weights),
            ending.record.margin,
        )
        lead = count.score if count.settled else count.estimate
        is_exact = count.settled and lead == margin
        counts.update(games=1, unfinished=int(not count.settled), exact=int(is_exact))
        counts.update(within_one=int(abs(lead - margin) <= 1), wrong_winner=int(lead * margin <= 0))
    print(dict(counts))
