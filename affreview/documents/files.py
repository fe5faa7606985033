"""Private folders for files being written, and clean-up of those left by a killed process."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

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
