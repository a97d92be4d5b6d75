"""Tree search. The Monte Carlo searches take a batch of games; those in `exact` take one.

An `Evaluate` maps `(params, key, states)` to logits `[batch, moves]` and values `[batch]`, from -1
to +1 for the player to move, or to a whole `Evaluation`. A `Select` maps `(key, tree, node, depth)`
to a move, as in mctx.
"""

from jaxgo.go.benson import unconditional_life
from jaxgo.go.evaluation import Evaluation
from jaxgo.search import bandits, exact
from jaxgo.search.arms import gittins_index
from jaxgo.search.katago import Utility, bounded_move
from jaxgo.search.loop import Search, Select
from jaxgo.search.model import Evaluate, recurrent_fn, root_output
from jaxgo.search.policies import gumbel, gumbel_qtransform, puct, uct
from jaxgo.search.rollouts import Rollouts
from jaxgo.search.selection import (
    Clustered,
    Gittins,
    MeanVariance,
    Puct,
    Rave,
    Thompson,
    Ucb1,
    puct_qtransform,
)
from jaxgo.search.tree import best_move, bytes_per_node, nodes_used, states_at, variations

__all__ = [
    "Clustered",
    "Evaluate",
    "Evaluation",
    "Gittins",
    "MeanVariance",
    "Puct",
    "Rave",
    "Rollouts",
    "Search",
    "Select",
    "Thompson",
    "Ucb1",
    "Utility",
    "bandits",
    "best_move",
    "bounded_move",
    "bytes_per_node",
    "exact",
    "gittins_index",
    "gumbel",
    "gumbel_qtransform",
    "nodes_used",
    "puct",
    "puct_qtransform",
    "recurrent_fn",
    "root_output",
    "states_at",
    "uct",
    "unconditional_life",
    "variations",
]
