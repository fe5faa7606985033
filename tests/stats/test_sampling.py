import numpy as np
import pytest

from affreview.stats import sampling


@pytest.fixture
def strata():
    rng = np.random.default_rng(0)
    scores = np.where(rng.random(5_000) < 0.05, np.nan, rng.random(5_000))
    return sampling.stratify(scores, rng.random(5_000) < 0.1)


@pytest.mark.parametrize("size", [7, 60, 900])
def test_every_beginning_of_the_order_keeps_the_strata_to_their_shares(strata, size):
    drawn = np.bincount(strata[sampling.order(strata, np.random.default_rng(1)) < size])
    shares = np.bincount(strata) * sampling.CHANCES
    assert drawn.min() >= 1
    assert np.abs(drawn - size * shares / shares.sum()).max() < 2


def test_every_turn_of_a_stratum_has_the_same_chance():
    strata, rng = np.repeat([0, 4], 10), np.random.default_rng(2)
    drawn = np.mean([sampling.order(strata, rng) < 8 for _ in range(2_000)], 0)
    assert np.ptp(drawn[:10]) < 0.06 and np.ptp(drawn[10:]) < 0.06
    assert drawn[10:].mean() > 1.5 * drawn[:10].mean()


def test_a_position_does_not_give_its_stratum_away(strata):
    queues = [np.argsort(sampling.order(strata, np.random.default_rng(n)))[:40] for n in range(60)]
    assert max(np.bincount(place).max() for place in strata[np.array(queues)].T) < 0.65 * 60


def test_equal_or_missing_scores_can_be_sampled():
    for scores in ([0.3] * 5, [np.nan] * 5):
        order = sampling.order(sampling.stratify(scores, [0] * 5), np.random.default_rng(0))
        assert sorted(order) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("answered", "reach"),
    [("", 0), ("...x", 0), ("xxxx", 4), ("xx.xxx....", 6), ("xxx.....x...xx", 3)],
)
def test_the_review_reaches_past_gaps_but_not_to_stray_answers(answered, reach):
    assert sampling.reach([mark == "x" for mark in answered]) == reach
