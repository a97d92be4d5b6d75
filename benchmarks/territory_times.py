"""Plot the CPU time to predict one final position against the board's size.

    python benchmarks/territory_times.py docs/territory-times.svg GAMES...

Each folder holds finished games of one size. The times include making the graph and the features.
"""

import argparse
import os
import time

import numpy as np
from matplotlib.figure import Figure

from jaxgo import territory
from jaxgo.territory import labelled

LINES = {
    "gnugo": "GNU Go",
    "mrf": "belief propagation, grid",
    "crf": "matching",
    "crf-belief": "belief propagation, groups",
    "crf-elimination": "variable elimination, plain",
    "crf-min-fill": "variable elimination, min-fill",
    "network": "network",
}


def milliseconds(boards: np.ndarray, method: str) -> float:
    def clock() -> float:
        return time.process_time() + sum(os.times()[2:4])

    if method != "gnugo":
        territory.dead_stones(boards[0], method)  # imports and compilation are not counted
    start = clock()
    for stones in boards:
        territory.dead_stones(stones, method)
    return 1000 * (clock() - start) / len(boards)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--games", type=int, default=10, help="of each size")
    options = parser.parse_args()
    sets = [labelled.read(folder).boards[: options.games] for folder in options.folders]
    sets = {boards.shape[1]: boards for boards in sorted(sets, key=lambda boards: boards.shape[1])}

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for method, name in LINES.items():
        sizes = [size for size in sets if method != "gnugo" or size <= 19]
        times = [milliseconds(sets[size], method) for size in sizes]
        print(method, dict(zip(sizes, np.round(times, 1).tolist(), strict=True)), flush=True)
        axes.plot(sizes, times, "o-", label=name)
    axes.set(xlabel="board size", ylabel="CPU time for one position (ms)", yscale="log")
    axes.set_xticks(list(sets))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(options.picture)


if __name__ == "__main__":
    main()
