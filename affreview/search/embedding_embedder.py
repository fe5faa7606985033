"""A sentence-transformers model, run in a child process: it is large, and slow to load."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from affreview.errors import ModelError
from affreview.inference.process import Child

LONGEST = 4_000
"""The characters of a text that are read. Few models take in more."""

_SECONDS_TO_LOAD, _SECONDS_TO_DOWNLOAD, _SECONDS_TO_READ = 600, 6 * 3600, 600


def insist_on_extra() -> None:
    if not find_spec("sentence_transformers"):
        raise ModelError(
            "Other models than the screener need the extra: pip install 'affreview[semantic]'"
        )


class Embedder:
    """Use it in a `with` block and from one thread, though any thread may `close` it."""

    def __init__(self, model: str, *, download: bool = False) -> None:
        insist_on_extra()
        self._model, self._download = model, download
        self._child = Child(["affreview.search.serve", model, "download" if download else "local"])
        self._loaded = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._child.stop()

    def embed(self, texts: Sequence[str], *, as_queries: bool = False) -> list[bytes]:
        """Return an int8 vector for each text."""
        if not self._loaded:
            self._wait_until_loaded()
        request = [text[:LONGEST] for text in texts], as_queries
        vectors: list[bytes] | None = self._child.answer(_SECONDS_TO_READ, request)
        if vectors is None:
            raise ModelError(f"The model {self._model} stopped. What it had read is saved.")
        return vectors

    def _wait_until_loaded(self) -> None:
        answer = self._child.answer(_SECONDS_TO_DOWNLOAD if self._download else _SECONDS_TO_LOAD)
        if isinstance(answer, str):
            self._loaded = True
        elif answer and not (self._download or Path(self._model).is_dir()):
            raise ModelError(
                f"The model {self._model} is not on this computer. Name a folder that holds it, "
                "or ask for it to be downloaded."
            )
        else:
            cause = str(answer or "its process stopped").rstrip(".")
            raise ModelError(f"The model {self._model} could not be loaded: {cause}.")
