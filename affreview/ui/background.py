"""Work off the window's thread, with its results delivered back on it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from affreview.errors import AffreviewError

T = TypeVar("T")

AFTER_PAINTING_MS = 50
"""What work that follows a key press waits, as a second thread would slow the drawing."""


class Background(QObject):
    """One thread that runs tasks in order."""

    failed = Signal(AffreviewError)
    crashed = Signal()  # a task has raised what nobody expected
    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, "affreview")
        self._latest: dict[object, Future[Any]] = {}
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
        if key in self._latest:
            self._latest[key].cancel()
        future = self._latest[key] = self._thread.submit(task)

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

    def forget(self, key: object) -> None:
        """Drop a task's result, for which nothing is waiting any more."""
        if future := self._latest.pop(key, None):
            future.cancel()

    def post(self, call: Callable[[], object]) -> None:
        """Have the window's thread make a call. Any thread may ask."""
        if not self._closed:
            self._posted.emit(call)

    def close(self, *, wait: bool = True) -> None:
        """Drop the tasks that are waiting, and wait for the one that is running."""
        self._closed = True
        self._thread.shutdown(wait, cancel_futures=True)

    def _call(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()
