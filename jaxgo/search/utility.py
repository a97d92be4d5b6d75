"""KataGo's utility: a position's value, plus a bounded function of its lead.

With it a search still tells moves apart when all of them win, or all lose. A tree keeps the means
of values and of leads apart, and they are added when a move is selected. So its values stay win
rates, and a reused subtree holds no stale utility.
"""

import jax.numpy as jnp
import mctx
from jax import Array
from jax.typing import ArrayLike

from jaxgo.go.state import point_count, to_play
from jaxgo.search.tree import nodes_of

# Each is a weight, and a width in sides of the board. The second is centred near the root's lead.
_STATIC, _DYNAMIC = (0.1, 2.0), (0.3, 0.75)
LARGEST = 1 + _STATIC[0] + _DYNAMIC[0]  # of a utility


def has_leads(tree: mctx.Tree) -> bool:
    return getattr(tree.extra_data, "leads", None) is not None


def score_utility(tree: mctx.Tree, node: Array, leads: Array) -> Array:
    """From -0.4 to +0.4: what Black's `leads` are worth to the mover at a node of one tree."""
    side = jnp.sqrt(jnp.ravel(point_count(tree.embeddings))[0].astype(jnp.float32))
    expected = tree.extra_data.leads[0, 1]
    centre = expected - jnp.clip(0.2 * expected, -_DYNAMIC[1] * side, _DYNAMIC[1] * side)
    static = _STATIC[0] * _squashed(leads / (_STATIC[1] * side))
    dynamic = _DYNAMIC[0] * _squashed((leads - centre) / (_DYNAMIC[1] * side))
    return (static + dynamic) * to_play(tree.embeddings)[node].astype(jnp.float32)


def _squashed(x: Array) -> Array:
    """2 arctan(x) / pi, within 0.0001. A CPU takes the real one a number at a time."""
    size, slope = jnp.abs(x), (1 + 17**0.5) / 8
    return x * (slope + size + size**2) / (1 + (slope + 1) * (size + size**2) + size**3)


def evaluated_children(tree: mctx.Tree, node: Array) -> Array:
    """The node after each move. The parent stands in for one that has no result yet."""
    child = tree.children_index[node]
    return jnp.where((child >= 0) & (tree.node_visits[child] > 0), child, node)


def in_utilities(tree: mctx.Tree, node: Array, weight: ArrayLike = 1.0) -> mctx.Tree:
    """A node as a tree of its own, with utilities for values: what selection should read."""
    alone = nodes_of(tree, lambda x: x[node][None])
    if not has_leads(tree):
        return alone
    leads = tree.extra_data.leads[:, 1]
    own, moves = (
        weight * score_utility(tree, node, leads[at])[None]
        for at in (node, evaluated_children(tree, node))
    )
    return alone.replace(
        raw_values=alone.raw_values + own,
        node_values=alone.node_values + own,
        children_rewards=alone.children_rewards + moves,
    )


def amaf_utilities(tree: mctx.Tree, node: Array) -> tuple[Array, Array]:
    """Each move's all-moves-as-first count, and the sum of those simulations' utilities."""
    seen, total = tree.extra_data.amaf[node]
    if not has_leads(tree):
        return seen, total
    leads = tree.extra_data.amaf_leads[node] / jnp.maximum(seen, 1)
    return seen, total + seen * score_utility(tree, node, leads)
