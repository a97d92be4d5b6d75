"""Fit the random fields that ship in jaxgo/territory/fields.safetensors.

    python benchmarks/territory_fit.py FIELDS.safetensors GAMES_19x19 GAMES_9x9

Only the training part of each folder is used. The errors printed are on the validation part.
"""

import argparse
import functools
import time

from jaxgo import territory
from jaxgo.territory import fitting, labelled, parameters

# name -> the games taken from each folder, their terms of the loss, and the optimiser
RECIPES = {
    "crf": (2000, fitting.crf_terms, functools.partial(fitting.fit, iterations=100)),
    "crf-belief": (
        300,
        functools.partial(fitting.crf_terms, inference="belief"),
        functools.partial(fitting.fit, iterations=50),
    ),
    "mrf": (50, fitting.mrf_terms, functools.partial(fitting.descend, iterations=50)),
    "mrf-cut": (
        40,
        functools.partial(fitting.mrf_terms, inference="cut"),
        functools.partial(fitting.fit, iterations=25, least=0),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--only", nargs="+", choices=RECIPES, help="keep the file's other fields")
    options = parser.parse_args()
    sets = [labelled.read(folder) for folder in options.folders]
    training = [games.part("training").settled() for games in sets]
    validation = [games.part("validation") for games in sets]
    fields = parameters.load(options.out, "fields") if options.only else {}
    for name in options.only or RECIPES:
        most, terms_of, optimiser = RECIPES[name]
        start = time.process_time()
        chosen = [games.take(list(range(len(games.boards)))[:most]) for games in training]
        fields[name] = optimiser([term for games in chosen for term in terms_of(games)])
        parameters.save(options.out, "fields", fields, "Fitted by benchmarks/territory_fit.py.")
        print(f"{name}: {time.process_time() - start:.0f} s of CPU")
        for games in validation:
            dead = territory.dead_stones(games.boards, name, weights=options.out)
            print(" ", games.boards.shape[1:], labelled.errors(games, dead), flush=True)


if __name__ == "__main__":
    main()
