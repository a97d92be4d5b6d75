"""A search whose simulations have one fixed shape, so that a GPU never waits for the host.

`loop` walks down a tree and up again, and the host decides when each walk ends. Here every node
chooses its move at once. The path is then the nodes whose ancestors all chose the way to them, and
the backup is one masked update. The trees are the same. The work grows with a tree's size, so this
suits the small trees of self-play.
"""

import functools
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
from jaxgo.search.casting import cast_once
from jaxgo.search.halving import Rounds
from jaxgo.search.model import Evaluate, evaluate_step, judges_endings
from jaxgo.search.tree import entered

_MOST_EDGES = 1 << 25  # in all the trees; with more, walking is faster
_Growth = Callable[[mctx.Tree], mctx.Tree]
# (one game's tree, leaves) -> each node's move, and each leaf's move at the root: any -1 last.
Choose = Callable[[mctx.Tree, int], tuple[Array, Array]]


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
    evaluate: Evaluate, choose: Choose, rounds: Rounds, params: Any, key: Array, tree: Any
) -> mctx.Tree:
    """Fill trees that hold only their roots, in steps of so many leaves as `rounds` says."""
    (games, size), extra = tree.parents.shape, tree.extra_data
    number = jnp.arange(size, dtype=jnp.int32)[None, None]
    roots = jax.tree.map(lambda x: x[:, 0], tree.embeddings)
    weights = cast_once(evaluate, params, key, with_entries(roots, extra.history))

    def step(width: int, _: Array, carry: tuple[_Nodes, Any, Array]) -> tuple[_Nodes, Any, Array]:
        """Arrays are `[games, width, ...]`. The paths of one game share only the root."""
        nodes, lines, key = carry
        key, _, leaf_key = jax.random.split(key, 3)
        choice, first = jax.vmap(lambda one: choose(one, width))(_as_tree(tree, nodes))
        below = _at(choice, nodes.parent)[:, None]
        wanted = jnp.where(nodes.parent[:, None] == 0, first[..., None], below)
        is_chosen = (wanted == nodes.move[:, None]) | (number == 0)
        on_path = (is_chosen[:, :, None] | ~nodes.ancestors[:, None]).all(3)
        on_path &= (nodes.visits > 0)[:, None] & (first >= 0)[..., None]
        last = jnp.where(on_path, number, 0).max(2)
        ends = (last > 0) & (_at(nodes.discount, last) == 0)
        parent = jnp.where(ends, _at(nodes.parent, last), last)
        move = jnp.where(parent == 0, jnp.maximum(first, 0), _at(choice, parent))
        used = (nodes.visits > 0).sum(1, keepdims=True, dtype=jnp.int32)
        if width > 1:
            used += jnp.cumsum(~ends, 1, jnp.int32) - 1
        leaf = jnp.where(first < 0, size, jnp.where(ends, last, used))
        is_leaf, game = number == leaf[..., None], lax.broadcasted_iota(jnp.int32, leaf.shape, 0)

        if lines is not None and nodes.entry is not None:
            line = jnp.arange(games * width, dtype=jnp.int32)[:, None]
            numbers, entries = _repeated(
                (roots.move_number[:, None] + nodes.depth, nodes.entry), width
            )
            is_played = (on_path & (number > 0)).reshape(-1, size)
            lines = history.write(lines, line, numbers, entries, is_played)
        # Read once, or XLA would read again while it writes, and copy the table for that.
        words = lax.optimization_barrier(_at(nodes.words, parent))
        before = with_entries(_from_words(words.reshape(games * width, -1), roots), lines)
        found, states, said = evaluate_step(evaluate, weights(), leaf_key, move.ravel(), before)
        states, entry, lines = entered(states)
        lead = None if said.lead is None else said.lead * to_play(states).astype(jnp.float32)
        found, words, entry, lead, is_nan = jax.tree.map(
            lambda x: x.reshape(games, width, *x.shape[1:]),
            (found, _as_words(states), entry, lead, jnp.isnan(said.value)),
        )

        def with_leaves(old: Array, new: Array) -> Array:
            own = new if width == 1 else _at(new, is_leaf.argmax(1).astype(jnp.int32))
            return jnp.where(is_leaf.any(1).reshape(games, size, *[1] * (new.ndim - 2)), own, old)

        reward, depth = found.reward, _at(nodes.depth, parent) + 1
        if judges_endings(evaluate, states.rules):
            # Each visit judges the dead stones anew, so a finished game is worth the mean.
            mean, visits = (
                _at(x, jnp.minimum(leaf, size - 1)) for x in (nodes.reward, nodes.visits)
            )
            reward = mean + (reward - mean) / (visits.astype(jnp.float32) + 1)
        worth = (reward + found.discount * found.value)[..., None]
        worth = jnp.where((depth[..., None] - nodes.depth[:, None]) & 1 == 1, worth, -worth)
        on_path |= is_leaf

        def through(samples: Array) -> Array:
            return jnp.where(on_path, samples, 0).sum(1)

        visits = nodes.visits + on_path.sum(1, dtype=jnp.int32)
        total = through(jnp.where(is_leaf, found.value[..., None], worth))
        value = (nodes.value * nodes.visits.astype(jnp.float32) + total) / visits.astype(
            jnp.float32
        )
        leads = nodes.leads
        if leads is not None and lead is not None:
            seen = leads[..., 0] + (visits - nodes.visits).astype(jnp.float32)
            means = (
                mean + through(sample[..., None] - mean[:, None]) / seen
                for mean, sample in ((leads[..., 1], lead), (leads[..., 2], lead**2))
            )
            leads = jnp.where(on_path.any(1)[..., None], jnp.stack([seen, *means], -1), leads)
        edge = game, jnp.where(first < 0, size, parent), move
        nodes = _Nodes(
            parent=with_leaves(nodes.parent, parent),
            move=with_leaves(nodes.move, move),
            depth=with_leaves(nodes.depth, depth),
            reward=with_leaves(nodes.reward, reward),
            discount=with_leaves(nodes.discount, found.discount),
            visits=visits,
            value=jnp.where(on_path.any(1), value, nodes.value),
            raw_value=with_leaves(nodes.raw_value, found.value),
            leads=leads,
            entry=jax.tree.map(with_leaves, nodes.entry, entry),
            ancestors=with_leaves(nodes.ancestors, on_path),
            children=nodes.children.at[edge].set(leaf.astype(nodes.children.dtype), mode="drop"),
            logits=nodes.logits.at[game, leaf].set(found.prior_logits, mode="drop"),
            words=nodes.words.at[game, leaf].set(words, mode="drop"),
            has_nan=nodes.has_nan | (is_nan & (first >= 0)).any(1),
        )
        return nodes, lines, key

    zeros = tree.node_visits * 0
    nodes = _Nodes(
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
    nodes = lax.optimization_barrier(nodes)  # XLA would run a lone first round while it compiles.
    for width, steps in rounds:
        start = varying((nodes, _repeated(extra.history, width), key))
        nodes, _, key = lax.fori_loop(0, steps, functools.partial(step, width), start)
    return _as_tree(tree, nodes)


def _repeated(batch: Any, times: int) -> Any:
    return jax.tree.map(lambda x: jnp.repeat(x, times, 0), batch)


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
