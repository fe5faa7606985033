"""Removes an import: everything in it that no other import also contained.

Review work is never deleted. Where its turn has gone it is out of sight, and it shows again once
the same messages are imported, since they get the same ids. The screener's readings stay too: they
belong to no conversation, and spare the model from reading those messages again.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from affreview.importing import tombstones_fingerprints, transcripts
from affreview.importing.layout import Layout
from affreview.workspace import learnt, scores_stock, state, trail
from affreview.workspace.database import Database, among
from affreview.workspace.event_types import Kind
from affreview.workspace.standing import STANDING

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
    verdicts: int  # these three are on a turn or conversation that goes or changes
    findings: int
    corrections: int

    @property
    def work(self) -> int:
        return self.verdicts + self.findings + self.corrections


def loss(database: Database, number: int) -> Loss:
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
    counts = work[Kind.VERDICT], work[Kind.FINDING], work[Kind.CORRECTION]
    return Loss(gone, touched - gone, messages, *counts)


def remove(database: Database, number: int) -> None:
    """Remove an import in one transaction, so that a kill leaves it either whole or gone."""
    named = {"import": number}
    with database.writing():
        _reserve_keys(database, number)
        partial = f"WITH {_PARTS} SELECT DISTINCT conversation FROM staying ORDER BY 1"
        rows = [row for (row,) in database.rows(partial, named)]
        gone = [row for (row,) in database.rows(f"WITH {_PARTS} FROM gone ORDER BY 1", named)]
        tombstones_fingerprints.note_removed(
            database, tombstones_fingerprints.of_stored(database, gone)
        )
        database.rows(
            f"WITH {_PARTS} DELETE FROM copies WHERE (conversation, copy) IN (FROM leaving)", named
        )
        delete_rows(database, gone)
        for table in ("sightings", "read_files", "outdated_imports", "imports"):
            database.rows(f"DELETE FROM {table} WHERE import = $import", named)
        for start in range(0, len(rows), _REWRITTEN_AT_ONCE):
            _shorten(database, rows[start : start + _REWRITTEN_AT_ONCE])
        learnt.drop_orphans(database, rows)
        scores_stock.withdraw(database)
        state.refresh(database)
        trail.add(database, "import removed", number=number, conversations=len(gone))


def retire(database: Database, rows: Sequence[int]) -> None:
    """Delete conversations and reserve their keys against reuse. Call within a transaction."""
    tombstones_fingerprints.note_removed(
        database, tombstones_fingerprints.of_stored(database, rows)
    )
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
