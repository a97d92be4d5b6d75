"""The count, as the page shows it."""

from typing import Any

import numpy as np

from jaxgo.engine.transcript import Transcript, letter, result_by_count
from jaxgo.go import scoring
from jaxgo.go.rules import BLACK, EMPTY, WHITE
from jaxgo.go.state import State, button_holder
from jaxgo.sgf import values
from jaxgo.territory import count
from jaxgo.web.positions import points_text

Table = dict[str, dict[str, float]]  # each colour's points, by where they come from


def final_count(game: Transcript, marks: str | None, recorded: str) -> dict[str, Any]:
    """Count a position.

    Args:
        game: What to count.
        marks: Each point's owner as SGF's TB and TW give it, in the form of `points_text`. A stone
            on the opponent's point is dead. With None, the dead stones are found.
        recorded: The result that the record gives here, or "".
    """
    (state, view, _) = closed = game.board()
    owners = None if marks is None else _owners(marks, view.stones)
    counted = count(state, marks=owners, result=recorded)
    is_early = owners is not None and counted.source != "marks"
    if is_early:  # The page still shows what a person has marked.
        counted = count(state, dead=owners == -view.stones)
    for move in counted.closing:
        closed = closed.after((int(closed.view.to_play), move))
    stones, territory, lead = closed.view.stones, counted.territory, round(counted.score, 3)
    added = np.where(stones == view.stones, EMPTY, stones)
    dead = (counted.dead & (stones == view.stones)) | (stones * territory < 0)
    # These marks give the same count without the added stones.
    owners = np.where(territory | (state.rules.scoring == "territory"), territory, added)
    owners = np.where(counted.dead, -view.stones, owners)
    return {
        "result": result_by_count(lead),
        "over": bool(view.end),
        "agrees": lead == values.result(recorded)[1],
        "parts": _table(closed.state, stones, dead, territory),
        "dead": np.flatnonzero(counted.dead).tolist(),
        "territory": points_text(territory),
        "added": points_text(added),
        "uncertain": counted.uncertain,
        # Marks must bring back every dead stone. With none to make, the living stones stand in.
        "marks": points_text(owners if owners.any() else view.stones),
        "doubtful": np.flatnonzero(counted.doubtful).tolist(),
        "settled": counted.settled and not is_early,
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
