"""The screener, run in a child process because a native fault kills the interpreter it is in."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Generic, Self, TypeVar

from affreview.bundled import IN_BUNDLE
from affreview.errors import ModelError
from affreview.inference import reading
from affreview.inference.process import ModelProcess
from affreview.inference.reading import Exchange, Reading

READING_VERSION = 3
"""Raise this when a change to this package makes the same weights give different readings."""

_REMEDY = "Reinstall affreview." + (
    ""
    if IN_BUNDLE
    else " If that does not help, install it with pip's option "
    "`--no-binary llama-cpp-python`, which builds llama.cpp for this machine."
)
_SLOWEST_CHARS_PER_SECOND = 200

T = TypeVar("T")


@cache
def screener_hash(folder: Path = reading.SHIPPED) -> str:
    """Names a screener's weights and the way they are read. Stored readings are kept under it."""
    digest = hashlib.sha256(str(READING_VERSION).encode())
    try:
        for name in (reading.ENCODER, reading.HEADS):
            with (folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        raise ModelError(
            f"The screener's file {error.filename} cannot be read. Reinstall affreview."
        ) from error
    return digest.hexdigest()[:16]


class ModelWorker(ModelProcess, Generic[T]):
    """Reads exchanges with the model in `folder`. Use it in a `with` block, from one thread.

    A read counts as hung after `patience` seconds, plus an allowance for its length. On the
    CPU the model takes all cores but `spare_cores`, and at least one.
    """

    module: str  # that the child process runs
    title: str
    remedy = _REMEDY  # for one that does not start

    def __init__(
        self,
        folder: Path = reading.SHIPPED,
        patience: float = 60,
        *,
        gpu: bool = True,
        spare_cores: int = 0,
    ) -> None:
        self._folder = folder
        self._patience = patience
        self._spare_cores = spare_cores
        self._devices = ["gpu", "cpu"] if gpu else ["cpu"]

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(
        self, exchanges: Sequence[Exchange], report: Callable[[float], object] = lambda _: None
    ) -> list[T | None]:
        """A reading for each exchange, or None for one that crashes or hangs the model.

        During a very long read, `report` is given the share done. It may raise, to give up.
        """
        if not exchanges:
            return []
        return self._try(exchanges, report) or [
            (self._try([one], report) or [None])[0] for one in exchanges
        ]

    def _try(
        self, exchanges: Sequence[Exchange], report: Callable[[float], object]
    ) -> list[T | None]:
        """Every reading, or none at all."""
        child = self._child or self._start()
        length = sum(len(exchange.user) + len(exchange.reply) for exchange in exchanges)
        readings: list[T | None] = []
        try:
            seconds = self._patience + length / _SLOWEST_CHARS_PER_SECOND
            answer = child.answer(seconds, list(exchanges))
            while isinstance(answer, float):
                report(answer)
                answer = child.answer(seconds)
            readings += answer or []
        finally:
            # Also after Ctrl+C, or the next read would be given this one's answer.
            if not readings:
                self.close()
        return readings

    def _load(self) -> object:
        child = self._spawn(self.module, self._folder, self._devices[0], self._spare_cores)
        return child.answer(seconds=120)

    def _fall_back(self, cause: str) -> None:
        if len(self._devices) == 1:
            raise ModelError(f"{self.title} could not start: {cause}. {self.remedy}")
        del self._devices[0]


class ScreenerWorker(ModelWorker[Reading]):
    module = "affreview.inference.serve"
    title = "The screener"
