"""The one Monte Carlo tree search: descend, expand, back up.

mctx maps a loop over the games, so each level of its backup rewrites whole arrays. Here the loops
run over the batch, and a game that has nothing to write aims outside the tree, where a scatter
drops it. A simulation thus costs the same however large the tree is.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgo.go.batching import stage
from jaxgo.go.state import State
from jaxgo.search.model import AnyEvaluate, judge_root, judge_step
from jaxgo.search.tree import Extra, keep_subtree, lone_nodes, nodes_used, with_room

# (key, one game's tree, node, depth) -> the move to follow: mctx's selection functions fit.
Select = Callable[[Array, mctx.Tree, Array, Array], Array]

_LOSS = 1.0  # a virtual loss: values are stored as the player after the move sees them


@dataclasses.dataclass(frozen=True)
class Search:
    """A tree search that can be stopped, continued, and carried from move to move.

    Its methods are compiled once for each shape of tree. `grow` and `reuse` work in place: the
    tree that they are given is used up.

    Attributes:
        evaluate: Gives logits and values; see `Evaluate`. It may add a third result, int8[batch,
            moves]: +1 where the player to move was first to play in a playout, and -1 where the
            opponent was. The tree then keeps all-moves-as-first statistics. If it has a method
            `at_root`, that is called for roots instead. If it has a method `at_end(states)`, that
            says what finished games are worth to Black, in place of their outcome.
        select: Chooses the move to follow at a node. If it has a method `annotate(states)`, the
            results are kept for each node in `tree.extra_data.notes`.
        leaves: The positions that each game evaluates at a time. A descent counts as a loss until
            its result is in, which sends the next one elsewhere.
    """

    evaluate: AnyEvaluate
    select: Select
    leaves: int = 1

    def __post_init__(self) -> None:
        if operator.index(self.leaves) < 1:
            raise ValueError(f"a search needs at least 1 leaf a step, not {self.leaves}")

    def start(self, params: Any, key: Array, states: State, nodes: int) -> mctx.Tree:
        """A tree for each game of a batch, with room for `nodes` positions, the root included.

        Raises:
            ValueError: The trees cannot fit in the device's memory.
        """
        if operator.index(nodes) < 1:
            raise ValueError(f"a tree needs at least 1 node, not {nodes}")
        return _with_room(_roots(self, params, key, states), operator.index(nodes))

    def grow(self, params: Any, key: Array, tree: mctx.Tree, simulations: ArrayLike) -> mctx.Tree:
        """Add simulations: one number, or one a game. A new number compiles nothing.

        A full tree gains no nodes, but its statistics go on improving.
        """
        return _grow(self, params, key, tree, jnp.asarray(simulations, jnp.int32))

    def reuse(self, params: Any, key: Array, tree: mctx.Tree, states: State) -> mctx.Tree:
        """The trees for new positions, with all that is known below them.

        A game starts afresh unless its state is a node's in every field: so after an undo, a
        change of komi, or a move that was never tried.
        """
        old = (tree.embeddings.rules, tree.parents.shape[:1])
        if (states.rules, states.end.shape) != old:
            return self.start(params, key, states, tree.parents.shape[1])
        return _keep_subtree(tree, _roots(self, params, key, states))


class _Leaves(NamedTuple):
    """Where descents ended: int32[batch], or [batch, leaves]. The tree's size means no node."""

    parent: Array
    move: Array
    node: Array


def roots(search: Search, params: Any, key: Array, states: State) -> mctx.Tree:
    """Trees of one node."""
    root, played = judge_root(
        getattr(search.evaluate, "at_root", search.evaluate), params, key, states
    )
    amaf = None if played is None else jnp.zeros((len(played), 2, played.shape[1]), jnp.float32)
    return lone_nodes(states, root.prior_logits, root.value, Extra(amaf, _notes(search, states)))


def simulate(
    search: Search, params: Any, key: Array, tree: mctx.Tree, simulations: ArrayLike
) -> mctx.Tree:
    """`Search.grow`, not compiled. With one leaf a step it splits its keys as mctx does."""
    games = len(tree.parents)
    if jnp.shape(simulations) not in ((), (games,)):
        raise ValueError(f"expected 1 or {games} simulation counts, not {jnp.shape(simulations)}")
    wanted = jnp.broadcast_to(simulations, (games,))

    def step(number: Array, carry: tuple[mctx.Tree, Array, Array]) -> tuple[Any, ...]:
        tree, used, key = carry
        key, descent_key, leaf_key = jax.random.split(key, 3)
        keys = jax.random.split(descent_key, search.leaves * games)
        keys = keys.reshape(search.leaves, games, *keys.shape[1:])
        order = number * search.leaves + jnp.arange(search.leaves, dtype=jnp.int32)
        (tree, used), leaves = lax.scan(
            lambda carry, lane: _descend(search, *carry, *lane),
            (tree, used),
            (keys, order[:, None] < wanted[None]),
        )
        leaves = jax.tree.map(jnp.transpose, leaves)
        tree, value, played = _expand(search, params, leaf_key, tree, leaves)
        return _back_up(tree, leaves, value, played), used, key

    steps = -(-wanted.max() // search.leaves)
    return lax.fori_loop(0, steps, step, (tree, nodes_used(tree), key))[0]


_roots = jax.jit(roots, static_argnums=0)
_with_room = jax.jit(with_room, static_argnums=1)
_grow = jax.jit(simulate, static_argnums=0, donate_argnums=3)
_keep_subtree = jax.jit(keep_subtree, donate_argnums=0)


def _notes(search: Search, states: State) -> Any:
    annotate = getattr(search.select, "annotate", None)
    return annotate(states) if annotate else None


def _descend(
    search: Search, tree: mctx.Tree, used: Array, keys: Array, wanted: Array
) -> tuple[tuple[mctx.Tree, Array], _Leaves]:
    """Follow the selection rule to a new, finished or unevaluated position, and give it a node."""
    games, size = tree.parents.shape
    game = jnp.arange(games, dtype=jnp.int32)

    def choose(keys: Array, tree: mctx.Tree, at: _Leaves, going: Array, depth: Array) -> Any:
        node = jnp.where(going, at.node, 0)
        move = jax.vmap(search.select, (0, 0, 0, None))(keys, tree, node, depth).astype(jnp.int32)
        edges = (
            tree.children_index,
            tree.children_visits,
            tree.children_values,
            tree.children_discounts,
        )
        child, visits, value, discount = _fetch(edges, game, node, move)
        ends = (visits > 0) & (discount == 0)
        deeper = going & (child >= 0) & ~ends & (tree.node_visits[game, child] > 0)
        at = jax.tree.map(
            lambda new, old: jnp.where(going, new, old), _Leaves(node, move, child), at
        )
        count = visits.astype(jnp.float32)
        with_loss = (value * count + _LOSS) / (count + 1)
        return at, deeper, (visits + 1, with_loss, jnp.where(ends, 0.0, -1.0).astype(jnp.float32))

    def level(carry: tuple[mctx.Tree, _Leaves, Array, Array, Array]) -> tuple[Any, ...]:
        tree, at, going, keys, depth = carry
        keys, now = jax.vmap(jax.random.split, out_axes=1)(keys)
        at, deeper, (visits, value, discount) = choose(now, tree, at, going, depth)
        if search.leaves > 1:
            edge = (game, jnp.where(going, at.parent, size), at.move)
            tree = tree.replace(
                children_visits=_put(tree.children_visits, edge, visits),
                children_values=_put(tree.children_values, edge, value),
                children_discounts=_put(tree.children_discounts, edge, discount),
            )
        return tree, at, deeper, keys, depth + 1

    top = _Leaves(jnp.full_like(used, size), jnp.zeros_like(used), jnp.zeros_like(used))
    start = (tree, top, wanted, keys, jnp.int32(0))
    tree, at, *_ = lax.while_loop(lambda carry: carry[2].any(), level, start)
    is_new = wanted & (at.node < 0) & (used < size)
    node = jnp.where(is_new, used, jnp.where(wanted & (at.node >= 0), at.node, size))
    index = _put(tree.children_index, (game, jnp.where(is_new, at.parent, size), at.move), used)
    return (tree.replace(children_index=index), used + is_new), at._replace(node=node)


def _expand(
    search: Search, params: Any, key: Array, tree: mctx.Tree, leaves: _Leaves
) -> tuple[mctx.Tree, Array, Array | None]:
    """Evaluate the leaves and store the new ones. Returns their values and playouts' moves too."""
    shape = leaves.node.shape
    game = lax.broadcasted_iota(jnp.int32, shape, 0)
    parents = _fetch(tree.embeddings, game.ravel(), leaves.parent.ravel())
    found, states, played = judge_step(search.evaluate, params, key, leaves.move.ravel(), parents)
    found, states, played, notes = jax.tree.map(
        lambda x: x.reshape(*shape, *x.shape[1:]), (found, states, played, _notes(search, states))
    )

    def store(table: Any, values: Any) -> Any:
        return jax.tree.map(lambda x, new: _put(x, (game, leaves.node), new), table, values)

    edge = (game, leaves.parent, leaves.move)
    tree = tree.replace(
        raw_values=store(tree.raw_values, found.value),
        parents=store(tree.parents, leaves.parent),
        action_from_parent=store(tree.action_from_parent, leaves.move),
        children_prior_logits=store(tree.children_prior_logits, found.prior_logits),
        children_rewards=_put(tree.children_rewards, edge, found.reward),
        children_discounts=_put(tree.children_discounts, edge, found.discount),
        embeddings=store(tree.embeddings, states),
        extra_data=tree.extra_data._replace(notes=store(tree.extra_data.notes, notes)),
    )
    return tree, found.value, played


@stage
def _fetch(tables: Any, *at: Array) -> Any:
    """Read once. A read that XLA repeats later on forces it to copy the table before a write."""
    return jax.tree.map(lambda x: x.at[at].get(mode="clip"), tables)


def _back_up(tree: mctx.Tree, leaves: _Leaves, value: Array, played: Array | None) -> mctx.Tree:
    """Carry each value to the root, a level a turn."""
    size = tree.parents.shape[1]
    game = lax.broadcasted_iota(jnp.int32, value.shape, 0)
    moves = jnp.arange(tree.num_actions, dtype=jnp.int32)[None, None]

    def level(carry: tuple[mctx.Tree, Array, Array, Array, Array | None]) -> tuple[Any, ...]:
        tree, node, move, value, played = carry
        edge = (game, node, move)
        tree = _count_edge(tree, edge, value)
        value = tree.children_rewards[edge] + tree.children_discounts[edge] * value
        if played is not None:
            played = jnp.where(moves == move[..., None], jnp.int8(1), -played)
        tree = _count_node(tree, (game, node), value, played)
        above = jnp.where((node == 0) | (node == size), size, tree.parents[game, node])
        return tree, above, tree.action_from_parent[game, node], value, played

    tree = _count_node(tree, (game, leaves.node), value, played)
    start = (tree, leaves.parent, leaves.move, value, played)
    return lax.while_loop(lambda carry: carry[1].min() < size, level, start)[0]


def _count_edge(tree: mctx.Tree, edge: tuple[Array, ...], value: Array) -> mctx.Tree:
    visits, means = tree.children_visits, tree.children_values
    if value.shape[1] == 1:
        visits, means = _count(visits, means, edge, value)
    else:
        # The descent has counted the visit already, as a loss.
        means = _add(means, edge, (value - _LOSS) / visits[edge].astype(jnp.float32))
    return tree.replace(children_visits=visits, children_values=means)


def _count_node(
    tree: mctx.Tree, node: tuple[Array, ...], value: Array, played: Array | None
) -> mctx.Tree:
    visits, means = _count(tree.node_visits, tree.node_values, node, value)
    extra = tree.extra_data
    if played is not None:
        first = (played > 0).astype(jnp.float32)
        sample = jnp.stack([first, first * value[..., None]], -2)
        extra = extra._replace(amaf=_add(extra.amaf, node, sample))
    return tree.replace(node_visits=visits, node_values=means, extra_data=extra)


def _count(visits: Array, means: Array, at: tuple[Array, ...], value: Array) -> tuple[Array, Array]:
    """Add values to running means."""
    visits = _add(visits, at, jnp.ones_like(at[0]))
    count = visits[at].astype(jnp.float32)
    if value.shape[1] == 1:  # rounds as mctx does
        return visits, _put(means, at, (means[at] * (count - 1) + value) / count)
    # Several leaves may meet at a node, and their shares add up.
    return visits, _add(means, at, (value - means[at]) / count)


def _put(table: Array, at: tuple[Array, ...], values: Array) -> Array:
    return table.at[at].set(values, mode="drop")


def _add(table: Array, at: tuple[Array, ...], values: Array) -> Array:
    return table.at[at].add(values, mode="drop")
