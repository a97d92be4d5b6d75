"""What a review says of each move and each player."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from jaxgo.engine.search import Analysis
from jaxgo.engine.transcript import rate_for
from jaxgo.sgf import Record

_MISTAKE, _BLUNDER = 1.5, 5.0  # points
_DROP = 0.1  # of the win rate: a mistake, for a player with no lead
_WORST = 3


class Verdict(NamedTuple):
    """One move. What the reviewer cannot estimate is NaN.

    Attributes:
        number: From 1.
        colour: Who played it.
        played: The move; -1 if it is off the board.
        best: The reviewer's line of play, which starts with the move that it would have chosen.
        black_win_rate: After the move, from 0 to 1.
        black_lead: After the move, in points.
        points_lost: How far the mover's lead fell: 0 for the best move, and never less.
        win_rate_lost: The same for the mover's win rate.
    """

    number: int
    colour: int
    played: int
    best: tuple[int, ...]
    black_win_rate: float
    black_lead: float
    points_lost: float
    win_rate_lost: float

    @property
    def is_mistake(self) -> bool:
        """Whether it lost 1.5 points; or with no lead to go by, a tenth of the win rate."""
        has_lead = not math.isnan(self.points_lost)
        return self.points_lost >= _MISTAKE if has_lead else self.win_rate_lost >= _DROP


class Summary(NamedTuple):
    """One player's game.

    Attributes:
        moves: How many it played.
        best_moves: Those that the reviewer would have chosen.
        mistakes: See `Verdict.is_mistake`.
        blunders: Those that lost five points or more.
        mean_points_lost: NaN if the reviewer has no lead.
        worst: The numbers of its three worst mistakes, the worst first.
    """

    moves: int
    best_moves: int
    mistakes: int
    blunders: int
    mean_points_lost: float
    worst: tuple[int, ...]

    def __str__(self) -> str:
        parts = [f"{self.best_moves} of {self.moves} moves best", f"mistakes: {self.mistakes}"]
        if not math.isnan(self.mean_points_lost):
            parts += [
                f"blunders: {self.blunders}",
                f"{self.mean_points_lost:.2f} points lost a move",
            ]
        if self.worst:
            parts.append(f"worst moves: {', '.join(map(str, self.worst))}")
        return "; ".join(parts)


class Review(NamedTuple):
    """A record, and a `Verdict` on each move of its main line.

    `first_illegal` is the number of the first move that its rules forbid, or 0; `reason` says why.
    """

    record: Record
    verdicts: list[Verdict]
    first_illegal: int = 0
    reason: str | None = None

    def summary(self, colour: int) -> Summary:
        """How one colour played."""
        own = [each for each in self.verdicts if each.colour == colour]
        losses = [each.points_lost for each in own if not math.isnan(each.points_lost)]
        mistakes = [each for each in own if each.is_mistake]
        mistakes.sort(key=lambda each: -(each.points_lost if losses else each.win_rate_lost))
        return Summary(
            moves=len(own),
            best_moves=sum(each.best[0] == each.played for each in own),
            mistakes=len(mistakes),
            blunders=sum(loss >= _BLUNDER for loss in losses),
            mean_points_lost=sum(losses) / len(losses) if losses else math.nan,
            worst=tuple(each.number for each in mistakes[:_WORST]),
        )


def review_of(record: Record, analyses: Sequence[Analysis]) -> Review:
    """From an analysis of the position before each move, and of the last position."""
    movers, edits = [*record.colours.tolist(), record.to_play], {s.after for s in record.setups}
    verdicts = []
    for number, played in enumerate(record.moves.tolist(), 1):
        before, after = analyses[number - 1 : number + 1]
        colour, following = movers[number - 1 : number + 1]
        best = before.candidates[0]
        rate, lead = rate_for(colour * following, after.win_rate), colour * following * after.lead
        outcome = rate, lead
        if played == best.move:
            outcome = best.win_rate, best.lead
        elif following == colour or number in edits:
            # The next position is not what the move alone led to.
            tried = {move.move: (move.win_rate, move.lead) for move in before.candidates}
            outcome = tried.get(played, (math.nan, math.nan))
        losses = (max(best.lead - outcome[1], 0.0), max(best.win_rate - outcome[0], 0.0))
        verdicts.append(
            Verdict(
                number, colour, played, best.line, rate_for(colour, rate), colour * lead, *losses
            )
        )
    return Review(record, verdicts)
