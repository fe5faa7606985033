import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.scanning.signals.reaction import is_rated_down


@pytest.mark.parametrize(
    "metadata",
    [
        {"feedback": "thumbs_down"},
        {"User Feedback": "Negative"},
        {"rating": "thumbsDown"},
        {"rating": -1},
        {"vote": "-1"},
        {"reactions": ["👎"]},
        {"thumbs": 0},
        {"thumbs_down": True},
        {"was_helpful": "no"},
        {"csat_score": 2},
        {"feedback": {"value": "dislike", "comment": "wrong"}},
        {"feedback.type": "down"},
        {"metadata": {"annotation": {"rating": -1}}},
    ],
)
def test_the_usual_ways_to_record_a_thumbs_down(metadata):
    assert is_rated_down(metadata)


@pytest.mark.parametrize(
    "metadata",
    [
        {"feedback": "thumbs_up"},
        {"feedback": None},
        {"feedback": ""},
        {"feedback": False},
        {"rating": 1},  # up in one source, one star in another
        {"rating": 0},
        {"thumbs_down": False},
        {"liked": False},
        {"csat": 5},
        {"sentiment": "negative"},
        {"status": "down", "score": -1},
    ],
)
def test_what_is_not_one(metadata):
    assert not is_rated_down(metadata)


values = st.recursive(
    st.none() | st.floats() | st.sampled_from(["down", "no", -1, True]),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("xyz._ "), inner),
)


@given(values)
def test_fields_that_are_no_rating_never_count(value):
    assert not is_rated_down({"extra": value})
