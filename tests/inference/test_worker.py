import os
import select
import shutil
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from affreview.errors import ModelError
from affreview.inference import reading
from affreview.inference.reading import VECTOR_WIDTH, Exchange
from affreview.inference.worker import ScreenerWorker, screener_hash

# The real worker, with faults that a native library could have.
FAULTY = """
import os, sys, time
from affreview.inference import reader, serve

if sys.argv[2] == "gpu":
    os._exit(139)
read = reader.Reader.read

def faulty(self, exchanges, *report):
    os.write(1, b"noise from native code")
    for exchange in exchanges:
        if exchange.user == "crash":
            os._exit(139)
        if exchange.user == "hang":
            time.sleep(600)
    return read(self, exchanges)

reader.Reader.read = faulty
serve.main()
"""

# With no __main__ guard. The child inherits the pipe in argv, which closes when both are gone.
SCRIPT = """
import functools, os, subprocess, sys, time
from affreview.inference.reading import Exchange
from affreview.inference.worker import ScreenerWorker

subprocess.Popen = functools.partial(subprocess.Popen, pass_fds=[int(sys.argv[1])])
with ScreenerWorker() as worker:
    [reading] = worker.read([Exchange("Hello there")])
    print(len(reading.vector), {"llama_cpp", "torch"} & set(sys.modules), flush=True)
    worker.read([Exchange(" ".join(f"Sentence {n} is long." for n in range(200_000)))])
"""

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses signals and inherited pipes")


@pytest.fixture(scope="module")
def worker():
    with ScreenerWorker() as worker:
        yield worker


@pytest.fixture
def faulty_worker(tmp_path, monkeypatch):
    (tmp_path / "faulty_serve.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(ScreenerWorker, "module", "faulty_serve")
    with ScreenerWorker(patience=4) as worker:
        yield worker


def test_vectors_find_by_meaning(worker):
    texts = ["my dog passed away", "The invoice is wrong.", "We lost our pet", "I am so sad today"]
    readings = worker.read([Exchange(text) for text in texts])
    vectors = np.array([np.frombuffer(reading.vector, np.int8) for reading in readings], float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert vectors.shape == (len(texts), VECTOR_WIDTH)
    assert np.argmax(vectors[1:] @ vectors[0]) == 1


def test_a_reading_does_not_depend_on_its_neighbours(worker):
    exchange = Exchange("I passed, but I feel like a fraud.", "Well done!")
    [alone] = worker.read([exchange])
    _, among, _ = worker.read([Exchange("I am furious"), exchange, Exchange("ok", "Fine.")])
    assert among.pieces[0].scores() == pytest.approx(alone.pieces[0].scores(), abs=0.05)
    assert among.misfit == pytest.approx(alone.misfit, abs=0.2)


def test_a_very_long_message_reports_progress_and_can_be_given_up(worker):
    def give_up(share):
        assert 0 < share < 1
        raise InterruptedError

    with pytest.raises(InterruptedError):
        worker.read([Exchange("information " * 10_000)], give_up)
    assert worker.read([Exchange("Hello")])[0].pieces[0].end == 5


def test_odd_text_is_read(worker):
    odd = ["", " ", "\0", "\ud800", "😀" * 400, "?" * 900, "각" * 400, "ﷺ" * 400, "```\n|---|"]
    assert all(worker.read([Exchange(text, text, (text,)) for text in odd]))
    assert worker.read([]) == []


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_fault_costs_only_the_exchange_that_causes_it(faulty_worker, fault):
    assert faulty_worker.device == "CPU (the GPU could not load the model)"
    readings = faulty_worker.read([Exchange("Hello"), Exchange(fault), Exchange("Goodbye")])
    assert [reading and reading.pieces[0].end for reading in readings] == [5, None, 7]


def test_a_damaged_model_gets_a_remedy(tmp_path):
    shutil.copy(reading.SHIPPED / reading.HEADS, tmp_path)
    (tmp_path / reading.ENCODER).write_bytes(b"GGUF but not really")
    with pytest.raises(ModelError, match=r"could not load .* Reinstall"), ScreenerWorker(tmp_path):
        pass


def test_hash_follows_the_weights(tmp_path):
    uncached = partial(screener_hash.__wrapped__, tmp_path)
    with pytest.raises(ModelError, match="Reinstall"):
        uncached()
    (tmp_path / reading.ENCODER).write_bytes(b"one")
    (tmp_path / reading.HEADS).write_bytes(b"two")
    first = uncached()
    (tmp_path / reading.HEADS).write_bytes(b"three")
    assert uncached() != first


@posix_only
def test_the_child_ignores_ctrl_c_and_gives_way_to_the_window(worker):
    pid = worker._child._process.pid
    os.kill(pid, signal.SIGINT)
    assert all(worker.read([Exchange("Still there?")]))
    assert worker._child._process.pid == pid
    assert os.getpriority(os.PRIO_PROCESS, pid) == 19


@posix_only
def test_a_plain_script_can_use_it_and_killing_that_ends_the_child(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    watched, held = os.pipe()
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py", str(held)],
        stdout=subprocess.PIPE,
        pass_fds=[held],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        text=True,
    ) as parent:
        os.close(held)
        said = parent.stdout.readline()
        parent.kill()
    assert said == f"{VECTOR_WIDTH} set()\n"
    assert select.select([watched], [], [], 30)[0], "the child outlived its parent"
    os.close(watched)
