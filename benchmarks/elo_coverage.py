"""How well ratings are recovered from simulated matches, and how often intervals hold the truth.

Usage: python benchmarks/elo_coverage.py
"""

import functools

import numpy as np

from jaxgo.arena import elo

# The true ratings, the games of each pair, and the matches to simulate.
CASES = [
    ((0, 0), 20, 10_000),
    ((200, 0), 20, 10_000),
    ((400, 0), 200, 10_000),
    ((500, 300, 100, 0), 20, 300),
]


@functools.cache
def _rated(points: tuple[tuple[int, ...], ...]) -> np.ndarray:
    return np.array(elo(points)[:-1])


def trial(ratings: np.ndarray, games: int, random: np.random.Generator) -> np.ndarray:
    """[players - 1, 3]: each estimate and its interval, less the true rating."""
    chances = 1 / (1 + 10 ** ((ratings[None] - ratings[:, None]) / 400))
    won = np.triu(random.binomial(games, chances), 1)
    return _rated(tuple(map(tuple, won + np.tril(games - won.T, -1)))) - ratings[:-1, None]


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for ratings, games, trials in CASES:
        runs = [trial(np.array(ratings), games, random) for _ in range(trials)]
        error, low, high = np.concatenate(runs).T
        covered = np.mean((low <= 0) & (high >= 0))
        print(f"{ratings}, {games} games a pair: bias {error.mean():+.1f}, covered {covered:.1%}")
