from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.stats.metrics import cosine, distinct, self_bleu, weighted_words, words

TEXT = st.lists(st.sampled_from(["I", "am", "so", "sorry", "you"]), min_size=1, max_size=9)
TEXTS = st.lists(TEXT.map(" ".join), min_size=2, max_size=4)


def test_distinct_n_on_a_worked_example():
    texts = ["I'm so sorry.", "I’m SO glad!"]
    assert [distinct(texts, order) for order in (1, 2, 3, 4)] == [4 / 6, 3 / 4, 1, None]


@given(TEXTS)
def test_self_bleu_agrees_with_nltk(texts):
    bleu = pytest.importorskip("nltk.translate.bleu_score")
    said, smoothing = [words(text) for text in texts], bleu.SmoothingFunction().method1
    expected = fmean(
        bleu.sentence_bleu(said[:at] + said[at + 1 :], each, smoothing_function=smoothing)
        for at, each in enumerate(said)
    )
    assert self_bleu(texts) == pytest.approx(expected)


def test_self_bleu_needs_two_texts_and_bears_an_empty_one():
    assert (self_bleu(["one"]), self_bleu(["", "one"])) == (None, 0)


@given(TEXTS)
def test_the_cosine_agrees_with_scikit_learn(texts):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    expected = text.TfidfVectorizer(analyzer=words).fit_transform(texts).toarray()
    assert cosine(*weighted_words(texts)[:2]) == pytest.approx(expected[0] @ expected[1])
