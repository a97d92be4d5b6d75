"""Selection rules: which move a descent follows at a node.

Each is a frozen record that is called like mctx's selection functions. Equal records share a
compilation.
"""

import dataclasses
import functools
import math
from typing import TypeAlias

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from jaxtyping import Float32, Integer

from jaxgo.go.batching import stage
from jaxgo.go.state import State
from jaxgo.search import arms
from jaxgo.search.clusters import move_clusters
from jaxgo.search.model import ILLEGAL_LOGIT
from jaxgo.search.utility import LARGEST, amaf_utilities, has_leads, in_utilities

Index: TypeAlias = Integer[Array, ""]

_PRUNED = -1e3  # the rules for playouts never try a move whose logit is below this


@dataclasses.dataclass(frozen=True)
class Rule:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (math.isfinite(value) and value >= 0):
                raise ValueError(f"{name} must be a finite number of at least 0, not {value}")


@dataclasses.dataclass(frozen=True)
class Puct(Rule):
    """AlphaZero's rule: the largest Q + c P sqrt(N) / (1 + n), with Q from `puct_qtransform`.

    Attributes:
        exploration: The weight of the prior, against values from 0 to 1.
        score_utility: How much a lead counts beside a value. 1 is KataGo's weight, and 0 plays
            only to win.
    """

    exploration: float = 1.25
    score_utility: float = 1.0

    def __call__(self, key: Array, tree: mctx.Tree, node: Index, depth: Index) -> Index:
        qtransform = functools.partial(puct_qtransform, score_utility=self.score_utility)
        return mctx.muzero_action_selection(
            key, tree, node, depth, pb_c_init=self.exploration, qtransform=qtransform
        )


def puct_qtransform(
    tree: mctx.Tree, node: Index, score_utility: float = 1.0
) -> Float32[Array, " moves"]:
    """Values from 0 to 1 for `mctx.muzero_policy`, which keep it off illegal moves at any depth.

    An untried move is worth as much as its parent. mctx's own transforms make it worth the least,
    so that under flat priors every simulation follows the first.
    """
    tried = tree.children_visits[node] > 0
    alone = in_utilities(tree, node, score_utility)
    values = jnp.where(tried, alone.qvalues(0), alone.node_values[0])
    is_legal = tree.children_prior_logits[node] > ILLEGAL_LOGIT / 2
    return jnp.where(is_legal, (values + 1) / 2, ILLEGAL_LOGIT)


@dataclasses.dataclass(frozen=True)
class Ucb1(Rule):
    """UCT's rule: each move once, then the largest win rate + c sqrt(ln N / n)."""

    exploration: float = 0.4

    def __call__(self, key: Array, tree: mctx.Tree, node: Index, depth: Index) -> Index:
        scores = arms.ucb1(*_record(tree, node), tree.node_visits[node], self.exploration)
        return _best(tree, node, scores)


@dataclasses.dataclass(frozen=True)
class Rave(Rule):
    """Blends a move's own win rate with its rate in all the simulations that played it later.

    It needs an evaluator that reports the playouts' moves, such as `Rollouts(amaf=True)`.

    Attributes:
        equivalence: The visits at which the move's own rate weighs as much as the other at most.
        prior: The evaluator's logits count as this many visits, won with the logits' odds.
        exploration: The weight of UCB1's term.
    """

    equivalence: float = 1000.0
    prior: float = 20.0
    exploration: float = 0.0

    def __call__(self, key: Array, tree: mctx.Tree, node: Index, depth: Index) -> Index:
        if tree.extra_data.amaf is None:
            raise ValueError("Rave needs the playouts' moves: evaluate with Rollouts(amaf=True)")
        wins, visits = _record(tree, node)
        seen, total = amaf_utilities(tree, node)
        # The best logit is 0 in a tree, and stands for odds of about 4 to 1.
        prior_rate = 1 / (1 + jnp.exp(-1.5 - tree.children_prior_logits[node]))
        weight = self.prior + 1e-3
        own = (wins + weight * prior_rate) / (visits + weight)
        shared = (_as_wins(tree, total, seen) + weight * prior_rate) / (seen + weight)
        # Silver's schedule, which minimises the squared error of the blend.
        share = seen / (seen + visits + seen * visits / (self.equivalence + 1e-3) + 1e-3)
        scores = own + share * (shared - own)
        if self.exploration:
            scores += self.exploration * arms.uncertainty(tree.node_visits[node], visits + 1)
        return _best(tree, node, scores)


@dataclasses.dataclass(frozen=True)
class MeanVariance(Rule):
    """The largest mean + c variance, of the Beta posterior of each move's win rate."""

    exploration: float = 6.0

    def __call__(self, key: Array, tree: mctx.Tree, node: Index, depth: Index) -> Index:
        mean, variance = arms.posterior(*_record(tree, node))
        return _best(tree, node, mean + self.exploration * variance)


@dataclasses.dataclass(frozen=True)
class Thompson(Rule):
    """The largest draw from the Beta posterior of each move's win rate."""

    def __call__(self, key: Array, tree: mctx.Tree, node: Index, depth: Index) -> Index:
        return _best(tree, node, arms.sample(key, *_record(tree, node)))


@dataclasses.dataclass(frozen=True)
class Gittins(Rule):
    """The largest `gittins_index`. A higher discount, up to 0.99, explores more."""

    discount: float = 0.99

    def __post_init__(self) -> None:
        arms.check_discount(self.discount)

    def __call__(self, key: Array, tree: mctx.Tree, node: Index, depth: Index) -> Index:
        return _best(tree, node, arms.gittins_index(*_record(tree, node), self.discount))


@dataclasses.dataclass(frozen=True)
class Clustered(Rule):
    """Dependent arms: UCB1 picks a region of the board by its moves' pooled record, then a move.

    The regions are those of the group graph: each colour's stones with the points nearer to them
    than to the other's, and the neutral parts between.
    """

    exploration: float = 0.4

    def annotate(self, states: State) -> Integer[Array, "batch moves"]:
        return jax.vmap(move_clusters)(states)

    def __call__(self, key: Array, tree: mctx.Tree, node: Index, depth: Index) -> Index:
        cluster = tree.extra_data.notes[node]
        record = jnp.stack(_record(tree, node), 1)
        wins, visits = jnp.zeros_like(record).at[cluster].add(record)[cluster].T
        total = tree.node_visits[node]
        chosen = cluster[_best(tree, node, arms.ucb1(wins, visits, total, self.exploration))]
        within = arms.ucb1(record[:, 0], record[:, 1], visits, self.exploration)
        return _best(tree, node, jnp.where(cluster == chosen, within, -1))


def _record(tree: mctx.Tree, node: Array) -> tuple[Array, Array]:
    """Each move's wins for the player who makes it, a tie counting half, and its visits."""
    visits = tree.children_visits[node].astype(jnp.float32)
    return _as_wins(tree, in_utilities(tree, node).qvalues(0) * visits, visits), visits


def _as_wins(tree: mctx.Tree, total: Array, count: Array) -> Array:
    """A sum of so many utilities, on the bandits' scale of 0 to 1 each."""
    return jnp.clip((total / (LARGEST if has_leads(tree) else 1) + count) / 2, 0, count)


def _best(tree: mctx.Tree, node: Array, scores: Array) -> Array:
    """The move with the highest score. Logits break ties, so they order the untried moves."""
    logits = tree.children_prior_logits[node]
    return _argmax(jnp.where(logits > _PRUNED, scores + 1e-3 * logits, -jnp.inf))


_argmax = stage(jnp.argmax)  # fused with it, the scores would be worked out one at a time
