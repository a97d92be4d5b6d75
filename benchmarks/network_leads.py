"""How near networks' leads are to a reference's, and what they make of a handicap.

python benchmarks/network_leads.py GAMES NETWORK... [--reference katago:b10] [--simulations 100]

GAMES holds marked 19x19 records. Each held-out game gives the position after half of its moves.
"""

import argparse
import collections
import functools
import json
from collections.abc import Callable

import jax
import numpy as np

import jaxgo
from jaxgo import nets, players, sgf
from jaxgo.territory import labelled

BATCH = 16


def leads(of_batch: Callable[[jaxgo.State], np.ndarray], groups: list[jaxgo.State]) -> np.ndarray:
    found = []
    for states in groups:
        count = len(states.end)
        places = np.resize(np.arange(count), (-(-count // BATCH), BATCH))
        parts = (jax.tree.map(lambda x, at=at: x[at], states) for at in places)
        found.append(np.concatenate([of_batch(part) for part in parts])[:count])
    return np.concatenate(found)


def seen(network: object, views: int, states: jaxgo.State) -> np.ndarray:
    return np.mean([nets.predict(network, states, symmetry=view).lead for view in range(views)], 0)


def searched(spec: str, states: jaxgo.State) -> np.ndarray:
    thoughts = players.make(spec, states.rules).think_all(jax.random.key(0), states)
    return np.array([thought.candidates()[0].lead for thought in thoughts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games")
    parser.add_argument("networks", nargs="+")
    parser.add_argument("--reference", default="katago:b10")
    parser.add_argument("--simulations", type=int, help="also search with the first network")
    parser.add_argument("--part", default="test")
    parser.add_argument("--most", type=int, default=500)
    options = parser.parse_args()
    by_rules = collections.defaultdict(list)
    for record in labelled.read(options.games).part(options.part, options.most).records:
        by_rules[record.rules()].append(record)
    groups = [
        sgf.replay(records, rules, move=np.array([len(x.moves) // 2 for x in records])).states
        for rules, records in by_rules.items()
    ]
    reference = leads(functools.partial(seen, nets.load(options.reference), 1), groups)

    def report(name: str, of_batch: Callable[[jaxgo.State], np.ndarray]) -> None:
        gaps = np.abs(leads(of_batch, groups) - reference)
        row = {"games": len(gaps), "mean_gap": gaps.mean(), "median_gap": np.median(gaps)}
        print(name, json.dumps(row, default=float), flush=True)

    for name in options.networks:
        network = nets.load(name)
        report(name, functools.partial(seen, network, 1))
        report(f"{name} over the symmetries", functools.partial(seen, network, 8))
        for rules in ("japanese", "chinese"):
            start = jaxgo.new_game(jaxgo.Rules.named(rules, 19), komi=0.5, handicap=3)
            value = nets.predict(
                network, jax.tree.map(lambda x: np.stack([x] * BATCH), start)
            ).value
            print(f"{name}, {rules}: White wins {(1 + value[0]) / 2:.1%} against three stones")
    if options.simulations:
        spec = f"{options.networks[0]}:simulations={options.simulations}"
        report(spec, functools.partial(searched, spec))


if __name__ == "__main__":
    main()
