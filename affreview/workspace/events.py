"""Human work, kept as events that are only ever added.

Each reviewer has one chain of events for each subject, and the end of the chain is what stands.
"""

import json
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any
from weakref import WeakKeyDictionary

from affreview.workspace.database import Database, now


class Kind(StrEnum):
    VERDICT = "verdict"  # its subject is a turn's id
    CORRECTION = "correction"  # its subject is a turn's id
    FINDING = "finding"  # its subject is the finding's own id


@dataclass(frozen=True, slots=True)
class Entry:
    """What one reviewer holds about one subject."""

    kind: Kind
    subject: str
    reviewer: str
    body: Mapping[str, Any] | None  # None takes the subject back
    words: Mapping[str, Any] | None = None  # notes and quotes

    @property
    def chain(self) -> tuple[Kind, str, str]:
        return self.kind, self.subject, self.reviewer


STANDING = """
    standing AS (
        SELECT e.* FROM events e ANTI JOIN events later ON later.supersedes = e.id
        WHERE e.body IS NOT NULL),
    verdicts AS (
        SELECT subject AS turn_id, body->>'verdict' AS verdict, reviewer,
               (body->>'degradation')::INTEGER AS degradation,
               (body->>'turn_digest')::BIGINT AS digest
        FROM standing WHERE kind = 'verdict'
        QUALIFY row_number() OVER (PARTITION BY subject ORDER BY time DESC) = 1),
    corrections AS (
        SELECT subject AS turn_id, (body->'emotions')::VARCHAR[] AS emotions,
               (body->>'stress')::INTEGER AS stress, (body->>'mixed')::BOOLEAN AS mixed
        FROM standing WHERE kind = 'correction'
        QUALIFY row_number() OVER (PARTITION BY subject ORDER BY time DESC) = 1),
    codebook AS (SELECT * FROM tags WHERE version = (SELECT max(version) FROM tags)),
    findings AS (
        SELECT e.subject AS id, c.conversation, a.turn, b.turn AS last_turn,
               coalesce(tag.merged_into, tag.id) AS tag, (e.body->>'severity')::INTEGER AS severity,
               e.body->'spans' AS spans, w.words, e.reviewer, e.time, e.codebook_version
        FROM standing e
        JOIN conversations c ON c.key = e.conversation_key
        JOIN codebook tag ON tag.id = (e.body->>'tag')
        LEFT JOIN turns a ON a.conversation = c.conversation AND a.id = (e.body->>'turn_id')
        LEFT JOIN turns b ON b.conversation = c.conversation AND b.id = (e.body->>'last_turn_id')
        LEFT JOIN event_words w ON w.event = e.id
        -- A finding is out of sight while its turns are, after their import has been removed.
        WHERE e.kind = 'finding'
          AND ((e.body->>'turn_id') IS NULL OR (a.turn IS NOT NULL AND b.turn IS NOT NULL)))
"""
"""Tables for a WITH clause: the work that stands. Of several verdicts on a turn, the latest."""


_Ends = dict[tuple[Kind, str, str], tuple[uuid.UUID, Entry]]
"""The last event of each chain, oldest first, under its kind, subject and reviewer."""

# A key press needs a conversation's ends three times, and a query costs 2 ms of the 50 it has.
_recent: WeakKeyDictionary[Database, dict[str, _Ends]] = WeakKeyDictionary()
_recent_lock = threading.Lock()
_CONVERSATIONS_KEPT = 16


def _chain_ends(database: Database, conversation_key: str) -> _Ends:
    kept = _recent.setdefault(database, {})
    if conversation_key not in kept:
        if len(kept) == _CONVERSATIONS_KEPT:
            del kept[next(iter(kept))]
        kept[conversation_key] = _read_chain_ends(database, conversation_key)
    return kept[conversation_key]


def _read_chain_ends(database: Database, conversation_key: str) -> _Ends:
    # DuckDB takes longer to plan a sort or a join than to read.
    rows = database.rows(
        """SELECT time, rowid, id, supersedes, kind, subject, reviewer, body
           FROM events WHERE conversation_key = ?""",
        [conversation_key],
    )
    superseded = {row[3] for row in rows}
    ends = [row[2:] for row in sorted(rows) if row[2] not in superseded]
    findings = [id_ for id_, _, kind, *_ in ends if kind == Kind.FINDING]
    said = "SELECT event, words FROM event_words WHERE list_contains(?, event)"
    words: dict[uuid.UUID, str] = dict(database.rows(said, [findings])) if findings else {}
    found = (
        (id_, Entry(Kind(kind), subject, reviewer, _parsed(body), _parsed(words.get(id_))))
        for id_, _, kind, subject, reviewer, body in ends
    )
    return {entry.chain: (id_, entry) for id_, entry in found}


def _parsed(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def standing(database: Database, conversation_key: str) -> list[Entry]:
    """Everyone's work on a conversation as it stands, oldest first."""
    with _recent_lock:
        ends = _chain_ends(database, conversation_key)
    return [entry for _, entry in ends.values() if entry.body is not None]


def append(
    database: Database,
    conversation_key: str,
    entries: Sequence[Entry],
    *,
    codebook_version: int,
    flags_visible: bool | None,
) -> list[Entry]:
    """Commit the entries together, and return those that would undo them."""
    with _recent_lock:
        ends = dict(_chain_ends(database, conversation_key))
        undoing = []
        with database.writing(urgent=True):
            time = now()
            for entry in entries:
                nothing = None, replace(entry, body=None, words=None)
                superseded, before = ends.pop(entry.chain, nothing)
                undoing.append(before)
                id_ = uuid.uuid4()
                body = None if entry.body is None else json.dumps(entry.body)
                words = json.dumps(entry.words, ensure_ascii=False) if entry.words else None
                circumstances = entry.reviewer, time, codebook_version, flags_visible
                content = entry.kind.value, entry.subject, conversation_key, body
                database.rows(
                    "INSERT INTO events SELECT ?, ?, id, ?, ?, ?, ?, ?, ?, ?, ? FROM workspace",
                    [id_, superseded, *circumstances, *content],
                )
                if words:
                    database.rows("INSERT INTO event_words VALUES (?, ?)", [id_, words])
                ends[entry.chain] = id_, replace(entry, body=_parsed(body), words=_parsed(words))
        _recent[database][conversation_key] = ends
    return undoing


def seconds_between_verdicts(database: Database, reviewer: str, latest: int) -> list[float]:
    """The gaps between a reviewer's latest actions on verdicts."""
    gaps = database.rows(
        """SELECT epoch(time - lag(time) OVER (ORDER BY time)) FROM (
               SELECT DISTINCT time FROM events WHERE kind = 'verdict' AND reviewer = ?
               ORDER BY time DESC LIMIT ?)""",
        [reviewer, latest],
    )
    return [gap for (gap,) in gaps if gap is not None]
