"""Having a workspace's file to one process, and to the one person who owns it."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock

from affreview.documents import files
from affreview.documents.files import PRIVATE_FILE, PRIVATE_FOLDER
from affreview.errors import WorkspaceError, WorkspaceInUseError
from affreview.user import data_folder

_DRAFT_FOLDERS = "draft folders"  # a file in the scratch folder, with a JSON path on each line


class Location(NamedTuple):
    """Where a file is, as a workspace stores it. A rename keeps the inode, and a copy does not."""

    path: str  # JSON, since a file's name need not be valid Unicode
    inode: str


def location(path: Path) -> Location:
    return Location(json.dumps(str(path)), str(path.stat().st_ino))


def log_of(path: Path) -> Path:
    """Return the path of DuckDB's write-ahead log. DuckDB puts ".wal" before any "?" in a name."""
    name, mark, query = path.name.partition("?")
    return path.with_name(f"{name}.wal{mark}{query}")


def scratch_of(path: Path) -> Path:
    """Return the owner's private folder for drafts and for queries too large for memory."""
    return path.with_name(f".{path.name.replace('?', '%3F')}.tmp")


def invitation_of(path: Path) -> Path:
    """Return the path of the private file that tells commands how to reach the owner."""
    if os.name == "nt":  # where the scratch folder may be as open as the folder that it is in
        return data_folder() / f"{hashlib.sha256(os.fsencode(path)).hexdigest()}.invitation"
    return scratch_of(path) / "invitation"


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
            _clear_scratch(scratch)
            scratch.mkdir(PRIVATE_FOLDER)
        except filelock.Timeout:
            raise in_use(path) from None
        except OSError as error:
            raise WorkspaceError(f"Cannot write in {path.parent}: {error.strerror}.") from None
        held.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield


def note_drafts_in(path: Path, folder: Path) -> None:
    """Record a folder before writing a draft in it, so the next owner can clean up after a kill."""
    with suppress(OSError):  # a full disk here must not stop a copy to another
        (notes := scratch_of(path) / _DRAFT_FOLDERS).touch(PRIVATE_FILE)
        with notes.open("a", encoding="ascii") as file:
            print(json.dumps(str(folder)), file=file)


def _clear_scratch(scratch: Path) -> None:
    """Delete the temporary files left by a killed process, which may hold log text."""
    with suppress(OSError, ValueError):
        for line in (scratch / _DRAFT_FOLDERS).read_text(encoding="ascii").splitlines():
            files.clear_leftovers(Path(json.loads(line)))
    shutil.rmtree(scratch, ignore_errors=True)


def make_private(path: Path) -> None:
    """Restrict a file to its owner, since a copied or unpacked one may have wider permissions."""
    with suppress(OSError):  # it is not there, is someone else's, or its disk has no permissions
        if path.stat().st_mode & 0o077:
            path.chmod(PRIVATE_FILE)


def prepare_log(path: Path) -> None:
    """Create a private, empty write-ahead log if there is none.

    Otherwise DuckDB creates a world-readable one after each checkpoint. After a crash, an empty log
    also shows that no log has gone missing.
    """
    with suppress(OSError):
        log_of(path).touch(PRIVATE_FILE, exist_ok=False)


def has_logged_work(path: Path) -> bool:
    try:
        return log_of(path).stat().st_size > 0
    except OSError:
        return False


def drop_empty_log(path: Path) -> None:
    with suppress(OSError):
        if not log_of(path).stat().st_size:
            log_of(path).unlink()


def in_use(path: Path) -> WorkspaceInUseError:
    return WorkspaceInUseError(
        f"{path.name} is in use by another window or command. Close that one and try again."
    )
