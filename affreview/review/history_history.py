"""A reviewer's decision history, worded for display."""

from datetime import datetime
from typing import NamedTuple

from affreview.masking.masker import Masker
from affreview.records import DEGRADATIONS, SEVERITIES, Place
from affreview.review import history
from affreview.review.history import Recorded
from affreview.wording import extent
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.event_types import Kind
from affreview.workspace.session import ReviewSession

LONGEST = 2_000

_NAMES = {
    Kind.CORRECTION: "Corrected the emotions",
    Kind.RUBRIC: "Answered a rubric question",
    Kind.ADJUDICATION: "Settled a disagreement",
    Kind.SIGN_OFF: "Signed off",
}


class Decision(NamedTuple):
    time: datetime
    place: Place
    conversation: str
    where: str
    what: str
    fate: str


def of(session: ReviewSession, masker: Masker) -> list[Decision]:
    return [
        Decision(
            each.time,
            Place(each.conversation, each.opening_turn if each.turn is None else each.turn),
            masker.pseudonym(each.label),
            extent(each.turn, each.last_turn),
            _what(each, session.codebook) + ", in bulk" * bool(each.body.get("bulk")),
            ("Taken back" if each.taken_back else "Changed") if each.superseded else "Stands",
        )
        for each in history.latest(session.database, session.reviewer, LONGEST)
    ]


def _what(recorded: Recorded, codebook: Codebook) -> str:
    body = recorded.body
    if recorded.kind is Kind.FINDING:
        return f"{title(codebook.get(body['tag']))}, {SEVERITIES[body['severity']]}"
    if recorded.kind is Kind.VERDICT:
        lost = f", {DEGRADATIONS[body['degradation']]}" if body.get("degradation") else ""
        return f"{body['verdict'].replace('-', ' ').capitalize()}{lost}"
    if recorded.kind is Kind.ESCALATION:
        return f"{body['did'].capitalize()} an escalation"
    return _NAMES[recorded.kind]
