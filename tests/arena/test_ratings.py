import numpy as np
import pytest
from scipy import stats

from jaxgo.arena import elo, win_rate


def simulate(ratings, games, random):
    chances = 1 / (1 + 10 ** ((ratings[None] - ratings[:, None]) / 400))
    won = np.triu(random.binomial(games, chances), 1)
    return won + np.tril(games - won.T, -1)


def test_known_ratings_are_recovered():
    ratings = np.array([650, 400, 380, -120, 0])
    found = elo(simulate(ratings, 100_000, np.random.default_rng(0)))
    assert [rating.value for rating in found] == pytest.approx(ratings, abs=5)


@pytest.mark.parametrize("difference", [0, 100, 300])
def test_a_pairs_interval_covers_as_often_as_it_claims(difference):
    # Exact: every possible result, weighted by its chance.
    chances = stats.binom.pmf(range(61), 60, 1 / (1 + 10 ** (-difference / 400)))
    found = np.array([elo([[0, wins], [60 - wins, 0]])[0] for wins in range(61)])
    assert 0.93 < chances @ ((found[:, 1] <= difference) & (difference <= found[:, 2])) < 0.975
    assert chances @ found[:, 0] == pytest.approx(difference, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("confidence", [0.6, 0.95])
def test_a_round_robins_intervals_cover_as_often_as_they_claim(confidence):
    ratings, random = np.array([350, 100, 0]), np.random.default_rng(0)
    runs = [elo(simulate(ratings, 20, random), confidence=confidence)[0] for _ in range(200)]
    covered = sum(low <= 350 <= high for _, low, high in runs)
    assert stats.binomtest(covered, len(runs), confidence).pvalue > 0.01


def test_a_clean_sweep_is_finite():
    found = elo([[0, 20, 20], [0, 0, 20], [0, 0, 0]])
    assert np.isfinite(found).all()
    assert found[0].value > found[1].value > found[1].low > found[2].value == 0
    assert elo([[0, 20], [0, 0]])[0].value == pytest.approx(400 * np.log10(20.5 / 0.5), abs=0.01)


@pytest.mark.parametrize("wins", [0, 7, 20])
def test_win_rates_have_wilsons_interval(wins):
    expected = stats.binomtest(wins, 20).proportion_ci(method="wilson")
    assert win_rate(wins, 20) == pytest.approx((wins / 20, *expected))


@pytest.mark.parametrize("points", [[[0]], [[0, -1], [1, 0]], [[0, 1, 0], [1, 0, 0], [0, 0, 0]]])
def test_a_table_that_cannot_be_rated(points):
    with pytest.raises(ValueError, match=r"points must|cannot rate"):
        elo(points)
