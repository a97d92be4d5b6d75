"""Exact search: minimax and its refinements for any two-player game, and a solver for Go.

In reading order: `games`, `plain`, `table`, `pruning`, `deepening`, `go`.
"""

from jaxgo.search.exact.deepening import iterative_deepening
from jaxgo.search.exact.games import Solution, TwoPlayerGame
from jaxgo.search.exact.go import Go, solve
from jaxgo.search.exact.plain import minimax, negamax
from jaxgo.search.exact.pruning import alpha_beta, mtdf, scout

__all__ = [
    "Go",
    "Solution",
    "TwoPlayerGame",
    "alpha_beta",
    "iterative_deepening",
    "minimax",
    "mtdf",
    "negamax",
    "scout",
    "solve",
]
