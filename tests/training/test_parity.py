from dataclasses import replace

import pytest

from affreview.errors import ModelError
from affreview.inference import reading, reference
from affreview.inference.worker import ScreenerWorker
from affreview.training import parity


def test_the_shipped_gguf_agrees_with_the_trained_model():
    exchanges, expected = reference.load(reading.SHIPPED)
    with ScreenerWorker() as worker:
        gap = parity.check(expected, worker.read(exchanges))
    assert 0 < gap.score <= parity.TOLERANCE.score
    assert (reading.SHIPPED / reading.ENCODER).stat().st_size <= 40_000_000


def test_a_model_that_differs_is_caught():
    _, (one, other, *_) = reference.load(reading.SHIPPED)
    shifted = one.pieces[0]._replace(logits=other.pieces[0].logits)
    for wrong in (
        None,
        replace(one, misfit=one.misfit + 1),
        replace(one, vector=other.vector),
        replace(one, pieces=(shifted,)),
    ):
        with pytest.raises(ModelError):
            parity.check([one], [wrong])
