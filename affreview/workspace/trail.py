"""The audit trail: who did what, and when. Each entry's hash covers the one before it.

It vouches for review work by each event's id, kind and a hash of its content.
"""

from __future__ import annotations

import hashlib
import json
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from affreview.workspace.database import Database, now
from affreview.workspace.event_types import Event

# The audit trail: a hash chain of who did what, and when.
#
# Details are keys, ids and counts. Entries are never erased, so they hold no log or note text.

# A key press adds an entry, and must not search a year of them for the last.
_seen_last: WeakKeyDictionary[Database, int] = WeakKeyDictionary()


class Entry(NamedTuple):
    entry: int
    time: datetime  # in UTC, without a zone
    actor: str
    action: str
    details: str  # JSON, as it was hashed
    hash: str

    @property
    def facts(self) -> dict[str, Any]:
        """The parsed details, or an empty dict if tampering has made them unreadable."""
        try:
            return dict(json.loads(self.details))
        except (ValueError, TypeError):
            return {}

    @property
    def conversations(self) -> list[str] | None:
        """The keys of the conversations that the entry is about, or None if it names none."""
        facts = self.facts
        found = [facts["conversation"]] if facts.get("conversation") else facts.get("conversations")
        return found if isinstance(found, list) else None


class Head(NamedTuple):
    """The last entry. Whoever keeps its hash can tell later whether the trail up to it changed."""

    entry: int
    hash: str


class Search(NamedTuple):
    action: str | None = None
    actor: str | None = None
    conversation: str = ""  # its key or id


def record(database: Database, action: str, **details: object) -> None:
    with database.writing():
        add(database, action, **details)  # type: ignore[arg-type]


def record_all(database: Database, entries: deque[tuple[str, str, dict[str, Any]]]) -> None:
    """Move waiting entries into the trail, in one transaction: an action, its actor and details."""
    if entries:
        with database.writing():
            for _ in range(len(entries)):
                action, actor, details = entries.popleft()
                add(database, action, actor=actor, **details)


def add(database: Database, action: str, *, actor: str | None = None, **details: object) -> None:
    """Append an entry. Call within the `writing` transaction that does the recorded action."""
    entry, previous = head(database)
    content = entry + 1, now(), actor or database.actor, action, json.dumps(details, default=str)
    database.rows(
        "INSERT INTO trail VALUES (?, ?, ?, ?, ?, ?)", [*content, link(previous, *content)]
    )


def link(previous: str, entry: int, time: datetime, actor: str, action: str, details: str) -> str:
    content = [previous, entry, time.isoformat(timespec="microseconds"), actor, action, details]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def head(database: Database) -> Head:
    """Return the last entry, or entry 0 with an empty hash if the trail is empty."""
    since = _seen_last.get(database)
    found = (
        database.rows("SELECT entry, hash FROM trail WHERE entry >= ?", [since]) if since else []
    )
    found = found or database.rows("SELECT entry, hash FROM trail ORDER BY entry DESC LIMIT 1")
    last = Head(*max(found, default=(0, "")))
    _seen_last[database] = last.entry
    return last


def holds(database: Database, earlier: Head) -> bool:
    found = "SELECT count(*) FROM trail WHERE entry = ? AND hash = ?"
    return not earlier.entry or bool(database.value(found, earlier))


def entries(database: Database) -> Iterator[Entry]:
    """Yield all entries, oldest first."""
    with database.stream("FROM trail ORDER BY entry, rowid") as batches:
        for batch in batches:
            yield from map(Entry, *(column.to_pylist() for column in batch.columns))


def of_actions(database: Database, actions: Sequence[str]) -> list[Entry]:
    found = "FROM trail WHERE list_contains(?, action) ORDER BY entry"
    return [Entry(*row) for row in database.rows(found, [actions])]


def with_events(database: Database, after: int) -> list[Entry]:
    """List the later entries that recorded review work."""
    found = """FROM trail WHERE entry > ? AND contains(details, '"events"') ORDER BY entry"""
    return [Entry(*row) for row in database.rows(found, [after])]


def page(database: Database, search: Search, skip: int, size: int) -> tuple[list[Entry], int]:
    """Return a page of matching entries, newest first, and the total number that match."""
    matching = """FROM trail WHERE action = coalesce($action, action)
        AND actor = coalesce($actor, actor)
        AND ($conversation = '' OR contains(details, '"' || $conversation || '"') OR EXISTS (
            FROM conversations WHERE source_id = $conversation AND contains(details, key)))"""
    named = search._asdict()
    with database.snapshot():
        rows = database.rows(
            f"{matching} ORDER BY entry DESC LIMIT {size:d} OFFSET {skip:d}", named
        )
        return [Entry(*row) for row in rows], database.value(f"SELECT count(*) {matching}", named)


def choices(database: Database) -> tuple[list[str], list[str]]:
    """Return the distinct actions and actors in the trail."""
    pairs = database.rows("SELECT DISTINCT action, actor FROM trail")
    return sorted({action for action, _ in pairs}), sorted({actor for _, actor in pairs})


# Checks review events against the audit trail, which holds each one's id, kind and hash.
#
# Notes and quotes are outside the hash, which would otherwise outlive their erasure.

_HASHED = (
    "supersedes, reviewer, time, flags_visible, kind, subject, conversation_key, body, restores"
)


class EventFaults(NamedTuple):
    """Counts of the events that disagree with the audit trail."""

    unnamed: int  # not named by any entry
    missing: int  # from the workspace, though no erasure or restore took them
    altered: int


def event_marks(events: Iterable[Event]) -> dict[str, str]:
    """Return a trail entry's `events` detail: the kind and content hash of each, by id.

    The marks of events that are older than the trail have only a kind.
    """
    return {
        str(event.id): f"{event.kind} {_hash([getattr(event, f) for f in _HASHED.split(', ')])}"
        for event in events
    }


def kind_of(mark: object) -> str:
    return str(mark).partition(" ")[0]


def event_faults(database: Database) -> EventFaults:
    with database.snapshot():
        listed = database.rows(
            """SELECT details->'events' FROM (FROM trail WHERE json_valid(details))
               WHERE json_type(details, '$.events') = 'OBJECT' ORDER BY entry"""
        )
        rows = database.rows(f"SELECT id::VARCHAR, {_HASHED} FROM events")
        retired = {id_ for (id_,) in database.rows("SELECT event::VARCHAR FROM retired_events")}
    named = {
        id_: str(mark).partition(" ")[2]
        for (each,) in listed
        for id_, mark in json.loads(each).items()
    }
    return EventFaults(
        unnamed=sum(id_ not in named for id_, *_ in rows),
        missing=len(named.keys() - {id_ for id_, *_ in rows} - retired),
        altered=sum(named.get(id_, "") not in ("", _hash(content)) for id_, *content in rows),
    )


def _hash(content: Sequence[object]) -> str:
    """Hash an event's fields. The last, `restores`, is omitted if null, to match 0.1.0's hashes."""
    content = content[:-1] if content[-1] is None else content
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:32]
