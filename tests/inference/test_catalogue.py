import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.errors import ModelError
from affreview.inference import catalogue
from affreview.inference.catalogue import Fit
from affreview.scanning.models import resolve, server_host
from tests.inference.stand_ins import MODEL, install

GIB = 2**30


def test_entries_are_distinct_and_well_formed():
    entries = catalogue.entries()
    assert len({e.name for e in entries}) == len({e.file for e in entries}) == len(entries) > 1
    for entry in entries:
        assert re.fullmatch(r"[a-z0-9.-]+", entry.name)
        assert re.fullmatch(r"[\w.-]+\.gguf", entry.file)
        assert entry.sha256 is None or re.fullmatch("[0-9a-f]{64}", entry.sha256)
        assert entry.licence and "measured" in entry.measured


@pytest.mark.parametrize(
    ("name", "gpu", "ram", "fit"),
    [
        ("qwen3.5-4b", 0, 8, Fit.RAM),
        ("gemma-4-e4b", 0, 8, Fit.NEITHER),
        ("gemma-4-e4b", 4, 16, Fit.RAM),
        ("gemma-4-26b", 16, 8, Fit.GPU),
        ("gemma-4-31b", 16, 16, Fit.NEITHER),
        ("gemma-4-31b", 20, 32, Fit.RAM),  # its cache alone is 3.7 GB
        ("gemma-4-31b", 24, 16, Fit.GPU),
    ],
)
def test_fit_goes_by_the_gpu_and_then_by_ram(name, gpu, ram, fit):
    assert catalogue.find(name).fit(gpu * GIB, ram * GIB) is fit


def test_a_name_resolves_only_once_installed():
    entry = catalogue.find("gemma-4-e4b")
    entry.partial.parent.mkdir(parents=True)
    entry.partial.write_bytes(MODEL)
    with pytest.raises(ModelError, match="affreview models download gemma-4-e4b"):
        resolve("gemma-4-e4b")
    install(entry)
    assert resolve("Gemma-4-E4B") == str(entry.path)


def test_a_path_must_be_a_gguf_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.gguf").write_bytes(MODEL)
    (tmp_path / "page.gguf").write_text("<html>Sign in</html>")
    assert resolve("mine.gguf") == str(tmp_path / "mine.gguf")
    with pytest.raises(ModelError, match="not a GGUF"):
        resolve("page.gguf")
    for missing in ("", ".", "gemma-5", "~nobody-of-this-name/a.gguf", "x" * 5000, "a\0b"):
        with pytest.raises(ModelError, match="no model file"):
            resolve(missing)


@pytest.mark.parametrize("address", ["http://localhost:8080/v1#a:b", "HTTPS://judge.example"])
def test_an_address_passes_through(address):
    assert resolve(address) == address


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("http://localhost:8080/v1", "localhost"),
        ("https://[::1]/v1", "::1"),
        ("http://localhost@far.example/", "far.example"),
        ("http://far.example\\@localhost/", None),
        ("localhost:8080", None),
        ("http://", None),
        ("http://a.example:port", None),
        ("http://a.example#name", None),
    ],
)
def test_the_host_is_where_text_would_go(address, host):
    assert server_host(address) == host


@given(st.text("ab1.:/@[]#? \\", max_size=20))
def test_any_typing_gives_a_host_from_the_address_or_none(rest):
    host = server_host(f"http://{rest}")
    assert host is None or (host and host in rest)
