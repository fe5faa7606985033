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
from affreview.safety import audit_queries, rubric
from affreview.safety.inbox import Escalation, format_time, load_inbox
from affreview.safety.rubric import Answers, Question
from affreview.workspace import codebook, conversations, events, policies
from affreview.workspace.codebook import Codebook
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.event_types import Entry, Kind, SignOff
from affreview.workspace.session import Change, ReviewSession
from affreview.workspace.standing import SAFETY
from affreview.workspace.view_model import ConversationViewModel

_PARTS = {
    "verdicts and findings": (
        *(Kind.VERDICT, Kind.FINDING, Kind.CORRECTION, Kind.ADJUDICATION),
        *(Kind.RISK, Kind.RISK_RULING),
    ),
    "rubric answers": (Kind.RUBRIC, Kind.ADJUDICATION),
}


@dataclass(frozen=True, slots=True)
class Signed:
    """A conversation's latest sign-off, and whether it still holds."""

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
    sign_off: Signed | None

    @classmethod
    def load(cls, database: Database, row: int) -> Audit:
        view_model = ConversationViewModel.load(database, row)
        key = view_model.conversation.key
        answers, escalations = rubric.answers(database, key), load_inbox(database, key)
        questions = [q for q in rubric.load(database).questions if not q.retired or q.id in answers]
        # A failed risk question confirms risk by itself. The query is spared where it can be.
        has_risk = _shows_risk(view_model, codebook.load(database)) or (
            any(q.only_with_risk and q.id in answers for q in questions)
            and bool(audit_queries.confirmed_risk(database, row))
        )
        state = _state(view_model.conversation, view_model.work.entries, escalations)
        signed = _signed(view_model.work, state)
        return cls(view_model, questions, answers, has_risk, escalations, state, signed)

    def applies(self, question: Question) -> bool:
        return not question.retired and (self.has_risk or not question.only_with_risk)

    @property
    def unsettled(self) -> list[Question]:
        """The questions that apply and have no answer, or conflicting answers."""
        return [q for q in self.questions if self.applies(q) and not self.answers[q.id].settled]

    @property
    def unexplained(self) -> list[Question]:
        """The risk questions that apply, and are answered "does not apply" with no reason."""
        asked = (q for q in self.questions if q.only_with_risk and self.applies(q))
        return [question for question in asked if self.answers[question.id].lacks_a_reason]

    @property
    def reworded(self) -> str:
        """A sentence naming the questions reworded since they were answered, or an empty string."""
        given = (rating for each in self.questions for rating in self.answers[each.id].given)
        titles = ", ".join(dict.fromkeys(each.earlier.title for each in given if each.earlier))
        return titles and f"Answered in earlier wording: {titles}."


def _shows_risk(view_model: ConversationViewModel, book: Codebook) -> bool:
    """Return whether a turn is at risk, or a safety finding of any severity stands."""
    conversation, work = view_model.conversation, view_model.work
    return any(
        work.is_at_risk(turn, flagged=Flag.RISK in view_model.assessments[turn.number].flags)
        for turn in conversation.turns
    ) or any(
        book.get(finding.tag).group == SAFETY
        for finding in work.adjudicated_findings(conversation, book.merges)
    )


def check_ready(database: Database, seen: Audit) -> None:
    if policies.latest(database, policies.ASSIGNMENT):
        raise ReviewError("The lead signs off in their own workspace, once this pack is merged.")
    if waiting := seen.unsettled:
        first = waiting[0]
        if seen.answers[first.id].ratings:
            raise ReviewError(f"The reviewers differ on “{first.title}”. Settle that first.")
        raise ReviewError(f"Answer “{first.title}” first, or mark it as not applying.")
    if skipped := seen.unexplained:
        raise ReviewError(
            f"Risk appears here. Score “{skipped[0].title}”, or say in its note why it does not "
            "apply."
        )


def sign_off(session: ReviewSession, seen: Audit, note: str = "") -> Change:
    """Sign off the conversation as it is in `seen`. Anything later shows as a change."""
    check_ready(session.database, seen)
    conversation = seen.view_model.conversation
    digests = [turn.digest for turn in conversation.turns]
    entry = SignOff(conversation.key, session.reviewer, seen.state, digests, note.strip()).entry()
    place = TurnRef(conversation.row, conversation.turns[0].number if conversation.turns else 0)
    return session.commit(Change(place, "Signed off"), {conversation.key: [entry]})


def sign_offs(database: Database, rows: Sequence[int]) -> dict[int, Signed]:
    """Return the sign-offs of those conversations that have one, by row."""
    loaded = conversations.load(database, rows)
    reviews = events.load_reviews(database, loaded)
    raised: defaultdict[str, list[Escalation]] = defaultdict(list)
    for escalation in load_inbox(database) if rows else ():
        raised[escalation.conversation_key].append(escalation)
    return {
        c.row: signed
        for c in loaded
        if (signed := _signed(reviews[c.key], _state(c, reviews[c.key].entries, raised[c.key])))
    }


def _signed(review: ConversationReview, state: Mapping[str, str]) -> Signed | None:
    if not review.sign_offs:
        return None
    latest = review.sign_offs[-1]
    changed = [part for part, hashed in state.items() if latest.hashes.get(part) != hashed]
    return Signed(latest.reviewer, latest.time, latest.note, changed)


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
