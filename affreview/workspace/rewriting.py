"""Rewrites a workspace into a new file, because deleted rows' bytes stay in the old one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from affreview.documents import files
from affreview.errors import WorkspaceError
from affreview.workspace import ownership
from affreview.workspace.database import Database
from affreview.workspace.opening import RepairedDatabase


@contextmanager
def rewritten(target: Path, source: Path) -> Iterator[Database]:
    """Yield a draft copy of the closed `source`, which replaces `target` if the block succeeds.

    The caller must own `target`. A kill or a full disk leaves it unchanged or fully replaced.
    """
    folder = ownership.scratch_of(target) / "draft"
    draft = folder / source.name
    with _writing_to(target):
        folder.mkdir()
        copy_with_log(source, draft)
    with RepairedDatabase(draft) as database:
        yield database
        database.copy_to(fresh := ownership.scratch_of(target) / "fresh", target)
    with _writing_to(target):
        shutil.rmtree(folder)
        _put_in_place(fresh, target)


def save_copy(database: Database, target: Path) -> None:
    """Write the rows of an open workspace to another file, atomically."""
    with _saving(database, target) as fresh:
        database.copy_to(fresh, target)


def save_file(database: Database, target: Path) -> None:
    """Copy a workspace that has been let go, byte for byte. This works on a damaged one too."""
    with _saving(database, target) as fresh:
        shutil.copyfile(database.path, fresh)


@contextmanager
def _saving(database: Database, target: Path) -> Iterator[Path]:
    ownership.note_drafts_in(database.path, target.parent)
    with (
        ownership.owned(target),
        _writing_to(target),
        files.private_folder(target.parent) as folder,
    ):
        yield (fresh := folder / "fresh")
        _put_in_place(fresh, target)


def copy_with_log(source: Path, target: Path) -> None:
    """Copy a workspace that no process has open, into a private folder."""
    shutil.copyfile(source, target)
    if ownership.log_of(source).exists():
        shutil.copyfile(ownership.log_of(source), ownership.log_of(target))


def _put_in_place(fresh: Path, target: Path) -> None:
    with fresh.open("r+b") as written:
        os.fsync(written.fileno())
    ownership.make_private(fresh)
    fresh.replace(target)


@contextmanager
def _writing_to(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkspaceError(
            f"Could not write {target}: {error.strerror}. It was left as it was."
        ) from error
