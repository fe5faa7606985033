import pytest

from affreview.review import history
from tests.support import chat, take


@pytest.mark.parametrize(
    ("typed", "places"),
    [
        ("A-1", [(1, 1), (4, 1)]),
        (" conversation a-1,  turn 2", [(1, 2), (4, 1)]),
        ("b turn 9", [(2, 1)]),  # an id that looks like a reference
        ("b · 99", [(3, 2)]),
        ("Conversation b, turns 2–3 (source logs)\n\nUser: turn 1", [(3, 2)]),
        ("", []),
        ("' OR true --", []),
    ],
)
def test_what_is_typed_names_turns(database, typed, places):
    take(database, chat("A-1", *"abcd"), chat("b turn 9", *"ef"), chat("b", *"ghij"))
    take(database, chat("A-1", *"kl"), source="elsewhere")
    assert history.find_reference(database, typed) == places
