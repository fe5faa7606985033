"""What every long operation shares: a way to report progress, and a way to be stopped."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

from affreview.errors import StoppedError


@dataclass(frozen=True, slots=True)
class Progress:
    text: str  # a status line, such as "Scanning 40 of 900"
    share: float | None = None  # of the work that is done, where that is known
    stalled: bool = False  # the text says why nothing is happening, and belongs in a log

    @classmethod
    def of(cls, text: str, done: int, total: int) -> "Progress":
        return cls(text, done / total if total else None)


@dataclass(frozen=True, slots=True)
class JobContext:
    """Given to a long operation, which keeps its finished work and returns once `stop` is set."""

    report: Callable[[Progress], object] = lambda _: None  # called on the operation's thread
    stop: Event = field(default_factory=Event)

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise StoppedError("Stopped.")
