"""The audit of one conversation, and the lead's sign-off on it."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from affreview.errors import ReviewError
from affreview.records import Conversation, Flag, TurnRef
from affreview.safety import rubric
from affreview.safety.escalations import Escalation, format_time, load_inbox
from affreview.safety.rubric import Answers, Question
from affreview.workspace import codebook, conversations, events, policies
from affreview.workspace.database import Database
from affreview.workspace.event_types import Entry, Kind
from affreview.workspace.session import Change, ReviewSession
from affreview.workspace.view_model import ConversationViewModel

_SAFETY = "Safety"  # the codebook's group whose findings show that risk appeared
_PARTS = {
    "verdicts and findings": (
        *(Kind.VERDICT, Kind.FINDING, Kind.CORRECTION, Kind.ADJUDICATION),
        *(Kind.RISK, Kind.RISK_RULING),
    ),
    "rubric answers": (Kind.RUBRIC, Kind.ADJUDICATION),
}


@dataclass(frozen=True, slots=True)
class SignOff:
    reviewer: str
    time: datetime
    note: str
    changed: Sequence[str]  # the parts that are no longer as they were signed

    def sentence(self) -> str:
        signed = f"Signed off by {self.reviewer}, {format_time(self.time)}."
        return f"{signed} Changed since: {', '.join(self.changed)}." if self.changed else signed


@dataclass(frozen=True)
class Audit:
    view_model: ConversationViewModel
    questions: Sequence[Question]  # those in use, and any others that were answered
    answers: defaultdict[str, Answers]
    has_risk: bool
    escalations: Sequence[Escalation]
    state: Mapping[str, str]  # a hash of each part that a sign-off vouches for
    sign_off: SignOff | None

    @classmethod
    def load(cls, database: Database, row: int) -> Audit:
        view_model = ConversationViewModel.load(database, row)
        key = view_model.conversation.key
        entries = view_model.work.entries
        answers, escalations = rubric.answers(database, key), load_inbox(database, key)
        questions = [q for q in rubric.load(database).questions if not q.retired or q.id in answers]
        book = codebook.load(database)
        has_risk = any(
            Flag.RISK in found.flags for found in view_model.assessments.values()
        ) or any(book.get(finding.tag).group == _SAFETY for finding in view_model.work.findings)
        state = _state(view_model.conversation, entries, escalations)
        return cls(
            view_model, questions, answers, has_risk, escalations, state, _signed(entries, state)
        )

    def applies(self, question: Question) -> bool:
        return not question.retired and (self.has_risk or not question.only_with_risk)

    @property
    def unsettled(self) -> list[Question]:
        """The questions that apply and have no answer, or conflicting answers."""
        return [q for q in self.questions if self.applies(q) and not self.answers[q.id].settled]

    @property
    def reworded(self) -> str:
        """A sentence naming the questions reworded since they were answered, or an empty string."""
        given = (rating for each in self.questions for rating in self.answers[each.id].given)
        titles = ", ".join(dict.fromkeys(each.earlier.title for each in given if each.earlier))
        return titles and f"Answered in earlier wording: {titles}."


def check_ready(database: Database, seen: Audit) -> None:
    if policies.latest(database, policies.ASSIGNMENT):
        raise ReviewError("The lead signs off in their own workspace, once this pack is merged.")
    if waiting := seen.unsettled:
        first = waiting[0]
        if seen.answers[first.id].ratings:
            raise ReviewError(f"The reviewers differ on “{first.title}”. Settle that first.")
        raise ReviewError(f"Answer “{first.title}” first, or mark it as not applying.")


def sign_off(session: ReviewSession, seen: Audit, note: str = "") -> Change:
    """Sign off the conversation as it is in `seen`. Anything later shows as a change."""
    check_ready(session.database, seen)
    conversation = seen.view_model.conversation
    words = {"note": note.strip()} if note.strip() else None
    body = {**seen.state, "turn_digests": [turn.digest for turn in conversation.turns]}
    entry = Entry(Kind.SIGN_OFF, conversation.key, session.reviewer, body, words)
    place = TurnRef(conversation.row, conversation.turns[0].number if conversation.turns else 0)
    return session.commit(Change(place, "Signed off"), {conversation.key: [entry]})


def sign_offs(database: Database, rows: Sequence[int]) -> dict[int, SignOff]:
    """Return the sign-offs of those conversations that have one, by row."""
    loaded = conversations.load(database, rows)
    entries = {key: each.entries for key, each in events.load_reviews(database, loaded).items()}
    raised: defaultdict[str, list[Escalation]] = defaultdict(list)
    for escalation in load_inbox(database) if rows else ():
        raised[escalation.conversation_key].append(escalation)
    return {
        c.row: signed
        for c in loaded
        if (signed := _signed(entries[c.key], _state(c, entries[c.key], raised[c.key])))
    }


def _signed(entries: Sequence[Entry], state: Mapping[str, str]) -> SignOff | None:
    entry = next((entry for entry in reversed(entries) if entry.kind is Kind.SIGN_OFF), None)
    if not (entry and entry.body):
        return None
    changed = [part for part, hashed in state.items() if entry.body.get(part) != hashed]
    return SignOff(entry.reviewer, entry.time, (entry.words or {}).get("note", ""), changed)


def _state(
    conversation: Conversation, entries: Sequence[Entry], escalations: Sequence[Escalation]
) -> dict[str, str]:
    """Hash each part that a sign-off covers, by content, so that an undone change is none."""
    key = conversation.key
    work = {
        part: _hashed(
            (entry.chain, entry.body, entry.words)
            for entry in entries
            if entry.kind in kinds and entry.subject.startswith(f"{key}/") == (Kind.RUBRIC in kinds)
        )
        for part, kinds in _PARTS.items()
    }
    return {
        "messages": _hashed(enumerate(message.id for message in conversation.messages)),
        **work,
        "escalations": _hashed(each.fingerprint for each in escalations),
    }


def _hashed(items: Iterable[object]) -> str:
    lines = sorted(json.dumps(item, sort_keys=True, default=str) for item in items)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:32]
