"""A network's outputs under the rules in force.

Unless it `knows_rules`, a network is taken to have learned area scoring, and a range of komi.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.evaluation import Evaluation, as_if_unfinished, expected_komi
from jaxgo.go.seki import count_groups
from jaxgo.go.state import State, legal_moves, on_board, point_count, to_play
from jaxgo.nets.protocol import Outputs, lead_of

_OWNED, _SURE = 0.3, 0.9  # of an owner
_BLEND = 2.0  # points that the network cannot see, over which the lead takes over from the value


def as_trained(states: State, largest_komi: float) -> State:
    """The same positions, as the games by area that are nearest to those it learned from."""
    komi = jnp.clip(expected_komi(states), -largest_komi, largest_komi)
    if states.rules.scoring == "territory":
        # It takes a second pass to end the game with every stone alive.
        states = as_if_unfinished(states)
    return states.replace(komi=komi, handicap=jnp.zeros_like(states.handicap))


def evaluation_of(states: State, outputs: Outputs) -> Evaluation:
    """What a network's outputs say of the games that it was shown."""
    komi = expected_komi(states) * to_play(states).astype(jnp.float32)
    lead, ownership = lead_of(outputs, point_count(states), komi), outputs.ownership
    ownership = jax.tree.map(jnp.tanh, ownership)
    return Evaluation(outputs.policy, jnp.tanh(outputs.value), lead=lead, ownership=ownership)


def by_the_rules(states: State, largest_komi: float, outputs: Outputs) -> Evaluation:
    """The evaluation of `states`, from the outputs for them `as_trained`."""
    found, komi = evaluation_of(states, outputs), expected_komi(states)
    logits, value, lead, ownership = found.logits, found.value, found.lead, found.ownership
    if ownership is None or lead is None:
        return found
    if outputs.lead is not None:
        lead -= (komi - jnp.clip(komi, -largest_komi, largest_komi)) * to_play(states)
    unseen = jnp.maximum(jnp.abs(komi) - largest_komi, 0)  # the points that the value leaves out
    if states.rules.tax == "all":
        mine, theirs = jax.vmap(count_groups)(
            jnp.stack([ownership > _OWNED, ownership < -_OWNED], 1)
        ).T
        tax = 2 * (mine - theirs).astype(jnp.float32)
        lead, unseen = lead - tax, unseen + jnp.abs(tax)
    if math.isfinite(largest_komi) or states.rules.tax == "all":
        doubt = 1 + 1.5 * jnp.sqrt((1 - ownership**2).sum((1, 2), where=on_board(states)))
        value += jnp.minimum(unseen / _BLEND, 1) * (jnp.tanh(lead / doubt) - value)
    if states.rules.scoring == "territory":
        logits = _with_passing(states, logits, ownership)
    return Evaluation(logits, value, lead=lead, ownership=ownership)


def _with_passing(states: State, logits: Array, ownership: Array) -> Array:
    """A move that is free by area costs a point here, so the pass gets half of its prior."""
    priors = jax.nn.softmax(logits, where=legal_moves(states))
    is_idle = jnp.abs(ownership).reshape(logits.shape[0], -1) > _SURE
    moved = jnp.where(is_idle, priors[:, :-1] / 2, 0)
    answer = 0.1 * (states.last_move == states.rules.pass_move)
    passing = priors[:, -1] + moved.sum(1) + answer
    return jnp.log(jnp.concatenate([priors[:, :-1] - moved, passing[:, None]], 1) + 1e-20)
