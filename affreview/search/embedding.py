"""Chooses the embedding model for search: the screener, or a sentence-transformers model."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

from affreview.errors import ModelError
from affreview.scanning import screeners
from affreview.search.embedding_embedder import Embedder
from affreview.user import expanded
from affreview.workspace import policies
from affreview.workspace.database import Database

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


def current(database: Database) -> Space:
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


def choose(database: Database, model: str, embedder: Embedder) -> Space:
    """Search by this model from now on. The vectors of any that was chosen before are dropped."""
    from affreview.workspace import vectors

    before = last_chosen(database)
    same = before and before.is_that_of(embedder)
    space = Space.of(model, before.probe if before and same else embedder.embed([_PROBE])[0])
    if space != current(database):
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
