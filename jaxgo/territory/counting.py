"""Counting a finished game, with the dead stones found from the position alone."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxgo.go import scoring
from jaxgo.go.state import State, board, require_one_game
from jaxgo.territory import methods, regions

_SURE = 0.8  # of `methods.life`: a chance of 90%


class Count(NamedTuple):
    """A game, counted under its own rules.

    Attributes:
        score: Black's lead, after komi, prisoners and handicap compensation.
        dead: bool[rows, cols], the stones taken off.
        doubtful: bool[rows, cols], the stones of whose fate the method is under 90% sure.
        territory: int8[rows, cols], `BLACK` or `WHITE` on each point that counts as territory,
            those of dead stones included.
        ownership: float32[rows, cols], the method's own opinion, from -1 to +1.
        settled: Whether the borders are closed. If not, the game is unfinished, and `estimate`
            says more than `score`.
        estimate: Black's expected lead by area: the sum of `ownership`, less White's bonus.
    """

    score: float
    dead: np.ndarray
    doubtful: np.ndarray
    territory: np.ndarray
    ownership: np.ndarray
    settled: bool
    estimate: float


def count(state: State, method: str = "network", *, weights: methods.Weights = None) -> Count:
    """Find one game's dead stones, and count it. The arguments are as for `ownership`."""
    require_one_game(state)
    return count_with(state, methods.ownership(state, method, weights=weights))


def count_with(state: State, owner: np.ndarray) -> Count:
    """The count that follows from a method's ownership."""
    stones = np.asarray(board(state))
    life = methods.life(stones[None], owner[None])[0]
    dead, doubtful = life < 0, (stones != 0) & (np.abs(life) < _SURE)
    score, area, territory, bonus = jax.device_get(_count(state, dead))
    # One lone stone surrounds the whole board, but no method is sure of it.
    disputed = (area != 0) & (stones == 0) & (owner * area < 0.5)
    settled = bool(regions.is_settled(np.where(disputed, 0, area)[None])[0])
    estimate = float(owner.sum() - bonus)
    return Count(float(score), dead, doubtful, territory, owner, settled, estimate)


@jax.jit
def _count(state: State, dead: Array) -> tuple[Array, Array, Array, Array]:
    area, territory = scoring.ownership(state, dead), scoring.territory(state, dead)[0]
    bonus = scoring.white_bonus(state.rules, state.komi, state.handicap)
    return scoring.score(state, dead), area, territory, bonus
