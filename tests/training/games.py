"""Made-up game records, played on the oracle's board."""

import numpy as np

from jaxgo import Rules, sgf
from tests.oracle import Oracle

RULES = Rules(5, "simple")


def random_game(seed, length=20, stones=None, first=1):
    """A record, and the board before each of its moves."""
    random, oracle, boards = np.random.default_rng(seed), Oracle(RULES, 0, stones, first), []
    for _ in range(length):
        boards.append(oracle.board)
        moves = (move for move in random.permutation(25).tolist() if not oracle.why_illegal(move))
        oracle.play(next(moves, 25))
    return record_of(oracle.moves, stones, first, result=(-1.0) ** seed), boards


def record_of(moves, stones=None, first=1, rules=RULES, result=None):
    turns = [(first * (-1) ** number, move) for number, move in enumerate(moves)]
    return sgf.from_moves(rules, turns, komi=2.5, stones=stones, result=result)


def write_games(path, count):
    sgf.write(path, [random_game(seed, 12 + seed % 9)[0] for seed in range(count)])
    return path
