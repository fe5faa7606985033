"""The history of one reviewer's decisions."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from affreview.workspace.database import Database
from affreview.workspace.event_types import Kind


class Recorded(NamedTuple):
    time: datetime
    kind: Kind
    body: Mapping[str, Any]
    conversation: int
    label: str
    opening_turn: int
    turn: int | None  # None where it is about the whole conversation
    last_turn: int | None
    superseded: bool
    taken_back: bool


def latest(database: Database, reviewer: str, limit: int) -> list[Recorded]:
    """List a reviewer's latest decisions, newest first, without verdicts implied by a finding."""
    rows = database.rows(
        f"""WITH own AS MATERIALIZED (
                SELECT e.*, e.rowid AS serial, c.conversation, coalesce(c.source_id, c.key) AS label
                FROM events e JOIN conversations c ON c.key = e.conversation_key
                WHERE e.reviewer = ? AND e.body IS NOT NULL
                  AND NOT coalesce((e.body->>'implied')::BOOLEAN, false)
                ORDER BY e.time DESC, serial DESC LIMIT {limit:d}),
            near AS MATERIALIZED (
                SELECT conversation, id, turn FROM turns SEMI JOIN own USING (conversation))
            SELECT e.time, e.kind, e.body, e.conversation, e.label,
                   (SELECT min(turn) FROM near WHERE conversation = e.conversation),
                   a.turn, coalesce(b.turn, a.turn), count(later.id) > 0, count(later.body) = 0
            FROM own e
            LEFT JOIN near a ON a.conversation = e.conversation
                            AND a.id = coalesce(e.body->>'turn_id', e.subject)
            LEFT JOIN near b ON b.conversation = e.conversation AND b.id = (e.body->>'last_turn_id')
            LEFT JOIN events later ON later.supersedes = e.id
            GROUP BY e.serial, e.time, e.kind, e.body, e.conversation, e.label, a.turn, b.turn
            ORDER BY e.time DESC, e.serial DESC""",
        [reviewer],
    )
    return [Recorded(time, Kind(kind), json.loads(body), *rest) for time, kind, body, *rest in rows]
