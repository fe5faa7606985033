"""Storage for the screener's raw outputs ("readings") and the turn scores computed from them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from affreview.records import (
    Assessment,
    Conversation,
    Flag,
    Phrase,
    Reason,
    RiskKind,
    ScanStatus,
    Span,
)
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, Row, among

if TYPE_CHECKING:
    import numpy as np

Packed = tuple[bytes, bytes]
"""A reading's outputs and its sentence vector."""

_SAFETY = ("asked_about_safety", "gave_resource", "hopelessness_unexplored")

NOT_SCANNED = Assessment(ScanStatus.NOT_SCANNED)


def pending(database: Database, scanner: str) -> np.ndarray:
    """Return (conversation, turn count) rows for the conversations this scanner has not
    finished.
    """
    import numpy as np

    columns = database.columns(
        """SELECT t.conversation, count(*) FROM turns t
           LEFT JOIN (SELECT conversation, digest FROM scores WHERE scanner = ? AND status != ?) s
               USING (conversation, digest)
           GROUP BY ALL HAVING count(s.digest) < count(*) ORDER BY 1""",
        [scanner, ScanStatus.FAILED.value],
    )
    return np.column_stack(list(columns.values()))  # a sixth of the size of a list of pairs


def readings(database: Database, model: str, inputs: Sequence[int]) -> dict[int, bytes]:
    """Return the stored outputs for those of `inputs` that the model has read before."""
    # Finding the rows first keeps DuckDB from reading every stored output to filter them.
    rows = database.rows(
        f"SELECT rowid FROM readings WHERE {among('input', inputs)} AND model = ?", [model]
    )
    wanted = among("rowid", [row for (row,) in rows])
    return dict(database.rows(f"SELECT input, outputs FROM readings WHERE {wanted}"))


def store_readings(database: Database, model: str, found: Mapping[int, Packed]) -> None:
    with database.writing():
        database.append("readings", [(key, model, *packed) for key, packed in found.items()])


def store(
    database: Database, scanner: str, assessed: Sequence[tuple[Conversation, Sequence[Assessment]]]
) -> None:
    """Replace the scores of whole conversations."""
    rows = [
        (conversation.row, turn.digest, scanner, *_values(assessment))
        for conversation, assessments in assessed
        for turn, assessment in zip(conversation.turns, assessments, strict=True)
    ]
    replaced = among("conversation", [conversation.row for conversation, _ in assessed])
    with database.writing(Topic.SCORES):
        database.rows(f"DELETE FROM scores WHERE {replaced}")
        database.append("scores", rows)


def _values(found: Assessment) -> Row:
    def rounded(score: float | None) -> float | None:
        return None if score is None else round(float(score), 5)

    reasons = [
        {
            "flag": r.flag,
            "signal": r.signal,
            "text": r.text,
            "spans": [s._asdict() for s in r.spans],
        }
        for r in found.reasons
    ]
    return (
        found.status.value,
        *map(rounded, (found.mixed, found.misread, found.risk)),
        found.stress,
        *map(rounded, (found.distress, found.stake)),
        [flag.value for flag in found.flags],
        list(found.feelings),
        [(name, rounded(score)) for name, score in found.emotions.items()]
        if found.emotions
        else None,
        json.dumps(reasons),
        json.dumps([(*phrase.span, phrase.emotion) for phrase in found.phrases]),
        *(getattr(found, name) for name in _SAFETY),
        [kind.value for kind in found.risk_kinds],
        found.risk_likely,
    )


def load(database: Database, conversation: Conversation) -> dict[int, Assessment]:
    """Load a conversation's assessments, by turn number."""
    stored = {
        row[0]: _assessment(row[1:])
        for row in database.rows(
            "SELECT * EXCLUDE (conversation, scanner) FROM scores WHERE conversation = ?",
            [conversation.row],
        )
    }
    return {turn.number: stored.get(turn.digest, NOT_SCANNED) for turn in conversation.turns}


def _assessment(row: Row) -> Assessment:
    status, mixed, misread, risk, stress, distress, stake, flags, feelings, emotions = row[:10]
    reasons, phrases = map(json.loads, row[10:12])
    return Assessment(
        status=ScanStatus(status),
        emotions=emotions,
        feelings=feelings,
        mixed=mixed,
        misread=misread,
        risk=risk,
        stress=stress,
        distress=distress,
        stake=stake,
        flags=[Flag(flag) for flag in flags],
        reasons=[
            Reason(Flag(r["flag"]), r["signal"], r["text"], [Span(**span) for span in r["spans"]])
            for r in reasons
        ],
        phrases=[Phrase(Span(*span), emotion) for *span, emotion in phrases],
        **dict(zip(_SAFETY, row[12:15], strict=True)),
        risk_kinds=[RiskKind(kind) for kind in row[15] or ()],
        risk_likely=bool(row[16]),
    )
