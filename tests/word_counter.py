"""A real sentence-transformers model that needs no download: its vector counts a few words."""

import atexit
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import pytest

from affreview.inference.process import Child
from affreview.search.embedding import Embedder

_WORDS = ["glad", "parcel", "paquete", "sleep", "dog"]


class _Shared:
    """One process for every test, since it takes seconds to start."""

    def __init__(self):
        self._kept = TemporaryDirectory()
        self.folder = Path(self._kept.name).resolve()
        module = {"name": "0", "path": "0_BoW", "type": "sentence_transformers.models.BoW"}
        (self.folder / "modules.json").write_text(json.dumps([{"idx": 0, **module}]))
        (self.folder / "0_BoW").mkdir()
        (self.folder / "0_BoW/config.json").write_text(json.dumps({"vocab": _WORDS}))
        self._child = Child(["affreview.search.serve", str(self.folder), "local", "cpu"])
        atexit.register(self._child.stop)
        self._greeting, self._lock = self._child.answer(600), Lock()

    def answer(self, seconds, request=None):
        with self._lock:
            return self._child.answer(seconds, request) if request else self._greeting

    def stop(self):
        pass


_shared = cache(_Shared)


def word_counter(monkeypatch):
    """The model's folder. Every `Embedder` is served by it from here on."""
    if not find_spec("sentence_transformers"):
        pytest.skip("the semantic extra is not installed")

    def spawn(embedder, *_):
        embedder._child = _shared()
        return embedder._child

    monkeypatch.setattr(Embedder, "_spawn", spawn)
    return str(_shared().folder)
