"""What passes are worth where people, or an engine, will count the game.

By the plain rules a second pass ends a game with every stone alive. Really the dead stones come
off, and a game whose borders are open goes on. KataGo calls this a conservative pass.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.evaluation import Evaluation
from jaxgo.go.moves import resumed
from jaxgo.go.scoring import outcome_of, ownership, score
from jaxgo.go.state import End, State, board, on_board, point_count, to_play
from jaxgo.search.model import Evaluate, dead_stones

_SURE = 0.5  # of a point's ownership
_OPEN = 1 / 8  # of the board; a finished game has fewer points that are nobody's for sure


@dataclasses.dataclass(frozen=True)
class ConservativePass:
    """An evaluator for play and analysis. Without ownership, a game ends by the plain rules.

    Attributes:
        evaluate: The network's evaluator.
        view: Leaves out of a batch the rules that it does not read, so that they share a program.
    """

    evaluate: Evaluate
    view: Callable[[State], State] = lambda states: states

    def __call__(self, params: Any, key: Array, states: State) -> Evaluation:
        return Evaluation.of(self.evaluate(params, key, self.shown(states)))

    def at_root(self, params: Any, key: Array, states: State) -> Evaluation:
        at_root = getattr(self.evaluate, "at_root", self.evaluate)
        return Evaluation.of(at_root(params, key, self.shown(states)))

    def shown(self, states: State) -> State:
        return self.view(_unthreatened(states))

    def settle(self, states: State, found: Evaluation) -> tuple[Array, Array]:
        """What finished games are worth to Black, and Black's lead."""
        assert found.ownership is not None
        mover, dead = to_play(states).astype(jnp.float32), dead_stones(states, found.ownership)
        lead, owner = jax.vmap(score)(states, dead), jax.vmap(ownership)(states, dead)
        is_doubted = owner * found.ownership * mover[:, None, None] < _SURE
        doubted = (is_doubted & (board(states) == 0) & on_board(states)).sum((1, 2))
        goes_on = (states.end == End.PASSES) & (doubted > _OPEN * point_count(states))
        expected = lead if found.lead is None else found.lead * mover
        result = jnp.where(goes_on, found.value * mover, outcome_of(states, lead))
        return result, jnp.where(goes_on, expected, lead)


def _unthreatened(states: State) -> State:
    """A network that learned by area takes a pass for a threat to count every stone as alive."""
    states = jax.vmap(resumed)(states)
    if states.rules.scoring == "territory":
        return states
    passed = states.last_move == states.rules.pass_move
    return states.replace(last_move=jnp.where(passed, -1, states.last_move))
