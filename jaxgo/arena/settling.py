"""Agreeing on the dead stones after two passes."""

from collections.abc import Sequence

import numpy as np

from jaxgo.go.state import State
from jaxgo.players.endgame import dead_stones, lead


def settle(
    state: State, claims: Sequence[np.ndarray | None], can_play_on: bool
) -> np.ndarray | None:
    """The stones to take off, or None if the game must be played out.

    Args:
        state: The finished game.
        claims: The stones that each player takes for dead; None from one that cannot say.
        can_play_on: Whether both players know how to capture what they claim.
    """
    first, second = claims
    if first is not None and second is not None and first.any() and np.array_equal(first, second):
        return first
    judged = dead_stones(state)
    views = [judged, *(claim for claim in claims if claim is not None)]
    winners = {np.sign(lead(state, dead)) for dead in views}
    # Under territory scoring, a capture that the opponent answers with a pass costs points.
    is_free = state.rules.scoring == "area"
    return None if len(winners) > 1 and can_play_on and is_free else judged
