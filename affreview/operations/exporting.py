"""Exporting a table or the fix checklist."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

from affreview.errors import ExportError
from affreview.exports import checklist
from affreview.exports.checklist_formats import (
    CHECKLIST_SUFFIXES,
    checklist_markdown,
    write_checklist,
)
from affreview.exports.table_formats import TABLE_SUFFIXES, write_jsonl, write_table
from affreview.review.codebook import Codebook
from affreview.wording import counted
from affreview.workspace import tables
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter

CHECKLIST = "checklist"
SUFFIXES = {CHECKLIST: CHECKLIST_SUFFIXES} | dict.fromkeys(tables.TABLES, TABLE_SUFFIXES)
"""Each thing that can be exported, and its formats."""


@dataclass(frozen=True, slots=True)
class Scope:
    """The turns that an export covers, and how a reader of it is told so."""

    filter: Filter = field(default_factory=Filter)
    words: str = "All findings"

    @classmethod
    def of(cls, chosen: Filter, codebook: Codebook) -> Self:
        conditions = [
            chosen.turn_ids is not None and "today's batch",
            chosen.flag and f"flagged {chosen.flag}",
            chosen.emotion and f"emotion {chosen.emotion}",
            chosen.tag and f"tagged {codebook.get(chosen.tag).name}",
            chosen.verdict and f"verdict {chosen.verdict}",
            chosen.unread and "unread",
            chosen.unscreened and "not screened",
            chosen.since and f"from {chosen.since}",
            chosen.until and f"until {chosen.until}",
            *(f"{name} = {value}" for name, value in chosen.metadata),
            chosen.text and f"containing “{chosen.text}”",
        ]
        said = ", ".join(str(condition) for condition in conditions if condition)
        return cls(chosen, f"Only turns: {said}") if chosen != Filter() else cls()


def to_file(database: Database, what: str, path: Path, scope: Scope) -> str:
    """Write the export, and say what was written."""
    if path.resolve() == database.path:
        raise ExportError("That file is the workspace itself. Choose another name.")
    if what == CHECKLIST:
        content = checklist.gather(database, scope.filter, scope.words)
        write_checklist(content, path)
        return f"Wrote a checklist of {counted(len(content.items), 'tag')} to {path}."
    with tables.read(database, what, scope.filter) as rows:
        return f"Wrote {counted(write_table(rows, path), 'row')} to {path}."


def to_stream(database: Database, what: str, stream: BinaryIO, scope: Scope) -> None:
    """A table as JSON Lines, or the checklist as Markdown."""
    if what == CHECKLIST:
        content = checklist.gather(database, scope.filter, scope.words)
        stream.write(checklist_markdown(content).encode())
    else:
        with tables.read(database, what, scope.filter) as rows:
            write_jsonl(rows, stream)
