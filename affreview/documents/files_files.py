"""Writes files atomically, readable by their owner only."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from affreview.documents import files
from affreview.errors import ExportError
from affreview.workspace.ownership import PRIVATE_FILE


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
        with files.private_folder(target.parent) as folder:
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
