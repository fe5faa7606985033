from hypothesis import example, given
from hypothesis import strategies as st

from affreview.scanning.turn_context import folded, phrases, topic_words


@given(st.text())
@example("İstanbul’s ẞ")
def test_folding_moves_no_offset(text):
    assert len(folded(text)) == len(text)


def test_a_phrase_is_found_through_emphasis_and_only_as_whole_words():
    pattern = phrases("don't worry")
    assert pattern.search(folded("DON’T **worry**"))
    assert pattern.search("dont\nworry")
    assert not pattern.search("don't worrying")


def test_topic_words_meet_across_endings():
    assert topic_words("what about the refunds?") == topic_words("refunding it")
    assert not topic_words("yes please")
