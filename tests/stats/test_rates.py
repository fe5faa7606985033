import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from affreview.stats import rates
from affreview.stats.rates import Design, Group
from tests.benchmarks import coverage


def plain(values, most=None, conversations=None):
    """A simple random sample from a million turns."""
    count = len(values)
    conversations = np.arange(count) if conversations is None else np.array(conversations)
    design = Design(np.array([1e6]), np.zeros(count, int), conversations, np.zeros(count))
    least = np.array(values, float)
    most = least if most is None else np.array(most, float)
    return rates.rate(design, least, most, Group(np.ones(count, bool)))


def some(errors, of):
    return [1] * errors + [0] * (of - errors)


@pytest.mark.parametrize("errors", [0, 1, 7, 100, 199, 200])
def test_with_equal_weights_the_interval_is_clopper_and_pearsons(errors):
    found, exact = plain(some(errors, 200)), binomtest(errors, 200).proportion_ci()
    assert found.value == pytest.approx(errors / 200)
    assert (found.low, found.high) == pytest.approx(tuple(exact), abs=3e-4)


def test_too_few_labels_or_conversations_give_no_number():
    assert plain(some(5, 19)) is None
    assert plain(some(5, 40), conversations=np.arange(40) % 4) is None
    assert plain([0] * 30, most=some(11, 30)) is None


def test_an_oversampled_stratum_counts_for_its_share_of_the_population():
    strata = np.repeat([0, 1], 50)
    design = Design(np.array([9_000.0, 1_000.0]), strata, np.arange(100), np.zeros(100))
    misread = np.array(some(0, 50) + some(40, 50), float)
    found = rates.rate(design, misread, misread, Group(np.ones(100, bool)))
    assert found.value == pytest.approx(0.08)
    assert found.high > 0.08 + 0.9 * 0.05  # 50 clean labels leave 5% likely in the large stratum


def test_turns_that_are_alike_within_conversations_widen_the_interval():
    apart, together = plain(some(40, 200)), plain(some(40, 200), None, np.arange(200) // 10)
    assert together.margin > 2.5 * apart.margin


def test_unknown_turns_widen_the_bounds_to_cover_either_answer():
    found = plain(some(20, 100), most=some(30, 100))
    assert found.value == pytest.approx(20 / 90)
    assert found.low == pytest.approx(plain(some(20, 100)).low)
    assert found.high == pytest.approx(plain(some(30, 100)).high)
    assert rates.labels_needed(found, 0.04) is None


def test_a_stratum_with_nobody_to_stand_for_it_could_be_anything():
    sizes, zeros = np.array([800.0, 200.0]), np.zeros(100)
    design = Design(sizes, np.zeros(100, int), np.arange(100), zeros)
    found = rates.rate(design, zeros, zeros, Group(zeros == 0, sizes, np.zeros(2)))
    assert found.value == 0 and 0.2 < found.high < 0.25


def test_the_scores_of_unread_turns_correct_an_unlucky_draw():
    misread, sizes = np.array(some(60, 200), float), np.array([1e5])
    design = Design(sizes, np.zeros(200, int), np.arange(200), 0.1 + 0.8 * misread)
    group = Group(np.ones(200, bool), sizes, sizes * (0.1 + 0.8 * 0.25))  # a quarter score high
    found = rates.rate(design, misread, misread, group)
    assert found.value == pytest.approx(0.26, abs=0.005)
    assert found.margin < plain(misread).margin / 2


def test_the_labels_that_are_said_to_be_needed_give_the_margin():
    more = rates.labels_needed(plain(some(20, 100)), 0.04)
    assert 0.036 < plain(some((100 + more) // 5, 100 + more)).margin <= 0.04


@given(st.integers(0, 2**32), st.sampled_from([0.0, 0.02, 0.5, 1.0]), st.floats(0, 0.3))
def test_an_interval_holds_its_estimate_and_stays_within_bounds(seed, rate, unknown):
    rng = np.random.default_rng(seed)
    review = coverage.Review(rng, coverage.simulate(rng, rate, 0.8, turns=300))
    found = review.rate(90, unknown=rng.random(300) < unknown)
    assert 0 <= found.low <= found.least <= found.value <= found.most <= found.high <= 1


@pytest.mark.parametrize("rate", [0.25, 0.02])
@pytest.mark.parametrize("auc", [0.9, 0.5])
def test_intervals_cover_common_and_rare_errors_with_any_detector(rate, auc):
    [(covered, width, plain_width, saved)] = coverage.one_rate(rate, auc, [200], 200, turns=2_000)
    assert covered >= 0.93
    assert width < 1.25 * plain_width
    assert saved > (0.2 if auc > 0.5 else -0.5)


def test_a_gap_is_seldom_found_where_there_is_none_and_mostly_where_there_is():
    covered, rose = coverage.two_versions(0.2, 0.2, 0.7, 200, turns=1_500)
    assert covered >= 0.93 and rose <= 0.04
    assert coverage.two_versions(0.1, 0.3, 0.7, 40, turns=1_500)[1] > 0.9
