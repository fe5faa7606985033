"""The screener, run in a child process because a native fault kills the interpreter it is in."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from affreview.bundled import IN_BUNDLE
from affreview.errors import ModelError
from affreview.inference import reading, reference
from affreview.inference.model_process import ALL_LAYERS, CPU, ModelProcess, Report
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
_SECONDS_TO_LOAD = 120
_SHORT_PROBE = 200  # characters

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
    _probes: Sequence[Exchange]

    def __init__(
        self,
        folder: Path = reading.SHIPPED,
        patience: float = 60,
        *,
        gpu: bool = True,
        spare_cores: int = 0,
    ) -> None:
        super().__init__((ALL_LAYERS, CPU) if gpu else (CPU,))
        self._folder = folder
        self._patience = patience
        self._spare_cores = spare_cores

    def __enter__(self) -> Self:
        self._start()
        return self

    def read(
        self, exchanges: Sequence[Exchange], report: Report = lambda _: None
    ) -> list[T | None]:
        """A reading for each exchange, or None for one that crashes or hangs the model.

        During a very long read, `report` is given the share done. It may raise, to give up.
        """
        if not exchanges:
            return []
        if readings := self._call(list(exchanges), self._seconds_for(exchanges), report):
            return list(readings)
        if len(exchanges) == 1:
            return [None]
        return [self.read([one], report)[0] for one in exchanges]

    def _seconds_for(self, exchanges: Sequence[Exchange]) -> float:
        length = sum(len(exchange.user) + len(exchange.reply) for exchange in exchanges)
        return self._patience + length / _SLOWEST_CHARS_PER_SECOND

    def _load(self, layers: int) -> object:
        device = "cpu" if layers == CPU else "gpu"
        child = self._spawn(layers, self.module, self._folder, device, self._spare_cores)
        return child.answer(_SECONDS_TO_LOAD)

    def _cannot_start(self, cause: str) -> ModelError:
        return ModelError(f"{self.title} could not start: {cause}. {self.remedy}")

    def _read_probes(self, count: int | None) -> list[T] | None:
        probes = list(self._probes[:count])
        # At first a GPU compiles its kernels, which can take as long as loading.
        seconds = self._seconds_for(probes) if count else _SECONDS_TO_LOAD
        readings: list[T] | None = self._ask(probes, seconds)
        return readings


class ScreenerWorker(ModelWorker[Reading]):
    """Every device, the CPU too, must reproduce the reference readings in the screener's folder.

    A screener that a team tuned has none, so there a GPU must reproduce the CPU's.
    """

    module = "affreview.inference.serve"
    title = "The screener"
    _probes: Sequence[Exchange] = ()

    def __init__(self, *arguments: Any, short_probes: bool = False, **options: Any) -> None:
        """`short_probes` quickens the start, for a worker whose readings are never stored."""
        super().__init__(*arguments, **options)
        self._short_probes = short_probes

    def _load(self, layers: int) -> object:
        if not self._probes:
            own = (self._folder / reference.FILE).exists()
            try:
                probes, readings = reference.load(self._folder if own else reading.SHIPPED)
            except (OSError, ValueError) as error:
                raise self._cannot_start(f"its {reference.FILE} cannot be read") from error
            kept = [not self._short_probes or len(p.user + p.reply) < _SHORT_PROBE for p in probes]
            self._probes = list(compress(probes, kept))
            if own:
                self._expected, self._expected_is_exact = list(compress(readings, kept)), True
        return super()._load(layers)

    def _agree(self, expected: Reading, found: Reading) -> bool:
        return reference.same_reading(expected, found)
