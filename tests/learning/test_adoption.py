import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from affreview.stats.classifier import contest

_turns = st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 4)), max_size=30)


@given(_turns)
def test_the_scores_are_auc_with_ties_halved(turns):
    misread, before, after = zip((True, 1, 1), (False, 1, 2), *turns, strict=True)
    result = contest(misread, range(len(misread)), before, after)
    assert result.before == pytest.approx(roc_auc_score(misread, before))
    assert result.after == pytest.approx(roc_auc_score(misread, after))
    assert not contest(misread, range(len(misread)), before, before).won


def test_the_error_is_the_spread_of_the_gain_even_where_turns_of_a_conversation_are_alike():
    chance, talks = np.random.default_rng(0), np.repeat(np.arange(60), 4)
    misread = talks % 2 == 0
    results = [
        contest(misread, talks, *(misread + chance.normal(size=(2, 60))[:, talks]))
        for _ in range(400)
    ]
    spread = np.std([result.after - result.before for result in results])
    assert np.mean([result.error for result in results]) == pytest.approx(spread, rel=0.1)
    assert np.mean([result.won for result in results]) < 0.2


def test_one_conversation_wins_nothing():
    misread = np.arange(40) % 2
    assert contest(misread, range(40), -misread, misread).won is True
    assert not contest(misread, [7] * 40, np.zeros(40), misread).won
