"""KataGo's selection rule, and its choice of a move. Both go by the spread of utilities."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from jaxtyping import Int32

from jaxgo.go.batching import stage
from jaxgo.search.model import ILLEGAL_LOGIT
from jaxgo.search.selection import Index, Rule
from jaxgo.search.utility import evaluated_children, has_leads, score_utility

_USUAL_SPREAD = 0.4  # of utilities below a node
_STANDARD_ERRORS = 5.0
_LEAST_SHARE = 0.15  # of the most visits, for a move to be chosen


@dataclasses.dataclass(frozen=True)
class Utility(Rule):
    """KataGo's PUCT, with its variance scaling. It needs a `Search` with `details`.

    Choose the move with `bounded_move`.

    Attributes:
        exploration: The weight of the prior, against values from -1 to +1.
        urgency: The first-play urgency reduction. An untried move is taken to be worse than its
            parent by this much, times the root of the prior that has been tried; by half as much
            at the root.
        scaling: The share of the exploration that follows the spread of utilities below a node.
    """

    exploration: float = 1.0
    urgency: float = 0.2
    scaling: float = 0.85

    def __call__(self, key: Array, tree: mctx.Tree, node: Index, depth: Index) -> Index:
        logits, visits = tree.children_prior_logits[node], tree.children_visits[node]
        priors, total = jax.nn.softmax(logits), visits.sum().astype(jnp.float32)
        utilities, _ = _moves(tree, node)
        points, spread = _points_and_spread(tree, node, node)
        mean, tried = tree.node_values[node] + points, priors.sum(where=visits > 0)
        untried = tried**2 * mean + (1 - tried**2) * (tree.raw_values[node] + points)
        untried -= self.urgency * jnp.where(depth == 0, 0.5, 1) * jnp.sqrt(tried)

        # Two imagined visits of the usual spread steady the first few.
        variance = (mean**2 + 2 * _USUAL_SPREAD**2 + (total + 1) * spread**2) / (total + 2)
        ratio = jnp.where(total > 0, jnp.sqrt(variance) / _USUAL_SPREAD, 1)
        weight = (self.exploration + 0.45 * jnp.log1p(total / 500)) * jnp.sqrt(total + 0.01)
        weight *= 1 + self.scaling * (ratio - 1)
        scores = jnp.where(visits > 0, utilities, untried)
        scores += weight * priors / (1 + visits.astype(jnp.float32))
        return _argmax(jnp.where(logits > ILLEGAL_LOGIT / 2, scores, -jnp.inf))


@jax.jit
@jax.vmap
def bounded_move(tree: mctx.Tree) -> Int32[Array, " batch"]:
    """Of the root's well-visited moves, the one whose utility is surest to be high.

    That is the best lower confidence bound. The tree must come from a `Search` with `details`.
    """
    visits = tree.children_visits[0].astype(jnp.float32)
    utilities, spread = _moves(tree, jnp.int32(0))
    # A few visits that happen to agree prove little.
    variance = spread**2 + 2 / (1 + visits**3)
    lower_bounds = utilities - _STANDARD_ERRORS * jnp.sqrt(variance / jnp.maximum(visits, 1))
    lower_bounds = jnp.where(visits >= _LEAST_SHARE * visits.max(), lower_bounds, -jnp.inf)
    scores = jnp.where(visits.any(), lower_bounds, tree.children_prior_logits[0])
    return jnp.argmax(scores).astype(jnp.int32)


def _moves(tree: mctx.Tree, node: Array) -> tuple[Array, Array]:
    """Each move's mean utility for the mover, and its standard deviation."""
    points, spread = _points_and_spread(tree, evaluated_children(tree, node), node)
    return tree.qvalues(node) + points, spread


def _points_and_spread(tree: mctx.Tree, nodes: Array, viewer: Array) -> tuple[Array, Array]:
    """What the nodes' leads are worth to the mover at `viewer`, and their utilities' spread."""
    extra = tree.extra_data
    if extra.squares is None:
        raise ValueError("Utility and bounded_move need a Search with details=True")
    squares = extra.squares[nodes] / jnp.maximum(tree.node_visits[nodes], 1).astype(jnp.float32)
    spread = jnp.sqrt(jnp.maximum(squares - tree.node_values[nodes] ** 2, 0))
    if not has_leads(tree):
        return jnp.zeros_like(spread), spread
    _, lead, square = jnp.moveaxis(extra.leads[nodes], -1, 0)
    worth = functools.partial(score_utility, tree, viewer)
    # Value and lead rise together, so their spreads add.
    points, more = jax.jvp(worth, (lead,), (jnp.sqrt(jnp.maximum(square - lead**2, 0)),))
    return points, spread + jnp.abs(more)


_argmax = stage(jnp.argmax)
