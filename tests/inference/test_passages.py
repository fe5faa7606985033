import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.inference import tokens

fragments = st.sampled_from(
    [" ", "\n", ". ", "...", " but ", ", and I ", "—", "; ", "**", "- ", "x" * 330, "so sad " * 50]
)
texts = st.lists(fragments | st.text(max_size=12), max_size=12).map("".join)


def cut(splitter, text):
    return [text[start:end] for start, end in splitter(text)]


@pytest.mark.parametrize("splitter", [tokens.sentences, tokens.pieces, tokens.clauses])
@given(text=texts)
def test_every_word_is_read_once_in_a_stretch_that_fits(splitter, text):
    parts = cut(splitter, text)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(0 < len(part) <= tokens.PIECE_CHARS and part == part.strip() for part in parts)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'm glad it's over and I hate myself", ["I'm glad it's over", "and I hate myself"]),
        ("got the job but im terrified", ["got the job", "but im terrified"]),
        ("Salt and pepper cost 3.50 here.", ["Salt and pepper cost 3.50 here."]),
        ("我很累。「真的！」你呢？", ["我很累。", "「真的！」你呢？"]),
        ("Well, I miss her. A lot", ["Well, I miss her.", "A lot"]),
    ],
)
def test_clauses_part_where_a_second_feeling_may_start(text, expected):
    assert cut(tokens.clauses, text) == expected


def test_markup_goes_and_words_stay():
    reply = "## Plan\n1. **Rest** well\n- see [this](https://example.org/a)"
    assert tokens.without_markup(reply).split() == ["Plan", "Rest", "well", "see", "[this]"]


@given(texts)
def test_removing_markup_moves_nothing(text):
    plain = tokens.without_markup(text)
    assert all(new in (old, " ") for old, new in zip(text, plain, strict=True))
