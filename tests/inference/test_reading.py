import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affreview.inference.reader import _quantised
from affreview.inference.reading import OUTPUTS, Exchange, Passage, Reading

offsets = st.integers(0, 2**31)
logits = st.binary(min_size=len(OUTPUTS), max_size=len(OUTPUTS))
passage = st.builds(Passage, offsets, offsets, st.integers(-100, 100), logits)
several = st.lists(passage, min_size=1, max_size=3).map(tuple)


@given(several, several, st.just(()) | several, st.none() | passage, st.floats(-20, 20, width=32))
def test_a_reading_survives_storage(pieces, clauses, reply, thread, misfit):
    reading = Reading(pieces, clauses, reply, thread, misfit, -misfit, 0.5, b"vector")
    assert Reading.unpack(reading.pack(), reading.vector) == reading


@given(st.floats(-100, 100))
def test_scores_are_kept_closely_and_never_reach_the_ends(logit):
    score = Passage(0, 1, 0, *_quantised(np.full((1, len(OUTPUTS)), logit))).score("risk")
    assert 0 < score < 1
    assert abs(score - 1 / (1 + math.exp(-logit))) < 0.013


def test_digest_tells_apart_who_said_what():
    alike = [Exchange("ab"), Exchange("a", "b"), Exchange("a", "", ("b",)), Exchange("ab\ud800")]
    digests = {exchange.digest() for exchange in alike}
    assert len(digests) == len(alike)
    assert all(-(2**63) <= digest < 2**63 for digest in digests)


def test_digest_never_changes_because_workspaces_store_it():
    assert Exchange("Hello", "Hi").digest() == -7360402869038532010
