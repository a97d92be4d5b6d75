"""Win rates and Elo ratings, with intervals.

The ratings maximise the likelihood of the results with Firth's penalty, half the log determinant
of the Fisher information. It keeps them finite after a clean sweep without pulling distant players
together; for two players it adds half a win to each. The intervals are profile intervals.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special
from scipy.sparse import csgraph

_ELO = 400 / np.log(10)  # for a difference of one in log odds


class Estimate(NamedTuple):
    """A figure and the ends of its interval."""

    value: float
    low: float
    high: float


def win_rate(points: float, games: int, confidence: float = 0.95) -> Estimate:
    """The share of the points, with Wilson's interval. A tie is half a point."""
    if games < 1 or not 0 <= points <= games:
        raise ValueError(f"cannot have {points} points from {games} games")
    rate, spread = points / games, _quantile(confidence) ** 2 / games
    centre = (rate + spread / 2) / (1 + spread)
    half = float(np.sqrt(spread * rate * (1 - rate) + spread**2 / 4)) / (1 + spread)
    low = centre - half if points else 0.0
    return Estimate(rate, low, centre + half if points < games else 1.0)


def elo(points: ArrayLike, anchor: int = -1, confidence: float = 0.95) -> list[Estimate]:
    """Each player's rating.

    Args:
        points: `[players, players]`: what the row won against the column. A tie is half a point.
        anchor: The player whose rating is 0.
        confidence: How often an interval holds the true difference from the anchor.

    Raises:
        ValueError: Some players are not linked to the others by any games.
    """
    table = np.asarray(points, np.float64)
    if table.ndim != 2 or not 2 <= len(table) == table.shape[1]:
        raise ValueError(f"points must be a square table of 2 or more players, not {table.shape}")
    if not np.all(np.isfinite(table) & (table >= 0)):
        raise ValueError("points must be finite and not negative")
    if csgraph.connected_components(table, directed=False)[0] > 1:
        raise ValueError("cannot rate players that no chain of games links")
    players = len(table)
    if not -players <= anchor < players:
        raise ValueError(f"the anchor must be one of the {players} players, not {anchor}")
    first, second = np.nonzero(np.triu(table + table.T, 1))
    design = np.delete(np.eye(players)[first] - np.eye(players)[second], anchor, 1)
    model = _Model(design, table[first, second], table[second, first])
    ratings = model.estimates(np.zeros(players - 1), confidence)
    ratings.insert(anchor % players, Estimate(0.0, 0.0, 0.0))
    return ratings


def performance(opponents: np.ndarray, points: np.ndarray, games: np.ndarray) -> Estimate:
    """A player's rating, from its points and games against each opponent of a known one."""
    known = opponents / _ELO
    model = _Model(np.ones((len(known), 1)), points, games - points, known)
    # The penalty can have several peaks, so the start is near the opponents that were met.
    return model.estimates(np.array([np.average(known, weights=games)]), 0.95)[0]


def expected(difference: ArrayLike) -> np.ndarray:
    """The share of the points that goes with a lead in Elo."""
    return special.expit(np.divide(difference, _ELO))


class _Model:
    """A logistic regression with a row for each pair that met. Strengths are in log odds."""

    def __init__(
        self, design: np.ndarray, won: np.ndarray, lost: np.ndarray, known: ArrayLike = 0.0
    ) -> None:
        self.design, self.won, self.lost, self.known = design, won, lost, np.asarray(known)

    def estimates(self, start: np.ndarray, confidence: float) -> list[Estimate]:
        best, peak = self.fit(start, np.ones(len(start), bool))
        floor = peak - _quantile(confidence) ** 2 / 2
        return [
            Estimate(*(float(_ELO * x) for x in (best[index], *self.interval(best, index, floor))))
            for index in range(len(best))
        ]

    def fit(self, strengths: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, float]:
        """Newton's method over the free strengths, from a start."""
        height, slope, curvature = self._measure(strengths)
        for _ in range(200):
            step = np.zeros_like(strengths)
            step[free] = np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
            step /= max(1, np.abs(step).max() / 2)
            while np.abs(step).max() > 1e-6:
                measured = self._measure(strengths + step)
                if measured[0] > height:
                    break
                step /= 2
            else:
                break
            strengths = strengths + step
            height, slope, curvature = measured
        return strengths, height

    def interval(self, best: np.ndarray, index: int, floor: float) -> tuple[float, float]:
        """The values of one strength at which the best fit of the others falls to `floor`."""
        free = np.arange(len(best)) != index

        def excess(value: float) -> float:
            return self.fit(np.where(free, best, value), free)[1] - floor

        def end(reach: float) -> float:
            while excess(best[index] + reach) > 0:
                reach *= 2
            return optimize.brentq(excess, best[index], best[index] + reach, xtol=1e-4)

        return end(-1.0), end(1.0)

    def _measure(self, strengths: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The penalised log likelihood, its gradient, and a positive stand-in for its curvature."""
        design, games = self.design, self.won + self.lost
        odds = design @ strengths - self.known
        log_win, log_loss = special.log_expit(odds), special.log_expit(-odds)
        # The floor keeps the information invertible far out along a profile.
        chance, variance = np.exp(log_win), np.exp(log_win + log_loss) + 1e-12
        information = design.T * (games * variance) @ design
        height = self.won @ log_win + self.lost @ log_loss + np.linalg.slogdet(information)[1] / 2
        leverage = games * variance * (design.T * np.linalg.solve(information, design.T)).sum(0)
        slope = design.T @ (self.won + leverage / 2 - (games + leverage) * chance)
        return height, slope, design.T * ((games + leverage) * variance) @ design


def _quantile(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
    return float(special.ndtri((1 + confidence) / 2))
