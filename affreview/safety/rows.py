"""The words of the lead's lists: a row of the inbox, and a conversation in a user's history."""

import json
from collections.abc import Iterable, Sequence

from affreview.masking.masker import Masker
from affreview.records import Conversation, Flag, Priority, Role, Turn
from affreview.safety.audit_queries import AuditRow
from affreview.safety.inbox import Escalation
from affreview.safety.rules import Basis
from affreview.wording import counted, duration
from affreview.workspace import conversations
from affreview.workspace.database import Database, among, now

_MARKS = {Priority.URGENT: "▲ Urgent", Priority.HIGH: "● High", Priority.NORMAL: "○ Normal"}
_QUOTED = 110  # characters


def load_quotes(database: Database, listed: Sequence[Escalation], masker: Masker) -> dict[str, str]:
    """Return the user's words in each escalation's gravest turn, by its id."""
    places = {each.id: each.place for each in listed if each.place}
    rows = [place.conversation for place in places.values()]
    loaded = {each.row: each for each in conversations.load(database, rows)}
    reasons: dict[int, str] = dict(
        database.rows(
            f"""SELECT digest, reasons FROM scores
                WHERE {among("conversation", rows)} AND list_contains(flags, '{Flag.RISK}')"""
        )
    )
    found = {}
    for id_, (row, number) in places.items():
        if (conversation := loaded.get(row)) and (turn := conversation.turn(number)):
            found[id_] = _quote(conversation, turn, reasons.get(turn.digest, "[]"), masker)
    return found


def _quote(conversation: Conversation, turn: Turn, reasons: str, masker: Masker) -> str:
    """Quote the turn from its start or, if it is long, from the words that were flagged."""
    masker = masker.within(conversation)
    masked = {message.id: masker.mask(message.text) for message in turn.said_by(Role.USER)}
    words = " ".join(each.text for each in masked.values())
    flagged = (
        s for each in json.loads(reasons) if each["flag"] == Flag.RISK for s in each["spans"]
    )
    span = next((span for span in flagged if span["message_id"] in masked), None)
    if span and len(words) > _QUOTED:
        message = masked[span["message_id"]]
        rest = message.text[message.span_shown(span["start"], span["end"])[0] :]
        words = rest if words.startswith(rest) else f"…{rest}"
    words = " ".join(words[: 10 * _QUOTED].split())
    return words[:_QUOTED] + "…" * (len(words) > _QUOTED)


def escalation_lines(escalation: Escalation, words: str, masker: Masker) -> list[str]:
    is_dated = escalation.written < escalation.raised
    age = duration((now() - escalation.written).total_seconds())
    when = f"{'Written' if is_dated else 'Raised'} {age} ago"
    return [
        _joined(_MARKS[escalation.priority], masker.pseudonym(escalation.label), escalation.owner),
        danger(escalation) or escalation.reasons[0],
        _joined(when, "overdue" * escalation.overdue),
        "" if escalation.overdue else state(escalation),
        words,
    ]


def danger(escalation: Escalation) -> str:
    """Say the kind of risk and whose word it is, or nothing if the escalation is not about risk."""
    kind = escalation.kind.words if escalation.kind else ""
    if escalation.confirmed:
        how = (c.text for c in escalation.causes if c.counts and c.basis is Basis.CONFIRMED_RISK)
        graded = f"{escalation.level} risk" if escalation.level else next(how, "risk").lower()
        return _joined(f"Confirmed: {graded}", kind)
    return kind and f"Flagged: {kind}"


def why_open(escalation: Escalation) -> str:
    """Say what keeps an escalation open after one of its turns was dismissed."""
    standing = [cause for cause in escalation.causes if cause.counts]
    if escalation.confirmed:
        return "it has confirmed risk"
    if others := [cause.text for cause in standing if cause.basis is not Basis.RISK_FLAG]:
        return others[0].lower()
    if standing:
        return f"turn {escalation.turn} is not assessed yet"
    if escalation.owner:
        return f"it is for {escalation.owner} to close"
    return "someone has taken it up, so close it by hand"


def state(escalation: Escalation) -> str:
    if closing := escalation.closing:
        return f"✓ {closing.reason if escalation.dismissed else closing.describe()}"
    left = (escalation.due - now()).total_seconds()
    return f"Overdue by {duration(-left)}" if left < 0 else f"Due in {duration(left)}"


def conversation_lines(found: AuditRow, cases: Iterable[Escalation], masker: Masker) -> list[str]:
    """Describe a conversation: its risk, its findings and its escalations."""
    began = f"{found.began:%Y-%m-%d}" if found.began else ""
    kinds = ", ".join(kind.words for kind in found.kinds)
    if found.confirmed:
        risk = _joined(f"▲ Confirmed: {found.level or 'ungraded'} risk", kinds)
    elif found.flagged:
        risk = _joined("▲ Flagged, not assessed", kinds)
    else:
        risk = "Assessed as no risk" * found.dismissed
    tags = ", ".join(name.replace("-", " ") for name in found.tags)
    return [
        masker.pseudonym(found.source_id or found.key),
        _joined(began, counted(found.turns, "turn")),
        risk,
        tags and f"{counted(found.findings, 'finding')}: {tags}",
        *(
            state(each) if each.closing else f"! Open, {each.priority} · {state(each)}"
            for each in cases
            if not each.dismissed
        ),
    ]


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))
