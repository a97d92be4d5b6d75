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
from jaxgo.players.base import Candidate, Thought

_LATE = 1 / 5  # of the board, at most, is still undecided
_SAFE = 3  # points ahead, and at least half of those undecided
_OWNED = 0.8  # of a point's ownership
_LEAST_PRIOR, _LEAST_SHARE = 0.2, 0.8  # for a move at home to be believed; the second, of visits


class Level(NamedTuple):
    """For a batch of games."""

    states: State
    given: np.ndarray  # the points that the mover gives the opponent; 0 in most of a game
    win_rate: np.ndarray  # the network's, under the true komi

    def true_rates(self, searched: np.ndarray) -> np.ndarray:
        return np.where(self.given > 0, self.win_rate, searched)

    def true_thought(self, thought: Thought) -> Thought:
        """The first game's, as it should be reported."""
        given, rate = float(self.given[0]), float(self.win_rate[0])
        if not given:
            return thought

        def true(each: Candidate) -> Candidate:
            tried = each.move, each.visits, rate, each.prior, each.line
            return Candidate(*tried, each.lead + given, each.ownership)

        told = Thought(thought.scores, rate, lambda: list(map(true, thought.candidates())))
        told.priors = thought.priors
        return told


def levelled(roots: Callable[[State], mctx.Tree], states: State) -> Level:
    """`roots` evaluates games. With no leads or no ownership, they stay as they are."""
    tree, komi = roots(states), np.asarray(states.komi)
    extra, rate = jax.device_get(tree.extra_data), (np.asarray(tree.node_values)[:, 0] + 1) / 2
    level = Level(states, np.zeros_like(komi), rate)
    if extra.leads is None or extra.owners is None:
        return level
    mover = np.asarray(_to_play(states), np.float32)
    lead, undecided = extra.leads[:, 0, 1] * mover, (1 - abs(extra.owners[:, 0]) / 127).sum((1, 2))
    is_won = (lead > np.maximum(undecided / 2, _SAFE)) & (
        undecided < _LATE * states.rules.pass_move
    )
    if not is_won.any():
        return level
    # A large lead is a few points out, which the second look corrects.
    given = np.floor(lead) * is_won
    leads = np.asarray(roots(states.replace(komi=komi + given * mover)).extra_data.leads)
    given = np.maximum(given + np.floor(leads[:, 0, 1] * mover) * is_won, 0)
    return Level(states.replace(komi=komi + given * mover), given, rate)


def idle_moves(tree: mctx.Tree) -> Array:
    """bool[batch, moves]: late moves at home that would cost a point and have no plain purpose.

    Among many such moves, the noise in their leads makes one seem the best. A real defence stands
    out, in the prior or in the visits.
    """
    visits, states = tree.children_visits[:, 0], tree.embeddings
    if tree.extra_data.owners is None:
        return jnp.zeros_like(visits, bool)
    mover = to_play(states)[:, :1].astype(jnp.float32)
    owners = tree.extra_data.owners[:, 0].reshape(len(visits), -1).astype(jnp.float32) * mover / 127
    is_dear = (1 - jnp.abs(owners)).mean(1, keepdims=True) < _LATE
    is_faint = jax.nn.softmax(tree.children_prior_logits[:, 0]) < _LEAST_PRIOR
    is_faint &= visits.astype(jnp.float32) < _LEAST_SHARE * visits.sum(1, jnp.float32)[:, None]
    if states.rules.scoring == "area":  # It is free once there is nothing else to take.
        is_open = (jnp.abs(owners) < _OWNED) & (visits[:, :-1] > 0)
        is_dear &= (is_open | ~is_faint[:, :-1]).any(1, keepdims=True)
    return is_faint & jnp.pad(is_dear & (owners > _OWNED), [(0, 0), (0, 1)])


_to_play = jax.jit(to_play)
