"""Moving saved work from DuckDB's write-ahead log into the workspace file itself.

A commit reaches only the log, which a copy or a rename of the file leaves behind. A checkpoint
moves it into the file, but holds up every writer, so it waits for a pause in the work.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from affreview.workspace import ownership

PAUSE_SECONDS = 2.0
_RETRY_SECONDS = 0.1


class Activity:
    """Counts the queries, streams and transactions that are under way."""

    def __init__(self) -> None:
        self.count = 0
        self.lock = threading.Lock()

    @contextmanager
    def counted(self) -> Iterator[bool]:
        """Yields whether nothing else was under way."""
        with self.lock:
            self.count += 1
            alone = self.count == 1
        try:
            yield alone
        finally:
            with self.lock:
                self.count -= 1


class Autosave:
    def __init__(
        self, path: Path, connection: duckdb.DuckDBPyConnection, activity: Activity
    ) -> None:
        self._path, self._cursor, self._activity = path, connection.cursor(), activity
        self._cursor_lock = threading.RLock()
        self._closed = threading.Event()
        self._marked = self._mark_is_in_file = False
        self._due: float | None = None  # by the monotonic clock, while a thread waits for it
        self._has_review_work = False
        self._unsaved = False
        self._state_lock = threading.Lock()

    def before_write(self) -> None:
        """Mark the file as unclosed, so that it can tell later if its log has gone missing."""
        if self._marked:
            return
        with self._cursor_lock:
            if not self._marked:
                location = ownership.location(self._path)
                ownership.prepare_log(self._path)
                self._cursor.execute("INSERT INTO unclosed VALUES (?, ?)", location)
                self._marked = True
                self._checkpoint()

    def after_write(self, *, by_reviewer: bool) -> None:
        """Schedule a checkpoint. A job that keeps writing cannot postpone a reviewer's save."""
        with self._state_lock:
            is_waiting = self._due is not None
            if by_reviewer or not self._has_review_work:
                self._due = time.monotonic() + (PAUSE_SECONDS if self._mark_is_in_file else 0)
            self._has_review_work |= by_reviewer
            self._unsaved = True
        if not is_waiting:
            threading.Thread(target=self._save_after_pause, name="autosave", daemon=True).start()

    def close(self) -> None:
        """Call just before the connection is closed, which makes the last checkpoint."""
        self._closed.set()
        with self._cursor_lock, suppress(duckdb.Error):  # the mark stays, and so does the log
            if self._marked:
                self._marked = False
                self._cursor.execute("DELETE FROM unclosed")

    def _save_after_pause(self) -> None:
        while not self._closed.wait(_RETRY_SECONDS):
            with self._state_lock:
                if self._due is None or time.monotonic() < self._due:
                    continue
                self._unsaved = False
            try:
                done = self._checkpoint()
            except duckdb.Error:
                done = True  # the work stays in the log, and the next write reports the fault
            with self._state_lock:
                if done and not self._unsaved:
                    self._due, self._has_review_work = None, False
                    return

    def _checkpoint(self) -> bool:
        """Checkpoint if the database is idle, and return whether that succeeded.

        Otherwise the checkpoint would wait for a long query, and every writer would wait for it.
        """
        with self._cursor_lock, self._activity.counted() as alone:
            if not alone or self._closed.is_set():
                return False
            try:
                self._cursor.execute("CHECKPOINT")
            except duckdb.TransactionException:  # another transaction has just begun
                return False
            ownership.prepare_log(self._path)
            self._mark_is_in_file = True
            return True
