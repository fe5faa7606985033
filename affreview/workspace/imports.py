"""The record of each import, and of the files that it read to their end."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Any

from affreview.workspace.database import Database, aware, now


@dataclass(frozen=True, slots=True)
class StoredImport:
    id: int
    time: datetime
    source: str
    files: Sequence[str]
    summary: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ReadFile:
    """A file whose conversations are all in the workspace, for as long as its import is."""

    stamp: int  # a hash of its path, size and times
    layout: str | None  # where a saved mapping could apply to it
    reading: int  # a hash of the options that it was read with
    conversations: int


def begin(database: Database, source: str, files: Sequence[str], summary: Mapping[str, Any]) -> int:
    """Numbers are never used twice, so that a repeated command cannot remove another import."""
    with database.writing():
        number = database.value(
            "UPDATE workspace SET last_import = last_import + 1 RETURNING last_import"
        )
        database.rows(
            "INSERT INTO imports VALUES (?, ?, ?, ?, ?)",
            [number, now(), source, json.dumps(files), _as_json(summary)],
        )
    return int(number)


def update(
    database: Database,
    number: int,
    files: Sequence[str],
    summary: Mapping[str, Any],
    read: Sequence[ReadFile],
) -> None:
    with database.writing():
        database.rows(
            "UPDATE imports SET files = ?, summary = ? WHERE import = ?",
            [json.dumps(files), _as_json(summary), number],
        )
        database.append("read_files", [(number, *astuple(file)) for file in read])


def _as_json(summary: Mapping[str, Any]) -> str:
    return json.dumps(summary, default=str)


def listed(database: Database) -> list[StoredImport]:
    """The latest first."""
    return [
        StoredImport(number, aware(time) or time, source, json.loads(files), json.loads(summary))
        for number, time, source, files, summary in database.rows(
            "SELECT * FROM imports ORDER BY import DESC"
        )
    ]


def read_files(database: Database, source: str) -> list[ReadFile]:
    found = database.rows(
        """SELECT stamp, layout, reading, conversations
           FROM read_files JOIN imports USING (import) WHERE source = ?""",
        [source],
    )
    return [ReadFile(*values) for values in found]


def sources(database: Database) -> list[str]:
    """The one used last comes first."""
    found = database.rows("SELECT source FROM imports GROUP BY source ORDER BY max(import) DESC")
    return [source for (source,) in found]
