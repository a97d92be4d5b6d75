"""From a player's ranking to its move: sparing eyes, and when to pass or resign.

A search counts every stone as alive when a game ends, while people and most programs take dead
stones off. So a pass that claims a win is played only when it is right by both counts.
Under territory scoring only the second matters, and a needless move in a territory costs a point.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
import scipy  # `ndimage` loads on first use, which a first move can do without
from jax import Array

from jaxgo._traces import unoptimised_jit
from jaxgo.go.rules import Rules
from jaxgo.go.scoring import ownership, score, territory
from jaxgo.go.state import State
from jaxgo.players.base import Player
from jaxgo.players.instinct import Effects, effects
from jaxgo.players.view import View

RESIGN = -1  # in place of a move

_LARGEST_SACRIFICE = 6  # the most stones that it can take to fill a dead eye
_SHORT_OF_LIBERTIES = 2  # a chain that may need a defence inside its territory
_HOPEFUL, _HOPELESS = 0.6, 0.05  # win rates


class Count(NamedTuple):
    """A position, counted."""

    dead: np.ndarray  # bool[rows, cols]
    neutral: np.ndarray  # bool[rows, cols]: nobody's, once the dead stones are off
    territory: np.ndarray  # int8[rows, cols]: the points that count as a side's territory
    lead: float  # Black's, with the dead stones off
    standing: float  # Black's lead with every stone alive
    by_area: bool
    effects: Effects


def count(state: State, dead: np.ndarray | None = None, *, quick: bool = False) -> Count:
    """Count with these dead stones; by default, those that `jaxgo.territory` finds.

    A `quick` count reads out no life and death, which could take seconds of a move's time.
    """
    if dead is None:
        from jaxgo.territory import dead_stones

        dead = np.asarray(dead_stones(state, "network" if quick else "best"))
    owner, points, lead, standing = jax.device_get(_count(state, dead))
    by_area = state.rules.scoring == "area"
    return Count(dead, owner == 0, points, float(lead), float(standing), by_area, effects(state))


@unoptimised_jit
def _count(state: State, dead: Array) -> tuple[Array, Array, Array, Array]:
    return ownership(state, dead), territory(state, dead)[0], score(state, dead), score(state)


def choose(
    player: Player,
    rules: Rules,
    scores: np.ndarray,
    win_rate: float,
    view: View,
    judge: Callable[[], Count | None],
    *,
    cleanup: bool = False,
) -> int:
    """The move to play.

    Args:
        player: Whose ranking it is.
        rules: The rules in force.
        scores: The player's score for each move.
        win_rate: The player's own estimate, or NaN.
        view: The view of the game.
        judge: Counts the position, or gives None for lack of time. Called only around a pass, and
            late in a game under territory scoring.
        cleanup: Whether the game will be counted as it stands, so that dead stones must be taken.
    """
    pass_move = rules.pass_move
    if not view.legal[pass_move]:  # as a controller may ask
        return _best(scores, view.sensible if view.sensible.any() else view.legal)
    if not view.sensible.any():
        return pass_move
    scores = _ordered(scores)
    point = _best(scores, view.sensible)
    wants_pass = scores[pass_move] > scores[point]
    costs_points = rules.scoring == "territory" and not cleanup
    is_late = costs_points and 5 * np.count_nonzero(view.stones) >= view.stones.size
    if not (wants_pass or view.pass_would_end or is_late):
        return point
    if (counted := judge()) is None:
        return pass_move if wants_pass and not cleanup else point
    if view.pass_would_end and is_won(view, counted, cleanup=cleanup):
        return pass_move
    if costs_points and not is_late and counted.lead * view.to_play < 0:
        return point  # It has nothing to lose, though against a handicap any stone may die.
    if costs_points and _is_closed(counted):
        wasted = _wasted(view, counted, win_rate, player.weighs_passing)
        if wasted[point]:
            others = _safe(counted, view.sensible & ~wasted)
            point = _best(scores, others) if others.any() else pass_move
    standing, settled = counted.standing * view.to_play, counted.lead * view.to_play
    # To a search, any move is better than ending a lost game.
    is_lost = win_rate < _HOPELESS and settled < 0 and _is_closed(counted)
    gives_up = is_lost and view.pass_would_end
    if not (wants_pass or gives_up):
        return point

    must_capture = cleanup or (counted.by_area and settled >= 0 and standing < min(settled, 0.1))
    if must_capture and (targets := _targets(view, counted)).any():
        return _best(scores, targets)
    # It expects to win, but the count does not bear that out yet: a border is open.
    is_early = win_rate > _HOPEFUL and (standing if cleanup else settled) < 0
    dame = _dame(view, counted)
    is_worth_a_point = counted.by_area and (dame[point] or _is_closed(counted))
    return _best(scores, dame) if (is_early or is_worth_a_point) and dame.any() else pass_move


def best_legal(scores: np.ndarray, view: View) -> int:
    """A player's own choice, with no regard for eyes or the count."""
    return _best(scores, view.legal)


def is_won(view: View, counted: Count, *, cleanup: bool) -> bool:
    """Whether the player to move has no more to take, and wins however the game is counted."""
    leads = (counted.lead, counted.standing) if counted.by_area else (counted.lead,)
    has_work = cleanup and bool(_targets(view, counted).any())
    has_work |= counted.by_area and bool(_dame(view, counted).any())
    return _is_closed(counted) and not has_work and all(lead * view.to_play > 0 for lead in leads)


def is_hopeless(
    win_rates: Sequence[float], threshold: float, stones: np.ndarray, gave_handicap: bool = False
) -> bool:
    """Whether to resign: three moves in a row under the threshold, and the opening is over."""
    is_low = len(win_rates) >= 3 and all(rate < threshold for rate in win_rates[-3:])
    # A win rate assumes an equal opponent, and one who takes a handicap is weaker.
    return is_low and int(np.count_nonzero(stones)) >= stones.size / (2 if gave_handicap else 4)


def _is_closed(counted: Count) -> bool:
    return 8 * int(counted.neutral.sum()) <= counted.neutral.size


def _ordered(scores: np.ndarray) -> np.ndarray:
    return np.nan_to_num(scores.astype(np.float64), nan=-np.inf)


def _best(scores: np.ndarray, points: np.ndarray) -> int:
    moves = np.flatnonzero(points)
    return int(moves[np.argmax(_ordered(scores)[moves])])


def _wasted(view: View, counted: Count, win_rate: float, weighs_passing: bool) -> np.ndarray:
    """bool[points]: where a stone would lose a point of a count by territory, for nothing."""
    colour, side = int(view.to_play), counted.territory.ravel() * view.to_play
    lead = counted.lead * colour
    can_pay = np.sign(lead - 1) == np.sign(lead)
    if weighs_passing:
        # It knows best, unless its move would throw away a game that is over.
        is_over = not _dame(view, counted).any()
        return (side != 0) & (is_over and not can_pay)
    was_invaded = 0 <= view.last_move < len(side) and side[view.last_move] > 0
    last = (np.arange(len(side)) == view.last_move).reshape(view.stones.shape)
    weak = (view.stones == colour) & ~counted.dead & (view.stones[last] == -colour).any()
    weak &= counted.effects.liberties.reshape(weak.shape) <= _SHORT_OF_LIBERTIES
    weak &= scipy.ndimage.binary_propagation(last, mask=weak)  # those that the last move pressed
    may_defend = scipy.ndimage.binary_dilation(weak).ravel() & can_pay
    may_invade = lead <= 0 and not win_rate < _HOPELESS
    return np.where(side > 0, ~(may_defend | was_invaded), (side < 0) & (not may_invade))


def _targets(view: View, counted: Count) -> np.ndarray:
    """bool[points]: where to play to capture the opponent's dead stones. Safe points go first."""
    prey = counted.dead & (view.stones == -view.to_play)
    liberties = scipy.ndimage.binary_dilation(prey).ravel() & view.sensible
    # A liberty that cannot be filled yet needs an approach move.
    region = scipy.ndimage.binary_propagation(prey, mask=prey | (view.stones == 0)).ravel()
    for points, loss in ((liberties, 0), (liberties, _LARGEST_SACRIFICE), (region, 0)):
        if (safe := _safe(counted, points & view.sensible, loss)).any():
            break
    return safe


def _dame(view: View, counted: Count) -> np.ndarray:
    """bool[points]: the neutral points that the mover can fill, which leaves out a seki's."""
    points = _safe(counted, view.sensible & counted.neutral.ravel())
    if counted.by_area and _is_closed(counted):  # Here they overrule a pass, so they are read out.
        from jaxgo.territory.tactics import Position

        position, colour = Position.of(view.stones, counted.dead), int(view.to_play)
        for move in np.flatnonzero(points).tolist():
            points[move] = position.is_safe(move, colour, order=2)
    return points


def _safe(counted: Count, points: np.ndarray, loss: int = 0) -> np.ndarray:
    """Those points that put no more than `loss` of the mover's stones in atari."""
    return points & (counted.effects.at_risk <= loss)
