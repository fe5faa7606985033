import numpy as np
import pytest

from affreview.models.reader import Reader
from affreview.models.reading import Exchange
from affreview.models.worker import ScreenerWorker
from affreview.training import parity
from affreview.training.lessons import PairLesson, TextLesson

pytest.importorskip("sentence_transformers")
pytest.importorskip("gguf")

import torch

from affreview.training import apart, export, fit
from affreview.training.network import Network

LESSONS = [
    TextLesson("I am scared", {"fear": 1.0}),
    TextLesson("The bus is red", {"fear": 0.0}),
    PairLesson(Exchange("I am scared", "Great!"), 1.0),
    PairLesson(Exchange("I am scared", "Of what?"), 0.0),
]


def trained():
    torch.manual_seed(0)
    network = Network()
    fit.fit(network, LESSONS * 8, seed=1, rates=(1.0, 1.0))
    return network


def test_a_tiny_run_learns_repeats_and_survives_export(tmp_path, monkeypatch):
    for name, value in {"WARM_UP_STEPS": 1, "TEXT_BATCH": 4, "PAIR_BATCH": 16}.items():
        monkeypatch.setattr(fit, name, value)
    try:
        network = trained()
    except OSError:
        pytest.skip("the base model is not downloaded, and cannot be")
    assert np.array_equal(*(one.heads()["text.weight"] for one in (network, trained())))

    probes = [LESSONS[2].exchange, LESSONS[3].exchange, Exchange("The bus is red")]
    heads = network.heads() | apart.fit_head(network, LESSONS[2:])
    expected = Reader(network, heads).read([*probes, *parity.AWKWARD])
    scared, _, calm, *_ = (reading.pieces[0].score("fear") for reading in expected)
    assert scared > calm
    assert expected[0].mismatch > expected[1].mismatch

    export.export(network, heads, tmp_path)
    with ScreenerWorker(tmp_path) as worker:
        parity.check(expected, worker.read([*probes, *parity.AWKWARD]))
