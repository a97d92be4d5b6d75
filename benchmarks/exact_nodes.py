"""The nodes that each exact search visits, on tic-tac-toe and on random trees."""

import functools
import random
import statistics

from jaxgo.search import exact

LINES = ["012", "345", "678", "036", "147", "258", "048", "246"]


class TicTacToe(exact.TwoPlayerGame):
    """A node is the mover's squares and the opponent's."""

    def root(self) -> tuple[frozenset, frozenset]:
        return frozenset(), frozenset()

    def is_over(self, node: tuple) -> bool:
        return self.value(node) < 0 or len(node[0] | node[1]) == 9

    def children(self, node: tuple) -> list:
        mine, theirs = node
        return [(at, (theirs, mine | {at})) for at in "012345678" if at not in mine | theirs]

    def value(self, node: tuple) -> float:
        return -any(map(node[1].issuperset, LINES))


class RandomTree(exact.TwoPlayerGame):
    """Each move changes the score by a random amount. A node is its number, depth and score."""

    def __init__(self, seed: int, width: int = 5, depth: int = 6) -> None:
        self.width, self.depth = width, depth
        self.gains = random.Random(seed).choices(range(-10, 11), k=2 * width**depth)

    def root(self) -> tuple[int, int, int]:
        return 0, 0, 0

    def is_over(self, node: tuple) -> bool:
        return node[1] == self.depth

    def children(self, node: tuple) -> list:
        number, depth, score = node
        below = enumerate(range(number * self.width + 1, (number + 1) * self.width + 1))
        return [(move, (child, depth + 1, -score - self.gains[child])) for move, child in below]

    def value(self, node: tuple) -> float:
        return node[2]


SEARCHES = {
    "minimax": exact.minimax,
    "negamax": exact.negamax,
    "alpha-beta, fail-hard": functools.partial(exact.alpha_beta, fail_hard=True),
    "alpha-beta, fail-soft": exact.alpha_beta,
    "Scout": exact.scout,
    "alpha-beta with a table": functools.partial(exact.alpha_beta, table=100_000),
    "Scout with a table": functools.partial(exact.scout, table=100_000),
    "MTD(f)": exact.mtdf,
    "deepening alpha-beta": functools.partial(exact.iterative_deepening, method="alpha-beta"),
    "deepening Scout": functools.partial(exact.iterative_deepening, method="scout"),
    "deepening MTD(f)": exact.iterative_deepening,
}


def main() -> None:
    games = [TicTacToe(), *map(RandomTree, range(20))]
    values = None
    print(f"{'':26}{'tic-tac-toe':>12}{'random trees':>14}")
    for name, search in SEARCHES.items():
        found = [search(game) for game in games]
        values = values or [each.value for each in found]
        assert [each.value for each in found] == values, f"{name} disagrees with minimax"
        mean = statistics.mean(each.nodes for each in found[1:])
        print(f"{name:26}{found[0].nodes:12,}{mean:14,.0f}")


if __name__ == "__main__":
    main()
