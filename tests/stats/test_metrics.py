import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.stats.metrics import auc, bootstrap, macro_f1, recall_at

scores = st.lists(st.integers(0, 5), min_size=1, max_size=15)


@given(scores, scores)
def test_auc_is_the_share_of_pairs_in_the_right_order(hits, others):
    wins = [(hit > other) + (hit == other) / 2 for hit, other in product(hits, others)]
    labels = [True] * len(hits) + [False] * len(others)
    assert auc(labels, hits + others) == pytest.approx(np.mean(wins))


@given(scores, scores, st.sampled_from([0, 0.05, 0.3, 1]))
def test_recall_is_that_of_the_best_cut_within_the_false_alarms(hits, others, allowed):
    cuts = [cut for cut in range(7) if np.mean(np.array(others) >= cut) <= allowed]
    best = max(np.mean(np.array(hits) >= cut) for cut in cuts)
    labels = [True] * len(hits) + [False] * len(others)
    assert recall_at(labels, hits + others, allowed) == pytest.approx(best)


def test_auc_of_one_class_is_unknown():
    assert math.isnan(auc([True, True], [0.1, 0.2]))


def test_macro_f1_counts_a_rare_label_as_much_as_a_common_one():
    labels = [[1, 0, 0], [1, 0, 0], [1, 1, 0]]
    said = [[1, 1, 0], [1, 0, 0], [1, 1, 0]]
    assert macro_f1(labels, said) == pytest.approx((1 + 2 / 3 + 0) / 3)


def test_bootstrap_matches_the_textbook_interval_for_a_mean():
    values = np.random.default_rng(1).normal(size=400)
    estimate = bootstrap(lambda rows: values[rows].mean(), range(400))
    assert estimate.value == values.mean()
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=8))
def test_repeating_turns_within_a_conversation_adds_no_certainty(values):
    once, repeated = np.array(values), np.repeat(values, 5)
    groups = np.repeat(range(len(values)), 5).tolist()
    assert bootstrap(lambda rows: repeated[rows].mean(), groups, rounds=50) == pytest.approx(
        bootstrap(lambda rows: once[rows].mean(), range(len(values)), rounds=50)
    )
