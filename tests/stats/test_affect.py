import math
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.stats.agreement import closeness, label_f1, similarity

POINTS = st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=4)


def test_label_f1_on_worked_examples():
    assert label_f1({"joy", "fear"}, {"fear", "grief", "anger"}) == pytest.approx(0.4)
    assert (label_f1(set(), set()), label_f1({"joy"}, set())) == (1, 0)


def test_similarity_on_worked_examples():
    assert similarity([(0, 0)], [(1, 1)]) == pytest.approx(0)
    assert similarity([(0, 0), (1, 1)], [(0.3, 0.4)]) == pytest.approx((1 - 0.5 / 2**0.5) / 2)
    assert (similarity([], []), similarity([], [(0, 0)])) == (1, 0)


@given(POINTS, POINTS)
def test_similarity_takes_the_best_of_all_pairings(true, said):
    few, many = sorted((true, said), key=len)
    best = max(
        sum(1 - math.dist(*pair) / 2**0.5 for pair in zip(few, chosen, strict=True))
        for chosen in permutations(many, len(few))
    )
    assert similarity(true, said) == pytest.approx(best / len(many))


def test_closeness_is_one_less_the_error_over_the_range():
    assert [closeness(2, said, 1, 7) for said in (2, 5)] == [1, 0.5]
