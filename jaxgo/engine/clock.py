"""Time control: one player's clock, and how much of it a move may take."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

_OVERHEAD = 0.02  # seconds that a move costs with no thinking at all
_WAITING_SHARE = 0.5  # of the main time, the most that goes on waiting for a compilation


@dataclasses.dataclass(frozen=True)
class TimeSettings:
    """Main time, with Canadian overtime, byo-yomi, an increment or none. Times are in seconds."""

    main: float
    period: float = 0.0
    stones: int = 0  # Canadian: the moves to be played in each period
    periods: int = 0  # byo-yomi: one is lost whenever a move takes a whole period
    increment: float = 0.0  # Fischer: added to the main time after each move
    most: float = math.inf  # Fischer: that the main time can grow to
    longest: float = math.inf  # for one move

    @property
    def has_overtime(self) -> bool:
        return self.period > 0 and self.stones + self.periods > 0


class Allowance(NamedTuple):
    """The seconds for one move."""

    thinking: float = math.inf
    waiting: float = math.inf  # for a compilation, which later moves gain by; at least `thinking`


class Clock:
    """Counts down on its own, and believes the controller when it says otherwise."""

    def __init__(self, settings: TimeSettings, lag: float) -> None:
        self.settings, self.main = settings, settings.main
        self._lag = lag  # seconds kept in hand for the way to the controller
        self.period, self.stones = settings.period, settings.stones  # left of the current period

    def set(self, seconds: float, count: int) -> None:
        """`time_left`: `count` is 0 in main time, and else the stones or the periods left."""
        if not self.settings.has_overtime:
            self.main = seconds
        elif count == 0:
            self.main, self.period = seconds, self.settings.period
            self.stones = self.settings.stones
        elif self.settings.stones:
            self.main, self.period, self.stones = 0.0, seconds, count
        else:
            self.main, self.period = 0.0, min(seconds, self.settings.period)

    def spend(self, seconds: float, is_move: bool = True) -> None:
        overtime = max(seconds - self.main, 0.0)
        self.main = max(self.main - seconds, 0.0)
        if is_move and (increment := self.settings.increment):
            self.main = min(self.main + increment, self.settings.most)
        if self.main > 0:
            return
        self.period -= overtime
        self.stones -= is_move
        if is_move and self.stones <= 0:
            self.period, self.stones = self.settings.period, self.settings.stones

    def allowance(self, stones: np.ndarray) -> Allowance:
        """The time for the next move. The empty points tell how long the game may go on."""
        lag, points, empty = self._lag, stones.size, int((stones == 0).sum())
        if self.settings.has_overtime:
            margin = min(max(lag, self.period / 20), self.period / 2)
            steady = max((self.period - margin) / max(self.stones, 1) - _OVERHEAD, 0.0)
            spare = self.main
            # Overtime loses nothing by coming early, but a short main time should last a while.
            steady = min(steady, self.main / 2) if self.main > steady else steady
            moves = 10 + 0.3 * empty
        elif self.settings.increment > 2 * _OVERHEAD:
            # The increment comes after the move, so it can be spent only out of what is left.
            left = max(self.main - lag, 0.0)
            steady = min(max(self.settings.increment - lag - _OVERHEAD, 0.0), left / 2)
            spare, moves = left - steady, 20 + 0.3 * empty
        else:
            # An opponent can drag a game out, so there must always be time to answer at once.
            steady, spare = 0.0, max(self.main - lag - _OVERHEAD * points, 0.0)
            moves = 20 + 0.6 * empty
        thinking = steady + spare / moves
        patience = self.main - (1 - _WAITING_SHARE) * self.settings.main
        longest = max(self.settings.longest - lag, 0.0)
        return Allowance(min(thinking, longest), min(max(thinking, min(spare, patience)), longest))
