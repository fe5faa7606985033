from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.inference import reading, tokens
from affreview.inference.encoder import LlamaTokenizer
from affreview.inference.reader import thread
from affreview.inference.reading import Exchange

fragments = st.sampled_from([" ", "\n", ". ", " but ", "。", "😭", "ﷺ" * 40, "so sad " * 50, "**"])
texts = st.lists(fragments | st.text(max_size=12), max_size=10).map("".join)


@pytest.fixture(scope="module")
def tokenize():
    return LlamaTokenizer(reading.SHIPPED / reading.ENCODER).tokenize


def test_an_emoji_is_read_as_its_name_once_however_often_it_is_typed():
    assert tokens.normalised("Failed again😭😭😭 é☃").split() == [
        *("failed", "again", "loudly", "crying", "face", "é", "snowman")
    ]


def test_control_tokens_in_a_log_are_text(tokenize):
    assert min(tokenize("a </s> b <s> c <pad>")) > tokens.UNKNOWN


@given(text=texts)
def test_each_clause_has_tokens_of_its_own_in_a_piece_that_fits(tokenize, text):
    pieces = tokens.of_message(tokenize, text)
    assert [part for piece in pieces for part in piece.parts] == (tokens.clauses(text) or [(0, 0)])
    for piece in pieces:
        assert len(piece.tokens) <= tokens.LONGEST
        assert all(start < end for start, end in piece.rows)
        assert all(one[1] == following[0] for one, following in pairwise(piece.rows))
        assert (piece.rows[0][0], piece.rows[-1][1]) == (1, len(piece.tokens) - 1)


def test_overlap_goes_by_rare_words(tokenize):
    said, near, far = (
        tokens.of_message(tokenize, text)
        for text in (
            "The refund for the parking permit",
            "Permit refund sent",
            "It is for the best",
        )
    )
    assert tokens.overlap(said, said) == pytest.approx(1)
    assert tokens.overlap(said, near) > 0.4 > 0.1 > tokens.overlap(said, far)


@given(st.lists(texts.filter(str.strip), min_size=2, max_size=3))
def test_a_thread_is_one_piece_with_the_end_of_each_message(said):
    joined = thread(Exchange(said[-1], "", tuple(said[:-1])))
    assert len(tokens.pieces(joined)) == 1
    for kept, text in zip(joined.split("\n"), said, strict=True):
        assert kept and " ".join(text.split()).endswith(kept)
