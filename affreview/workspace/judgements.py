"""Storage for judges' answers about turns, and for how much each judge counts."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

import msgspec

from affreview.records import Assessment, Flag, RiskKind, ScanStatus, Verdict
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, Row, among, now
from affreview.workspace.filters import PRODUCTION, RANK, TURNS, UNREAD
from affreview.workspace.listing import TurnRefs
from affreview.workspace.samples import SAMPLED_TURNS
from affreview.workspace.standing import STANDING

T = TypeVar("T")

NEXT_MESSAGE = "next"
"""In `Judgement.asked`: the conversation had already gone on past the turn."""


class PickReason(StrEnum):
    """Why the judge was given a turn."""

    RISK = "risk"
    UNSCREENED = "unscreened"
    STAKE = "stake"
    PROMISING = "promising"
    REVIEWED = "reviewed"
    RANDOM = "random"


class Weight(NamedTuple):
    """How a judge's answer on one flag moves the screener's score. Both are in log-odds."""

    gain: float  # the move for each unit of the answer
    neutral: float  # the answer that moves nothing
    typical: float  # the screener's mean score, from which a turn without one starts
    strong: bool  # its firm answer is enough to raise or clear the flag


@dataclass(frozen=True, slots=True)
class JudgeStatus:
    """A judge, its check result and how much it counts. The last one used is current."""

    judge: str  # its identity
    name: str
    passed_check: bool
    check_said: str
    trusted: bool  # whether its answers count at all
    because: str
    checked: Mapping[Flag, float] = field(default_factory=dict)  # its AUC in the quick check
    weights: Mapping[Flag, Weight] = field(default_factory=dict)  # for the flags that it counts on


@dataclass(frozen=True, slots=True)
class Judgement:
    """The judge's answers about a turn, beside the screener's scores before it had a say."""

    picked: PickReason
    failed: bool
    windowed: bool
    screener_misread: float | None
    mixed: float | None
    misread: float | None
    risk: float | None
    tags: Mapping[str, float]  # by id
    screener_mixed: float | None = None
    screener_flags: Sequence[Flag] = ()
    risk_kinds: Sequence[RiskKind] = ()
    reasons: Mapping[Flag, str] = field(default_factory=dict)
    asked: Sequence[str] = ()  # the keys of detectors' questions, and NEXT_MESSAGE


def screener_fields(screened: Assessment) -> dict[str, Any]:
    """Return the fields of a Judgement that keep what the screener said by itself."""
    return {  # rounded as stored scores are
        "screener_misread": screened.misread and round(screened.misread, 5),
        "screener_mixed": screened.mixed and round(screened.mixed, 5),
        "screener_flags": list(screened.flags),
    }


CURRENT = "(SELECT * FROM judges ORDER BY used_at DESC LIMIT 1)"

_STATUS = "judge, name, passed_check, check_said, trusted, because, checked, weights"
_JUDGEMENT = ", ".join(each.name for each in fields(Judgement))
_AS_JSON = ("checked", "weights", "tags", "reasons")


def _decoded(kind: type[T], columns: str, row: Row) -> T:
    named = zip(columns.split(", "), row, strict=True)
    values = {name: json.loads(value) if name in _AS_JSON else value for name, value in named}
    return msgspec.convert(values, kind)


def _encoded(record: JudgeStatus | Judgement) -> list[Any]:
    values = msgspec.to_builtins(record)
    return [json.dumps(value) if name in _AS_JSON else value for name, value in values.items()]


def current(database: Database) -> JudgeStatus | None:
    found = database.rows(f"SELECT {_STATUS} FROM {CURRENT}")
    return _decoded(JudgeStatus, _STATUS, found[0]) if found else None


def earlier(database: Database, judge: str) -> JudgeStatus | None:
    found = database.rows(f"SELECT {_STATUS} FROM judges WHERE judge = ?", [judge])
    return _decoded(JudgeStatus, _STATUS, found[0]) if found else None


def appoint(database: Database, status: JudgeStatus) -> None:
    """Make this the current judge, and mark scores as outdated if the weights change."""
    before = current(database)
    old, new = ((s.judge, s.weights) if s and s.weights else (None, {}) for s in (before, status))
    with database.writing(Topic.SCORES):
        ever = database.rows(
            "DELETE FROM judges WHERE judge = ? RETURNING ever_trusted", [status.judge]
        )
        values = [*_encoded(status), Flag.RISK in status.weights or (True,) in ever, now()]
        database.rows(
            f"INSERT INTO judges ({_STATUS}, ever_trusted, used_at) VALUES ({_marks(values)})",
            values,
        )
        if old != new:
            database.rows(
                """UPDATE scores SET scanner = '' WHERE conversation IN (
                       SELECT conversation FROM judgements WHERE judge IN (?, ?))""",
                [old[0], new[0]],
            )


def store(database: Database, judge: str, row: int, digest: int, judgement: Judgement) -> None:
    """Store a judgement. If its judge is trusted, mark the conversation for rescoring."""
    with database.writing(Topic.SCORES):
        replace(database, judge, row, digest, judgement)
        database.rows(
            f"""UPDATE scores SET scanner = ''
                WHERE conversation = ? AND digest = ? AND (SELECT trusted FROM {CURRENT})""",
            [row, digest],
        )


def replace(database: Database, judge: str, row: int, digest: int, judgement: Judgement) -> None:
    """Write a judgement in place of any earlier one. Call within a transaction."""
    key = [judge, row, digest]
    database.rows("DELETE FROM judgements WHERE judge = ? AND conversation = ? AND digest = ?", key)
    values = [*key, *_encoded(judgement)]
    database.rows(
        f"""INSERT INTO judgements (judge, conversation, digest, {_JUDGEMENT})
            VALUES ({_marks(values)})""",
        values,
    )


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def load(database: Database, judge: str, rows: Sequence[int]) -> dict[int, Judgement]:
    """Load one judge's judgements in these conversations, by turn digest."""
    found = database.rows(
        f"""SELECT digest, {_JUDGEMENT} FROM judgements
            WHERE judge = ? AND {among("conversation", rows)}""",
        [judge],
    )
    return {row[0]: _decoded(Judgement, _JUDGEMENT, row[1:]) for row in found}


def gravest(database: Database, rows: Sequence[int]) -> dict[int, Judgement]:
    """Return each turn's judgement of highest risk, from any judge that was ever trusted on risk.

    A later judge therefore cannot take back a risk flag.
    """
    found = database.rows(
        f"""SELECT digest, {_JUDGEMENT} FROM judgements
            SEMI JOIN (FROM judges WHERE ever_trusted) USING (judge)
            WHERE risk IS NOT NULL AND {among("conversation", rows)} ORDER BY risk, judge"""
    )
    return {row[0]: _decoded(Judgement, _JUDGEMENT, row[1:]) for row in found}


_SCANNED = f"s.status = '{ScanStatus.SCANNED}'"
_COUNTED_VERDICT = f"""
    v.digest = t.digest AND v.verdict != '{Verdict.UNSURE}' AND NOT v.bulk AND {PRODUCTION}"""

_PICKS = {
    PickReason.RISK: (f"list_contains(s.flags, '{Flag.RISK}')", f"{UNREAD} DESC, s.risk DESC"),
    PickReason.UNSCREENED: (f"NOT {_SCANNED}", "conversation DESC"),
    PickReason.STAKE: (f"{_SCANNED} AND {UNREAD}", "s.stake DESC"),
    PickReason.PROMISING: (
        f"{_SCANNED} AND {UNREAD}",
        f"len(s.flags) = 0, greatest({RANK[Flag.MISREAD]}, s.mixed / 4) DESC",
    ),
    PickReason.REVIEWED: (_COUNTED_VERDICT, "hash(t.digest)"),
    # The sample's turns come first, since Insights measures a judge on their blind verdicts.
    PickReason.RANDOM: ("true", f"t.id IN {SAMPLED_TURNS} DESC, hash(t.digest)"),
}

# A turn is read again for a detector's new question, and once the user has answered its reply.
_DUE = f"""(j.failed IS NOT false OR NOT list_has_all(j.asked, $questions::VARCHAR[])
            OR (NOT list_contains(j.asked, '{NEXT_MESSAGE}') AND t.turn < last_turn))
           AND s.status != '{ScanStatus.NO_USER_TEXT}'"""


def waiting(
    database: Database, judge: str, pick: PickReason, questions: Sequence[str], most: int
) -> TurnRefs:
    """List the turns that a judge has yet to read, in the pick's order, with failures last."""
    condition, order = _PICKS[pick]
    found = database.columns(
        f"""WITH {STANDING}, judged AS (
                SELECT conversation, digest, failed, asked FROM judgements WHERE judge = $judge),
            lengths AS (
                SELECT conversation, max(turn) AS last_turn
                FROM turns SEMI JOIN judged USING (conversation) GROUP BY ALL)
            SELECT conversation, t.turn FROM {TURNS}
            LEFT JOIN judged j USING (conversation, digest) LEFT JOIN lengths USING (conversation)
            WHERE {_DUE} AND {condition}
            ORDER BY j.failed NULLS FIRST, {order}, conversation, t.turn LIMIT {most:d}""",
        {"judge": judge, "questions": list(questions)},
    )
    return TurnRefs(found["conversation"], found["turn"])


class Spread(NamedTuple):
    """Of scores, in log-odds."""

    size: int
    mean: float
    deviation: float


EDGE = 1e-9
"""Scores are kept this far from 0 and 1, which have no log-odds."""


def spreads(database: Database, judge: str, flag: Flag) -> tuple[Spread, Spread]:
    """Return the spread of the screener's own scores for a flag, and that of a judge's answers."""
    judged = f"""(SELECT conversation, digest, {flag} AS answer, screener_{flag} AS own
                  FROM judgements WHERE judge = ?)"""
    screened = f"""(SELECT if(j.digest IS NULL, {flag}, own) AS score
                    FROM scores LEFT JOIN {judged} j USING (conversation, digest))"""

    def spread(table: str, column: str) -> Spread:
        [found] = database.rows(
            f"""SELECT count(*), coalesce(avg(x), 0), coalesce(stddev_pop(x), 0) FROM (
                    SELECT ln(greatest({column}, {EDGE}) / greatest(1 - {column}, {EDGE})) AS x
                    FROM {table} WHERE {column} IS NOT NULL)""",
            [judge],
        )
        return Spread(*found)

    return spread(screened, "score"), spread(judged, "answer")


def beside_verdicts(database: Database, judge: str) -> list[tuple[bool, float, float]]:
    """List (is misread, screener's score, judge's answer) for the reviewed turns that it read."""
    return database.rows(
        f"""WITH {STANDING}
            SELECT v.verdict = '{Verdict.MISREAD}', j.screener_misread, j.misread
            FROM judgements j JOIN turns t USING (conversation, digest)
            JOIN verdicts v ON v.turn_id = t.id
            WHERE j.judge = ? AND {_COUNTED_VERDICT}
              AND j.misread IS NOT NULL AND j.screener_misread IS NOT NULL
            ORDER BY conversation, t.turn""",
        [judge],
    )
