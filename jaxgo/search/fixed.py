"""A search whose simulations have one fixed shape, so that a GPU never waits for the host.

`loop` walks down a tree and up again, and the host decides when each walk ends. Here every node
chooses its move at once. The path is then the nodes whose ancestors all chose the way to them, and
the backup is one masked update. The trees are the same. The work grows with a tree's size, so this
suits the small trees of self-play.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array, lax

from jaxgo.go import history
from jaxgo.go.sharding import varying
from jaxgo.go.state import to_play, with_entries
from jaxgo.search.model import Evaluate, evaluate_step
from jaxgo.search.tree import entered

_MOST_EDGES = 1 << 25  # in all the trees; with more, walking is faster
_Growth = Callable[[mctx.Tree], mctx.Tree]


class _Nodes(NamedTuple):
    """[batch, nodes, ...]. What mctx keeps for a move is kept here by the node that it leads to."""

    parent: Array
    move: Array
    depth: Array
    reward: Array
    discount: Array
    visits: Array
    value: Array
    raw_value: Array
    leads: Array | None
    entry: Array | None
    ancestors: Array  # bool[batch, nodes, nodes]; a node is one of its own
    children: Array
    logits: Array
    words: Array  # of the state, in one piece, which takes one launch to store
    has_nan: Array  # [batch]


def on_accelerators(tree: mctx.Tree, grow: _Growth, walk: _Growth) -> mctx.Tree:
    """`grow(tree)` if the trees are small and are lowered for an accelerator; else `walk(tree)`."""
    games, size = tree.parents.shape
    if games * size * max(tree.num_actions, size) > _MOST_EDGES or tree.extra_data.amaf is not None:
        return walk(tree)
    return lax.platform_dependent(varying(tree), cpu=walk, default=grow)


def simulate(
    evaluate: Evaluate, choose: Callable[[mctx.Tree], Array], params: Any, key: Array, tree: Any
) -> mctx.Tree:
    """Fill trees that hold only their roots. `choose` gives each node's move in one game's tree."""
    (games, size), extra = tree.parents.shape, tree.extra_data
    game, number = jnp.arange(games, dtype=jnp.int32), jnp.arange(size, dtype=jnp.int32)[None]
    roots = jax.tree.map(lambda x: x[:, 0], tree.embeddings)

    def simulation(_: Array, carry: tuple[_Nodes, Any, Array]) -> tuple[_Nodes, Any, Array]:
        nodes, line, key = carry
        key, _, leaf_key = jax.random.split(key, 3)
        choice = jax.vmap(choose)(_as_tree(tree, nodes)).astype(jnp.int32)
        is_chosen = (_at(choice, nodes.parent) == nodes.move) | (number == 0)
        on_path = (nodes.visits > 0) & (is_chosen[:, None] | ~nodes.ancestors).all(2)
        last = jnp.where(on_path, number, 0).max(1)
        ends = (last > 0) & (_at(nodes.discount, last) == 0)
        parent = jnp.where(ends, _at(nodes.parent, last), last)
        leaf = jnp.where(ends, last, (nodes.visits > 0).sum(1, dtype=jnp.int32))
        move, is_leaf = _at(choice, parent), number == leaf[:, None]

        if line is not None and nodes.entry is not None:
            numbers = roots.move_number[:, None] + nodes.depth
            line = history.write(line, game[:, None], numbers, nodes.entry, on_path & (number > 0))
        # Read once, or XLA would read again while it writes, and copy the table for that.
        words = lax.optimization_barrier(_at(nodes.words, parent))
        before = with_entries(_from_words(words, roots), line)
        found, states, said = evaluate_step(evaluate, params, leaf_key, move, before)
        states, entry, line = entered(states)

        def with_leaf(old: Array, new: Array) -> Array:
            return jnp.where(is_leaf.reshape(games, size, *[1] * (new.ndim - 1)), new[:, None], old)

        reward, depth = found.reward, _at(nodes.depth, parent) + 1
        if states.rules.scoring == "territory":
            # Each visit judges the dead stones anew, so a finished game is worth the mean.
            mean, visits = _at(nodes.reward, leaf), _at(nodes.visits, leaf).astype(jnp.float32)
            reward = mean + (reward - mean) / (visits + 1)
        worth = (reward + found.discount * found.value)[:, None]
        worth = jnp.where((depth[:, None] - nodes.depth) & 1 == 1, worth, -worth)
        on_path |= is_leaf
        visits = nodes.visits + on_path.astype(jnp.int32)
        count = visits.astype(jnp.float32)
        value = (nodes.value * (count - 1) + with_leaf(worth, found.value)) / count
        leads = nodes.leads
        if leads is not None and said.lead is not None:
            lead = (said.lead * to_play(states).astype(jnp.float32))[:, None]
            seen, mean, square = leads[..., 0] + 1, leads[..., 1], leads[..., 2]
            means = [seen, mean + (lead - mean) / seen, square + (lead**2 - square) / seen]
            leads = jnp.where(on_path[..., None], jnp.stack(means, -1), leads)
        nodes = _Nodes(
            parent=with_leaf(nodes.parent, parent),
            move=with_leaf(nodes.move, move),
            depth=with_leaf(nodes.depth, depth),
            reward=with_leaf(nodes.reward, reward),
            discount=with_leaf(nodes.discount, found.discount),
            visits=visits,
            value=jnp.where(on_path, value, nodes.value),
            raw_value=with_leaf(nodes.raw_value, found.value),
            leads=leads,
            entry=jax.tree.map(with_leaf, nodes.entry, entry),
            ancestors=with_leaf(nodes.ancestors, on_path),
            children=nodes.children.at[game, parent, move].set(leaf.astype(nodes.children.dtype)),
            logits=nodes.logits.at[game, leaf].set(found.prior_logits),
            words=nodes.words.at[game, leaf].set(_as_words(states)),
            has_nan=nodes.has_nan | jnp.isnan(said.value),
        )
        return nodes, line, key

    zeros = tree.node_visits * 0
    first = _Nodes(
        tree.parents,
        tree.action_from_parent,
        zeros,
        zeros.astype(jnp.float32),
        zeros.astype(jnp.float32),
        tree.node_visits,
        tree.node_values,
        tree.raw_values,
        extra.leads,
        extra.entries,
        jnp.zeros((games, size, size), bool),
        tree.children_index.astype(jnp.int16),
        tree.children_prior_logits,
        jax.vmap(_as_words)(tree.embeddings),
        extra.has_nan,
    )
    nodes = lax.fori_loop(1, size, simulation, varying((first, extra.history, key)))[0]
    return _as_tree(tree, nodes)


def _as_tree(like: mctx.Tree, nodes: _Nodes) -> mctx.Tree:
    children = nodes.children.astype(jnp.int32)

    def of_children(values: Array) -> Array:
        return jnp.where(children < 0, 0, _at(values, children))

    roots = jax.tree.map(lambda x: x[:, 0], like.embeddings)
    return like.replace(
        node_visits=nodes.visits,
        raw_values=nodes.raw_value,
        node_values=nodes.value,
        parents=nodes.parent,
        action_from_parent=nodes.move,
        children_index=children,
        children_prior_logits=nodes.logits,
        children_visits=of_children(nodes.visits),
        children_rewards=of_children(nodes.reward),
        children_discounts=of_children(nodes.discount),
        children_values=of_children(nodes.value),
        embeddings=_from_words(nodes.words, roots),
        extra_data=like.extra_data._replace(
            leads=nodes.leads, entries=nodes.entry, has_nan=nodes.has_nan
        ),
    )


def _at(values: Array, nodes: Array) -> Array:
    """`values[game, nodes[game]]`. With two indices, XLA would first store the pairs."""
    flat = values.reshape(-1, *values.shape[2:])
    first = values.shape[1] * lax.broadcasted_iota(jnp.int32, nodes.shape, 0)
    return flat.at[first + jnp.maximum(nodes, 0)].get(
        mode="promise_in_bounds", wrap_negative_indices=False
    )


def _as_words(batch: Any) -> Array:
    """int32[batch, words]"""

    def words(x: Array) -> Array:
        x = x.reshape(len(x), -1)
        return lax.bitcast_convert_type(x, jnp.int32) if x.itemsize == 4 else x.astype(jnp.int32)

    return jnp.concatenate([words(leaf) for leaf in jax.tree.leaves(batch)], 1)


def _from_words(words: Array, like: Any) -> Any:
    """The inverse of `_as_words`, under any leading axes."""
    leaves, layout = jax.tree.flatten(like)
    ends = np.cumsum([math.prod(leaf.shape[1:]) for leaf in leaves])

    def leaf_of(part: Array, like: Array) -> Array:
        part = part.reshape(*words.shape[:-1], *like.shape[1:])
        is_word = like.itemsize == 4
        return lax.bitcast_convert_type(part, like.dtype) if is_word else part.astype(like.dtype)

    return jax.tree.unflatten(layout, map(leaf_of, jnp.split(words, ends[:-1], -1), leaves))
