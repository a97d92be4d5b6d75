"""From a player's ranking to its move: sparing eyes, and when to pass or resign.

A search counts every stone as alive when a game ends, while people and most programs take dead
stones off. So a pass is played only when it is right by both counts.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from scipy import ndimage

from jaxgo.go.batching import batch_first, batch_last, per_game
from jaxgo.go.scoring import score
from jaxgo.go.state import State, board, grid_of, legal_moves
from jaxgo.playout.light import candidates

RESIGN = -1  # in place of a move

# The dead stones of a position, bool[rows, cols], or None when there is no time to work them out.
Judge = Callable[[State], np.ndarray | None]


class View(NamedTuple):
    """What the host needs to know of one game, or of a batch, as NumPy arrays."""

    stones: np.ndarray  # int8[rows, cols]
    legal: np.ndarray  # bool[moves]
    sensible: np.ndarray  # bool[points]: legal, and neither suicide nor the mover's own eye
    to_play: np.ndarray
    last_move: np.ndarray
    end: np.ndarray


def look(state: State) -> View:
    """The view of a game or a batch."""
    return jax.device_get(_look(state))


@jax.jit
def _look(state: State) -> View:
    sensible = (jax.vmap(_sensible) if state.end.ndim else _sensible)(state)
    return View(
        board(state), legal_moves(state), sensible, state._to_play, state.last_move, state.end
    )


@per_game
def _sensible(states: State) -> Array:
    grid = grid_of(states)
    points = batch_first(candidates(grid, batch_last(states._position))) & states._legal
    return grid.unpack(points).reshape(len(points), -1)


def dead_stones(state: State) -> np.ndarray:
    """The judge that the engine and the arena use."""
    from jaxgo import territory

    return np.asarray(territory.dead_stones(state))


def lead(state: State, dead: np.ndarray | None = None) -> float:
    """Black's lead. Without `dead`, every stone counts as alive."""
    return float(_score(state, np.zeros(state.rules.size, bool) if dead is None else dead))


_score = jax.jit(score)


def choose(
    scores: np.ndarray,
    view: View,
    state: Callable[[], State],
    *,
    cleanup: bool = False,
    judge: Judge = dead_stones,
) -> int:
    """The move to play.

    Args:
        scores: The player's score for each move.
        view: The view of the game.
        state: Fetches the game itself, which is needed only around a pass.
        cleanup: Whether the game will be counted as it stands, so that dead stones must be taken.
        judge: Finds the dead stones.
    """
    pass_move = len(view.sensible)
    if not view.sensible.any():
        return pass_move
    scores = np.nan_to_num(scores.astype(np.float64), nan=-np.inf)
    point = _best(scores, view.sensible)
    wants_pass = scores[pass_move] > scores[point]
    would_end = view.last_move == pass_move
    if not (wants_pass or would_end):
        return point

    game = state()
    dead = judge(game)
    if dead is None:
        return pass_move if wants_pass else point
    wins_now, wins_settled = (lead(game, off) * view.to_play > 0 for off in (None, dead))
    targets = _around(dead & (view.stones == -view.to_play), view.stones) & view.sensible
    by_area = game.rules.scoring == "area"
    if targets.any() and (cleanup or (by_area and wins_settled and not wins_now)):
        return _best(scores, targets) if wants_pass else point
    if would_end and wins_settled and (wins_now or not by_area):
        return pass_move
    if would_end and wins_now and not cleanup:
        return point  # The win rests on dead stones of its own, which will be taken off.
    return pass_move if wants_pass else point


def is_hopeless(win_rates: Sequence[float], threshold: float, stones: np.ndarray) -> bool:
    """Whether to resign: three moves in a row under the threshold, and the opening is over."""
    is_low = len(win_rates) >= 3 and all(rate < threshold for rate in win_rates[-3:])
    return is_low and 4 * np.count_nonzero(stones) >= stones.size


def _best(scores: np.ndarray, points: np.ndarray) -> int:
    moves = np.flatnonzero(points)
    return int(moves[np.argmax(scores[moves])])


def _around(dead: np.ndarray, stones: np.ndarray) -> np.ndarray:
    """bool[points]: the dead stones, and the empty points that reach them."""
    return ndimage.binary_propagation(dead, mask=dead | (stones == 0)).ravel()
