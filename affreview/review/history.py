"""Finding a turn again: among a reviewer's own decisions, or from a typed or pasted reference."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from affreview.masking.masker import Masker
from affreview.records import DEGRADATIONS, SEVERITIES, TurnRef
from affreview.wording import extent
from affreview.workspace import conversations
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.database import Database
from affreview.workspace.event_types import Kind, Noted
from affreview.workspace.session import ReviewSession


class RecordedDecision(NamedTuple):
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


def latest_decisions(database: Database, reviewer: str, limit: int) -> list[RecordedDecision]:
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
    return [
        RecordedDecision(time, Kind(kind), json.loads(body), *rest)
        for time, kind, body, *rest in rows
    ]


LONGEST = 2_000

_NAMES = {
    Kind.CORRECTION: "Corrected the emotions",
    Kind.RUBRIC: "Answered a rubric question",
    Kind.ADJUDICATION: "Settled a disagreement",
    Kind.RISK_RULING: "Settled a risk assessment",
    Kind.SIGN_OFF: "Signed off",
}


class Decision(NamedTuple):
    time: datetime
    place: TurnRef
    conversation: str
    where: str
    what: str
    fate: str


def of(session: ReviewSession, masker: Masker) -> list[Decision]:
    return [
        Decision(
            each.time,
            TurnRef(each.conversation, each.opening_turn if each.turn is None else each.turn),
            masker.pseudonym(each.label),
            extent(each.turn, each.last_turn),
            _what(each, session.codebook) + ", in bulk" * bool(each.body.get("bulk")),
            ("Taken back" if each.taken_back else "Changed") if each.superseded else "Unchanged",
        )
        for each in latest_decisions(session.database, session.reviewer, LONGEST)
    ]


def _what(recorded: RecordedDecision, codebook: Codebook) -> str:
    body = recorded.body
    if recorded.kind is Kind.FINDING:
        return f"{title(codebook.get(body['tag']))}, {SEVERITIES[body['severity']]}"
    if recorded.kind is Kind.VERDICT:
        lost = f", {DEGRADATIONS[body['degradation']]}" if body.get("degradation") else ""
        return f"{body['verdict'].replace('-', ' ').capitalize()}{lost}"
    if recorded.kind is Kind.RISK:
        return f"Assessed the risk: {body['level']}"
    if recorded.kind is Kind.ESCALATION:
        did = "Wrote a note on" if body["did"] == Noted.DID else body["did"].capitalize()
        return f"{did} an escalation"
    return _NAMES[recorded.kind]


# As `ConversationViewModel.cited` writes one, or as the queue shows it.
_REFERENCE = re.compile(
    r"(?:conversation )?(?P<name>.+?)(?:(?:,? turns?| ·) (?P<turn>\d{1,9})\b.*)?", re.IGNORECASE
)
_LONGEST = 1_000  # characters; what follows a pasted reference is the turn's text


def find_reference(database: Database, typed: str) -> list[TurnRef]:
    """Return a place in each conversation with that id. Several sources can use the same id."""
    typed = " ".join(typed[:_LONGEST].split())
    reference = _REFERENCE.fullmatch(typed)
    if not reference:
        return []
    for name, turn in ((typed, 1), (reference["name"], int(reference["turn"] or 1))):
        if rows := conversations.find_by_name(database, conversations.unmasked_id(database, name)):
            return conversations.nearest_turns(database, rows, turn)
    return []
