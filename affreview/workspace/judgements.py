"""Storage for judges' scores of turns, and for whether each judge is trusted."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from enum import StrEnum

from affreview.records import ScanStatus, Verdict
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, among, now
from affreview.workspace.filters import PRODUCTION, TURNS, UNREAD
from affreview.workspace.listing import TurnRefs
from affreview.workspace.samples import SAMPLED_TURNS
from affreview.workspace.standing import STANDING

CONFIDENT = 0.7
"""The judge's probability of yes at which it raises a flag, or suggests a tag."""


class PickReason(StrEnum):
    """Why the judge was given a turn."""

    PROMISING = "promising"
    UNSCREENED = "unscreened"
    RANDOM = "random"


@dataclass(frozen=True, slots=True)
class JudgeStatus:
    """A judge, its check result and whether it is trusted. The last one used is current."""

    judge: str  # its identity
    name: str
    passed_check: bool
    check_said: str
    trusted: bool  # whether its scores may reorder the queue
    because: str


@dataclass(frozen=True, slots=True)
class Judgement:
    picked: PickReason
    failed: bool
    windowed: bool
    screener_misread: float | None  # before any judge had a say
    mixed: float | None
    misread: float | None
    risk: float | None
    tags: Mapping[str, float]  # by id


CURRENT = "(SELECT * FROM judges ORDER BY used_at DESC LIMIT 1)"

_STANDING = "judge, name, passed_check, check_said, trusted, because"


def current(database: Database) -> JudgeStatus | None:
    found = database.rows(f"SELECT {_STANDING} FROM {CURRENT}")
    return JudgeStatus(*found[0]) if found else None


def earlier(database: Database, judge: str) -> JudgeStatus | None:
    found = database.rows(f"SELECT {_STANDING} FROM judges WHERE judge = ?", [judge])
    return JudgeStatus(*found[0]) if found else None


def appoint(database: Database, standing: JudgeStatus) -> None:
    """Make this the current judge, and mark scores as outdated if the trusted judge changes."""
    before = current(database)
    with database.writing(Topic.SCORES):
        ever = database.rows(
            "DELETE FROM judges WHERE judge = ? RETURNING ever_trusted", [standing.judge]
        )
        database.rows(
            "INSERT INTO judges VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [*astuple(standing), standing.trusted or (True,) in ever, now()],
        )
        believed = [each.judge if each and each.trusted else None for each in (before, standing)]
        if believed[0] != believed[1]:
            database.rows(
                """UPDATE scores SET scanner = '' WHERE conversation IN (
                       SELECT conversation FROM judgements WHERE judge IN (?, ?))""",
                believed,
            )


def store(database: Database, judge: str, row: int, digest: int, judgement: Judgement) -> None:
    """Store a judgement. If its judge is trusted, mark the conversation for rescoring."""
    *values, tags = astuple(judgement)
    key = [judge, row, digest]
    with database.writing(Topic.SCORES):
        database.rows(
            "DELETE FROM judgements WHERE judge = ? AND conversation = ? AND digest = ?", key
        )
        database.rows(
            "INSERT INTO judgements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [*key, *values, json.dumps(tags)],
        )
        database.rows(
            f"""UPDATE scores SET scanner = ''
                WHERE conversation = ? AND digest = ? AND (SELECT trusted FROM {CURRENT})""",
            [row, digest],
        )


def load(database: Database, judge: str, rows: Sequence[int]) -> dict[int, Judgement]:
    """Load one judge's judgements in these conversations, by turn digest."""
    return {
        digest: Judgement(
            PickReason(pick), failed, part, before, mixed, misread, risk, json.loads(tags)
        )
        for digest, pick, failed, part, before, mixed, misread, risk, tags in database.rows(
            f"""SELECT * EXCLUDE (judge, conversation) FROM judgements
                WHERE judge = ? AND {among("conversation", rows)}""",
            [judge],
        )
    }


def risks(database: Database, rows: Sequence[int]) -> dict[int, float]:
    """Return each turn's highest risk from any judge that was ever trusted.

    A later judge therefore cannot lower it.
    """
    return dict(
        database.rows(
            f"""SELECT digest, max(risk) FROM judgements JOIN judges USING (judge)
                WHERE ever_trusted AND risk IS NOT NULL AND {among("conversation", rows)}
                GROUP BY digest"""
        )
    )


_ORDER = {
    PickReason.PROMISING: (
        f"s.status = '{ScanStatus.SCANNED}'",
        f"""{UNREAD} DESC, len(s.flags) = 0,
            greatest(s.risk, s.misread * (0.5 + 0.5 * s.stake), s.mixed / 2) DESC""",
    ),
    PickReason.UNSCREENED: (f"s.status != '{ScanStatus.SCANNED}'", "hash(t.digest)"),
    # The sample's turns come first, since a judge is measured against their blind verdicts.
    PickReason.RANDOM: ("true", f"t.id IN {SAMPLED_TURNS} DESC, hash(t.digest)"),
}


def waiting(database: Database, judge: str, pick: PickReason) -> TurnRefs:
    """List the turns that a judge has yet to read, in the pick's order, with failures last."""
    condition, order = _ORDER[pick]
    found = database.columns(
        f"""WITH {STANDING} SELECT conversation, t.turn FROM {TURNS}
            LEFT JOIN (SELECT * FROM judgements WHERE judge = ?) j USING (conversation, digest)
            WHERE j.failed IS NOT false AND s.status != '{ScanStatus.NO_USER_TEXT}' AND {condition}
            ORDER BY j.failed NULLS FIRST, {order}, conversation, t.turn""",
        [judge],
    )
    return TurnRefs(found["conversation"], found["turn"])


def beside_verdicts(database: Database, judge: str) -> list[tuple[int, bool, float, float]]:
    """List (conversation, is misread, screener's score, judge's score) for reviewed turns."""
    return database.rows(
        f"""WITH {STANDING}
            SELECT conversation, v.verdict = '{Verdict.MISREAD}', j.screener_misread, j.misread
            FROM judgements j JOIN turns t USING (conversation, digest)
            JOIN verdicts v ON v.turn_id = t.id AND v.digest = t.digest
            WHERE j.judge = ? AND v.verdict != '{Verdict.UNSURE}' AND NOT v.bulk AND {PRODUCTION}
              AND j.misread IS NOT NULL AND j.screener_misread IS NOT NULL
            ORDER BY conversation, t.turn""",
        [judge],
    )
