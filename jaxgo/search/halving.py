"""Sequential halving, a whole round at a time.

A round visits each of its candidates once. Their subtrees share no node, so their leaves can be
evaluated together. With 32 simulations and 16 candidates, the rounds hold 16, 8, 4 and 4 leaves.
"""

import collections
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from jaxgo.go.sharding import varying
from jaxgo.search.loop import Search, Select, simulate

Rounds = list[tuple[int, int]]  # so many leaves a round, for so many rounds


def schedule(considered: int, simulations: int) -> Rounds:
    """Each phase gets an equal share of the simulations, and keeps half of the candidates."""
    phases, widths, left = max((considered - 1).bit_length(), 1), [], simulations
    while left:
        for _ in range(max(simulations // (phases * considered), 1)):
            widths.append(min(considered, left))
            left -= widths[-1]
        considered = max(considered // 2, min(considered, 2))
    return list(collections.Counter(filter(None, widths)).items())


def candidates(tree: mctx.Tree, values: Array, width: int) -> Array:
    """A round's moves in one game, best first; then -1 if too few are legal.

    `values` are what the root's values add to its logits.
    """
    visits = tree.children_visits[0]
    scores = tree.extra_data.root_gumbel + tree.children_prior_logits[0] + values
    is_in = (visits == visits.max()) & ~tree.root_invalid_actions
    best, moves = lax.top_k(jnp.where(is_in, scores, -jnp.inf), width)
    return jnp.where(best > -jnp.inf, moves, -1)


def walk(
    search: Search,
    qtransform: Callable[[mctx.Tree, Any], Array],
    rounds: Rounds,
    params: Any,
    key: Array,
    tree: mctx.Tree,
) -> mctx.Tree:
    """Grow trees by `loop`'s descents. `search` selects below the root."""

    def one_round(width: int, _: Array, carry: tuple[mctx.Tree, Array]) -> tuple[mctx.Tree, Array]:
        tree, key = carry
        moves = jax.vmap(lambda one: candidates(one, qtransform(one, 0), width))(tree)
        # The noise has done its work for this round, so its place can hold the order of the moves.
        is_move = moves[..., None] == jnp.arange(tree.num_actions, dtype=jnp.int32)[None, None]
        order = jnp.where(is_move.any(1), is_move.argmax(1).astype(jnp.float32), jnp.inf)
        together = Search(search.evaluate, functools.partial(_in_order, search.select), width)
        count = (moves >= 0).sum(1, dtype=jnp.int32)
        grown = simulate(together, params, key, _with_noise(tree, order), count)
        return _with_noise(grown, tree.extra_data.root_gumbel), jax.random.split(key, 3)[0]

    for width, steps in rounds:
        body = functools.partial(one_round, width)
        tree, key = lax.fori_loop(0, steps, body, varying((tree, key)))
    return tree


def _in_order(below: Select, key: Array, tree: mctx.Tree, node: Array, depth: Array) -> Array:
    """At the root, the first of the round's moves that has not had its visit."""

    def at_root() -> Array:
        order = tree.extra_data.root_gumbel
        turns = tree.children_visits[0].astype(jnp.float32) * len(order) + order
        return turns.argmin().astype(jnp.int32)

    return lax.cond(depth == 0, at_root, lambda: below(key, tree, node, depth))


def _with_noise(tree: mctx.Tree, noise: Array) -> mctx.Tree:
    return tree.replace(extra_data=tree.extra_data._replace(root_gumbel=noise))
