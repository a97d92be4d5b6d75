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
from jaxtyping import Integer

from jaxgo.go import history
from jaxgo.go.batching import stage
from jaxgo.go.evaluation import Evaluation
from jaxgo.go.moves import play, play_if
from jaxgo.go.rules import BLACK
from jaxgo.go.sharding import on_any_mesh, varying
from jaxgo.go.state import State, legal_moves, part_with_entries, to_play, with_entries
from jaxgo.search.model import (
    Evaluate,
    asked,
    judged,
    judges_endings,
    mask_logits,
    step_output,
    tamed,
    value_of,
    with_endings,
)
from jaxgo.search.tree import Extra, entered, keep_subtree, lone_nodes, nodes_used, with_room

# (key, one game's tree, node, depth) -> the move to follow: mctx's selection functions fit.
Select = Callable[[Array, mctx.Tree, Array, Array], Array]

_LOSS = 1.0  # a virtual loss: values are stored as the player after the move sees them


@dataclasses.dataclass(frozen=True)
class Search:
    """A tree search that can be stopped, continued, and carried from move to move.

    Its methods are compiled once for each shape of tree. `grow` and `reuse` work in place: the
    tree that they are given is used up.

    Attributes:
        evaluate: Gives logits and values, or a whole `Evaluation`. If it has a method `at_root`,
            that is called for roots instead. If it has a method `at_end(states)`, that says what
            finished games are worth to Black, in place of their outcome.
        select: Chooses the move to follow at a node. If it has a method `annotate(states)`, the
            results are kept for each node in `tree.extra_data.notes`.
        leaves: The positions that each game evaluates at a time. A descent counts as a loss until
            its result is in, which sends the next one elsewhere.
        details: Keep each node's spread of values, for `Utility`, and its ownership.
    """

    evaluate: Evaluate
    select: Select
    leaves: int = 1
    details: bool = False

    def __post_init__(self) -> None:
        if operator.index(self.leaves) < 1:
            raise ValueError(f"a search needs at least 1 leaf a step, not {self.leaves}")

    @on_any_mesh
    def start(
        self,
        params: Any,
        key: Array,
        states: State,
        nodes: int,
        avoid: Integer[ArrayLike, "batch 2 moves"] | None = None,
    ) -> mctx.Tree:
        """A tree for each game of a batch, with room for `nodes` positions, the root included.

        `avoid` is int[batch, 2, moves]: for how many moves from now Black, and White, may not try
        each move. A player who is left with no move passes.

        Raises:
            ValueError: The trees cannot fit in the device's memory.
        """
        if operator.index(nodes) < 1:
            raise ValueError(f"a tree needs at least 1 node, not {nodes}")
        roots = _roots(self, params, key, states, bans(states, avoid))
        return _with_room(roots, operator.index(nodes))

    @on_any_mesh
    def grow(
        self, params: Any, key: Array, tree: mctx.Tree, simulations: Integer[ArrayLike, "*#batch"]
    ) -> mctx.Tree:
        """Add simulations: one number, or one a game. A new number compiles nothing.

        A full tree gains no nodes, but its statistics go on improving.
        """
        return _grow(self, params, key, tree, jnp.asarray(simulations, jnp.int32))

    @on_any_mesh
    def reuse(self, params: Any, key: Array, tree: mctx.Tree, states: State) -> mctx.Tree:
        """The trees for new positions, with all that is known below them.

        A game starts afresh unless its state is a node's in every field: so after an undo, a
        change of komi, or a move that was never tried.
        """
        old = (tree.embeddings.rules, tree.parents.shape[:1])
        if (states.rules, states.end.shape) != old:
            return self.start(params, key, states, tree.parents.shape[1])
        return _keep_subtree(tree, _roots(self, params, key, states, tree.extra_data.banned_until))


class Root(NamedTuple):
    """Positions to search from. `noise` changes their logits."""

    key: Array
    states: State
    noise: Callable[[Array], Array] | None = None


class Growing(NamedTuple):
    tree: mctx.Tree
    used: Array
    lines: Any  # under superko, a history for each leaf of each game, which its descent rewrites


class Leaves(NamedTuple):
    """Where descents ended: int32[batch], or [batch, leaves]. The tree's size means no node."""

    parent: Array
    move: Array
    node: Array


class _Sample(NamedTuple):
    """What the leaves send up to the root, [batch, leaves, ...]. `lead` is Black's."""

    value: Array
    played: Array | None
    lead: Array | None


def bans(states: State, avoid: ArrayLike | None) -> Array | None:
    """A tree's `banned_until`, from the `avoid` of `Search.start`."""
    if avoid is None:
        return None
    if jnp.shape(avoid) != (shape := (*states.end.shape, 2, states.rules.num_moves)):
        raise ValueError(f"avoid must have shape {shape}, not {jnp.shape(avoid)}")
    avoid = jnp.asarray(avoid, jnp.int32)
    return jnp.where(avoid > 0, avoid + states.move_number[:, None, None], 0)


def roots(
    search: Search, params: Any, key: Array, states: State, banned_until: Array | None = None
) -> mctx.Tree:
    """Trees of one node."""
    found = asked(getattr(search.evaluate, "at_root", search.evaluate), params, key, states)
    found = tamed(with_endings(search.evaluate, states, found), states)
    return plant(search, states, found, banned_until)


def plant(
    search: Search, states: State, found: Evaluation, banned_until: Array | None = None
) -> mctx.Tree:
    """`roots`, for positions that have been `judged`."""
    extra = _blank_extra(found)._replace(notes=_notes(search, states), banned_until=banned_until)
    value = value_of(found)
    if search.details:
        extra = extra._replace(squares=value**2, owners=_owners(states, found))
    if extra.leads is not None and found.lead is not None:
        lead = found.lead * to_play(states).astype(jnp.float32)
        extra = extra._replace(leads=extra.leads.at[:, 1].set(lead))
    return lone_nodes(states, _unbanned(found.logits, states, banned_until), value, extra)


def unevaluated(search: Search, params: Any, root: Root, nodes: int) -> mctx.Tree:
    """Trees with room for `nodes`, whose roots await `with_roots`."""
    at_root = getattr(search.evaluate, "at_root", search.evaluate)
    like = jax.eval_shape(lambda: tamed(asked(at_root, params, root.key, root.states), root.states))
    blank = varying((jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), like), root.states))[0]
    return with_room(plant(search, root.states, blank), nodes)


def with_roots(search: Search, params: Any, root: Root, tree: mctx.Tree) -> mctx.Tree:
    """`unevaluated` trees, with their roots evaluated."""
    lone = roots(search, params, root.key, root.states)
    return _store_roots(tree, lone, root.noise, jnp.bool_(True))


def _store_roots(tree: mctx.Tree, lone: mctx.Tree, noise: Any, wanted: Array) -> mctx.Tree:
    (games, size), logits = tree.parents.shape, lone.children_prior_logits[:, 0]
    if noise:
        logits = lax.cond(wanted, noise, lambda logits: logits, logits)
    at = jnp.arange(games, dtype=jnp.int32), jnp.where(wanted, 0, size).astype(jnp.int32)
    extra, new = tree.extra_data, lone.extra_data
    return tree.replace(
        raw_values=_put(tree.raw_values, at, lone.raw_values[:, 0]),
        node_values=_put(tree.node_values, at, lone.node_values[:, 0]),
        children_prior_logits=_put(tree.children_prior_logits, at, logits),
        extra_data=extra._replace(
            leads=None if new.leads is None else _put(extra.leads, at, new.leads[:, 0]),
            has_nan=extra.has_nan | (new.has_nan & wanted),
        ),
    )


def simulate(
    search: Search,
    params: Any,
    key: Array,
    tree: mctx.Tree,
    simulations: ArrayLike,
    root: Root | None = None,
) -> mctx.Tree:
    """`Search.grow`, not compiled. With one leaf a step it splits its keys as mctx does.

    Given a `root`, the trees are `unevaluated`. The roots are then the loop's first leaves, so that
    the program holds one copy of the evaluator.
    """
    if root and (hasattr(search.evaluate, "at_root") or search.leaves > 1):
        tree, root = with_roots(search, params, root, tree), None
    games = len(tree.parents)
    if jnp.shape(simulations) not in ((), (games,)):
        raise ValueError(f"expected 1 or {games} simulation counts, not {jnp.shape(simulations)}")
    wanted = jnp.broadcast_to(simulations, (games,))
    averages = judges_endings(search.evaluate, tree.embeddings.rules)

    def step(number: Array, carry: tuple[Growing, Array]) -> tuple[Growing, Array]:
        growing, key = carry
        next_key, descent_key, leaf_key = jax.random.split(key, 3)
        is_first = number < 0
        left = jnp.where(is_first, 0, wanted - number * search.leaves)
        (tree, used, _), leaves, parents = descend(search, descent_key, growing, left)
        if root:
            states = jax.vmap(play_if, (0, 0, None))(parents, leaves.move.ravel(), ~is_first)
            next_key, leaf_key = _first_if(is_first, (key, root.key), (next_key, leaf_key))
        else:
            states = jax.vmap(play)(parents, leaves.move.ravel())
        found = judged(search.evaluate, params, leaf_key, states)
        tree = back_up(search, tree, leaves, parents, states, found, averages)
        if root:
            tree = _store_roots(tree, plant(search, states, found), root.noise, is_first)
        return Growing(tree, used, part_with_entries(states)[1]), next_key

    steps = -(-wanted.max() // search.leaves)
    start = varying(Growing(tree, nodes_used(tree), lines_of(search, tree))), key
    return lax.fori_loop(jnp.asarray(-1 if root else 0, steps.dtype), steps, step, start)[0].tree


def _first_if(condition: Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), first, second)


def lines_of(search: Search, tree: mctx.Tree) -> Any:
    """The root's history, for each leaf of a step."""
    return jax.tree.map(lambda x: jnp.repeat(x, search.leaves, 0), tree.extra_data.history)


def descend(
    search: Search, key: Array, growing: Growing, left: Array
) -> tuple[Growing, Leaves, State]:
    """Find a step's leaves, at most `left` in each game, and the positions just before them."""
    games = len(left)
    keys = jax.random.split(key, search.leaves * games)
    keys = keys.reshape(search.leaves, games, *keys.shape[1:])
    lanes = jnp.arange(search.leaves, dtype=jnp.int32)
    growing, leaves = lax.scan(
        lambda growing, lane: _descend(search, growing, *lane),
        growing,
        (lanes, keys, lanes[:, None] < left[None]),
    )
    leaves = jax.tree.map(jnp.transpose, leaves)
    game = lax.broadcasted_iota(jnp.int32, leaves.node.shape, 0)
    # A game with no leaf to find shows its root.
    nodes = jnp.where(leaves.parent < growing.tree.parents.shape[1], leaves.parent, 0)
    parents = _fetch(growing.tree.embeddings, game.ravel(), nodes.ravel())
    return growing, leaves, with_entries(parents, growing.lines)


def back_up(
    search: Search,
    tree: mctx.Tree,
    leaves: Leaves,
    parents: State,
    states: State,
    found: Evaluation,
    averages: bool,
) -> mctx.Tree:
    """Store the leaves as `judged`, and count them in the nodes above.

    It `averages` a finished game's results where each visit judges the dead stones anew.
    """
    output = step_output(parents, states, found)
    tree, sample = _store(search, tree, leaves, states, found, output, averages)
    return _count_above(tree, leaves, sample)


_roots = jax.jit(roots, static_argnums=0)
_with_room = jax.jit(with_room, static_argnums=1)
_grow = jax.jit(simulate, static_argnums=0, donate_argnums=3)
_keep_subtree = jax.jit(keep_subtree, donate_argnums=0)


def _notes(search: Search, states: State) -> Any:
    annotate = getattr(search.select, "annotate", None)
    return annotate(states) if annotate else None


def _owners(states: State, found: Evaluation) -> Array | None:
    if found.ownership is None:
        return None
    blacks = found.ownership * to_play(states).astype(jnp.float32)[:, None, None]
    return jnp.round(127 * jnp.clip(jnp.nan_to_num(blacks), -1, 1)).astype(jnp.int8)


def _blank_extra(found: Evaluation) -> Extra:
    """Room for the statistics that an evaluator's results call for."""
    (games, moves), has_amaf = found.logits.shape, found.played is not None

    def zeros(wanted: bool, *shape: int) -> Array | None:
        return jnp.zeros((games, *shape), jnp.float32) if wanted else None

    return Extra(
        has_nan=jnp.isnan(found.value),
        amaf=zeros(has_amaf, 2, moves),
        leads=zeros(found.lead is not None, 3),
        amaf_leads=zeros(has_amaf and found.lead is not None, moves),
    )


def _unbanned(logits: Array, states: State, until: Array | None) -> Array:
    """Logits that make the mover's banned moves illegal."""
    if until is None:
        return logits
    until = jnp.where((to_play(states) == BLACK)[:, None], until[:, 0], until[:, 1])
    allowed = legal_moves(states) & (states.move_number[:, None] >= until)
    return mask_logits(logits, allowed.at[:, -1].set(allowed[:, -1] | ~allowed.any(1)))


def _descend(
    search: Search, growing: Growing, lane: Array, keys: Array, wanted: Array
) -> tuple[Growing, Leaves]:
    """Follow the selection rule to a new, finished or unevaluated position, and give it a node."""
    tree, used, lines = growing
    games, size = tree.parents.shape
    game = jnp.arange(games, dtype=jnp.int32)

    def choose(keys: Array, tree: mctx.Tree, at: Leaves, going: Array, depth: Array) -> Any:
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
            lambda new, old: jnp.where(going, new, old), Leaves(node, move, child), at
        )
        count = visits.astype(jnp.float32)
        with_loss = (value * count + _LOSS) / (count + 1)
        return at, deeper, (visits + 1, with_loss, jnp.where(ends, 0.0, -1.0).astype(jnp.float32))

    def level(carry: tuple[mctx.Tree, Leaves, Any, Array, Array, Array]) -> tuple[Any, ...]:
        tree, at, lines, going, keys, depth = carry
        keys, now = jax.vmap(jax.random.split, out_axes=1)(keys)
        at, deeper, (visits, value, discount) = choose(now, tree, at, going, depth)
        if search.leaves > 1:
            edge = (game, jnp.where(going, at.parent, size), at.move)
            tree = tree.replace(
                children_visits=_put(tree.children_visits, edge, visits),
                children_values=_put(tree.children_values, edge, value),
                children_discounts=_put(tree.children_discounts, edge, discount),
            )
        if lines is not None:
            tables = tree.embeddings.move_number, tree.extra_data.entries
            line = game * search.leaves + lane
            number, entry = _fetch(tables, game, at.node)
            lines = history.write(lines, line, number, entry, deeper)
        return tree, at, lines, deeper, keys, depth + 1

    top = Leaves(jnp.full_like(used, size), jnp.zeros_like(used), jnp.zeros_like(used))
    start = (tree, top, lines, wanted, keys, jnp.int32(0))
    tree, at, lines, *_ = lax.while_loop(lambda carry: carry[3].any(), level, varying(start))
    is_new = wanted & (at.node < 0) & (used < size)
    node = jnp.where(is_new, used, jnp.where(wanted & (at.node >= 0), at.node, size))
    index = _put(tree.children_index, (game, jnp.where(is_new, at.parent, size), at.move), used)
    return Growing(tree.replace(children_index=index), used + is_new, lines), at._replace(node=node)


def _store(
    search: Search,
    tree: mctx.Tree,
    leaves: Leaves,
    states: State,
    said: Evaluation,
    found: mctx.RecurrentFnOutput,
    averages: bool,
) -> tuple[mctx.Tree, _Sample]:
    shape = leaves.node.shape
    game = lax.broadcasted_iota(jnp.int32, shape, 0)
    extra = tree.extra_data
    until = _fetch(extra.banned_until, game.ravel())
    found = found.replace(prior_logits=_unbanned(found.prior_logits, states, until))
    has_lead = said.lead is not None and extra.leads is not None
    lead = said.lead * to_play(states).astype(jnp.float32) if has_lead else None  # type: ignore[operator]
    owners = None if extra.owners is None else _owners(states, said)
    notes, (states, entries, _) = _notes(search, states), entered(states)
    found, states, entries, sample, notes, owners = jax.tree.map(
        lambda x: x.reshape(*shape, *x.shape[1:]),
        (found, states, entries, _Sample(found.value, said.played, lead), notes, owners),
    )

    def store(table: Any, values: Any) -> Any:
        return jax.tree.map(lambda x, new: _put(x, (game, leaves.node), new), table, values)

    edge, reward = (game, leaves.parent, leaves.move), found.reward
    is_nan = jnp.isnan(said.value).reshape(shape)
    if averages:
        before, visits = (
            _fetch(tree.children_rewards, *edge),
            _fetch(tree.node_visits, game, leaves.node),
        )
        visits = jnp.where(leaves.node < tree.parents.shape[1], visits, 0).astype(jnp.float32)
        reward = before + (reward - before) / (visits + 1)
    tree = tree.replace(
        raw_values=store(tree.raw_values, found.value),
        parents=store(tree.parents, leaves.parent),
        action_from_parent=store(tree.action_from_parent, leaves.move),
        children_prior_logits=store(tree.children_prior_logits, found.prior_logits),
        children_rewards=_put(tree.children_rewards, edge, reward),
        children_discounts=_put(tree.children_discounts, edge, found.discount),
        embeddings=store(tree.embeddings, states),
        extra_data=extra._replace(
            has_nan=extra.has_nan | (is_nan & (leaves.parent < tree.parents.shape[1])).any(1),
            notes=store(extra.notes, notes),
            entries=store(extra.entries, entries),
            owners=extra.owners if owners is None else store(extra.owners, owners),
        ),
    )
    return tree, sample


@stage
def _fetch(tables: Any, *at: Array) -> Any:
    """Read once. A read that XLA repeats later on forces it to copy the table before a write."""
    return jax.tree.map(lambda x: x.at[at].get(mode="clip"), tables)


def _count_above(tree: mctx.Tree, leaves: Leaves, sample: _Sample) -> mctx.Tree:
    """Carry each sample to the root, a level a turn."""
    size = tree.parents.shape[1]
    game = lax.broadcasted_iota(jnp.int32, leaves.node.shape, 0)
    moves = jnp.arange(tree.num_actions, dtype=jnp.int32)[None, None]

    def level(carry: tuple[mctx.Tree, Array, Array, _Sample]) -> tuple[Any, ...]:
        tree, node, move, (value, played, lead) = carry
        edge = (game, node, move)
        tree = _count_edge(tree, edge, value)
        value = tree.children_rewards[edge] + tree.children_discounts[edge] * value
        if played is not None:
            played = jnp.where(moves == move[..., None], jnp.int8(1), -played)
        sample = _Sample(value, played, lead)
        tree = _count_node(tree, (game, node), sample)
        above = jnp.where((node == 0) | (node == size), size, tree.parents[game, node])
        return tree, above, tree.action_from_parent[game, node], sample

    tree = _count_node(tree, (game, leaves.node), sample)
    start = (tree, leaves.parent, leaves.move, sample)
    return lax.while_loop(lambda carry: carry[1].min() < size, level, varying(start))[0]


def _count_edge(tree: mctx.Tree, edge: tuple[Array, ...], value: Array) -> mctx.Tree:
    visits, means = tree.children_visits, tree.children_values
    if value.shape[1] == 1:
        visits, means = _count(visits, means, edge, value)
    else:
        # The descent has counted the visit already, as a loss.
        means = _add(means, edge, (value - _LOSS) / visits[edge].astype(jnp.float32))
    return tree.replace(children_visits=visits, children_values=means)


def _count_node(tree: mctx.Tree, node: tuple[Array, ...], sample: _Sample) -> mctx.Tree:
    (value, played, lead), extra = sample, tree.extra_data
    visits, means = _count(tree.node_visits, tree.node_values, node, value)
    if extra.squares is not None:
        extra = extra._replace(squares=_add(extra.squares, node, value**2))
    if played is not None:
        first = (played > 0).astype(jnp.float32)
        amaf = jnp.stack([first, first * value[..., None]], -2)
        extra = extra._replace(amaf=_add(extra.amaf, node, amaf))
        if lead is not None:
            extra = extra._replace(amaf_leads=_add(extra.amaf_leads, node, first * lead[..., None]))
    if lead is not None:
        leads = _add(extra.leads, (*node, jnp.zeros_like(node[0])), jnp.ones_like(lead))
        count, mean, square = jnp.moveaxis(_fetch(leads, *node), -1, 0)
        change = jnp.stack([lead * 0, lead - mean, lead**2 - square], -1) / count[..., None]
        extra = extra._replace(leads=_add(leads, node, change))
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
