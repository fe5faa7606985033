"""Which vectors a workspace is searched by: the screener's, or a sentence-transformers model's.

Such a model runs in a child process, since it is large and slow to load.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from affreview.errors import ModelError
from affreview.inference.model_process import CPU, ModelProcess
from affreview.inference.reference import same_vector
from affreview.user import expanded
from affreview.workspace import policies, screeners
from affreview.workspace.database import Database

LONGEST = 4_000
"""The characters of a text that are read. Few models take in more."""

_SECONDS_TO_LOAD, _SECONDS_TO_DOWNLOAD, _SECONDS_TO_READ = 600, 6 * 3600, 600


def insist_on_extra() -> None:
    if not find_spec("sentence_transformers"):
        raise ModelError(
            "Other models than the screener need the extra: pip install 'affreview[semantic]'"
        )


class Embedder(ModelProcess):
    """A sentence-transformers model. A GPU must reproduce the CPU's vectors."""

    module = "affreview.search.serve"

    def __init__(self, model: str, *, download: bool = False) -> None:
        insist_on_extra()
        super().__init__()
        self._model, self._download = model, download

    def embed(self, texts: Sequence[str], *, as_queries: bool = False) -> list[bytes]:
        """Return an int8 vector for each text."""
        request = [text[:LONGEST] for text in texts], as_queries
        vectors: list[bytes] | None = self._call(request, _SECONDS_TO_READ)
        if vectors is None:
            raise ModelError(f"The model {self._model} stopped. What it had read is saved.")
        return vectors

    def _load(self, layers: int) -> object:
        source = "download" if self._download else "local"
        device = "cpu" if layers == CPU else "gpu"
        child = self._spawn(layers, self.module, self._model, source, device)
        greeting = child.answer(_SECONDS_TO_DOWNLOAD if self._download else _SECONDS_TO_LOAD)
        if isinstance(greeting, OSError):  # about the files, so the CPU would fare no better
            if self._download or Path(self._model).is_dir():
                raise self._cannot_start(str(greeting).rstrip("."))
            raise ModelError(
                f"The model {self._model} is not on this computer. Name a folder that holds it, "
                "or ask for it to be downloaded."
            )
        return greeting

    def _cannot_start(self, cause: str) -> ModelError:
        return ModelError(f"The model {self._model} could not be loaded: {cause}.")

    def _read_probes(self, count: int | None) -> list[bytes] | None:
        probes = [_PROBE, "Where is my order? " * 40, "No."][:count]
        vectors: list[bytes] | None = self._ask((probes, False), _SECONDS_TO_READ)
        return vectors

    def _agree(self, expected: bytes, found: bytes) -> bool:
        return same_vector(expected, found)


POLICY = "search-model"
"""The model that was chosen last, its vector for `_PROBE`, and whether it is in use."""

_PROBE = "I was glad to hear it, and then I felt ashamed of being glad."
_SAME_MODEL = 0.995  # a cosine that allows for another device's arithmetic


@dataclass(frozen=True, slots=True)
class Space:
    """An embedding space: the vectors of one model, which can be compared with each other."""

    key: str  # which they are stored under
    model: str | None = None  # its name or folder; None for the screener
    probe: bytes = b""

    @classmethod
    def of(cls, model: str, probe: bytes) -> Space:
        return cls(f"embedder-{hashlib.sha256(probe).hexdigest()[:16]}", model, probe)

    def is_that_of(self, embedder: Embedder) -> bool:
        """Return whether the embedder gives this space's vectors, by embedding a probe sentence.

        The name is not enough, since a model in a folder or on a hub can change.
        """
        from affreview.workspace import vectors

        [probe] = embedder.embed([_PROBE])
        if len(probe) != len(self.probe):
            return False
        then, now = vectors.unit(vectors.stacked([self.probe, probe]))
        return bool(then @ now >= _SAME_MODEL)

    def check(self, embedder: Embedder) -> None:
        if not self.is_that_of(embedder):
            raise ModelError(
                f"The model {self.model} has changed since it read this workspace. "
                "Choose it again, and it will read the turns afresh."
            )


def current_space(database: Database) -> Space:
    policy = policies.latest(database, POLICY)
    chosen = last_chosen(database) if policy and policy.value["in_use"] else None
    return chosen or Space(screeners.in_use(database).hash)


def last_chosen(database: Database) -> Space | None:
    policy = policies.latest(database, POLICY)
    return policy and Space.of(policy.value["model"], bytes.fromhex(policy.value["probe"]))


def located(typed: str) -> str:
    """Resolve a typed model to its name or to the absolute path of its folder."""
    if not (name := typed.strip()):
        raise ModelError("Name a sentence-transformers model, or the folder that holds one.")
    folder = expanded(name)
    if folder.is_dir():
        return str(folder.resolve())
    if folder.is_absolute() or folder.is_file() or name.startswith("."):
        raise ModelError(f"{name} is not a folder. Name the folder that holds the whole model.")
    return name


def choose_model(database: Database, model: str, embedder: Embedder) -> Space:
    """Search by this model from now on. The vectors of any that was chosen before are dropped."""
    from affreview.workspace import vectors

    before = last_chosen(database)
    same = before and before.is_that_of(embedder)
    space = Space.of(model, before.probe if before and same else embedder.embed([_PROBE])[0])
    if space != current_space(database):
        policies.store(
            database, POLICY, {"model": model, "probe": space.probe.hex(), "in_use": True}
        )
    if before and not same:
        vectors.forget(database, before.key)
    return space


def use_screener(database: Database) -> None:
    """Search with the screener. The other model's vectors stay, in case it is chosen again."""
    if (policy := policies.latest(database, POLICY)) and policy.value["in_use"]:
        policies.store(database, POLICY, policy.value | {"in_use": False})
