import subprocess
import sys
from pathlib import Path

import pytest

from affreview.errors import ModelError, StoppedError
from affreview.inference.judge.case import Extras
from affreview.inference.judge.judge import open_judge
from affreview.inference.judge.local import LocalModel
from affreview.jobs import JobContext
from tests.inference.judge.cases import TAGS, case
from tests.inference.judge.miniatures import miniature
from tests.judges import smol_gguf

# The real process on a pretend GPU. 40 layers seem to fit, 20 really load, and 10 leave room for a
# heavy turn.
FAULTY = """
import os, time
from affreview.inference.judge import engine, loading, serve

load = loading.load

def short_of_memory(path, layers):
    global offloaded
    offloaded = layers
    if layers > 30:
        os._exit(139)
    if layers > 20:
        raise MemoryError
    return load(path, 0)._replace(device=f"{layers} layers")

def faulty(self, shared, questions):
    os.write(1, b"noise from native code")
    if "crash" in shared or ("heavy" in shared and offloaded > 10):
        os._exit(139)
    if "stall" in shared:
        time.sleep(600)
    for _ in range(6 if "slow" in shared else 0):
        time.sleep(0.3)
        self.after_batch()
    return [0.1] * len(questions)

loading.layers_that_fit = lambda path: int(os.environ["LAYERS"])
loading.load, engine.Engine.ask = short_of_memory, faulty
serve.main()
"""


@pytest.fixture
def model(tmp_path):
    return miniature(tmp_path / "pétit.gguf", "gemma4")


@pytest.fixture
def faulty(model, tmp_path, monkeypatch):
    (tmp_path / "faulty_judge.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(LocalModel, "module", "faulty_judge")

    def opened(layers, job=None):
        monkeypatch.setenv("LAYERS", str(layers))
        return open_judge(str(model), job=job)

    return opened


def test_a_real_model_reads_and_writes():
    turn = case("I got the job and I am terrified.", "Congratulations!")
    with open_judge(str(smol_gguf())) as judge:
        first = judge.read(turn, Extras(TAGS))
        assert judge.say(turn, "", "Reply to the user.", most_tokens=8)
        again = judge.read(turn)
    assert judge.name == "SmolLM2-135M-Instruct"
    assert all(0 < score < 1 for score in (first.mixed, first.misread, first.risk))
    assert again.misread == pytest.approx(first.misread, abs=0.03)
    assert first.tags.keys() == {"rude", "long"}  # it finds a problem in nearly every turn


def test_less_is_offloaded_as_memory_runs_out(faulty):
    with faulty(layers=40) as judge:
        assert judge.device == "20 layers"
        assert judge.read(case("heavy"))
        assert judge.device == "10 layers"


def test_a_turn_that_crashes_everywhere_does_not_cost_the_gpu(faulty):
    with faulty(layers=1) as judge:
        assert judge.read(case("crash")) is None
        assert judge.read(case("hello"))
        assert judge.device == "1 layers"


def test_a_hang_costs_one_turn_and_slow_work_is_not_a_hang(faulty, monkeypatch):
    monkeypatch.setattr(LocalModel, "patience", 1.5)
    with faulty(layers=0) as judge:
        assert judge.read(case("stall")) is None
        assert judge.read(case("slow"))


def test_a_stop_ends_a_batch_that_would_take_minutes(faulty):
    with faulty(layers=0, job=(job := JobContext())) as judge:
        job.stop.set()
        with pytest.raises(StoppedError):
            judge.read(case("stall"))


def test_the_window_narrows_to_the_models_context(model):
    with open_judge(str(model)) as judge:
        assert not judge.read(case("word " * 100, "Fine.")).windowed
        assert judge.read(case("word " * 1000, "Fine.")).windowed


def test_identity_follows_the_weights_and_not_the_path(model, monkeypatch):
    monkeypatch.setattr(LocalModel, "_start", lambda _: None)  # it is known without loading

    def identity(path):
        with open_judge(str(path)) as judge:
            return judge.identity

    first = identity(model)
    moved = model.rename(model.with_name("modèle.gguf"))
    assert identity(moved) == first
    moved.write_bytes(moved.read_bytes()[:-4] + bytes(4))
    assert identity(moved) != first


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "cannot be read"),
        (lambda path: path.write_text("<html>"), "not a GGUF file"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "could not load"),
        (lambda path: miniature(path, "gemma4", template=None), "not an instruct model"),
    ],
)
def test_a_file_that_cannot_judge_is_explained(model, spoil, message):
    spoil(model)
    with pytest.raises(ModelError, match=message), open_judge(str(model)):
        pass


def test_the_calling_process_never_loads_llama_cpp(model):
    script = (
        "import sys; from affreview.inference.judge.judge import open_judge\n"
        "with open_judge(sys.argv[1]): print('llama_cpp' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, model]).strip() == b"False"


def test_a_name_that_only_looks_like_a_home_folder_is_a_missing_file():
    with pytest.raises(ModelError, match="cannot be read"):
        LocalModel(Path("~no-such-user/judge.gguf"))
