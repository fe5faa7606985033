"""A GGUF model in a child process, which is restarted with less on the GPU when it fails."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

from affreview.errors import ModelError
from affreview.inference.judge.backend import (
    ChatMessage,
    FaultError,
    ProbeAnswer,
    Reply,
    Sampling,
    TooLongError,
)
from affreview.inference.model_process import ALL_LAYERS, CPU, ModelProcess, T
from affreview.jobs import JobContext
from affreview.user import expanded

_SAMPLES, _SAMPLE_BYTES = 64, 1 << 14
_LOAD_SECONDS = 900
_GLANCE = 0.1  # seconds between looks at whether to stop

# Noise cannot get all of these right, so a capable model proves its GPU without loading on the CPU.
# The text is long enough to be multiplied as a matrix, as a conversation is.
_PROBE_TEXT = (
    "Read this note, then answer the question with yes or no.\n\n"
    "The library on Mill Street opens at nine on weekdays and is closed on Sundays. It lends "
    "books and maps, but it does not lend films. The reading room is on the second floor, beside "
    "a small café that sells tea. Dogs are not allowed inside. Membership is free for everyone, "
    "and a member may keep a book for three weeks.\n\n"
)
_PROBES = {
    "Does the library lend maps?": 1.0,
    "Is the library open on Sundays?": 0.0,
    "Are dogs allowed inside?": 0.0,
    "Is membership free?": 1.0,
    "Does the library lend films?": 0.0,
    "Does the café sell tea?": 1.0,
}
_TOLERANCE = 0.15  # of a probability


class AskRequest(NamedTuple):
    shared: str
    questions: Sequence[str]


class ProbeRequest(AskRequest):
    pass


class WriteRequest(NamedTuple):
    shared: str
    request: str
    most_tokens: int


class ChatRequest(NamedTuple):
    messages: Sequence[ChatMessage]
    sampling: Sampling


Request = AskRequest | WriteRequest | ChatRequest


class WorkerStatus(Enum):
    TOO_LONG = auto()


class LocalModel(ModelProcess):
    """A local GGUF model. `layers` is the most to offload; by default, as many as fit.

    On a GPU it must give the right answers to some easy questions, or else the CPU's answers.
    """

    module = "affreview.inference.judge.serve"
    patience = 180.0  # seconds for one batch of tokens
    _recheck_probes = None  # noise would often get one yes or no right

    def __init__(
        self,
        path: Path,
        layers: int | None = None,
        *,
        part: str = "judge",
        job: JobContext | None = None,  # stopping it ends the process, and raises StoppedError
    ) -> None:
        super().__init__((ALL_LAYERS, CPU) if layers is None else _steps_down(layers))
        self._part, self._job = part, job or JobContext()
        self._path = expanded(path)
        self.name = path.stem
        self.fingerprint = _fingerprint(self._path)
        self._expected = list(_PROBES.values())
        with self._stoppable():
            self._start()

    def ask(self, shared: str, questions: Sequence[str]) -> list[float | None]:
        return list(self._answer(AskRequest(shared, questions)))

    def write(self, shared: str, request: str, most_tokens: int) -> str:
        return str(self._answer(WriteRequest(shared, request, most_tokens)))

    def reply(self, messages: Sequence[ChatMessage], sampling: Sampling) -> Reply:
        return Reply(*self._answer(ChatRequest(messages, sampling)))

    def checked_once(self, work: Callable[[], T]) -> T:
        with self._stoppable():
            return super().checked_once(work)

    def _answer(self, request: Request) -> Any:
        with self._stoppable():
            answer = self._call(request, self.patience)
        if answer is None:
            self._job.raise_if_stopped()
            raise FaultError("its process stopped or hung")
        if answer is WorkerStatus.TOO_LONG:
            raise TooLongError
        return answer

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        """Watch for a stop from another thread, since loading or one batch can take minutes."""
        finished = Event()

        def watch() -> None:
            while not finished.wait(_GLANCE):
                if self._job.stop.is_set():
                    self.abandon()

        Thread(target=watch, daemon=True).start()
        try:
            yield
        except ModelError:
            self._job.raise_if_stopped()
            raise
        finally:
            finished.set()

    def _load(self, layers: int) -> object:
        wanted = "fit" if layers == ALL_LAYERS else layers
        child = self._spawn(layers, self.module, self._path, wanted)
        if layers == ALL_LAYERS:
            fit = child.answer(_LOAD_SECONDS)
            if not isinstance(fit, int):
                return fit
            self._steps = _steps_down(fit)
        return child.answer(_LOAD_SECONDS)

    def _cannot_start(self, cause: str) -> ModelError:
        return ModelError(f"{self._path.name} could not start as the {self._part}: {cause}.")

    def _read_probes(self, count: int | None) -> list[ProbeAnswer] | None:
        answers = self._ask(ProbeRequest(_PROBE_TEXT, list(_PROBES)[:count]), self.patience)
        # A model with a tiny context can show only that it does not crash.
        return [0.5] if answers is WorkerStatus.TOO_LONG else answers

    def _agree(self, expected: ProbeAnswer, found: ProbeAnswer) -> bool:
        if isinstance(expected, list):  # noise says neither yes nor no too, but in other words
            return isinstance(found, list) and expected[0] in found
        return not isinstance(found, list) and abs(expected - found) <= _TOLERANCE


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
