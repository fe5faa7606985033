"""Change notifications: tells views what each committed write has changed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Flag, auto


class Topic(Flag):
    NOTHING = 0
    TURNS = auto()
    SCORES = auto()  # the screener's or a judge's
    VECTORS = auto()  # exchange vectors
    ORDER = auto()  # of the queue, as learnt from verdicts
    REVIEW = auto()  # events: verdicts, findings, ratings and the rest of people's work
    ESCALATIONS = auto()
    CODEBOOK = auto()
    POLICIES = auto()  # rules, the rubric, masking terms and the team's other settings
    SAMPLES = auto()
    PROBLEMS = auto()
    DETECTIONS = auto()  # which turns the team's detectors fire on
    PACKS = auto()
    LAB = auto()
    DISPLAY = auto()  # masking, theme or the reviewer's name. Only the window announces it


_STORED_IN_STEPS = Topic.TURNS | Topic.SCORES | Topic.VECTORS | Topic.LAB


@dataclass(frozen=True, slots=True)
class Changes:
    topics: Topic
    partial: bool = False  # one step of a long job, which announces it again as it ends
    shown: bool = False  # review work that the view in front made, and has drawn already


class ChangeNotifier:
    """Calls its listeners on the writing thread, so they should return quickly."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[Changes], object]] = []
        self._batches: dict[object, Topic] = {}
        self._lock = threading.Lock()

    def subscribe(self, listener: Callable[[Changes], object]) -> None:
        self._listeners = [*self._listeners, listener]

    def unsubscribe(self, listener: Callable[[Changes], object]) -> None:
        self._listeners = [other for other in self._listeners if other != listener]

    def announce(self, topics: Topic) -> None:
        if not topics:
            return
        with self._lock:
            partial = bool(self._batches) and topics in _STORED_IN_STEPS
            if partial:
                self._batches = {batch: so_far | topics for batch, so_far in self._batches.items()}
        self._notify(Changes(topics, partial))

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Wrap a long job in this, so that views can wait for its end before they reload."""
        batch = object()
        with self._lock:
            self._batches[batch] = Topic.NOTHING
        try:
            yield
        finally:
            with self._lock:
                topics = self._batches.pop(batch)
            if topics:
                self._notify(Changes(topics))

    def _notify(self, changes: Changes) -> None:
        for listener in self._listeners:
            listener(changes)
