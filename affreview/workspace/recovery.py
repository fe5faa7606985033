"""Crash recovery: finds a workspace's write-ahead log, or explains why it cannot be used."""

import filecmp
import json
import shutil
from contextlib import suppress
from datetime import datetime
from glob import escape
from pathlib import Path

from affreview.errors import WorkspaceError
from affreview.wording import numbered
from affreview.workspace import ownership, storage
from affreview.workspace.ownership import log_of
from affreview.workspace.storage import Inspection, UnusableLogError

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
        log_of(path).touch(ownership.PRIVATE_FILE)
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
