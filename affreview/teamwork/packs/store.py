"""The review packs that a workspace has given out, and the conversations that one brings."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from affreview.importing.identity import digest
from affreview.importing.layout import Layout
from affreview.importing.transcripts import Transcript
from affreview.workspace import trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, Row, aware, now
from affreview.workspace.event_types import Kind
from affreview.workspace.filters import PRODUCTION, Filter
from affreview.workspace.standing import STANDING

_SOURCE = "pack"


class GivenPack(NamedTuple):
    id: UUID
    reviewer: str
    written_at: datetime
    masked: bool
    codebook_version: int
    rubric_version: int
    scales: dict[str, int]  # how many scores each rubric question had
    aliases: list[str]  # of its conversations


class Assigned(NamedTuple):
    conversation_key: str
    turn_ids: list[str]
    anchors: str  # JSON


class Receipt(NamedTuple):
    """The record of a returned pack that has been merged."""

    written_at: datetime
    origin: UUID
    tags: str  # JSON


class Progress(NamedTuple):
    pack: UUID
    reviewer: str
    assigned_at: datetime
    masked: bool
    conversations: int
    turns: int
    answered: int  # turns, in what has been merged
    returned_at: datetime | None


def sample(database: Database, chosen: Filter, size: int, seed: int, unassigned: bool) -> list[int]:
    """Sample conversation rows, in an order that depends only on the seed and their keys."""
    selection, parameters = chosen.selection()
    found = database.rows(
        f"""{selection} SELECT conversation FROM conversations
            WHERE conversation IN (SELECT conversation FROM chosen) AND {PRODUCTION}
              AND NOT ($unassigned AND key IN (SELECT conversation_key FROM assigned))
            ORDER BY md5($seed || key) LIMIT {size:d}""",
        {**parameters, "seed": f"{seed}:", "unassigned": unassigned},
    )
    return [row for (row,) in found]


def turns_by_conversation(database: Database, chosen: Filter, limit: int) -> dict[int, list[str]]:
    """Return the ids of the chosen turns by row. Simulated ones count only if they were picked."""
    selection, parameters = chosen.selection()
    found = f"""{selection} SELECT conversation, list(id ORDER BY turn) FROM chosen
                WHERE {"true" if chosen.turn_ids else chosen.exported}
                GROUP BY conversation ORDER BY conversation LIMIT {limit:d}"""
    return dict(database.rows(found, parameters))


def give(database: Database, pack: GivenPack, assigned: Sequence[Assigned], file: Path) -> None:
    """Record a pack and its assigned conversations. Call within a transaction."""
    values = *pack[:-2], json.dumps(pack.scales), json.dumps(pack.aliases)
    database.rows("INSERT INTO packs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
    database.append("assigned", [(str(pack.id), *each) for each in assigned])
    keys = list(dict.fromkeys(each.conversation_key for each in assigned))
    named: dict[str, Any] = {"pack": pack.id, "reviewer": pack.reviewer, "masked": pack.masked}
    trail.add(database, "pack written", file=str(file), conversations=keys, **named)


def given(database: Database, pack: UUID) -> GivenPack | None:
    for *values, scales, aliases in database.rows("FROM packs WHERE pack = ?", [pack]):
        return GivenPack._make([*values, json.loads(scales), json.loads(aliases)])
    return None


def anchors(database: Database, pack: UUID) -> list[str]:
    """Return the anchors of a pack's conversations, except erased or removed ones."""
    found = database.rows(
        """SELECT anchors FROM assigned
           WHERE pack = ? AND conversation_key IN (SELECT key FROM conversations)""",
        [pack],
    )
    return [each for (each,) in found]


def texts(database: Database, keys: Sequence[str]) -> dict[str, str]:
    """Map message ids to their text in these conversations, including superseded revisions."""
    found = database.rows(
        """SELECT id, text FROM messages WHERE conversation IN (
               SELECT conversation FROM conversations
               WHERE key IN (SELECT unnest(?::VARCHAR[])))""",
        [keys],
    )
    return dict(found)


def receipts(database: Database) -> list[Receipt]:
    found = database.rows("SELECT written_at, origin, tags FROM pack_returns")
    return [Receipt(*values) for values in found]


def acknowledge(database: Database, pack: UUID, receipt: Receipt) -> None:
    """Record that a returned pack has been merged. Call within a transaction."""
    columns = "pack, written_at, origin, tags"
    database.rows(f"INSERT INTO pack_returns ({columns}) VALUES (?, ?, ?, ?)", [pack, *receipt])


def progress(database: Database) -> list[Progress]:
    """List the progress of each pack, newest first."""
    found = database.rows(
        f"""WITH {STANDING}
            SELECT pack, p.reviewer, p.written_at, masked, coalesce(held, 0), coalesce(size, 0),
                   coalesce(answered, 0), returned_at
            FROM packs p
            LEFT JOIN (SELECT pack, count(DISTINCT conversation_key) AS held,
                              sum(len(turn_ids)) AS size
                       FROM assigned GROUP BY ALL) USING (pack)
            LEFT JOIN (SELECT pack, max(written_at) AS returned_at
                       FROM pack_returns GROUP BY ALL) USING (pack)
            LEFT JOIN (SELECT pack, count(DISTINCT subject) AS answered
                       FROM standing JOIN pack_returns USING (origin)
                       SEMI JOIN (SELECT pack, unnest(turn_ids) AS subject FROM assigned)
                           USING (pack, subject)
                       WHERE kind = '{Kind.VERDICT}' GROUP BY ALL) USING (pack)
            ORDER BY p.written_at DESC, p.reviewer"""
    )
    return [
        Progress._make([pack, reviewer, aware(assigned), *counts, aware(returned)])
        for pack, reviewer, assigned, *counts, returned in found
    ]


def hold(
    database: Database,
    transcripts: Sequence[Transcript],
    listed: Sequence[Row],
    turns_before: Sequence[int],
) -> None:
    """Store a pack's conversations in a new workspace, under the ids that the pack gave them.

    An excerpt keeps the turn numbers that it has in the lead's workspace.
    """
    layout, time, rows = Layout(), now(), []
    for each in transcripts:
        trace = layout.add_transcript(each)
        known_by = each.row, each.key, digest(_SOURCE, each.key), 0
        rows.append((*known_by, *trace, _SOURCE, each.source_id, each.metadata, time))
    with database.writing(Topic.PACKS):
        layout.write(database)
        for table in ("messages", "turns") if any(turns_before) else ():
            renumber = f"UPDATE {table} SET turn = turn + (?::INTEGER[])[conversation]"
            database.rows(renumber, [turns_before])
        database.append("conversations", rows)
        database.append("listed_turns", listed)
