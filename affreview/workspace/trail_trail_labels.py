"""Checks review events against the audit trail, which holds each one's id, kind and hash.

Notes and quotes are outside the hash, which would otherwise outlive their erasure.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from affreview.workspace.database import Database
from affreview.workspace.event_types import Event

_HASHED = (
    "supersedes, reviewer, time, flags_visible, kind, subject, conversation_key, body, restores"
)


class Faults(NamedTuple):
    """Counts of the events that disagree with the audit trail."""

    unnamed: int  # not named by any entry
    missing: int  # from the workspace, though no erasure or restore took them
    altered: int


def marks(events: Iterable[Event]) -> dict[str, str]:
    """Return a trail entry's `events` detail: the kind and content hash of each, by id.

    The marks of events that are older than the trail have only a kind.
    """
    return {
        str(event.id): f"{event.kind} {_hash([getattr(event, f) for f in _HASHED.split(', ')])}"
        for event in events
    }


def kind_of(mark: object) -> str:
    return str(mark).partition(" ")[0]


def faults(database: Database) -> Faults:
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
    return Faults(
        unnamed=sum(id_ not in named for id_, *_ in rows),
        missing=len(named.keys() - {id_ for id_, *_ in rows} - retired),
        altered=sum(named.get(id_, "") not in ("", _hash(content)) for id_, *content in rows),
    )


def _hash(content: Sequence[object]) -> str:
    """Hash an event's fields. The last, `restores`, is omitted if null, to match 0.1.0's hashes."""
    content = content[:-1] if content[-1] is None else content
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:32]
