"""The search tree: making one, reading it, and keeping a part of it.

A tree is an `mctx.Tree`. Its nodes fill it from the front, a parent before its children, and a
node is in use once it has a visit. Its `embeddings` are the nodes' states, without the superko
history that is most of a state: the tree has the root's, and each node adds its own entry.
"""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax
from jaxtyping import Int32, Integer

from jaxgo.go import history
from jaxgo.go.sharding import on_any_mesh, varying
from jaxgo.go.state import State, legal_moves, part_with_entries, with_entries

_CHUNK = 64  # nodes moved at a time when a subtree is kept
_OF_WHOLE_TREES = ("root_gumbel", "banned_until", "history", "has_nan")  # with no node axis


class Extra(NamedTuple):
    """A tree's `extra_data`. What a search does not need is None.

    Attributes:
        amaf: float32[batch, nodes, 2, moves]. For each move, the simulations through the node in
            which its player took that point first, and the sum of their results for that player.
        notes: [batch, nodes, ...], what the selection rule's `annotate` said of each position.
        root_gumbel: float32[batch, moves], for mctx's Gumbel selection.
        leads: float32[batch, nodes, 3]. The simulations through the node that gave a lead, the mean
            of Black's, and the mean of its square. A root's mean begins as its own.
        amaf_leads: float32[batch, nodes, moves], the sum of Black's leads in those of `amaf`.
        banned_until: int32[batch, 2, moves]. Black, and White, may not try a move before the game
            has this many moves.
        history: [batch, ...], the entries of the root's superko history.
        entries: uint32[batch, nodes, 4], what each node's position adds to it.
        squares: float32[batch, nodes], the sum of the squares of the values through each node.
        owners: int8[batch, nodes, rows, cols], each node's own ownership; 127 is surely Black's.
        has_nan: bool[batch], whether the evaluator has given a NaN, which spoils the search.
    """

    amaf: Array | None = None
    notes: Any = None
    root_gumbel: Array | None = None
    leads: Array | None = None
    amaf_leads: Array | None = None
    banned_until: Array | None = None
    history: Array | None = None
    entries: Array | None = None
    squares: Array | None = None
    owners: Array | None = None
    has_nan: Any = None


def lone_nodes(states: State, logits: Array, value: Array, extra: Extra) -> mctx.Tree:
    """Trees that hold nothing but their roots."""
    zeros = jnp.zeros_like(logits)
    counts = jnp.zeros_like(logits, jnp.int32)
    none = jnp.full_like(value, mctx.Tree.NO_PARENT, jnp.int32)
    bare, entry, entries = entered(states)
    nodes = mctx.Tree(
        node_visits=jnp.ones_like(none),
        raw_values=value,
        node_values=value,
        parents=none,
        action_from_parent=none,
        children_index=counts + mctx.Tree.UNVISITED,
        children_prior_logits=logits,
        children_visits=counts,
        children_rewards=zeros,
        children_discounts=zeros,
        children_values=zeros,
        embeddings=bare,
        root_invalid_actions=~legal_moves(states),
        extra_data=extra._replace(history=entries, entries=entry),
    )
    return _with_nodes(nodes, jax.tree.map(lambda x: x[:, None], _nodes(nodes)))


def entered(states: State) -> tuple[State, Any, Any]:
    """States as nodes keep them; and under superko, their own entries and their whole histories."""
    bare, entries = part_with_entries(states)
    if entries is None:
        return bare, None, None
    games = jnp.arange(len(entries), dtype=jnp.int32)
    return bare, history.read(entries, games, states.move_number), entries


@on_any_mesh
@jax.jit
def states_at(tree: mctx.Tree, nodes: Integer[Array, "*#batch"]) -> State:
    """The whole state at one node of each game's tree, from which the game can go on."""
    game = jnp.arange(len(tree.parents), dtype=jnp.int32)
    nodes, extra = jnp.broadcast_to(nodes, game.shape).astype(jnp.int32), tree.extra_data
    states = jax.tree.map(lambda x: x[game, nodes], tree.embeddings)

    def climb(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        node, entries = carry
        number = tree.embeddings.move_number[game, node]
        entries = history.write(entries, game, number, extra.entries[game, node], node > 0)
        return jnp.maximum(tree.parents[game, node], 0), entries

    if extra.history is None:
        return states
    return with_entries(
        states, lax.while_loop(lambda c: c[0].any(), climb, (nodes, extra.history))[1]
    )


def with_room(roots: mctx.Tree, nodes: int) -> mctx.Tree:
    """Lone roots as trees of `nodes` nodes, unless those cannot fit in the device's memory."""
    games, each, limit = len(roots.parents), bytes_per_node(roots), _memory()
    if games * nodes * each > limit:
        raise ValueError(
            f"the search needs {games * nodes * each / 1e9:,.1f} GB ({games:,} x {nodes:,} nodes "
            f"of {each:,} bytes), but the device has {limit / 1e9:,.1f} GB"
        )

    def widen(root: Array, blank: int) -> Array:
        # XLA would work out a scatter of constants while it compiles, which takes seconds.
        shape = (games, nodes, *root.shape[2:])
        is_root = lax.broadcasted_iota(jnp.int32, shape, 1) == 0
        return jnp.where(is_root, root, jnp.asarray(blank, root.dtype))

    return _with_nodes(roots, jax.tree.map(widen, _nodes(roots), _blanks(roots)))


def nodes_of(tree: mctx.Tree, take: Callable[[Array], Array]) -> mctx.Tree:
    """One game's tree, with `take` applied to each array that has a node axis, and no others."""
    return jax.tree.map(take, _nodes(tree))


def each_node(tree: mctx.Tree) -> mctx.Tree:
    """One game's tree as a batch of trees of one node, which `vmap` reads with no gather."""
    return nodes_of(tree, lambda x: x[:, None])


def bytes_per_node(tree: mctx.Tree) -> int:
    """The memory of one node of one game. `tree` may come from `jax.eval_shape`."""
    return sum(math.prod(x.shape[2:]) * x.dtype.itemsize for x in jax.tree.leaves(_nodes(tree)))


def nodes_used(tree: mctx.Tree) -> Int32[Array, " batch"]:
    """int32[batch]: how many of each tree's nodes hold a position."""
    return (tree.node_visits > 0).sum(1, dtype=jnp.int32)


@jax.jit
def best_move(tree: mctx.Tree) -> Int32[Array, " batch"]:
    """int32[batch]: the root's most visited move. Ties go to the value, and then to the prior."""
    return jax.vmap(_favourite, (0, None))(tree, jnp.int32(0))


@on_any_mesh
@jax.jit(static_argnames="length")
def variations(tree: mctx.Tree, length: int = 16) -> Int32[Array, "batch moves length"]:
    """int32[batch, moves, length]: each root move and the best line after it, padded with -1."""

    nodes = jnp.arange(tree.parents.shape[1], dtype=jnp.int32)
    is_small = len(nodes) < length * tree.num_actions  # The lines would meet its nodes many times.

    def line(tree: mctx.Tree, first: Array) -> Array:
        favourites = jax.vmap(_favourite, (None, 0))(tree, nodes) if is_small else None

        def follow(edge: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
            node, move = edge
            tried = (node >= 0) & (tree.children_visits[node, move] > 0)
            child = jnp.where(tried, tree.children_index[node, move], -1)
            best = _favourite(tree, child) if favourites is None else favourites[child]
            return (child, best), jnp.where(tried, move, -1)

        start = varying((jnp.int32(0), first, tree.parents))[:2]
        return lax.scan(follow, start, length=length)[1]

    moves = jnp.arange(tree.num_actions, dtype=jnp.int32)
    return jax.vmap(jax.vmap(line, (None, 0)), (0, None))(tree, moves)


def _favourite(tree: mctx.Tree, node: Array) -> Array:
    visits = tree.children_visits[node]
    values = jnp.where(visits == visits.max(), tree.qvalues(node), -jnp.inf)
    priors = jnp.where(values == values.max(), tree.children_prior_logits[node], -jnp.inf)
    return jnp.argmax(priors).astype(jnp.int32)


def keep_subtree(tree: mctx.Tree, roots: mctx.Tree) -> mctx.Tree:
    """What each tree knows below the position of `roots`; just that root if it never met it."""
    games, size = tree.parents.shape
    game = jnp.arange(games, dtype=jnp.int32)[:, None]
    root, found = _find(tree, roots)
    kept = _descendants(tree.parents, root) & found[:, None]
    count = kept.sum(1, dtype=jnp.int32)[:, None]
    # Kept nodes stay in order, so each moves towards the front, over nodes already dealt with.
    renamed = jnp.where(kept, jnp.cumsum(kept, 1, dtype=jnp.int32) - 1, -1)
    places = jnp.zeros_like(renamed).at[game, jnp.where(kept, renamed, size)]
    source = places.set(lax.broadcasted_iota(jnp.int32, kept.shape, 1), mode="drop")
    chunk, blanks = min(_CHUNK, size), _blanks(tree)

    def rename(index: Array) -> Array:
        return jnp.where(index < 0, index, jax.vmap(lambda names, i: names[i])(renamed, index))

    def move_chunk(number: Array, nodes: mctx.Tree) -> mctx.Tree:
        place = number * chunk + jnp.arange(chunk, dtype=jnp.int32)[None]
        moved = jax.tree.map(lambda x: x[game, source[game, place]], nodes)
        moved = moved.replace(
            parents=rename(moved.parents),
            action_from_parent=jnp.where(place == 0, -1, moved.action_from_parent),
            children_index=rename(moved.children_index),
        )
        moved = jax.tree.map(lambda x, blank: _where(place < count, x, blank), moved, blanks)
        return jax.tree.map(lambda x, new: x.at[game, place].set(new, mode="drop"), nodes, moved)

    nodes = lax.fori_loop(0, -(-nodes_used(tree).max() // chunk), move_chunk, _nodes(tree))
    first = jnp.where(found, size, 0)[:, None]
    nodes = jax.tree.map(
        lambda x, new: x.at[game, first].set(new, mode="drop"), nodes, _nodes(roots)
    )
    has_nan = roots.extra_data.has_nan | (tree.extra_data.has_nan & found)
    return _with_nodes(roots.replace(extra_data=roots.extra_data._replace(has_nan=has_nan)), nodes)


def _find(tree: mctx.Tree, roots: mctx.Tree) -> tuple[Array, Array]:
    """The node whose state is the same in every field, komi and history too; and if it exists."""

    def same(stored: State, wanted: State) -> Array:
        fields = jax.tree.map(lambda a, b: (a == b).all(), stored, wanted)
        return jnp.stack(jax.tree.leaves(fields)).all()

    bare = jax.tree.map(lambda x: x[:, 0], roots.embeddings)
    alike = jax.vmap(jax.vmap(same, (0, None)))(tree.embeddings, bare) & (tree.node_visits > 0)
    # Histories are long, so only the likeliest node's is put together.
    node = jnp.argmax(alike, 1).astype(jnp.int32)
    wanted = with_entries(bare, roots.extra_data.history)
    return node, alike.any(1) & jax.vmap(same)(states_at(tree, node), wanted)


@jax.vmap
def _descendants(parents: Array, root: Array) -> Array:
    """Each node looks twice as far up on each turn, until it meets `root` or the top."""
    own = jnp.arange(len(parents), dtype=jnp.int32)
    above = jnp.where((own == root) | (parents < 0), own, parents)
    return lax.fori_loop(0, len(parents).bit_length(), lambda _, up: up[up], above) == root


def _where(condition: Array, values: Array, blank: int) -> Array:
    condition = condition.reshape(*condition.shape, *[1] * (values.ndim - condition.ndim))
    return jnp.where(condition, values, jnp.asarray(blank, values.dtype))


def _nodes(tree: mctx.Tree) -> mctx.Tree:
    """Only the arrays that have a node axis."""
    extra = tree.extra_data if isinstance(tree.extra_data, Extra) else None
    extra = extra and extra._replace(**dict.fromkeys(_OF_WHOLE_TREES))
    return tree.replace(root_invalid_actions=None, extra_data=extra)


def _with_nodes(tree: mctx.Tree, nodes: mctx.Tree) -> mctx.Tree:
    whole = {name: getattr(tree.extra_data, name) for name in _OF_WHOLE_TREES}
    extra = nodes.extra_data._replace(**whole)
    return nodes.replace(root_invalid_actions=tree.root_invalid_actions, extra_data=extra)


def _blanks(tree: mctx.Tree) -> mctx.Tree:
    """What each array holds at an unused node."""
    zeros = jax.tree.map(lambda _: 0, _nodes(tree))
    return zeros.replace(parents=-1, action_from_parent=-1, children_index=-1)


def _memory() -> float:
    """The bytes of the default device; infinite where the system does not say."""
    limits = [(jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)]
    if jax.default_backend() == "cpu" and hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        container = Path("/sys/fs/cgroup/memory.max")
        if os.access(container, os.R_OK) and (text := container.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)
