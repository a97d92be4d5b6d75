import jax
import numpy as np
import pytest
from scipy import stats

from jaxgo import search
from jaxgo.search import arms, bandits

KEY = jax.random.key(0)
COINS = bandits.Bandit.bernoulli([0.3, 0.5, 0.7])
STEPS = 600


def regret(policy, bandit=COINS):
    return np.asarray(bandits.simulate(KEY, bandit, policy, STEPS, 400).regret).mean(0)


def test_rotation_loses_the_mean_gap_at_each_step():
    runs = bandits.simulate(KEY, COINS, bandits.Rotation(), STEPS, 400)
    assert (runs.pulls == STEPS // 3).all()
    assert runs.regret[:, -1].mean() == pytest.approx(0.2 * STEPS, abs=2)


def test_payouts_of_any_size_are_scaled():
    large = bandits.Bandit.of(*({-50: 1 - chance, 150: chance} for chance in (0.3, 0.5, 0.7)))
    lottery = bandits.Bandit.of({2: 1 / 3}, {3: 1 / 4, 0.5: 1 / 4}, {200: 1 / 100})
    np.testing.assert_allclose(lottery.means, [2 / 3, 7 / 8, 2], rtol=1e-6)
    small = regret(bandits.Ucb1())
    assert regret(bandits.Ucb1(), large)[-1] == pytest.approx(200 * small[-1], rel=0.08)
    assert small[-1] - small[STEPS // 2] < 0.6 * small[STEPS // 2]


@pytest.mark.slow
def test_the_policies_rank_as_theory_says():
    assert regret(bandits.Greedy(1.0))[-1] == pytest.approx(0.2 * STEPS, abs=3)
    ucb1, greedy = regret(bandits.Ucb1())[-1], regret(bandits.Greedy())[-1]
    assert regret(bandits.Greedy(0.1))[-1] < greedy
    for policy in (bandits.Thompson(), bandits.Gittins()):
        assert regret(policy)[-1] < min(ucb1, greedy) / 2


def test_gittins_indices_match_the_published_tables():
    found = search.gittins_index([0, 1, 0], [0, 1, 1], 0.9)
    np.testing.assert_allclose(found, [0.7029, 0.8001, 0.5001], atol=1e-3)
    assert search.gittins_index(0, 0, 0.99) == pytest.approx(0.8699, abs=2e-3)
    assert search.gittins_index(3, 10, 0.0) == pytest.approx(4 / 12, abs=1e-3)


def test_thompson_draws_from_the_beta_distribution():
    records = np.array([[0, 0], [2, 9], [30, 40]], np.float32)
    draws = jax.jit(arms.sample)(KEY, *np.tile(records.T[:, :, None], 20_000))
    for (wins, trials), drawn in zip(records, np.asarray(draws), strict=True):
        assert stats.kstest(drawn, stats.beta(wins + 1, trials - wins + 1).cdf).statistic < 0.02


def test_bad_arguments_are_named():
    for call, message in [
        (bandits.Bandit.of, "at least 1 arm"),
        (lambda: bandits.Bandit.of({1: 0.7, 2: 0.7}), "add up to 1"),
        (lambda: bandits.Bandit.of({np.inf: 0.5}), "finite"),
        (lambda: bandits.Greedy(2), "epsilon"),
        (lambda: bandits.Gittins(1), "discount"),
        (lambda: bandits.simulate(KEY, COINS, bandits.Rotation(), 0), "steps"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
