"""Queries that give the stress lab reviewers' labels and the screener's scores.

Whatever was tagged in bulk is left out, since nobody read those turns one by one.
"""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from affreview.records import Flag, Metadata, ScanStatus, Verdict
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION
from affreview.workspace.standing import STANDING


class Rating(NamedTuple):
    row: int
    reviewer: str
    verdict: str
    degradation: int | None


class Labelled(NamedTuple):
    """A turn, and what people have said of it: the ids of tags, or the names of emotions."""

    row: int
    key: str
    turn: int
    turn_id: str
    labels: Sequence[str]
    verdict: str | None = None


class Screened(NamedTuple):
    row: int
    turn: int
    misread: bool
    distress: float


def _answered(conversations: str) -> str:
    """Return SQL for the turns in which the user spoke and the bot replied."""
    return f"""(SELECT conversation, turn FROM messages
                WHERE conversation IN ({conversations}) AND NOT superseded GROUP BY ALL
                HAVING bool_or(role = 'user' AND trim(text) != '')
                   AND bool_or(role = 'assistant'))"""


def ratings(database: Database, rows: Sequence[int]) -> list[Rating]:
    """List every reviewer's own verdicts in these conversations."""
    found = database.rows(
        f"""WITH {STANDING}
            SELECT conversation, reviewer, body->>'verdict', (body->>'degradation')::INTEGER
            FROM standing JOIN turns t ON t.id = subject
            WHERE kind = 'verdict' AND {among("conversation", rows)}
              AND (body->>'bulk') IS DISTINCT FROM 'true' ORDER BY ALL"""
    )
    return [Rating(*row) for row in found]


def decided(database: Database, rows: Sequence[int] | None = None) -> list[Labelled]:
    """List answered turns that have a verdict, with their tags, in `rows` or in all real logs."""
    found = database.rows(
        f"""WITH {STANDING}, settled AS (
                SELECT conversation, turn, t.id, verdict FROM verdicts v
                JOIN turns t ON t.id = v.turn_id AND t.digest = v.digest
                WHERE NOT bulk AND verdict != '{Verdict.UNSURE}'
                  AND {PRODUCTION if rows is None else among("conversation", rows)})
            SELECT s.conversation, key, s.turn, s.id,
                   list_sort(list_distinct(list(f.tag))), s.verdict
            FROM settled s JOIN conversations USING (conversation)
            SEMI JOIN {_answered("SELECT conversation FROM settled")} USING (conversation, turn)
            LEFT JOIN (FROM findings WHERE NOT bulk) f
                ON f.conversation = s.conversation AND s.turn BETWEEN f.turn AND f.last_turn
            GROUP BY s.conversation, key, s.turn, s.id, s.verdict ORDER BY 1, 3"""
    )
    return [Labelled(*row) for row in found]


def at_fault(database: Database) -> list[Labelled]:
    """List the last answered turn of each confirmed finding in the logs, with its tags."""
    found = database.rows(
        f"""WITH {STANDING}, confirmed AS (FROM confirmed_findings WHERE {PRODUCTION}),
            ends AS (
                SELECT f.id AS finding, f.conversation, f.tag, max(a.turn) AS turn FROM confirmed f
                JOIN {_answered("SELECT conversation FROM confirmed")} a
                    ON a.conversation = f.conversation
                   AND a.turn BETWEEN coalesce(f.turn, 0) AND coalesce(f.last_turn, a.turn)
                GROUP BY ALL)
            SELECT conversation, key, turn, t.id, list_sort(list(DISTINCT tag))
            FROM ends JOIN turns t USING (conversation, turn)
            JOIN conversations USING (conversation)
            GROUP BY conversation, key, turn, t.id ORDER BY 1, 3"""
    )
    return [Labelled(*row) for row in found]


def corrected(database: Database) -> list[Labelled]:
    """List the logged turns whose emotions a reviewer has corrected."""
    found = database.rows(
        f"""WITH {STANDING} SELECT conversation, key, turn, t.id, emotions
            FROM corrections JOIN turns t ON t.id = turn_id JOIN conversations USING (conversation)
            WHERE {PRODUCTION} ORDER BY 1, 3"""
    )
    return [Labelled(*row) for row in found]


def logged(database: Database, keys: Collection[str]) -> dict[str, tuple[int, Metadata]]:
    """Map these keys to their row and metadata, leaving out simulated conversations."""
    found = database.rows(
        f"""SELECT key, conversation, metadata FROM conversations
            WHERE key IN (SELECT unnest(?::VARCHAR[])) AND {PRODUCTION} ORDER BY 2""",
        [list(keys)],
    )
    return {key: (row, json.loads(metadata)) for key, row, metadata in found}


def screened(database: Database, rows: Sequence[int]) -> list[Screened]:
    found = database.rows(
        f"""SELECT conversation, turn, list_contains(flags, '{Flag.MISREAD}'), coalesce(distress, 0)
            FROM turns JOIN scores USING (conversation, digest)
            WHERE status = '{ScanStatus.SCANNED}' AND {among("conversation", rows)} ORDER BY ALL"""
    )
    return [Screened(*row) for row in found]


def turn_ids(database: Database, rows: Sequence[int]) -> list[str]:
    found = database.rows(f"SELECT id FROM turns WHERE {among('conversation', rows)}")
    return [id_ for (id_,) in found]
