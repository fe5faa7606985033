"""The write-ahead log: checkpointing it into the file, and finding it again after a crash."""

import filecmp
import json
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from glob import escape
from pathlib import Path

import duckdb

from affreview.documents import files
from affreview.errors import WorkspaceError
from affreview.wording import numbered
from affreview.workspace import ownership, storage
from affreview.workspace.ownership import log_of
from affreview.workspace.storage import Inspection, UnusableLogError

# Moving saved work from DuckDB's write-ahead log into the workspace file itself.
#
# A commit reaches only the log, which a copy or a rename of the file leaves behind. A checkpoint
# moves it into the file, but holds up every writer, so it waits for a pause in the work.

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


_LOG_START = b"d\x00b"  # DuckDB takes a log that starts otherwise for an empty one, and deletes it


def prepare(path: Path) -> tuple[Inspection, list[str]]:
    """Check a locked file and its log before opening. Return the result and notices for
    the user.
    """
    notices: list[str] = []
    try:
        found = _inspect(path)
    except UnusableLogError:
        found, notices = _set_log_aside(path)
    if ownership.has_logged_work(path):
        return found, notices
    if not found.unclosed:
        # Version 0.1.0 did not record where it was open, so any log without a workspace may fit.
        logs = path.parent.glob(f"*{storage.SUFFIX}.wal") if found.format < 3 else ()
        for old in (log.with_suffix("") for log in logs):
            if not old.exists() and (recovered := _take_log(path, old)):
                return recovered, [*notices, _recovered(old)]
        return found, notices

    stored_path, inode = found.unclosed
    old = Path(json.loads(stored_path))
    if old != path and _continues_in_log(path, old):
        recovered = _take_log(path, old)
        if recovered or not ownership.has_logged_work(old):
            if inode == ownership.location(path).inode:
                _clear_old_name(old)
            return (recovered, [*notices, _recovered(old)]) if recovered else (found, notices)
    if not notices and not log_of(path).exists():
        notices.append(
            f"{path.name} was not closed, and the log of its latest changes, {log_of(old)}, is "
            "missing or no longer fits. Work saved just before the crash or the copy may be "
            "missing, so check your latest work."
        )
    return found, notices


def logs_set_aside(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{escape(path.stem)} unused *.wal"))


def _inspect(path: Path) -> Inspection:
    with suppress(OSError), log_of(path).open("rb") as log:
        if not _LOG_START.startswith(log.read(len(_LOG_START))):
            raise UnusableLogError(f"{log_of(path).name} is damaged.")
    return storage.inspect(path)


def _set_log_aside(path: Path) -> tuple[Inspection, list[str]]:
    """Rename an unusable log, if the workspace is sound without it. Otherwise change nothing."""
    names = numbered(f"{path.stem} unused {datetime.now():%Y-%m-%d %H%M}")
    kept = next(file for name in names if not (file := path.with_name(f"{name}.wal")).exists())
    log_of(path).rename(kept)
    try:
        found = storage.inspect(path)
    except BaseException:
        kept.rename(log_of(path))
        raise
    ownership.make_private(kept)
    return found, [
        f"{path.name} is sound, but the log of changes beside it is stale, damaged or another "
        f"copy's, and was not applied. It is kept as “{kept.name}”. Check your latest work."
    ]


def _continues_in_log(path: Path, old: Path) -> bool:
    """Return whether a log exists at the old name, and the file there is gone or identical."""
    try:
        return log_of(old).exists() and (not old.exists() or filecmp.cmp(path, old, shallow=False))
    except OSError:
        return False


def _take_log(path: Path, old: Path) -> Inspection | None:
    """Copy the log from the old name. Return None if it is empty or DuckDB finds it mismatched."""
    if not ownership.has_logged_work(old):
        return None
    try:
        log_of(path).touch(files.PRIVATE_FILE)
        shutil.copyfile(log_of(old), log_of(path))
        return _inspect(path)
    except (OSError, WorkspaceError):
        log_of(path).unlink(missing_ok=True)
        return None


def _clear_old_name(old: Path) -> None:
    """Clean up at a renamed workspace's old name. Taking the lock clears its temporary files."""
    with suppress(OSError, WorkspaceError):
        if not old.exists():
            with ownership.owned(old):
                log_of(old).unlink()


def _recovered(old: Path) -> str:
    return f"The workspace had not been closed. Its latest work was recovered from {log_of(old)}."
