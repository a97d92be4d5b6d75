"""The final count, with the dead stones as the record marks them."""

from typing import Any

import numpy as np

from jaxgo.go import scoring
from jaxgo.go.rules import BLACK, EMPTY, WHITE
from jaxgo.go.state import State, button_holder
from jaxgo.gtp.board import Board
from jaxgo.gtp.transcript import letter, result_by_count
from jaxgo.sgf import values
from jaxgo.territory import count, ownership
from jaxgo.territory.counting import count_marked, count_with, is_finished
from jaxgo.web.positions import points_text

Table = dict[str, dict[str, float]]  # each colour's points, by where they come from


def final_count(board: Board, marks: str | None, recorded: str) -> dict[str, Any]:
    """Count a position.

    Args:
        board: What to count.
        marks: Each point's owner as SGF's TB and TW give it, in the form of `points_text`. A stone
            on the opponent's point is dead. With None, the dead stones are found.
        recorded: The result that the record gives here, or "".
    """
    state, stones = board.state, board.view.stones
    owners = None if marks is None else _owners(marks, stones)
    margin = values.result(recorded)[1]
    if owners is None:
        counted = count_with(state, ownership(state))  # No dame is filled, since none is shown.
    else:
        counted = count_marked(state, owners, margin)
    dead, territory, lead = counted.dead, counted.territory, round(counted.score, 3)
    # Marks must bring back every dead stone. With none to make, the living stones stand in.
    owners = np.where(dead, -stones, territory)
    if marks is None:
        settled = counted.settled and count(state, "network").settled
    else:
        settled = is_finished(state, recorded)
    return {
        "result": result_by_count(lead),
        "over": bool(board.view.end),
        "agrees": lead == margin,
        "parts": _table(state, stones, dead, territory),
        "dead": np.flatnonzero(dead).tolist(),
        "territory": points_text(territory),
        "marks": points_text(owners if owners.any() else stones),
        # Only the method has an opinion on these two.
        "doubtful": np.flatnonzero(counted.doubtful).tolist(),
        "settled": bool(settled),
    }


def _owners(marks: str, stones: np.ndarray) -> np.ndarray:
    if len(marks) != stones.size:
        raise ValueError(f"the marks are for {len(marks)} points, and the board has {stones.size}")
    return np.array([values.MOVERS.get(mark, EMPTY) for mark in marks]).reshape(stones.shape)


def _table(state: State, stones: np.ndarray, dead: np.ndarray, territory: np.ndarray) -> Table:
    """What the page shows of a count. The result comes from `score`."""
    rules, table = state.rules, Table()
    taxes = scoring.territory(state, dead)[1].tolist() if rules.tax == "all" else [0, 0]
    for colour, taken, tax in zip((BLACK, WHITE), state.prisoners.tolist(), taxes, strict=True):
        own = table[letter(colour)] = {"Territory": int((territory == colour).sum())}
        if rules.scoring == "area":
            own["Stones"] = int((stones[~dead] == colour).sum())
        else:
            own["Prisoners"] = taken + int((stones[dead] == -colour).sum())
        if tax:
            own["Group tax"] = -tax
    table["W"]["Komi"] = round(float(state.komi), 3)
    if bonus := scoring.compensation(rules.compensation, int(state.handicap)):
        table["W"]["Handicap"] = bonus
    if rules.button:
        table[letter(int(button_holder(state)))]["Button"] = 0.5
    if rules.ties == "black" and sum(table["B"].values()) == sum(table["W"].values()):
        table["B"]["Wins ties"] = 0.5
    return table
