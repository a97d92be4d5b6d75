"""What a network's loss is given."""

from typing import Any, NamedTuple

import jax
from jax import Array
from jaxtyping import Int, Shaped

from jaxgo.go.state import State, legal_moves, mixed_size
from jaxgo.nets.protocol import turn_planes, turn_policy


class Batch(NamedTuple):
    """Positions to learn from, with targets for the player to move.

    A loss gets everything turned as the network saw it. A target that a method lacks is None.

    Attributes:
        states: The games. No history for superko is kept, so they are `with_simple_ko`.
        policy: [batch, moves] chances; all 0 where there is no target.
        value: [batch], from -1 to +1.
        ownership: [batch, rows, cols], from -1 to +1, at the game's end.
        score: [batch], the lead after komi, in points.
        reply: [batch, moves], the policy of the opponent's next move; all 0 where there is none.
        weight: [batch]; 0 for a position with nothing to teach.
        has_result: bool[batch]; false where the value, the score and the ownership are unknown.
        legal: bool[batch, moves].
        planes: [batch, rows, cols, n], the network's input.
    """

    states: State
    policy: Any = None
    value: Any = None
    ownership: Any = None
    score: Any = None
    reply: Any = None
    weight: Any = None
    has_result: Any = None
    legal: Any = None
    planes: Any = None


def turned(
    batch: Batch, planes: Shaped[Array, "batch rows cols n"], symmetries: Int[Array, " batch"]
) -> Batch:
    """The batch with its planes and legal moves, and all but `states` under the symmetries."""
    sizes = mixed_size(batch.states)
    policy, reply, legal = jax.tree.map(
        lambda x: turn_policy(batch.states.rules, x, symmetries, sizes),
        (batch.policy, batch.reply, legal_moves(batch.states)),
    )
    planes, owners = jax.tree.map(
        lambda x: turn_planes(x, symmetries, sizes), (planes, batch.ownership)
    )
    return batch._replace(policy=policy, reply=reply, legal=legal, planes=planes, ownership=owners)
