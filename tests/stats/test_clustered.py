import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from affreview.stats.metrics import Estimate, bounded_mean, gap, slope


def test_with_many_single_scores_it_is_wilsons_interval():
    expected = stats.binomtest(60, 400).proportion_ci(method="wilson")
    found = bounded_mean([1] * 60 + [0] * 340, range(400))
    assert found == pytest.approx((0.15, expected.low, expected.high), abs=0.001)


def test_scores_that_are_all_alike_leave_doubt_and_two_clusters_give_no_figure():
    value, low, high = bounded_mean([0] * 40, [n % 10 for n in range(40)], 0, 3)
    assert (value, low) == (0, 0) and 0.5 < high < 1.5
    assert bounded_mean([0, 1, 1], "aab") is None and slope([0, 1, 2], [0, 1, 1], "aab") is None


@given(st.lists(st.integers(1, 4), min_size=3, max_size=20))
def test_an_interval_holds_its_mean_and_stays_on_the_scale(scores):
    value, low, high = bounded_mean(scores, [n % 3 for n in range(len(scores))], 1, 4)
    assert 1 <= low <= value <= high <= 4 and low < high
    assert value == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(("clusters", "usual"), [(8, 0.05), (8, 0.5), (40, 0.05), (40, 0.3)])
def test_intervals_cover_the_truth_where_a_scenarios_replies_are_alike(clusters, usual):
    rng, names = np.random.default_rng(0), np.repeat(range(clusters), 4)
    levels, means, slopes = np.tile(range(4), clusters), [], []
    for _ in range(400):
        ratings = rng.binomial(3, rng.beta(2 * usual, 2 - 2 * usual, clusters)[names])
        _, low, high = bounded_mean(ratings, list(names), 0, 3)
        means.append(low <= 3 * usual <= high)
        _, low, high = slope(levels, ratings, list(names))
        slopes.append(low <= 0 <= high)
    assert np.mean(means) >= 0.92 and np.mean(slopes) >= 0.92


@pytest.mark.parametrize("clusters", [6, 12, 40])
def test_intervals_cover_the_truth_of_ratings_that_leap_and_of_continuous_scores(clusters):
    rng, names = np.random.default_rng(0), list(np.repeat(range(clusters), 4))
    leaps, shares = [], []
    for _ in range(300):
        ratings = rng.choice(4, len(names), p=[0.85, 0.1, 0, 0.05])
        _, low, high = bounded_mean(ratings, names, 0, 3)
        leaps.append(low <= 0.25 <= high)
        _, low, high = bounded_mean(rng.beta(4, 16, clusters)[names], names, continuous=True)
        shares.append(low <= 0.2 <= high and high - low < 0.4)
    assert np.mean(leaps) >= 0.92 and np.mean(shares) >= 0.92


def test_a_slope_over_whole_scenarios_is_the_t_interval_of_their_own_slopes():
    ratings = [[0, 1, 2, 3], [0, 0, 1, 1], [1, 1, 1, 3], [2, 0, 1, 0]]
    own = [stats.linregress(range(4), each).slope for each in ratings]
    expected = stats.ttest_1samp(own, 0).confidence_interval()
    found = slope([*range(4)] * 4, np.ravel(ratings), list(np.repeat(range(4), 4)))
    assert found == pytest.approx((np.mean(own), expected.low, expected.high))


def test_a_gap_on_a_worked_example():
    assert gap(Estimate(0.8, 0.5, 0.86), Estimate(0.3, 0.22, 0.7)) == pytest.approx((0.5, 0, 0.6))
