"""Agreeing on the dead stones after two passes."""

from collections.abc import Sequence

import numpy as np

from jaxgo.go.state import State
from jaxgo.players.endgame import Count, count


def settle(state: State, claims: Sequence[np.ndarray | None], can_play_on: bool) -> Count | None:
    """The final count, or None if the game must be played out.

    Args:
        state: The finished game.
        claims: The stones that each player takes for dead; None from one that cannot say.
        can_play_on: Whether both players know how to capture what they claim.
    """
    first, second = claims
    if first is not None and second is not None and first.any() and np.array_equal(first, second):
        return count(state, first)
    judged = count(state)
    views = [judged, *(count(state, claim) for claim in claims if claim is not None)]
    winners = {np.sign(view.lead) for view in views}
    # Under territory scoring, a capture that the opponent answers with a pass costs points.
    return None if len(winners) > 1 and can_play_on and judged.by_area else judged
