"""Who plays whom, with which colour and from which opening."""

import itertools
from typing import NamedTuple

import numpy as np

from jaxgo.engine.instinct import lines
from jaxgo.go.rules import Rules


class Fixture(NamedTuple):
    """A game to be played. Players are given by their place in the match."""

    black: int
    white: int
    number: int  # among the games of this pair

    @property
    def pair(self) -> tuple[int, int]:
        return min(self.black, self.white), max(self.black, self.white)


def round_robin(players: int, games: int) -> list[list[Fixture]]:
    """Each pair's games. Games 2k and 2k + 1 swap colours and share opening k."""
    return [
        [Fixture(pair[number % 2], pair[1 - number % 2], number) for number in range(games)]
        for pair in itertools.combinations(range(players), 2)
    ]


def openings(rules: Rules, moves: int, count: int, seed: int) -> list[np.ndarray]:
    """Orders of the points; each move of an opening is the first legal point of its order.

    Points off the two outer lines come first. No opening repeats while there are new ones to be
    found, and a longer list starts with the shorter one, so that a match can be extended.
    """
    is_outer = lines(rules.size) < min(2, (min(rules.size) - 3) // 2)
    random = np.random.default_rng(seed)
    orders: list[np.ndarray] = []
    seen: set[bytes] = set()
    for _ in range(count):
        for _ in range(100):
            order = np.argsort(is_outer + random.random(rules.pass_move))
            if order[:moves].tobytes() not in seen:
                break
        else:
            seen.clear()
        seen.add(order[:moves].tobytes())
        orders.append(order)
    return orders
