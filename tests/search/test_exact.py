"""The exact searches against minimax, on games other than Go."""

import functools
import math
import random

import pytest

from benchmarks.exact_nodes import SEARCHES, RandomTree, TicTacToe
from jaxgo.search import exact
from jaxgo.search.exact import table

PRUNING = {name: search for name, search in SEARCHES.items() if name not in ("minimax", "negamax")}
PRUNING["a tiny table"] = functools.partial(exact.iterative_deepening, table=3)
each_search = pytest.mark.parametrize("search", PRUNING.values(), ids=PRUNING)


class Maze(exact.TwoPlayerGame):
    """A token walks a graph with cycles, and may not come back. Two passes end the game."""

    def __init__(self, seed, start=(0, 1, 0), before=()):
        rng = random.Random(seed)
        self.doors = [rng.sample(range(7), 3) for _ in range(7)]
        self.scores = [rng.randint(-4, 4) for _ in range(7)]
        self.seed, self.start, self.before = seed, start, before

    def root(self):
        return self.start

    def is_over(self, node):
        return node[2] == 2

    def children(self, node):
        room, side, passes = node
        walks = [(door, (door, -side, 0)) for door in self.doors[room]]
        return [*walks, ("pass", (room, -side, passes + 1))]

    def value(self, node):
        return self.scores[node[0]] * node[1]

    def position(self, node):
        return node[0] if self.seed % 3 else (node[0] % 5, node[1])

    def may_repeat(self, move):
        return move == "pass"

    def earlier(self):
        return self.before

    def after(self, move):
        child = dict(self.children(self.start))[move]
        return Maze(self.seed, child, (*self.before, self.position(self.start)))


@functools.cache
def maze_values(seed):
    """The value of each legal first move."""
    maze = Maze(seed)
    here = maze.position(maze.start)
    moves = [m for m, n in maze.children(maze.start) if m == "pass" or maze.position(n) != here]
    return {move: -exact.minimax(maze.after(move)).value for move in moves}


@pytest.mark.slow
def test_tic_tac_toe_has_its_known_tree():
    found = exact.minimax(TicTacToe())
    assert (found.value, found.nodes, found.proved, len(found.line)) == (0, 549_946, True, 9)
    assert exact.alpha_beta(TicTacToe()).nodes == 18_297


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_tic_tac_toe_positions(search):
    game = TicTacToe()
    cases = [("4", "1", 1), ("4", "0", 0), ("4", "08", 0), ("1", "04", -1)]
    for mine, theirs, value in cases + [("", "", 0)] * (search in PRUNING.values()):
        game.root = lambda node=(frozenset(mine), frozenset(theirs)): node
        found = search(game)
        assert (found.value, found.proved) == (value, True)


@each_search
def test_random_trees_at_every_depth(search):
    for seed in range(12):
        game = RandomTree(seed, width=3, depth=5)
        for depth in (1, 2, 4, None):
            truth, found = exact.minimax(game, depth), search(game, depth)
            assert exact.negamax(game, depth) == truth
            assert found.value == truth.value
            assert found.proved == (depth is None)
            child = RandomTree(seed, width=3, depth=5)
            node = dict(game.children(game.root()))[found.best_moves[0]]
            child.root = lambda node=node: node
            if depth != 1:
                assert exact.minimax(child, depth and depth - 1).value == -truth.value


@each_search
def test_wins_may_be_infinite(search):
    class Sudden(RandomTree):
        def value(self, node):
            return math.copysign(math.inf, node[2] + 0.5) if self.is_over(node) else node[2] / 7

    for seed in range(10):
        game = Sudden(seed, width=3, depth=4)
        found = search(game)
        assert (found.value, found.proved) == (exact.minimax(game).value, True)
        assert found.best_moves and (found.depth or 0) <= 4


@each_search
@pytest.mark.parametrize("bits", [pytest.param(2, marks=pytest.mark.slow), 2048])
def test_values_that_depend_on_the_path(search, bits, monkeypatch):
    monkeypatch.setattr(table, "_BITS", bits)
    for seed in range(60):
        values, found = maze_values(seed), search(Maze(seed))
        assert found.proved
        assert found.value == max(values.values()) == values[found.best_moves[0]]


@pytest.mark.parametrize("half", ["needs", "avoids"])
def test_the_mazes_catch_a_table_that_ignores_the_path(half, monkeypatch):
    allows, nothing = table.Path.allows, {half: getattr(table.PROOF, half)}
    monkeypatch.setattr(
        table.Path, "allows", lambda path, why: allows(path, why._replace(**nothing))
    )
    assert any(
        exact.mtdf(Maze(seed)).value != max(maze_values(seed).values()) for seed in range(60)
    )


def test_bounds_moves_and_lines_are_true_at_every_moment():
    for seed in range(60):
        values, seen = maze_values(seed), []
        best = max(values.values())
        found = exact.iterative_deepening(Maze(seed), explain=True, on_progress=seen.append)
        assert all(each.lower <= best <= each.upper for each in seen)
        assert found.has_every_move
        assert set(found.best_moves) == {move for move in values if values[move] == best}
        maze = Maze(seed)
        for move in found.line:
            maze, best = maze.after(move), -best
            assert exact.minimax(maze).value == best
        assert maze.is_over(maze.start)


def test_a_window_gives_a_bound():
    for seed in range(10):
        game = RandomTree(seed, width=3, depth=4)
        value = exact.minimax(game).value
        for low, high in [(value + 3, value + 6), (value - 6, value - 3)]:
            edge = min(max(value, low), high)
            assert exact.alpha_beta(game, window=(low, high), fail_hard=True).value == edge
            soft = exact.alpha_beta(game, window=(low, high))
            assert min(value, edge) <= soft.value <= max(value, edge)
            assert soft.lower <= value <= soft.upper and not soft.proved


def test_no_time_still_gives_a_move():
    found = exact.iterative_deepening(RandomTree(0), seconds=0)
    assert (found.depth, found.proved) == (1, False)
    assert found.best_moves == exact.minimax(RandomTree(0), 1).best_moves


def test_the_table_is_bounded():
    entries = table.Table(5)
    for key in range(100):
        entries.store(key, table.Bound(0, 1, table.PROOF), None, "move")
        entries.find(0)
    assert len(entries) == 5
    assert entries.find(0) and entries.find(99) and not entries.find(50)


def test_bad_arguments_are_named():
    stuck = TicTacToe()
    stuck.children = lambda node: []
    for call, message in [
        (lambda: exact.minimax(TicTacToe(), 0), "depth"),
        (lambda: exact.alpha_beta(TicTacToe(), window=(1, 1)), "window"),
        (lambda: exact.mtdf(TicTacToe(), table=-1), "table"),
        (lambda: exact.iterative_deepening(TicTacToe(), seconds=math.nan), "time limit"),
        (lambda: exact.iterative_deepening(TicTacToe(), method="best"), "method"),
        (lambda: exact.negamax(stuck), "no legal move"),
        (lambda: exact.scout(stuck), "no legal move"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
