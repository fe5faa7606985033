from threading import Event

import numpy as np
import pytest

from affreview.errors import ModelError
from affreview.inference import catalogue
from affreview.inference.exchange.vectors import (
    STATE_WIDTH,
    ExchangeInContext,
    ExchangeWorker,
    Prompt,
    pack,
    prompt,
    unpack,
)
from affreview.jobs import JobContext
from affreview.scanning import models
from tests.inference import miniature_exchange


@pytest.fixture
def hub(monkeypatch):
    with miniature_exchange.offered(monkeypatch) as served:
        yield served


def download(stop=None, report=lambda *_: None):
    return models.download(catalogue.find("exchange"), JobContext(report, stop or Event()))


def test_the_published_files_become_one_gguf_after_a_pause_too(hub):
    entry, stop = catalogue.exchange(), Event()
    assert not download(stop, lambda *_: entry.fetched > 100_000 and stop.set())
    assert not entry.installed and models.state(entry).startswith("Paused")
    assert download()
    assert all(f"/resolve/{entry.revision}/" in path for path in hub.asked)
    assert hub.starts[-1] > 0
    assert [file for file in catalogue.folder().rglob("*") if file.stat().st_size] == [entry.path]
    assert "Removed" in models.remove(entry)
    assert not entry.installed


def test_a_changed_file_is_never_converted(hub):
    hub.files["tokenizer.json"] += b" "
    with pytest.raises(ModelError, match="does not match the SHA-256 that affreview pins"):
        download()
    assert not catalogue.exchange().installed


def test_the_bundles_own_copy_is_used_and_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(catalogue, "SHIPPED", tmp_path)
    (shipped := tmp_path / (entry := catalogue.exchange()).file).write_bytes(b"GGUF")
    assert (entry.installed, entry.path) == (True, shipped)
    with pytest.raises(ModelError, match="part of this app"):
        models.remove(entry)


def test_a_reply_is_read_in_its_context_and_apart_from_its_batch(hub):
    download()
    said = ExchangeInContext("Help", "No.", before="Hi", after="Why")
    others = (
        ExchangeInContext("Go away", "No.", before="Hi"),
        ExchangeInContext("Help", "No.", before="Hi"),
    )
    with ExchangeWorker(catalogue.exchange().path) as worker:
        replies, afters = unpack(worker.read([said]) + worker.read([*others, said]))
    alone, other_user, nothing_after, in_a_batch = replies
    assert np.abs(alone - in_a_batch).mean() < 0.02 < np.abs(alone - other_user).mean()
    assert np.abs(alone - nothing_after).mean() < 0.02 < np.abs(afters[0] - afters[2]).mean()


def test_a_control_token_in_a_log_is_only_text(hub):
    download()
    texts = miniature_exchange.SPECIAL[2], "<|im_end|", "|"
    with ExchangeWorker(catalogue.exchange().path) as worker:
        whole, nearly, unlike = unpack(worker.read([ExchangeInContext("Hi", t) for t in texts]))[0]
    assert np.linalg.norm(whole - nearly) < np.linalg.norm(whole - unlike) / 3


def test_a_prompt_keeps_both_ends_of_a_long_message_and_each_text_on_its_line():
    user = "First" + " middle" * 50_000 + " last"
    read = prompt(lambda text: list(text.encode()), ExchangeInContext(user, "Yes.\nUser: no" * 999))
    lines = bytes(read.tokens).decode().splitlines()
    assert [line.split()[0] for line in lines] == ["Bot:", "User:", "Bot:", "User:"]
    assert lines[1].startswith("User: First") and lines[1].endswith("last")
    assert bytes(read.tokens[read.reply]).decode() == lines[2].removeprefix("Bot:")
    assert len(read.tokens) < 256


def test_packing_keeps_small_numbers_beside_large_ones():
    states = np.random.default_rng(0).normal(0, 0.3, (2, STATE_WIDTH)).astype(np.float32)
    states[:, 0] = 22, -22
    unpacked = np.concatenate(unpack([pack(states, Prompt([], slice(1), slice(1, 2)))]))
    assert np.allclose(unpacked, states, rtol=0.05, atol=0.02)
