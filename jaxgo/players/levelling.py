"""Playing an ending for every point.

Far ahead, a network gives points away: every move wins, and its lead is too rough to tell them
apart. So the search is given the komi at which it would win by half a point.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array

from jaxgo.go.state import State, to_play

_LATE = 1 / 5  # of the board, at most, is still undecided
_SAFE = 3  # points ahead, and at least half of those undecided
_OWNED = 0.8  # of a point's ownership
_LEAST_PRIOR, _LEAST_SHARE = 0.2, 0.8  # for a move at home to be believed; the second, of visits
_NOISE = 3  # points, between two moves' leads


class Level(NamedTuple):
    """For a batch of games."""

    given: np.ndarray  # the points that the mover gives the opponent; 0 in most of a game
    slope: np.ndarray  # the network's arctanh(value) for each point of its lead, under true komi


def levelled(roots: Callable[[State], mctx.Tree], states: State) -> tuple[np.ndarray, Level]:
    """The komi to search under. `roots` evaluates games; it takes leads and ownership."""
    tree, komi = roots(states), np.asarray(states.komi)
    extra, value = jax.device_get(tree.extra_data), np.asarray(tree.node_values)[:, 0]
    unchanged = komi, Level(np.zeros_like(komi), np.zeros_like(komi))
    if extra.leads is None or extra.owners is None:
        return unchanged
    mover = np.asarray(_to_play(states), np.float32)
    lead, undecided = extra.leads[:, 0, 1] * mover, (1 - abs(extra.owners[:, 0]) / 127).sum((1, 2))
    is_won = (lead > np.maximum(undecided / 2, _SAFE)) & (value > 0)
    is_won &= undecided < _LATE * states.rules.pass_move
    if not is_won.any():
        return unchanged
    # A large lead is a few points out, which the second look corrects.
    given = np.floor(lead) * is_won
    leads = np.asarray(roots(states.replace(komi=komi + given * mover)).extra_data.leads)
    given = np.maximum(given + np.floor(leads[:, 0, 1] * mover) * is_won, 0)
    slope = np.arctanh(np.clip(value, 0, 0.9999)) / np.maximum(lead, _SAFE)
    return komi + given * mover, Level(given, slope)


def true_rates(tree: mctx.Tree, level: Level, rates: Array, own: Array) -> tuple[Array, Array]:
    """The win rates of a root's moves and its own, from the searched leads where komi was moved."""
    if tree.extra_data.leads is None:
        return rates, own
    given, slope = level.given[:, None], level.slope[:, None]
    true = (1 + jnp.tanh(slope * (_leads(tree) + given))) / 2
    return jnp.where(given > 0, true[:, :-1], rates), jnp.where(level.given > 0, true[:, -1], own)


def without_idle_moves(tree: mctx.Tree, scores: Array) -> Array:
    """A root's scores, with the moves last that fill the mover's territory to no plain purpose.

    Among many such moves, the noise in their leads makes one seem the best. A real defence stands
    out: in the prior, in the visits, or by what the next best move loses.
    """
    if tree.extra_data.leads is None or tree.extra_data.owners is None:
        return scores
    demoted, leads = jnp.where(_idle_moves(tree), -1 / (1 + scores), scores), _leads(tree)
    games, first, second = jnp.arange(len(scores)), scores.argmax(1), demoted.argmax(1)
    is_needless = leads[games, first] - leads[games, second] < _NOISE
    is_needless &= tree.children_visits[games, 0, second] > 0
    return jnp.where(is_needless[:, None], demoted, scores)


def _idle_moves(tree: mctx.Tree) -> Array:
    visits, states = tree.children_visits[:, 0], tree.embeddings
    mover = to_play(states)[:, :1].astype(jnp.float32)
    owners = tree.extra_data.owners[:, 0].reshape(len(visits), -1).astype(jnp.float32) * mover / 127
    is_dear = (1 - jnp.abs(owners)).mean(1, keepdims=True) < _LATE
    is_faint = jax.nn.softmax(tree.children_prior_logits[:, 0]) < _LEAST_PRIOR
    is_faint &= visits.astype(jnp.float32) < _LEAST_SHARE * visits.sum(1, jnp.float32)[:, None]
    if states.rules.scoring == "area":  # It is free once there is nothing else to take.
        is_open = (jnp.abs(owners) < _OWNED) & (visits[:, :-1] > 0)
        is_dear &= (is_open | ~is_faint[:, :-1]).any(1, keepdims=True)
    return is_faint & jnp.pad(is_dear & (owners > _OWNED), [(0, 0), (0, 1)])


def _leads(tree: mctx.Tree) -> Array:
    """The mover's mean lead after each root move, and last the root's, which untried moves get."""
    nodes = jnp.pad(jnp.maximum(tree.children_index[:, 0], 0), [(0, 0), (0, 1)])
    mover = to_play(tree.embeddings)[:, :1].astype(jnp.float32)
    return jnp.take_along_axis(tree.extra_data.leads[..., 1], nodes, 1) * mover


_to_play = jax.jit(to_play)
