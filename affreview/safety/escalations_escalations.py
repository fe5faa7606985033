"""Storage for escalations: rule matches, `unsure` verdicts and people's actions."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from affreview.records import SIMULATED, Role, Verdict
from affreview.workspace import conversations
from affreview.workspace.database import Database, among
from affreview.workspace.event_types import Kind
from affreview.workspace.standing import STANDING

_OF = "($key::VARCHAR IS NULL OR conversation_key = $key)"


class Match(NamedTuple):
    escalation: str
    conversation_key: str
    time: datetime
    rule: str
    name: str
    priority: str
    owner: str
    due: datetime
    turn_ids: Sequence[str]  # each followed by those of the user's later messages in that turn


class Action(NamedTuple):
    escalation: str
    conversation_key: str
    time: datetime
    reviewer: str
    body: dict[str, Any]
    note: str


class Unsure(NamedTuple):
    turn_id: str
    conversation_key: str
    time: datetime
    reviewer: str
    stands: bool  # false once its reviewer has undone or replaced it
    settled_at: datetime | None
    settled_by: str | None


class Whereabouts(NamedTuple):
    row: int
    source: str
    source_id: str | None
    turn_numbers: dict[str, int]  # by id


def matches(database: Database, key: str | None = None) -> list[Match]:
    return [Match(*row) for row in database.rows(f"FROM rule_matches WHERE {_OF}", {"key": key})]


def add_matches(database: Database, found: Sequence[Match]) -> None:
    database.append("rule_matches", found)


def said_later(database: Database, keys: Collection[str]) -> dict[str, list[str]]:
    """Map turn ids to the ids of user messages that were later added to the turn or edited."""
    wanted = among("conversation", conversations.rows_of(database, keys))
    return dict(
        database.rows(
            f"""SELECT t.id, list(m.id ORDER BY position)
                FROM (FROM turns WHERE {wanted}) t
                JOIN (FROM messages WHERE {wanted}) m USING (conversation, turn)
                WHERE role = '{Role.USER}' AND NOT superseded AND m.id != t.id GROUP BY t.id"""
        )
    )


def actions(database: Database, key: str | None = None) -> list[Action]:
    """List escalation actions, including superseded ones, as each holds only what it changed."""
    rows = database.rows(
        f"""SELECT subject, conversation_key, time, reviewer, body, coalesce(words->>'note', '')
            FROM events LEFT JOIN event_words ON event = id
            WHERE kind = '{Kind.ESCALATION}' AND body IS NOT NULL AND {_OF} ORDER BY time, id""",
        {"key": key},
    )
    return [Action._make([*first, json.loads(body), note]) for *first, body, note in rows]


def unsure(database: Database, key: str | None = None) -> list[Unsure]:
    """List every `unsure` verdict, even where another reviewer has since answered the turn."""
    rows = database.rows(
        f"""WITH {STANDING}
            SELECT subject, conversation_key, u.time, u.reviewer,
                   u.id IN (SELECT id FROM standing), r.time, r.reviewer
            FROM events u LEFT JOIN rulings r USING (subject, conversation_key)
            WHERE u.kind = '{Kind.VERDICT}' AND (u.body->>'verdict') = '{Verdict.UNSURE}' AND {_OF}
              AND u.restores IS NULL AND conversation_key NOT IN (
                  SELECT key FROM conversations WHERE starts_with(source, '{SIMULATED}'))""",
        {"key": key},
    )
    return [Unsure(*row) for row in rows]


def whereabouts(database: Database, keys: Collection[str]) -> dict[str, Whereabouts]:
    """Map conversation keys to their rows and turn numbers, leaving out removed imports."""
    found = database.rows(
        """SELECT key, conversation, source, source_id FROM conversations
           WHERE key IN (SELECT unnest(?::VARCHAR[]))""",
        [list(keys)],
    )
    by_row = {row: Whereabouts(row, source, source_id, {}) for _, row, source, source_id in found}
    wanted = among("conversation", list(by_row))
    for row, id_, turn in database.rows(f"SELECT conversation, id, turn FROM turns WHERE {wanted}"):
        by_row[row].turn_numbers[id_] = turn
    return {key: by_row[row] for key, row, *_ in found}
