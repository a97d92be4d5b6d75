"""The final count, with the dead stones as the player leaves them."""

from typing import Any

import numpy as np

from jaxgo.go.rules import BLACK, WHITE
from jaxgo.go.scoring import white_bonus
from jaxgo.gtp.transcript import letter, result_by_count
from jaxgo.territory import count
from jaxgo.territory.counting import count_with
from jaxgo.web.positions import Position, points_text


def final_count(position: Position, dead: list[int] | None) -> dict[str, Any]:
    """Count with the chains on these points dead; with None, find the dead stones first."""
    state, stones = position.board.state, position.board.view.stones
    if dead is None:
        counted = count(state)
    else:
        is_dead = np.isin(np.arange(stones.size), dead).reshape(stones.shape)
        counted = count_with(state, np.where(is_dead, -stones, stones).astype(np.float32))

    parts: dict[str, dict[str, float]] = {}
    for colour, taken in zip((BLACK, WHITE), state.prisoners.tolist(), strict=True):
        own = parts.setdefault(letter(colour), {})
        own["Territory"] = int((counted.territory == colour).sum())
        if state.rules.scoring == "area":
            own["Stones"] = int((stones[~counted.dead] == colour).sum())
        else:
            own["Prisoners"] = taken + int((stones[counted.dead] == -colour).sum())
    parts["W"]["Komi"] = position.game.komi
    if bonus := float(white_bonus(state.rules, state.komi * 0, state.handicap)):
        parts["W"]["Handicap"] = bonus
    return {
        "result": result_by_count(counted.score),
        "parts": parts,
        "dead": np.flatnonzero(counted.dead).tolist(),
        "territory": points_text(counted.territory),
        # Only the method has an opinion on these two.
        "doubtful": np.flatnonzero(counted.doubtful).tolist(),
        "settled": counted.settled or dead is not None,
    }
