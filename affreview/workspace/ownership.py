"""Having a workspace's file to one process, and to the one person who owns it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from affreview.errors import WorkspaceError, WorkspaceInUseError

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


def log_of(path: Path) -> Path:
    """DuckDB's write-ahead log, which holds the latest work. It takes a "?" to begin a query."""
    name, mark, query = path.name.partition("?")
    return path.with_name(f"{name}.wal{mark}{query}")


def scratch_of(path: Path) -> Path:
    """A private folder for drafts and for queries too large for memory, while the file is owned."""
    return path.with_name(f".{path.name.replace('?', '%3F')}.tmp")


@contextmanager
def owned(path: Path) -> Iterator[None]:
    # DuckDB's own lock is lost when this process opens the file for any other reason.
    lock, scratch = path.with_name(f"{path.name}.lock"), scratch_of(path)
    with ExitStack() as held:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            # filelock would report a folder it cannot write in as a busy lock.
            lock.touch(PRIVATE_FILE)
            held.enter_context(filelock.FileLock(lock, 0, PRIVATE_FILE, thread_local=False))
            if os.name == "posix":  # on Windows, filelock removes the file itself
                held.callback(lock.unlink, missing_ok=True)
            shutil.rmtree(scratch, ignore_errors=True)  # what a kill has left may hold text
            scratch.mkdir(PRIVATE_FOLDER)
        except filelock.Timeout:
            raise in_use(path) from None
        except OSError as error:
            raise WorkspaceError(f"Cannot write in {path.parent}: {error.strerror}.") from None
        held.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield


def make_private(path: Path) -> None:
    """A copy, or a file from an archive, may have come with wider permissions."""
    with suppress(OSError):  # it is not there, is someone else's, or its disk has no permissions
        if path.stat().st_mode & 0o077:
            path.chmod(PRIVATE_FILE)


def prepare_log(path: Path) -> None:
    """DuckDB makes its log anew after each checkpoint, for all to read, unless one is there."""
    if os.name == "posix":
        with suppress(OSError):
            log_of(path).touch(PRIVATE_FILE, exist_ok=False)


def drop_empty_log(path: Path) -> None:
    with suppress(OSError):
        if not log_of(path).stat().st_size:
            log_of(path).unlink()


def in_use(path: Path) -> WorkspaceInUseError:
    return WorkspaceInUseError(
        f"{path.name} is in use by another window or command. Close that one and try again."
    )
