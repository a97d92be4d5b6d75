"""What a network or a playout tells a search, and how one that counts by area meets other rules."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int8

from jaxgo.go.moves import give_turn
from jaxgo.go.scoring import area_komi
from jaxgo.go.state import State, is_over, legal_moves, to_play


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Evaluation:
    """An evaluator's results for a batch, all for the player to move.

    It unpacks as `(logits, value)`, with `played` third if there is one. An evaluator may return
    that plain tuple instead.

    Attributes:
        logits: [batch, moves]. Those of illegal moves are ignored.
        value: [batch], the expected outcome from -1 to +1.
        played: int8[batch, moves]: +1 where the mover was first to play in a playout, and -1 where
            the opponent was. A search then keeps all-moves-as-first statistics.
        lead: [batch], the expected score. A search then reports it, and plays for points too.
        ownership: [batch, rows, cols], from -1 to +1. Under territory scoring, it tells a search
            which stones are dead when a game ends.
    """

    logits: Float[Array, "batch moves"]
    value: Float[Array, " batch"]
    played: Int8[Array, "batch moves"] | None = None
    lead: Float[Array, " batch"] | None = None
    ownership: Float[Array, "batch rows cols"] | None = None

    @classmethod
    def of(cls, result: "Evaluation | tuple[Array, ...]") -> "Evaluation":
        """The record for whatever an evaluator returned."""
        return result if isinstance(result, Evaluation) else cls(*result)

    @property
    def policy(self) -> Float[Array, "batch moves"]:
        """[batch, moves]: the logits as chances."""
        return jax.nn.softmax(self.logits)

    def __iter__(self) -> Iterator[Array]:
        return (part for part in (self.logits, self.value, self.played) if part is not None)

    def __len__(self) -> int:
        return 2 + (self.played is not None)

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]


def has_nan(found: Evaluation, states: State) -> Array:
    """bool[batch]: where an evaluator gave a NaN. Illegal moves and ended games do not count."""
    logits = jnp.where(legal_moves(states), found.logits, 0)
    parts = logits, found.value, found.lead, found.ownership
    flags = [jnp.isnan(x).any(tuple(range(1, x.ndim))) for x in parts if x is not None]
    return jnp.stack(flags).any(0) & ~is_over(states)


def refuse_nan(is_nan: Any, who: str) -> None:
    """Jitted code cannot raise, so it passes a NaN on to the host, which calls this."""
    if np.any(jax.device_get(is_nan)):
        raise ValueError(f"{who} gave a NaN: check the network's weights, inputs and precision")


def expected_komi(states: State) -> Array:
    """What to take from Black's final area, when both sides play on, to expect the game's score."""
    if states.rules.scoring == "area":
        komi = area_komi(states)
        return komi - 0.5 * (komi % 1 == 0) if states.rules.ties == "black" else komi
    # Half of the time, the mover plays one more stone than the opponent.
    return area_komi(states) + to_play(states).astype(jnp.float32) / 2


def as_if_unfinished(states: State) -> State:
    """A batch with no game ended and no pass to answer, for judging which stones are dead."""
    states = jax.vmap(give_turn)(states, to_play(states))
    passed = states.last_move == states.rules.pass_move
    return states.replace(last_move=jnp.where(passed, -1, states.last_move))
