"""Writes files atomically and privately, and clears the temporary folders that a kill has left."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from affreview.errors import ExportError

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


_PREFIX, _SUFFIX, _LOCK = ".affreview-", ".part", "lock"
_FOLDER = re.compile(r"\.affreview-\w{8}\.part")
# Version 0.1.0 left a draft, and the sheets of a workbook, under these names.
_OLD_DRAFT, _OLD_SHEETS = (
    re.compile(r"\.affreview-[0-9a-f]{12}\.part"),
    re.compile(r"\.affreview-\w{8}"),
)


@contextmanager
def private_folder(parent: Path) -> Iterator[Path]:
    """Create a hidden folder that only its owner can enter, and delete it when the block ends."""
    clear_leftovers(parent)
    with ExitStack() as held:
        folder = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, parent))
        held.callback(shutil.rmtree, folder, ignore_errors=True)
        held.enter_context(_lock(folder))
        yield folder


def clear_leftovers(parent: Path) -> None:
    """Delete the drafts in a folder that no running process is writing."""
    with suppress(OSError):  # the folder is gone, or cannot be listed
        for path in list(parent.glob(f"{_PREFIX}*")):
            with suppress(OSError):  # it is locked, or is another user's
                if not path.is_symlink():
                    _clear(path)


def _clear(path: Path) -> None:
    if _OLD_DRAFT.fullmatch(path.name):
        path.unlink()
    # Skip a folder that holds only its lock file: its creator may be about to take the lock.
    elif names := {file.name for file in path.iterdir()} - {_LOCK}:
        if _FOLDER.fullmatch(path.name):
            with _lock(path):
                pass
            shutil.rmtree(path)
        elif _OLD_SHEETS.fullmatch(path.name) and all(name.startswith("tmp") for name in names):
            shutil.rmtree(path)


def _lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder / _LOCK, timeout=0, thread_local=False)


def suffix_of(path: Path, known: Sequence[str]) -> str:
    """Return the file's suffix in lower case. Raises unless it is one of `known`."""
    suffix = path.suffix.lower()
    if suffix not in known:
        choices = f"{', '.join(known[:-1])} or {known[-1]}"
        raise ExportError(f"The format of {path.name} is unknown. End the name in {choices}.")
    return suffix


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary file, which takes the place of `path` only if the block succeeds."""
    try:
        target = Path(os.path.realpath(path))  # write through a link instead of replacing it
        if target.exists() and not target.is_file():
            raise ExportError(f"Could not write {path}: a folder or device has that name.")
        # Beside the target, since a rename is atomic only within one file system.
        with private_folder(target.parent) as folder:
            (draft := folder / "draft").touch(PRIVATE_FILE)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    except OSError as error:
        raise ExportError(f"Could not write {path}: {_cause(error)}.") from error


def write_whole(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def _cause(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "its folder does not exist"
    if isinstance(error, PermissionError):
        return "it is read-only, or open in another program"
    return (error.strerror or str(error)).rstrip(".")
