"""Selection rules: which move a descent follows at a node.

Each is a frozen record that is called like mctx's selection functions. Equal records share a
compilation.
"""

import dataclasses
import math

import jax.numpy as jnp
import mctx
from jax import Array

from jaxgo.search.model import ILLEGAL_LOGIT

_PRUNED = -1e3  # the rules for playouts never try a move whose logit is below this


@dataclasses.dataclass(frozen=True)
class _Rule:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (math.isfinite(value) and value >= 0):
                raise ValueError(f"{name} must be a finite number of at least 0, not {value}")


@dataclasses.dataclass(frozen=True)
class Puct(_Rule):
    """AlphaZero's rule: the largest Q + c P sqrt(N) / (1 + n), with Q from `puct_qtransform`."""

    exploration: float = 1.25

    def __call__(self, key: Array, tree: mctx.Tree, node: Array, depth: Array) -> Array:
        return mctx.muzero_action_selection(
            key, tree, node, depth, pb_c_init=self.exploration, qtransform=puct_qtransform
        )


def puct_qtransform(tree: mctx.Tree, node: Array) -> Array:
    """Values from 0 to 1 for `mctx.muzero_policy`, which keep it off illegal moves at any depth.

    An untried move is worth as much as its parent. mctx's own transforms make it worth the least,
    so that under flat priors every simulation follows the first.
    """
    tried = tree.children_visits[node] > 0
    values = jnp.where(tried, tree.qvalues(node), tree.node_values[node])
    is_legal = tree.children_prior_logits[node] > ILLEGAL_LOGIT / 2
    return jnp.where(is_legal, (values + 1) / 2, ILLEGAL_LOGIT)


@dataclasses.dataclass(frozen=True)
class Ucb1(_Rule):
    """UCT's rule: each move once, then the largest win rate + c sqrt(ln N / n)."""

    exploration: float = 0.4

    def __call__(self, key: Array, tree: mctx.Tree, node: Array, depth: Array) -> Array:
        visits, rate = _record(tree, node)
        bonus = self.exploration * _uncertainty(tree.node_visits[node], visits)
        return _best(tree, node, jnp.where(visits > 0, rate + bonus, _UNTRIED))


_UNTRIED = 100.0


def _record(tree: mctx.Tree, node: Array) -> tuple[Array, Array]:
    """Each move's visits, and its win rate for the player who makes it."""
    return tree.children_visits[node].astype(jnp.float32), (tree.qvalues(node) + 1) / 2


def _uncertainty(total: Array, visits: Array) -> Array:
    return jnp.sqrt(jnp.log(total.astype(jnp.float32)) / jnp.maximum(visits, 1))


def _best(tree: mctx.Tree, node: Array, scores: Array) -> Array:
    """The move with the highest score. Logits break ties, so they order the untried moves."""
    logits = tree.children_prior_logits[node]
    return jnp.argmax(jnp.where(logits > _PRUNED, scores + 1e-3 * logits, -jnp.inf))
