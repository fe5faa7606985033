"""The real worker processes on a pretend GPU, which is the CPU with a driver's faults."""

import shutil
from contextlib import closing

import numpy as np
import pytest

from affreview.errors import ModelError
from affreview.inference import catalogue, devices, reading, reference
from affreview.inference.exchange.vectors import ExchangeInContext, ExchangeWorker
from affreview.inference.judge.case import Extras
from affreview.inference.judge.judge import open_judge
from affreview.inference.judge.local import LocalModel
from affreview.inference.reading import Exchange
from affreview.inference.worker import ScreenerWorker
from affreview.jobs import JobContext
from affreview.scanning import models, service
from affreview.search.embedding import Embedder
from tests.inference.judge.cases import case
from tests.inference.judge.miniatures import miniature
from tests.inference.miniature_exchange import offered
from tests.support import chat, run, take

# The file `fault` says how the GPU behaves at this moment. Each start is noted in `starts`.
PRETEND = """
import os, sys
from pathlib import Path
import numpy as np

HERE = Path(__file__).parent
on_gpu = os.environ.get("CUDA_VISIBLE_DEVICES") != "-1"
with (HERE / "starts").open("a") as starts:
    print("gpu" if on_gpu else "cpu", file=starts)

def spoilt(numbers):
    fault = (HERE / "fault").read_text() if on_gpu else ""
    if fault == "crash":
        os._exit(139)
    noise = np.random.default_rng(0).normal(0, numbers.std(), numbers.shape).astype(np.float32)
    return {"noise": noise, "nan": numbers * np.nan, "": numbers + noise / 1000}[fault]
"""
ENCODER = """
from affreview.inference.encoder import LlamaEncoder, _Lane
from {} import main

load, encode = LlamaEncoder.__init__, _Lane.encode
def pretend(self, path, gpu, **settings):
    load(self, path, gpu=False, **settings)
    self.device = "Pretend GPU" if gpu else "CPU"

LlamaEncoder.__init__ = pretend
_Lane.encode = lambda self, texts: [spoilt(states) for states in encode(self, texts)]
main()
"""
JUDGE = """
from affreview.inference.judge import engine, loading, local, serve

load = loading.load
def ask(self, shared, questions):
    with (HERE / "asked").open("a") as asked:
        print("probes" if shared == local._PROBE_TEXT else "turn", file=asked)
    known = [local._PROBES.get(question, 0.7) for question in questions]
    said = [*known, 0.1] if os.environ["CAPABLE"] else [0.7, 0.2] * 3
    return spoilt(np.array(said))[: len(questions)].tolist()

loading.layers_that_fit = lambda path: 4
loading.load = lambda path, n: load(path, 0)._replace(device="Pretend GPU" if n else "CPU")
engine.Engine.ask = ask
serve.main()
"""
WORDLESS_JUDGE = """
from affreview.inference.judge import engine, loading, serve

load, logits = loading.load, engine.Engine.logits
loading.layers_that_fit = lambda path: 4
loading.load = lambda path, n: load(path, 0)._replace(device="Pretend GPU" if n else "CPU")
engine.Engine.logits = lambda *asked: list(spoilt(np.array(logits(*asked))))
serve.main()
"""
SEARCH = """
from types import SimpleNamespace
from affreview.search.serve import main

def model(name, device, **_):
    def encode(texts):
        return spoilt(np.array([np.random.default_rng(len(t)).normal(size=64) for t in texts]))
    return SimpleNamespace(encode_document=encode, device=SimpleNamespace(type=device or "cuda"))

sys.modules["sentence_transformers"] = SimpleNamespace(SentenceTransformer=model)
main()
"""
SAID = [Exchange("I passed, but I feel like a fraud.", "Well done!"), Exchange("Where is it?")]


class PretendGpu:
    def __init__(self, folder, monkeypatch):
        self._folder, self._monkeypatch = folder, monkeypatch
        monkeypatch.syspath_prepend(folder)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        self.fail("")

    def serve(self, kind, source=None):
        source = source or ENCODER.format(kind.module)
        (self._folder / "pretend_gpu.py").write_text(PRETEND + source)
        self._monkeypatch.setattr(kind, "module", "pretend_gpu")

    def fail(self, fault):
        (self._folder / "fault").write_text(fault)

    @property
    def starts(self):
        return (self._folder / "starts").read_text().split()


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    return PretendGpu(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def on_cpu():
    with ScreenerWorker(gpu=False) as worker:
        return worker.read(SAID)


@pytest.mark.parametrize(
    ("fault", "failure"),
    [("noise", "gave wrong results"), ("crash", "crashed or hung"), ("nan", "crashed or hung")],
)
def test_a_gpu_that_goes_bad_in_the_middle_of_work_costs_no_reading(gpu, on_cpu, fault, failure):
    gpu.serve(ScreenerWorker)
    with ScreenerWorker() as worker:
        assert all(map(reference.same_reading, on_cpu, worker.read(SAID)))
        assert worker.device == "Pretend GPU"
        gpu.fail(fault)
        assert all(map(reference.same_reading, on_cpu, worker.read(SAID)))
        assert worker.device == f"CPU (the GPU {failure})"
    assert gpu.starts == ["gpu", "cpu"]


def test_a_scan_on_a_noisy_gpu_says_that_it_used_the_cpu(gpu, database):
    gpu.serve(ScreenerWorker)
    gpu.fail("noise")
    take(database, chat("a", "I am glad and sad", "Great!"))
    said = service.outcome(service.scan(database))
    assert said == "Scanned 1 turn on CPU (the GPU gave wrong results)."


def test_a_cpu_that_misses_the_reference_readings_is_refused(tmp_path):
    for name in (reading.ENCODER, reference.FILE):
        shutil.copy(reading.SHIPPED / name, tmp_path)
    heads = np.load(reading.SHIPPED / reading.HEADS)
    np.savez(tmp_path / reading.HEADS, **{name: -heads[name] for name in heads})
    with pytest.raises(ModelError, match="not the reference readings"):
        ScreenerWorker(tmp_path, gpu=False).read(SAID)


def test_a_tuned_screener_is_compared_with_the_cpu(gpu, tmp_path):
    for name in (reading.ENCODER, reading.HEADS):
        shutil.copy(reading.SHIPPED / name, tmp_path)
    gpu.serve(ScreenerWorker)
    with ScreenerWorker(tmp_path) as worker:
        assert worker.device == "Pretend GPU"
    assert gpu.starts == ["gpu", "cpu"]


def test_the_exchange_model_is_compared_with_the_cpu(gpu, monkeypatch):
    with offered(monkeypatch):
        models.download(catalogue.exchange(), JobContext())
    gpu.serve(ExchangeWorker)
    said = [ExchangeInContext("It broke again.", "I am sorry.")]
    with ExchangeWorker(catalogue.exchange().path) as worker:
        [sound] = worker.read(said)
        assert worker.device == "Pretend GPU"
        gpu.fail("noise")
        assert reference.same_vector(sound, *worker.read(said))
        assert worker.device == "CPU (the GPU gave wrong results)"


def test_a_search_model_is_compared_with_the_cpu(gpu, monkeypatch):
    monkeypatch.setattr("affreview.search.embedding.insist_on_extra", lambda: None)
    gpu.serve(Embedder, SEARCH)
    with Embedder("any") as embedder:
        [sound] = embedder.embed(["parcel"])
        assert embedder.device.startswith("GPU")
        gpu.fail("noise")
        assert reference.same_vector(sound, *embedder.embed(["parcel"]))
        assert embedder.device == "CPU (the GPU gave wrong results)"


@pytest.mark.parametrize(("capable", "starts"), [("yes", ["gpu"]), ("", ["gpu", "cpu"])])
def test_a_judge_gives_the_known_answers_or_else_the_cpus(
    gpu, tmp_path, monkeypatch, capable, starts
):
    monkeypatch.setenv("CAPABLE", capable)
    gpu.serve(LocalModel, JUDGE)
    with closing(LocalModel(miniature(tmp_path / "small.gguf", "gemma4"))) as judge:
        assert (judge.device, gpu.starts) == ("Pretend GPU", starts)
        gpu.fail("noise")
        assert judge.ask("", ["Is it so?"])[0] == pytest.approx(0.7, abs=0.01)
        assert judge.device == "CPU (the GPU gave wrong results)"


def test_noise_is_noticed_in_a_model_that_says_neither_yes_nor_no(gpu, tmp_path):
    gpu.serve(LocalModel, WORDLESS_JUDGE)
    with closing(LocalModel(miniature(tmp_path / "small.gguf", "gemma4"))) as model:
        assert (model.ask("", ["Is it so?"]), model.device) == ([None], "Pretend GPU")
        gpu.fail("noise")
        model.write("", "Go on.", 2)
        assert model.device == "CPU (the GPU gave wrong results)"


@pytest.mark.parametrize("fault", ["noise", "crash"])
def test_a_judge_is_checked_once_for_a_group_of_turns_and_none_of_a_bad_group_is_used(
    gpu, tmp_path, monkeypatch, fault
):
    def cases():
        for number in range(20):
            gpu.fail("noise" if number == 17 else fault if number > 17 else "")
            yield number, (case("Hello", "Hi"), Extras())

    monkeypatch.setenv("CAPABLE", "yes")
    monkeypatch.setattr("affreview.inference.judge.judge._SECONDS_BETWEEN_CHECKS", 600)
    monkeypatch.setattr("affreview.inference.judge.local._steps_down", lambda _: [4, 0])
    gpu.serve(LocalModel, JUDGE)
    with open_judge(str(miniature(tmp_path / "small.gguf", "gemma4"))) as judge:
        read = dict(judge.read_all(cases()))
        assert judge.device.startswith("CPU (the GPU")
    assert [answers.misread for answers in read.values()] == pytest.approx([0.7] * 20, abs=0.01)
    asked = (tmp_path / "asked").read_text().split()
    assert asked[1:19] == ["probes", *["turn"] * 16, "probes"]


def test_a_gpu_that_is_switched_off_is_never_started(gpu, monkeypatch):
    gpu.serve(ScreenerWorker)
    devices.switch_gpu(False)
    with ScreenerWorker() as worker:
        assert (worker.device, gpu.starts) == ("CPU", ["cpu"])
    devices.switch_gpu(True)
    assert not devices.switched_off_by()
    monkeypatch.setenv(devices.NO_GPU, "1")
    with pytest.raises(ModelError, match="still switched off by the variable"):
        devices.switch_gpu(True)


def test_the_command_remembers_the_switch(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert run("models", "gpu", "off").stdout == run("models", "gpu").stdout == "off\n"


def test_a_mistyped_gpu_index_is_named(monkeypatch):
    monkeypatch.setenv(devices.GPU_INDEX, "first")
    with pytest.raises(ModelError, match=devices.GPU_INDEX):
        ScreenerWorker()
