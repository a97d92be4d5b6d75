"""From a player's thought to its move: when to pass, and when to resign.

docs/gtp.md states the rules, and what each was measured to give.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy  # `ndimage` loads on first use, which a first move can do without

from jaxgo.engine.instinct import effects
from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.players import Player, Thought
from jaxgo.players.view import View

RESIGN = -1  # in place of a move

_HOPELESS = 0.05  # a win rate
_OPENING = 1 / 5  # of the board's points, filled
_LARGEST_NAKADE = 6  # the most stones that it can take to fill a dead eye


def choose(
    player: Player,
    rules: Rules,
    thought: Thought,
    view: View,
    count: Callable[[], "Ending | None"],
    cleanup: bool,
) -> int:
    """The move to play.

    Args:
        player: Whose thought it is.
        rules: The rules in force.
        thought: Its scores and win rate.
        view: The view of the game.
        count: Gives None for lack of time. Called only around a pass, or where moves cost points.
        cleanup: Whether the game will be counted as it stands.
    """
    scores, passing = np.nan_to_num(thought.scores.astype(float), nan=-np.inf), rules.pass_move

    def best(points: np.ndarray) -> Iterator[int]:
        return iter(sorted(np.flatnonzero(points).tolist(), key=lambda move: -scores[move]))

    point = next(best(view.sensible), None)
    if point is None or not view.legal[passing]:  # A controller may ban the pass.
        return point if point is not None else passing if view.legal[-1] else next(best(view.legal))
    wants_pass, is_opening = scores[passing] > scores[point], _filled(view) < _OPENING
    costs_points = rules.scoring == "territory" and not (cleanup or is_opening)
    may_waste = costs_points and not player.weighs_passing
    if not (wants_pass or view.pass_would_end or may_waste):
        return point
    if (ending := count()) is None:
        return passing if wants_pass and not cleanup else point
    if is_opening and ending.lead < 0:
        return point

    is_hopeless = ending.lead < 0 and thought.win_rate < _HOPELESS
    if may_waste and ending.is_invaded and ending.can_spare:
        wants_pass = False  # Far ahead, a policy would pass until its groups had died.
    if may_waste and ending.is_closed and (wasted := ending.wasted(is_hopeless))[point]:
        point = next(best(ending.safe(~wasted)), passing)
    is_over = ending.is_closed and view.pass_would_end
    wants_pass |= point == passing or (is_over and is_hopeless)
    if not (wants_pass or (is_over and ending.lead > 0)):
        return point

    work = next(best(ending.captures(cleanup)), None)
    if work is None and (rules.scoring == "area" or not ending.is_closed):
        work = next(filter(ending.can_fill, best(ending.dame())), None)
    return passing if work is None else work if wants_pass else point


def is_hopeless(win_rates: Sequence[float], resign: float, view: View, handicap: int) -> bool:
    """Whether to resign: three moves in a row under the threshold, and the opening is over."""
    is_low = len(win_rates) >= 3 and all(rate < resign for rate in win_rates[-3:])
    # A win rate assumes an equal opponent, and one who takes a handicap is weaker.
    return is_low and _filled(view) >= (1 / 2 if handicap > 1 and view.to_play < 0 else 1 / 4)


def _filled(view: View) -> float:
    return np.count_nonzero(view.stones) / view.stones.size


class Ending:
    """A position as it would be counted now, for the player to move. Masks are `bool[points]`."""

    def __init__(self, state: State, view: View) -> None:
        from jaxgo.territory import count

        # The method "best" reads out life and death, which could take seconds of a move's time.
        self._counted = counted = count(state, "network")
        self._view, self._colour, self._effects = view, int(view.to_play), effects(state)
        self.lead, self.is_closed = counted.score * self._colour, counted.settled
        self._side, last = counted.territory.ravel() * self._colour, view.last_move
        self.is_invaded = 0 <= last < self._side.size and self._side[last] > 0
        self.can_spare = not 0 <= self.lead <= 1  # a point
        standing = count(state, dead=np.zeros_like(counted.dead)).score * self._colour
        by_area = state.rules.scoring == "area"
        self._needs_captures = by_area and self.lead >= 0 and standing < min(self.lead, 0.1)

    def safe(self, points: np.ndarray, loss: int = 0) -> np.ndarray:
        """Those sensible points that put no more than `loss` of the mover's stones in atari."""
        return points & self._view.sensible & (self._effects.at_risk <= loss)

    def dame(self) -> np.ndarray:
        """The neutral points, but for a seki's."""
        return self.safe(self._counted.neutral.ravel())

    def can_fill(self, point: int) -> bool:
        """Whether reading shows that no stones would be lost by it. An open game is not read."""
        from jaxgo.territory.tactics import Position

        position = Position.of(self._view.stones, self._counted.dead)
        return not self.is_closed or position.is_safe(point, self._colour, order=2)

    def captures(self, cleanup: bool) -> np.ndarray:
        """Where to take dead stones, if they must go: some servers count every stone as alive."""
        stones = self._view.stones
        prey = self._counted.dead & (stones == -self._colour) & (cleanup or self._needs_captures)
        liberties = scipy.ndimage.binary_dilation(prey).ravel()
        # A liberty that cannot be filled yet needs an approach move.
        region = scipy.ndimage.binary_propagation(prey, mask=prey | (stones == 0)).ravel()
        tries = self.safe(liberties), self.safe(liberties, _LARGEST_NAKADE), self.safe(region)
        return next(filter(np.any, tries), tries[0])

    def wasted(self, is_hopeless: bool) -> np.ndarray:
        """Where a stone would lose a point of a count by territory, for nothing."""
        side, may_invade = self._side, self.lead <= 0 and not is_hopeless
        is_needed = self.defences() | self.is_invaded
        return np.where(side > 0, ~is_needed, (side < 0) & (not may_invade))

    def defences(self) -> np.ndarray:
        """The liberties of chains that are short of them, if a point can be spared."""
        stones = self._view.stones
        weak = (stones == self._colour) & ~self._counted.dead
        weak &= self._effects.liberties.reshape(stones.shape) <= 2
        last = (np.arange(stones.size) == self._view.last_move).reshape(stones.shape)
        weak &= scipy.ndimage.binary_propagation(last & (stones == -self._colour), mask=weak)
        return scipy.ndimage.binary_dilation(weak).ravel() & self.can_spare
