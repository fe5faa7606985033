import shutil
import socket
from dataclasses import replace
from threading import Event

import pytest

from affreview.errors import ModelError
from affreview.inference import catalogue
from affreview.inference import download as downloads
from affreview.inference.download import Transfer, remove
from tests.inference.stand_ins import MODEL, SHA256, UNPINNED, serving

ENTRY = catalogue.find(UNPINNED)
PINNED = replace(ENTRY, sha256=SHA256)


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    with serving(monkeypatch) as served:
        yield served


def download(entry=ENTRY, *, pause_when=lambda _: False):
    stop = Event()
    return downloads.download(entry, lambda now: pause_when(now) and stop.set(), stop)


def pause_half_way():
    assert not download(pause_when=lambda now: now.done > now.total / 2)
    assert not ENTRY.installed
    assert 0 < ENTRY.fetched < len(MODEL)
    return ENTRY.fetched


@pytest.mark.parametrize("redirects", [True, False])
@pytest.mark.parametrize("entry", [ENTRY, PINNED])
def test_a_model_arrives_whole_with_progress(hub, entry, redirects):
    hub.redirects, seen = redirects, []
    assert download(entry, pause_when=seen.append)
    assert entry.path.read_bytes() == MODEL
    assert not entry.partial.exists()
    assert hub.asked[0] == f"/{entry.repo}/resolve/main/{entry.file}"
    assert seen[0] == Transfer(0, len(MODEL))
    assert seen[-1] == Transfer(len(MODEL), len(MODEL), verifying=True)


def test_the_hub_is_hugging_face_unless_another_is_named(monkeypatch):
    monkeypatch.delenv("HF_ENDPOINT")
    assert downloads.hub() == "https://huggingface.co"


def test_an_installed_model_is_not_asked_for_again(hub):
    download()
    hub.asked.clear()
    assert download()
    assert not hub.asked


@pytest.mark.parametrize("ranges", [True, False])
def test_a_paused_download_resumes_or_starts_over(hub, ranges):
    hub.ranges = ranges
    kept = pause_half_way()
    assert download()
    assert hub.starts == [0, kept if ranges else 0]
    assert ENTRY.path.read_bytes() == MODEL


def test_a_pause_during_the_check_installs_nothing_and_keeps_all(hub):
    assert not download(pause_when=lambda now: now.verifying)
    assert not ENTRY.installed
    assert download()
    assert hub.starts == [0]


def test_a_connection_that_keeps_dropping_is_picked_up(hub):
    hub.cut_after = 300_000
    assert download()
    assert len(hub.starts) > 3
    assert ENTRY.path.read_bytes() == MODEL


@pytest.mark.parametrize(("ranges", "cut_after"), [(True, 0), (False, 700_000)])
def test_a_connection_that_gets_no_further_is_reported(hub, ranges, cut_after):
    kept = pause_half_way()
    hub.ranges, hub.cut_after = ranges, cut_after
    with pytest.raises(ModelError, match=r"connection to .* failed.*is kept"):
        download()
    assert ENTRY.fetched >= kept


@pytest.mark.parametrize(("entry", "source"), [(ENTRY, "the hub"), (PINNED, "affreview pins")])
def test_a_damaged_download_is_deleted(hub, entry, source):
    hub.content = MODEL[:-1] + b"?"
    with pytest.raises(ModelError, match=f"does not match the SHA-256 that {source}"):
        download(entry)
    assert not entry.installed and not entry.fetched


def test_damage_to_the_part_already_fetched_is_caught():
    ENTRY.partial.write_bytes(bytes(pause_half_way()))
    with pytest.raises(ModelError, match="does not match"):
        download()
    assert download()


def test_a_file_other_than_the_pinned_one_is_not_fetched(hub):
    with pytest.raises(ModelError, match="not the one that affreview pins"):
        download(replace(ENTRY, sha256="0" * 64))
    assert not hub.starts


def test_a_pinned_file_that_was_uploaded_again_comes_from_its_own_commit(hub):
    hub.content, hub.tag = b"GGUF, uploaded again", "1" * 64
    hub.earlier = {"second": b"GGUF, uploaded in between", "first": MODEL}
    assert download(PINNED)
    assert PINNED.path.read_bytes() == MODEL


@pytest.mark.parametrize("kind", ["socks5", "http"])
def test_a_proxy_that_is_not_running_is_named(monkeypatch, kind):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"{kind}://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "none.invalid")
        with pytest.raises(ModelError, match="The proxy"):
            download()


def test_without_a_hash_from_the_hub_only_a_pinned_model_is_fetched(hub):
    hub.tag = "1a2b"
    with pytest.raises(ModelError, match="could not be verified"):
        download()
    assert not hub.starts
    assert download(PINNED)


def test_space_is_checked_for_what_is_missing(hub, monkeypatch, tmp_path):
    usage = shutil.disk_usage(tmp_path)._replace(free=200_000_000 + len(MODEL) // 2)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        with pytest.raises(ModelError, match="of free space in"):
            download()
    assert not hub.starts
    pause_half_way()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert download()


@pytest.mark.parametrize(("status", "words"), [(404, "does not offer"), (503, "again later")])
def test_a_refusal_is_explained(hub, status, words):
    hub.status = status
    with pytest.raises(ModelError, match=words):
        download()


def test_a_mistyped_endpoint_is_explained(monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "not an address")
    with pytest.raises(ModelError, match="HF_ENDPOINT is set to"):
        download()


def test_a_folder_that_cannot_be_made_is_explained(private_home):
    (private_home / "data").write_text("a file in the way")
    with pytest.raises(ModelError, match="Cannot write to the folder"):
        download()


def test_a_running_download_is_left_alone():
    def interfere(_):
        for attempt in (download, remove):
            with pytest.raises(ModelError, match="another window or command"):
                attempt(ENTRY)

    assert download(pause_when=interfere)
    assert remove(ENTRY) == len(MODEL)
    assert not ENTRY.installed
