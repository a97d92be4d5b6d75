"""What a network's loss is given."""

import functools
from typing import Any, NamedTuple

import jax
from jax import Array
from jaxtyping import Int

from jaxgo import symmetry
from jaxgo.go.rules import Rules
from jaxgo.go.state import State, legal_moves, mixed_size, on_board, with_simple_ko
from jaxgo.nets.protocol import turn_planes, turn_policy
from jaxgo.training.data.trajectory import Trajectory


class Batch(NamedTuple):
    """Positions to learn from, with targets for the player to move.

    A loss gets everything under the symmetry in which the network saw it. What a source of
    positions lacks is None.

    Attributes:
        states: The games. No history for superko is kept, so they are `with_simple_ko`. KataGo's
            rows and a teacher's labels have only `planes`.
        policy: [batch, moves] chances; all 0 where there is no target.
        value: [batch], from -1 to +1.
        ownership: [batch, rows, cols], from -1 to +1, at the game's end.
        score: [batch], the lead after komi, in points.
        reply: [batch, moves], the policy of the opponent's next move; all 0 where there is none.
        weight: [batch]; 0 for a position with nothing to teach.
        has_result: bool[batch]; false where the value, the score or the ownership is unknown.
        legal: bool[batch, moves].
        planes: [batch, rows, cols, n], the network's input.
        on_board: bool[batch, rows, cols], the points of each game's own board.
        ahead: A `Trajectory` `[horizon + 1, batch, ...]` of each game from its position on. It
            stays at the game's last position, the one whose move `ends` it.
        places: int32[batch], where each position lies in its `Replay`.
        lead: [batch], KataGo's estimate of the lead, which the score's loss prefers.
        head_weights: For each target's name, [batch] factors of `weight`. They take the place of
            `has_result` in the built-in losses.
        symmetry: int32[batch], the symmetry of each position.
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
    on_board: Any = None
    ahead: Any = None
    places: Any = None
    lead: Any = None
    head_weights: Any = None
    symmetry: Any = None


def for_users(batch: Batch) -> Batch:
    """With what follows from its states, and those fit to play on."""
    if (states := batch.states) is None:
        return batch
    ahead = batch.ahead and batch.ahead._replace(states=with_simple_ko(batch.ahead.states))
    legal, points = legal_moves(states), on_board(states)
    return batch._replace(states=with_simple_ko(states), legal=legal, on_board=points, ahead=ahead)


def transformed(batch: Batch, symmetries: Int[Array, " batch"]) -> Batch:
    """A batch that has its planes, with each position under its symmetry."""
    sizes = mixed_size(batch.states) if batch.states else None
    rules = batch.states.rules if batch.states else Rules(batch.planes.shape[1:3])
    move = functools.partial(symmetry.transform_move, rules)
    kinds: dict[str, Any] = {
        "states": lambda x: jax.vmap(symmetry.transform_state)(x, symmetries),
        "moves": lambda x: jax.vmap(move)(x, symmetries, sizes),
        **dict.fromkeys(
            ("policy", "reply", "legal"), lambda x: turn_policy(rules, x, symmetries, sizes)
        ),
        **dict.fromkeys(
            ("planes", "ownership", "on_board"), lambda x: turn_planes(x, symmetries, sizes)
        ),
    }

    def of(record: Batch | Trajectory) -> Any:
        parts = {name: x for name, x in record._asdict().items() if x is not None}
        return record._replace(**{k: kinds[k](x) for k, x in parts.items() if k in kinds})

    batch = for_users(batch)
    return of(batch)._replace(ahead=batch.ahead and jax.vmap(of)(batch.ahead), symmetry=symmetries)
