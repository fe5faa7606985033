"""Lists past imports, and removes one: whatever no other import also saw."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from affreview.errors import WorkspaceError
from affreview.importing import imports, tombstones, transcripts
from affreview.importing.layout import Layout
from affreview.importing.summary import ImportSummary
from affreview.wording import counted, listed_files
from affreview.workspace import learnt, scores, state, trail
from affreview.workspace.database import Database, among
from affreview.workspace.event_types import Kind
from affreview.workspace.standing import STANDING

# Removes an import: everything in it that no other import also contained.
#
# Review work is never deleted. Where its turn has gone it is out of sight, and it shows again once
# the same messages are imported, since they get the same ids. The screener's readings stay too:
# they belong to no conversation, and spare the model from reading those messages again.

_REWRITTEN_AT_ONCE = 2_000  # conversations

_PARTS = """
    leaving AS (
        SELECT conversation, copy FROM sightings
        WHERE conversation IN (SELECT conversation FROM sightings WHERE import = $import)
        GROUP BY ALL HAVING bool_and(import = $import)),
    staying AS (
        FROM copies ANTI JOIN leaving USING (conversation, copy)
        WHERE conversation IN (SELECT conversation FROM leaving)),
    gone AS (SELECT DISTINCT conversation FROM leaving ANTI JOIN staying USING (conversation)),
    lost AS NOT MATERIALIZED (
        SELECT conversation, turn, superseded FROM messages
        ANTI JOIN (SELECT conversation, unnest(serials) AS serial FROM staying)
            USING (conversation, serial)
        WHERE conversation IN (SELECT conversation FROM leaving))
"""


@dataclass(frozen=True, slots=True)
class Loss:
    """What removing an import would delete or hide."""

    conversations: int  # that go whole
    shortened: int  # conversations that lose messages and stay
    messages: int
    verdicts: int  # these and the rest are on a turn or conversation that goes or changes
    findings: int
    corrections: int
    assessments: int = 0  # of risk

    @property
    def work(self) -> int:
        return self.verdicts + self.findings + self.corrections + self.assessments


def _count_loss(database: Database, number: int) -> Loss:
    named = {"import": number}
    with database.snapshot():
        [(gone, touched, messages)] = database.rows(
            f"""WITH {_PARTS}
                SELECT (SELECT count(*) FROM gone), count(DISTINCT conversation), count(*)
                FROM lost""",
            named,
        )
        kinds = database.rows(
            f"""WITH {STANDING}, {_PARTS},
                reviewed AS (
                    SELECT conversation, key FROM conversations
                    WHERE key IN (SELECT conversation_key FROM standing)),
                changing AS (
                    SELECT id FROM turns SEMI JOIN (
                        FROM lost SEMI JOIN reviewed USING (conversation) WHERE NOT superseded
                    ) USING (conversation, turn))
                SELECT kind, count(*) FROM standing JOIN reviewed ON key = conversation_key
                WHERE subject IN (FROM changing)
                   OR (body->>'turn_id') IN (FROM changing)
                   OR (body->>'last_turn_id') IN (FROM changing)
                   OR (kind = '{Kind.FINDING}' AND (body->>'turn_id') IS NULL
                       AND conversation IN (FROM gone))
                GROUP BY kind""",
            named,
        )
    work: Counter[str] = Counter(dict(kinds))
    counts = work[Kind.VERDICT], work[Kind.FINDING], work[Kind.CORRECTION], work[Kind.RISK]
    return Loss(gone, touched - gone, messages, *counts)


def delete_import(database: Database, number: int) -> None:
    """Remove an import in one transaction, so that a kill leaves it either whole or gone."""
    named = {"import": number}
    with database.writing():
        _reserve_keys(database, number)
        partial = f"WITH {_PARTS} SELECT DISTINCT conversation FROM staying ORDER BY 1"
        rows = [row for (row,) in database.rows(partial, named)]
        gone = [row for (row,) in database.rows(f"WITH {_PARTS} FROM gone ORDER BY 1", named)]
        tombstones.note_removed(database, tombstones.fingerprint_stored(database, gone))
        database.rows(
            f"WITH {_PARTS} DELETE FROM copies WHERE (conversation, copy) IN (FROM leaving)", named
        )
        for table in ("sightings", "read_files", "outdated_imports", "imports"):
            database.rows(f"DELETE FROM {table} WHERE import = $import", named)
        with scores.withdrawing_stock(database, [*gone, *rows]):
            delete_rows(database, gone)
            for start in range(0, len(rows), _REWRITTEN_AT_ONCE):
                _shorten(database, rows[start : start + _REWRITTEN_AT_ONCE])
        learnt.drop_orphans(database, rows)
        state.refresh(database)
        trail.add(database, "import removed", number=number, conversations=len(gone))


def retire(database: Database, rows: Sequence[int]) -> None:
    """Delete conversations and reserve their keys against reuse. Call within a transaction."""
    tombstones.note_removed(database, tombstones.fingerprint_stored(database, rows))
    database.rows(
        f"""INSERT INTO set_aside SELECT identity, occurrence, 0, []
            FROM conversations WHERE {among("conversation", rows)}"""
    )
    delete_rows(database, rows)


def delete_rows(database: Database, rows: Sequence[int]) -> None:
    """Delete these conversations from every table that has their row, since rows are reused."""
    for table in tables_with(database, "conversation"):
        database.rows(f"DELETE FROM {table} WHERE {among('conversation', rows)}")


def tables_with(database: Database, column: str) -> list[str]:
    found = database.rows(
        """SELECT table_name FROM duckdb_columns()
           WHERE database_name = current_database() AND column_name = ? ORDER BY 1""",
        [column],
    )
    return [table for (table,) in found]


def _reserve_keys(database: Database, number: int) -> None:
    """Reserve reviewed conversations' keys, so that another with the same id cannot get
    the work.
    """
    database.rows(
        f"""INSERT INTO set_aside WITH {_PARTS},
            held AS (
                SELECT identity, occurrence, conversation, copy, unnest(serials) AS serial
                FROM conversations JOIN copies USING (conversation)
                SEMI JOIN leaving USING (conversation, copy)
                WHERE key IN (SELECT conversation_key FROM events))
            SELECT identity, occurrence, copy, list(id)
            FROM held JOIN messages USING (conversation, serial) GROUP BY ALL""",
        {"import": number},
    )


def _shorten(database: Database, rows: list[int]) -> None:
    """Cut these conversations down to the messages that their remaining copies hold."""
    stored, layout = transcripts.load(database, rows), Layout()
    for row, serials, descriptions in database.rows(
        f"""SELECT conversation, flatten(list(serials)), list(metadata ORDER BY rowid)
            FROM copies WHERE {among("conversation", rows)} GROUP BY ALL ORDER BY 1"""
    ):
        stored[row].keep(set(serials), descriptions)
        if stored[row].altered:
            layout.replace(stored[row])
    layout.write(database)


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


def list_imports(database: Database) -> list[PastImport]:
    """List the workspace's imports, newest first."""
    return [
        PastImport(number, time, source, [*map(Path, files)], ImportSummary.restored(summary))
        for number, time, source, files, summary in imports.listed(database)
    ]


def find_import(database: Database, number: int) -> PastImport:
    for past in list_imports(database):
        if past.id == number:
            return past
    raise WorkspaceError(f"{database.path.name} has no import {number}.")


def sources(database: Database | None, paths: Sequence[Path]) -> list[str]:
    """Suggest source names, starting with those last used for logs like these.

    A file that is named alike but for its numbers goes first, and then one from the same folder.
    """

    def series(path: Path) -> str:
        return re.sub(r"[\d\W_]", "", path.stem).casefold()

    used = imports.sources(database) if database else []
    folders = {*paths, *(path.parent for path in paths)}
    names = set(map(series, paths)) - {""}

    def likeness(use: tuple[str, str]) -> tuple[bool, bool]:
        return series(Path(use[1])) in names, Path(use[1]).parent in folders

    likely = [use[0] for use in sorted(used, key=likeness, reverse=True) if any(likeness(use))]
    return list(dict.fromkeys([*likely, DEFAULT_SOURCE, *(source for source, _ in used)]))


def loss(database: Database, number: int) -> Loss:
    return _count_loss(database, find_import(database, number).id)


def remove_import(database: Database, number: int) -> str:
    lost = loss(database, number)
    delete_import(database, number)
    said = f"Removed import {number}: {_extent(lost)}."
    return f"{said} Set aside {_work(lost)}." if lost.work else said


def removal_warning(lost: Loss) -> str:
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
    kinds = (
        (lost.verdicts, "verdict"),
        (lost.findings, "finding"),
        (lost.corrections, "correction"),
        (lost.assessments, "risk assessment"),
    )
    return ", ".join(counted(number, noun) for number, noun in kinds if number)
