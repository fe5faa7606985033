"""The history of imports, and the files that each one read completely."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from affreview.workspace.database import Database, Row, aware, now


class ReadFile(NamedTuple):
    """A file whose conversations are all in the workspace, for as long as its import is."""

    stamp: int  # a hash of its path, size and times
    layout: str | None  # by which a saved mapping would be found for it
    mapping: str | None  # that it was read with, as JSON
    date_order: str | None
    conversations: int


def begin(database: Database, source: str) -> int:
    """Record a new import and return its number.

    Numbers are never reused, so repeating a removal cannot remove another import.
    """
    number = database.value(
        "UPDATE workspace SET last_import = last_import + 1 RETURNING last_import"
    )
    database.rows("INSERT INTO imports VALUES (?, ?, ?, '', '')", [number, now(), source])
    return int(number)


def update(
    database: Database,
    number: int,
    files: Sequence[str],
    summary: Mapping[str, Any],
    read: Sequence[ReadFile],
) -> None:
    """Save an import's progress. Call this in each of its transactions.

    `read` lists the files finished since the last call.
    """
    database.rows(
        "UPDATE imports SET files = ?, summary = ? WHERE import = ?",
        [json.dumps(files), json.dumps(summary, default=str), number],
    )
    database.append("read_files", [(number, *file) for file in read])


def add_problems(database: Database, problems: Sequence[tuple[int, str]]) -> None:
    """Add (import number, sentence) problems to import summaries. Call within a transaction."""
    for number, summary in database.rows("SELECT import, summary FROM imports"):
        if added := [sentence for of, sentence in problems if of == number]:
            state = json.loads(summary)
            state["problems"] = [*added, *state["problems"]]
            changed = json.dumps(state), number
            database.rows("UPDATE imports SET summary = ? WHERE import = ?", changed)


def listed(database: Database) -> list[Row]:
    """List each import's number, time, source, files and summary, newest first."""
    return [
        (number, aware(time), source, json.loads(files), json.loads(summary))
        for number, time, source, files, summary in database.rows(
            "SELECT * FROM imports ORDER BY import DESC"
        )
    ]


def sources(database: Database) -> list[tuple[str, str]]:
    """List each import's source and first file, newest first."""
    found = database.rows("SELECT source, files FROM imports ORDER BY import DESC")
    return [(source, json.loads(files)[0]) for source, files in found]


def read_files(database: Database, source: str) -> list[ReadFile]:
    found = database.rows(
        """SELECT stamp, layout, mapping, date_order, conversations
           FROM read_files JOIN imports USING (import) WHERE source = ?""",
        [source],
    )
    return [ReadFile(*values) for values in found]
