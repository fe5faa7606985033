"""A GGUF model in a child process, which is restarted with less on the GPU when it fails."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from affreview.errors import ModelError
from affreview.inference.judge.backend import ChatMessage, FaultError, Reply, Sampling, TooLongError
from affreview.inference.process import ModelProcess
from affreview.user import expanded

_SAMPLES, _SAMPLE_BYTES = 64, 1 << 14
_LOAD_SECONDS = 900


class AskRequest(NamedTuple):
    shared: str
    questions: Sequence[str]


class WriteRequest(NamedTuple):
    shared: str
    request: str
    most_tokens: int


class ChatRequest(NamedTuple):
    messages: Sequence[ChatMessage]
    sampling: Sampling


Request = AskRequest | WriteRequest | ChatRequest


class WorkerStatus(Enum):
    WORKING = auto()  # sent after every batch, so a slow model is not taken for a hung one
    TOO_LONG = auto()


class LocalModel(ModelProcess):
    """A local GGUF model. `layers` is the most to offload; by default, as many as fit."""

    module = "affreview.inference.judge.serve"
    patience = 180.0  # seconds for one batch of tokens

    def __init__(
        self,
        path: Path,
        layers: int | None = None,
        *,
        part: str = "judge",
        after_batch: Callable[[], object] = lambda: None,  # it may raise, to give up a request
    ) -> None:
        self._part, self._after_batch = part, after_batch
        self._path = expanded(path)
        self.name = path.stem
        self.fingerprint = _fingerprint(self._path)
        self._steps = [] if layers is None else _steps_down(layers)
        self._start()

    def ask(self, shared: str, questions: Sequence[str]) -> list[float | None]:
        return list(self._call(AskRequest(shared, questions)))

    def write(self, shared: str, request: str, most_tokens: int) -> str:
        return str(self._call(WriteRequest(shared, request, most_tokens)))

    def reply(self, messages: Sequence[ChatMessage], sampling: Sampling) -> Reply:
        return Reply(*self._call(ChatRequest(messages, sampling)))

    def _call(self, request: Request) -> Any:
        steps = self._steps
        while (answer := self._try(request)) is None:
            if len(self._steps) == 1:
                # The CPU fails too, so the turn is at fault, and the others can have the GPU.
                self._steps = steps
                raise FaultError("its process stopped or hung")
            self._steps = self._steps[1:]
        if answer is WorkerStatus.TOO_LONG:
            raise TooLongError
        return answer

    def _try(self, request: Request) -> Any:
        child = self._child or self._start()
        answer = None
        try:
            heard = child.answer(self.patience, request)
            while heard is WorkerStatus.WORKING:
                self._after_batch()
                heard = child.answer(self.patience)
            answer = heard
        finally:
            # Also after Ctrl+C, or the next request would be given this one's answer.
            if answer is None:
                self.close()
        return answer

    def _fall_back(self, cause: str) -> None:
        if self._steps == [0]:
            raise ModelError(f"{self._path.name} could not start as the {self._part}: {cause}.")
        self._steps = self._steps[1:] or [0]

    def _load(self) -> object:
        layers = self._steps[0] if self._steps else "fit"
        child = self._spawn(self.module, self._path, layers)
        if not self._steps:
            fit = child.answer(_LOAD_SECONDS)
            if not isinstance(fit, int):
                return fit
            self._steps = _steps_down(fit)
        return child.answer(_LOAD_SECONDS)


def _steps_down(layers: int) -> list[int]:
    """Return the numbers of layers to try offloading, in order, ending with 0 for the CPU."""
    return sorted({layers * quarters // 4 for quarters in range(5)}, reverse=True)


def _fingerprint(path: Path) -> str:
    """Hash a file's size and evenly spaced samples, since hashing 17 GB takes a minute."""
    try:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ModelError(f"{path} is not a GGUF file.")
            for sample in range(_SAMPLES + 1):
                file.seek(max(size - _SAMPLE_BYTES, 0) * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
    except OSError as error:
        raise ModelError(f"The model's file {path} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()
