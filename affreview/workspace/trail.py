"""The audit trail: a hash chain of who did what, and when.

Details are keys, ids and counts. Entries are never erased, so they hold no log or note text.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from affreview.workspace.database import Database, now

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


def of_actions(database: Database, actions: Sequence[str], after: int = 0) -> list[Entry]:
    found = "FROM trail WHERE entry > ? AND list_contains(?, action) ORDER BY entry"
    return [Entry(*row) for row in database.rows(found, [after, actions])]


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
