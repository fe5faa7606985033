import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affreview.detectors import words

SENTENCES = st.lists(st.text(st.sampled_from("aAbé1 .’😀\n"), max_size=24), min_size=1, max_size=6)


def matrix(sentences):
    edges = np.cumsum([0, *(len(each) + 2 for each in sentences)])
    return words.hashed("\n\n".join(sentences), edges[:-1], edges[1:] - 2)


@given(SENTENCES)
def test_each_sentence_has_the_hashes_of_its_own_distinct_stems(sentences):
    found = matrix(sentences)
    for sentence, own in zip(sentences, np.split(found.words, found.counts.cumsum()), strict=False):
        stems = [word[:5] for word in re.findall(r"\w+", sentence.lower())]
        assert own.tolist() == sorted({0, *(matrix([stem]).words[1] for stem in stems)})


def test_a_rare_word_counts_for_more_than_a_common_one_in_any_of_its_forms():
    sentences = ["We REFUNDED it.", "The end.", "", *(f"The flight {n}." for n in range(20))]
    table = words.Words([matrix(sentences[:2]), matrix(sentences[2:])])
    [query] = table.of_texts(["the refund"])
    products = table.products(query)
    assert products[0] > 0.3 and products[1] == products[2] == 0
    assert np.allclose(products, table.of_rows(np.arange(len(sentences))) @ query)
