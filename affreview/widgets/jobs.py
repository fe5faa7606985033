"""Runs queries and long jobs off the window's thread, and delivers their results back on it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from threading import Event, Lock, Semaphore, Thread
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from affreview.errors import AffreviewError
from affreview.jobs import JobContext, Progress

T = TypeVar("T")

AFTER_PAINTING_MS = 50
"""How long work that follows a key press waits, since a second thread would slow the drawing."""


class _ThreadPool:
    """Unlike the standard library's, it does not hold up the exit for a stalled download."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle = Semaphore(0)

    def submit(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)
        if not self._idle.acquire(blocking=False):
            Thread(target=self._work, name="affreview", daemon=True).start()

    def _work(self) -> None:
        while True:
            self._tasks.get()()
            self._idle.release()


_pool = _ThreadPool()


class Background(QObject):
    """A queue of tasks that run in order, on whichever thread of the shared pool is free."""

    failed = Signal(AffreviewError)
    crashed = Signal()  # a task has raised an unexpected error
    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._latest: dict[object, Future[Any]] = {}
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._lock, self._idle = Lock(), Event()
        self._idle.set()
        self._closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._latest)

    def run(
        self,
        task: Callable[[], T],
        then: Callable[[T], object] | None = None,
        *,
        key: object = None,
    ) -> None:
        """Call `then` with the task's result, unless a later task with this key has replaced it."""
        if self._closed:
            return
        key = key or object()
        self.forget(key)
        future = self._latest[key] = Future[T]()

        def deliver() -> None:
            if self._latest.get(key) is not future:
                return
            del self._latest[key]
            try:
                result = future.result()
            except AffreviewError as error:
                self.failed.emit(error)
            except Exception:
                self.crashed.emit()
                raise
            else:
                if then:
                    then(result)

        future.add_done_callback(lambda _: self.post(deliver))
        with self._lock:
            self._waiting.append((future, task))
            if self._idle.is_set():
                self._idle.clear()
                _pool.submit(self._run_waiting)

    def forget(self, key: object) -> None:
        """Drop a task's result, for which nothing is waiting any more."""
        if future := self._latest.pop(key, None):
            future.cancel()

    def post(self, call: Callable[[], object]) -> None:
        """Have the window's thread make a call. Any thread may ask."""
        if not self._closed:
            with suppress(RuntimeError):  # Qt has deleted this queue along with its parent
                self._posted.emit(call)

    def close(self, *, wait: bool = True) -> None:
        """Drop the tasks that are waiting, and wait for the one that is running."""
        self._closed = True
        with self._lock:
            self._waiting.clear()
        if wait:
            self._idle.wait()

    def _run_waiting(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._idle.set()
                    return
                future, task = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except BaseException as error:
                    future.set_exception(error)

    def _call(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()


MAIN = "main"
"""The lane that the status bar shows."""

IMPORT, SCAN, JUDGE = "import", "scan", "judge"


@dataclass(eq=False, slots=True)
class Job:
    kind: str
    lane: str
    progress: Progress
    gives_way: bool
    stop: Event = field(default_factory=Event)
    error: Exception | None = None


class JobManager(QObject):
    """Jobs in one lane run one after another, and lanes run side by side."""

    changed = Signal(str)  # this lane's status
    ended = Signal(Job)
    failed = Signal(AffreviewError)
    closing = Signal()  # the moment to interrupt work that `stop` does not reach

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._queues: dict[Background, bool] = {}  # whether closing waits for each
        self._lanes: dict[str, Background] = {}
        self._jobs: list[Job] = []
        self._outcomes: dict[str, Progress] = {}

    @property
    def busy(self) -> bool:
        return any(queue.busy for queue in self._queues)

    def new_queue(self, *, report_errors: bool = True, wait_on_close: bool = True) -> Background:
        """For short tasks, which have no progress and cannot be stopped."""
        queue = Background(self)
        if report_errors:
            queue.failed.connect(self.failed)
        self._queues[queue] = wait_on_close
        return queue

    def start(
        self,
        kind: str,
        status: str,
        work: Callable[[JobContext], T],
        then: Callable[[T], object] = lambda _: None,
        *,
        lane: str = MAIN,
        gives_way: bool = False,
    ) -> Job:
        """A job that `gives_way` is stopped as soon as another is started in its lane."""
        for earlier in self.in_lane(lane):
            if earlier.gives_way:
                earlier.stop.set()
        if lane not in self._lanes:
            self._lanes[lane] = self.new_queue()
        job, queue = Job(kind, lane, Progress(status), gives_way), self._lanes[lane]

        def report(progress: Progress) -> None:
            queue.post(partial(self._advance, job, progress))

        def run() -> Callable[[], object]:
            try:
                return partial(then, work(JobContext(report, job.stop)))
            except Exception as error:
                job.error = error
                return partial(self._fail, lane, error)

        def end(follow_up: Callable[[], object]) -> None:
            self._jobs.remove(job)
            try:
                follow_up()
            finally:
                self.changed.emit(lane)
                self.ended.emit(job)

        self._jobs.append(job)
        queue.run(run, end)
        self.changed.emit(lane)
        return job

    def in_lane(self, lane: str = MAIN) -> list[Job]:
        """The job that is running, then those that are waiting."""
        return [job for job in self._jobs if job.lane == lane]

    def has(self, kind: str) -> bool:
        return any(job.kind == kind for job in self._jobs)

    def current(self, lane: str = MAIN) -> Job | None:
        """The job to show. One without a status line is still finding out if it has work to do."""
        shown = [job for job in self.in_lane(lane) if job.progress.text]
        return min(shown, key=lambda job: job.stop.is_set(), default=None)

    def status(self, lane: str = MAIN) -> Progress:
        job = self.current(lane)
        return job.progress if job else self._outcomes.get(lane, Progress(""))

    def set_outcome(self, outcome: Progress, lane: str = MAIN) -> None:
        """What the lane's status is once its jobs have ended."""
        self._outcomes[lane] = outcome
        self.changed.emit(lane)

    def stop(self, lane: str = MAIN) -> None:
        for job in self.in_lane(lane):
            job.stop.set()
        self.changed.emit(lane)

    def close(self) -> None:
        """Stop every job, and wait for whatever is still using the workspace."""
        for job in self._jobs:
            job.stop.set()
        for queue in self._queues:
            queue.close(wait=False)
        self.closing.emit()
        for queue, wait in self._queues.items():
            queue.close(wait=wait)

    def _advance(self, job: Job, progress: Progress) -> None:
        job.progress = progress
        self.changed.emit(job.lane)

    def _fail(self, lane: str, error: Exception) -> None:
        self._outcomes[lane] = Progress("Stopped by an error.")
        if not isinstance(error, AffreviewError):
            raise error
        self.failed.emit(error)
