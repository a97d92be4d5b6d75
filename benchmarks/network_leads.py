"""How near a network's lead is to a reference's, and what it makes of a handicap.

python benchmarks/network_leads.py NETWORK REFERENCE GAMES [--part validation]

GAMES holds marked 19x19 records. Each held-out game gives the position after half of its moves.
"""

import argparse
import collections
import json

import jax
import numpy as np

import jaxgo
from jaxgo import nets, sgf
from jaxgo.territory import labelled

BATCH = 16


def leads(network: object, states: jaxgo.State) -> np.ndarray:
    count = len(states.end)
    places = np.resize(np.arange(count), (-(-count // BATCH), BATCH))
    parts = (jax.tree.map(lambda x, at=at: x[at], states) for at in places)
    return np.concatenate([nets.predict(network, part).lead for part in parts])[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("network", "reference", "games"):
        parser.add_argument(name)
    parser.add_argument("--part", default="test")
    parser.add_argument("--most", type=int, default=500)
    options = parser.parse_args()
    networks = [nets.load(name) for name in (options.network, options.reference)]
    by_rules = collections.defaultdict(list)
    for record in labelled.read(options.games).part(options.part, options.most).records:
        by_rules[record.rules()].append(record)
    gaps = []
    for rules, records in by_rules.items():
        halves = np.array([len(record.moves) // 2 for record in records])
        states = sgf.replay(records, rules, move=halves).states
        gaps += np.abs(np.subtract(*(leads(each, states) for each in networks))).tolist()
    row = {"games": len(gaps), "mean_gap": np.mean(gaps), "median_gap": np.median(gaps)}
    for name in ("japanese", "chinese"):
        start = jaxgo.new_game(jaxgo.Rules.named(name, 19), komi=0.5, handicap=3)
        seen = nets.predict(networks[0], jax.tree.map(lambda x: x[None], start))
        row[f"white_against_three_stones_{name}"] = (1 + float(seen.value[0])) / 2
    print(json.dumps(row))


if __name__ == "__main__":
    main()
