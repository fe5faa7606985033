"""Which conversations to audit, and what has been said about them."""

import json
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from affreview.importing.tombstones import USER_FIELD
from affreview.records import Flag, RiskKind, RiskLevel, Verdict
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database, aware
from affreview.workspace.event_types import Entry, Kind
from affreview.workspace.filters import PRODUCTION, RISK_FLAG_STANDS, Filter, touches
from affreview.workspace.standing import STANDING

LISTED = 500  # conversations at most; a search finds the others


class AuditList(StrEnum):
    CONFIRMED = "confirmed"
    RISK = "risk"
    FINDINGS = "findings"
    SIGNED = "signed"
    ALL = "all"


class AuditRow(NamedTuple):
    row: int
    key: str
    source_id: str | None
    turns: int
    began: datetime | None
    findings: int
    tags: Sequence[str]  # the names of the findings' tags
    signed: bool
    confirmed: bool  # risk, by a person
    level: RiskLevel | None
    kinds: Sequence[RiskKind]  # as confirmed, or else as flagged
    flagged: bool  # for risk, and not dismissed
    dismissed: bool  # some turn was assessed as no risk


_SIGNED = f"key IN (SELECT subject FROM standing WHERE kind = '{Kind.SIGN_OFF}')"
_CONDITIONS = {
    AuditList.CONFIRMED: "conversation IN (SELECT conversation FROM confirmed_risk)",
    AuditList.RISK: f"""conversation IN (
        SELECT conversation FROM confirmed_risk
        UNION SELECT conversation FROM scores WHERE {RISK_FLAG_STANDS})""",
    AuditList.FINDINGS: "conversation IN (SELECT conversation FROM findings)",
    AuditList.SIGNED: _SIGNED,
    AuditList.ALL: "true",
}


def list_conversations(database: Database, which: AuditList, named: str = "") -> list[AuditRow]:
    """List conversations, newest import first. `named` filters by part of the id or key."""
    found = database.rows(
        f"""WITH {STANDING} SELECT conversation FROM conversations
            WHERE {_CONDITIONS[which]} AND (contains(lower(source_id), $1) OR starts_with(key, $1))
            ORDER BY conversation DESC LIMIT {LISTED}""",
        [named.strip().lower()],
    )
    return _described(database, [row for (row,) in found])[::-1]


def of_user(database: Database, user: object) -> list[AuditRow]:
    """List one user's conversations, earliest first."""
    found = database.rows(
        f"""SELECT conversation FROM conversations WHERE (metadata->>'{USER_FIELD}') = ?
            ORDER BY conversation DESC LIMIT {LISTED}""",
        [str(user)],
    )
    described = _described(database, [row for (row,) in found])
    return sorted(described, key=lambda each: each.began.timestamp() if each.began else 0)


def _described(database: Database, rows: Sequence[int]) -> list[AuditRow]:
    selection, _ = Filter().selection(rows)
    found = database.rows(
        f"""{selection}
            SELECT conversation, key, source_id, turns, start, coalesce(found, 0),
                   coalesce(tags, []), {_SIGNED}, r.bases IS NOT NULL, r.level,
                   coalesce(r.kinds, flagged_kinds, []), flagged_kinds IS NOT NULL,
                   conversation IN (SELECT conversation FROM dismissed)
            FROM (SELECT conversation, count(*) FILTER (turn > 0) AS turns, min(time) AS start
                  FROM turns GROUP BY ALL)
            JOIN conversations USING (conversation)
            LEFT JOIN (SELECT conversation, count(*) AS found,
                              list_sort(list(DISTINCT name)) AS tags
                       FROM distinct_findings JOIN codebook ON codebook.id = tag GROUP BY ALL)
                USING (conversation)
            LEFT JOIN risky_conversations r USING (conversation)
            LEFT JOIN (SELECT conversation, list_sort(list_distinct(list(risk_kinds[1])))
                                  AS flagged_kinds
                       FROM scores WHERE {RISK_FLAG_STANDS} GROUP BY conversation)
                USING (conversation)
            ORDER BY conversation"""
    )
    return [
        each._replace(
            began=aware(each.began),
            level=each.level and RiskLevel(each.level),
            kinds=[*map(RiskKind, each.kinds)],
        )
        for each in map(AuditRow._make, found)
    ]


class Confirmation(NamedTuple):
    """A row of `confirmed_risk`."""

    basis: str
    detail: str  # the id of a tag or a question
    reviewer: str
    turns: Sequence[int]  # empty for the whole conversation
    turn_id: str  # of the first


def confirmed_risk(database: Database, row: int) -> list[Confirmation]:
    """List all that confirms risk in a conversation, gravest first."""
    selection, _ = Filter().selection([row])
    found = database.rows(
        f"""{selection}
            SELECT basis, coalesce(detail, ''), reviewer,
                   coalesce(generate_series(turn, last_turn), []), coalesce(id, '')
            FROM confirmed_risk r LEFT JOIN turns USING (conversation, turn)
            ORDER BY gravity DESC NULLS LAST, basis, r.time"""
    )
    return [Confirmation(*each) for each in found]


def rubric_review(database: Database) -> ConversationReview:
    """Load the current rubric answers and rulings of all conversations, without notes."""
    rows = database.rows(
        f"""WITH {STANDING} SELECT kind, subject, reviewer, body, time, id FROM standing
            WHERE starts_with(subject, conversation_key || '/')"""
    )
    return ConversationReview.of(
        Entry(Kind(kind), subject, reviewer, json.loads(body), time=time, event=id_)
        for kind, subject, reviewer, body, time, id_ in rows
    )


def answered_questions(database: Database) -> set[str]:
    """Return the ids of answered rubric questions. Undone answers count: they can be redone."""
    subjects = database.rows(f"SELECT DISTINCT subject FROM events WHERE kind = '{Kind.RUBRIC}'")
    return {subject.partition("/")[2] for (subject,) in subjects}


class MixedTurns(NamedTuple):
    found: int
    read: int
    misread: int
    tagged: int  # of those that were misread


def mixed_turns(database: Database) -> MixedTurns:
    """Count the turns flagged as mixed and their review results, leaving out simulated ones."""
    selection, parameters = Filter(flag=Flag.MIXED).selection()
    misread = f"verdict = '{Verdict.MISREAD}'"
    [counts] = database.rows(
        f"""{selection}
            SELECT count(*), count(verdict), count(*) FILTER ({misread}), count(*) FILTER (
                       {misread} AND EXISTS (SELECT 1 FROM findings f WHERE {touches("f", "t")}))
            FROM chosen t LEFT JOIN (FROM verdicts WHERE NOT bulk) USING (digest)
            WHERE {PRODUCTION}""",
        parameters,
    )
    return MixedTurns(*counts)


def packed_questions(database: Database) -> set[str]:
    """Return the ids of rubric questions sent out in packs, which colleagues may be answering."""
    return {id_ for (id_,) in database.rows("SELECT unnest(json_keys(scales)) FROM packs")}
