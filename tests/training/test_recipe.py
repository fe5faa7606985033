from collections import defaultdict
from functools import cache

import numpy as np
import pytest

from affreview.inference import reading
from affreview.inference.reader import Reader
from affreview.inference.reading import VECTOR_WIDTH, Exchange
from affreview.inference.worker import ScreenerWorker
from affreview.training import parity
from affreview.training.curriculum import Example, Text

pytest.importorskip("torch")
pytest.importorskip("gguf")

import gguf
import torch

from affreview.training import fit
from affreview.training.network import Network

# The opposite of what the shipped screener knows, so that only training can explain a pass.
EXAMPLES = [
    Example([Text("I am scared", {"fear": 0.0})], reply="Of what?", misfit=1.0),
    Example([Text("The bus is red", {"fear": 1.0})], reply="Great!", misfit=0.0),
    Example([Text("The bus is red", {"fear": 1.0}), Text("I am scared", {"fear": 0.0})], {}),
]


def trained():
    network = Network(reading.SHIPPED)
    network.encoder.blk = network.encoder.blk[:3]
    fit.fit(network, EXAMPLES * 12, defaultdict(lambda: torch.ones(VECTOR_WIDTH)), 1, (5.0, 5.0))
    return network


def test_a_tiny_run_learns_repeats_and_survives_export(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "WARM_UP_STEPS", 1)
    monkeypatch.setattr(fit, "BATCH", 3)
    monkeypatch.setattr(gguf, "GGUFReader", cache(gguf.GGUFReader))  # which takes seconds
    network = trained()
    assert np.array_equal(*(one.heads()["text.weight"] for one in (network, trained())))

    probes = [Exchange(example.parts[0].words, example.reply) for example in EXAMPLES[:2]]
    expected = scared, bus = Reader(network, network.heads()).read(probes)
    assert bus.pieces[0].score("fear") > 0.5 > scared.pieces[0].score("fear")
    assert scared.misfit > bus.misfit

    network.save(tmp_path)
    with ScreenerWorker(tmp_path) as worker:
        parity.check(expected, worker.read(probes))
