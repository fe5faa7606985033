"""Listing the imports that a workspace has had, and removing one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from affreview.errors import WorkspaceError
from affreview.importing import imports, removal
from affreview.importing.removal import Loss
from affreview.importing.summary import ImportSummary
from affreview.wording import counted, listed_files
from affreview.workspace.database import Database

DEFAULT_SOURCE = "logs"
"""Not the file's name, so that a renamed or later export still meets its conversations."""


@dataclass(frozen=True, slots=True)
class PastImport:
    id: int
    time: datetime
    source: str
    files: Sequence[Path]
    summary: ImportSummary

    @property
    def when(self) -> str:
        return f"{self.time.astimezone():%Y-%m-%d %H:%M}"

    @property
    def what(self) -> str:
        return listed_files(self.files)

    def details(self) -> list[str]:
        summary = self.summary
        files = ["", f"Read from {counted(len(self.files), 'file')}:", *map(str, self.files)]
        return [summary.sentence(), *filter(None, [summary.failure]), *summary.problems, *files]


def listed(database: Database) -> list[PastImport]:
    """List the workspace's imports, newest first."""
    return [
        PastImport(number, time, source, [*map(Path, files)], ImportSummary.restored(summary))
        for number, time, source, files, summary in imports.listed(database)
    ]


def find(database: Database, number: int) -> PastImport:
    for past in listed(database):
        if past.id == number:
            return past
    raise WorkspaceError(f"{database.path.name} has no import {number}.")


def sources(database: Database | None, paths: Sequence[Path]) -> list[str]:
    """Suggest source names, starting with the one last used for logs from the same folder."""
    used = imports.sources(database) if database else []
    folders = {*paths, *(path.parent for path in paths)}
    likely = [source for source, file in used if Path(file).parent in folders]
    return list(dict.fromkeys([*likely, DEFAULT_SOURCE, *(source for source, _ in used)]))


def loss(database: Database, number: int) -> Loss:
    return removal.loss(database, find(database, number).id)


def remove(database: Database, number: int) -> str:
    lost = loss(database, number)
    removal.remove(database, number)
    said = f"Removed import {number}: {_extent(lost)}."
    return f"{said} Set aside {_work(lost)}." if lost.work else said


def warning(lost: Loss) -> str:
    said = f"Removing this import takes out {_extent(lost)}."
    if not lost.work:
        return f"{said} No review work depends on it."
    return (
        f"{said} Review work depends on it: {_work(lost)}. That work leaves the queue and the "
        "exports, and comes back if the same logs are imported again under the same source."
    )


def _extent(lost: Loss) -> str:
    if not lost.messages:
        return "no messages, since other imports hold them too"
    parts = [counted(lost.conversations, "whole conversation")] * bool(lost.conversations)
    parts += [f"part of {counted(lost.shortened, 'conversation')}"] * bool(lost.shortened)
    return f"{counted(lost.messages, 'message')} ({' and '.join(parts)})"


def _work(lost: Loss) -> str:
    kinds = (lost.verdicts, "verdict"), (lost.findings, "finding"), (lost.corrections, "correction")
    return ", ".join(counted(number, noun) for number, noun in kinds if number)
