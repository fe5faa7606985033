import csv

import krippendorff
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affreview.stats.agreement import Figure, agreement

ratings = st.lists(
    st.lists(st.none() | st.integers(1, 5), min_size=3, max_size=3), min_size=1, max_size=12
)


def oracle(items, ordinal):
    table = np.array(items, float).T
    return krippendorff.alpha(table, level_of_measurement="ordinal" if ordinal else "nominal")


@settings(max_examples=25)
@given(ratings, st.booleans())
def test_alpha_is_that_of_the_krippendorff_package(items, ordinal):
    given_answers = [[each for each in item if each is not None] for item in items]
    values = {each for item in given_answers if len(item) > 1 for each in item}
    alpha = agreement(items, ordinal=ordinal).alpha
    if len(values) < 2:
        assert alpha == Figure()
    else:
        assert alpha.value == pytest.approx(oracle(items, ordinal))


def test_percent_is_the_share_of_matching_pairs_and_lone_answers_are_left_out():
    found = agreement([["a", "a", "b"], ["a", None, "a"], ["b", None, None]], ["x", "x", "y"])
    assert (found.items, found.answers, found.conversations) == (2, 5, 1)
    assert found.percent == Figure(pytest.approx(100 * (1 / 3 + 1) / 2))
    assert agreement([[1], [None, 2]]) == (0, 0, 0, Figure(), Figure())


def test_full_agreement_is_not_shown_as_certain():
    found = agreement([[0, 0]] * 10)
    assert found.percent == (100, pytest.approx(69.15, abs=0.01), 100)
    assert found.alpha == Figure()
    assert agreement([[0, 0], [1, 1]] * 10).alpha == Figure(1)


def test_a_rare_answer_gets_no_interval():
    assert agreement([[False, False]] * 50 + [[True, False]] * 2).alpha[1:] == (None, None)


def test_intervals_are_seeded_and_resample_conversations():
    items = [pair for pair in [[0, 0], [1, 1], [0, 1], [1, 1], [0, 0]] * 2 for _ in range(20)]
    conversations = [index // 20 for index in range(len(items))]
    together, apart = agreement(items, conversations), agreement(items)
    assert together == agreement(items, conversations)
    for grouped, single in zip(together[3:], apart[3:], strict=True):
        assert grouped.value == pytest.approx(single.value)
        assert grouped.high - grouped.low > 3 * (single.high - single.low)


def test_the_three_experts_of_lend_an_ear(shared):
    sheets = []
    for path in sorted((shared / "data/lend_an_ear").glob("expert*_ratings.csv")):
        with path.open(encoding="utf-8") as file:
            sheets.append({row.pop("conversation_id"): row for row in csv.DictReader(file)})
    assert len(sheets) == 3
    for question in next(iter(sheets[0].values())):
        items = [[int(sheet[id_][question]) for sheet in sheets] for id_ in sheets[0]]
        for ordinal in (False, True):
            alpha = agreement(items, ordinal=ordinal).alpha
            assert alpha.value == pytest.approx(oracle(items, ordinal))
            assert alpha.low < alpha.value < alpha.high
