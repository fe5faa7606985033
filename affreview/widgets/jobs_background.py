"""Work off the window's thread, with its results delivered back on it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Lock, Semaphore, Thread
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from affreview.errors import AffreviewError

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
