"""Verdicts, findings and corrections, and how each is written as an event."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from affreview.emotions import FAMILY_OF
from affreview.errors import ReviewError
from affreview.records import Conversation, Span, Turn, Verdict
from affreview.workspace import events
from affreview.workspace.database import Database
from affreview.workspace.events import Entry, Kind


@dataclass(frozen=True, slots=True)
class Answer:
    """A reviewer's verdict on a turn."""

    turn_id: str
    turn_digest: int  # the turn as they read it
    reviewer: str
    verdict: Verdict
    degradation: int | None = None
    implied: bool = False  # it follows from their findings, and goes when those do

    def entry(self) -> Entry:
        body = {
            "verdict": self.verdict,
            "degradation": 0 if self.verdict is Verdict.FINE else self.degradation,
            "implied": self.implied,
            "turn_digest": self.turn_digest,
        }
        return Entry(Kind.VERDICT, self.turn_id, self.reviewer, body)


@dataclass(frozen=True, slots=True)
class Finding:
    tag: str  # its id
    severity: int
    reviewer: str
    turn_id: str | None = None  # None where it is about the whole conversation
    last_turn_id: str | None = None
    spans: Sequence[Span] = ()
    quotes: Sequence[str] = ()  # the words under each span
    note: str = ""
    needed: str = ""  # what the user needed
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def entry(self) -> Entry:
        body = {
            "tag": self.tag,
            "severity": self.severity,
            "turn_id": self.turn_id,
            "last_turn_id": self.last_turn_id,
            "spans": [span._asdict() for span in self.spans],
        }
        words = {"quotes": list(self.quotes), "note": self.note, "needed": self.needed}
        return Entry(Kind.FINDING, self.id, self.reviewer, body, words)

    def quoting(self, conversation: Conversation, spans: Sequence[Span]) -> Finding:
        """The finding with these words quoted too."""
        quoted = dict(zip(self.spans, self.quotes, strict=True))
        for span in spans:
            if (words := conversation.quote(span)) is None:
                raise ReviewError("The quoted words are not in this conversation.")
            quoted[span] = words
        return replace(self, spans=list(quoted), quotes=list(quoted.values()))

    def turns(self, conversation: Conversation) -> Sequence[Turn]:
        """The run of turns it is on; none where it is about the whole conversation."""
        if self.turn_id is None or self.last_turn_id is None:
            return []
        ids = [turn.id for turn in conversation.turns]
        return conversation.turns[ids.index(self.turn_id) : ids.index(self.last_turn_id) + 1]


@dataclass(frozen=True, slots=True)
class Correction:
    """What a reviewer says the user felt. It stands beside the screener's reading."""

    turn_id: str
    reviewer: str
    emotions: Sequence[str]
    stress: int

    def entry(self) -> Entry:
        families = {FAMILY_OF[emotion] for emotion in self.emotions if emotion in FAMILY_OF}
        body = {"emotions": list(self.emotions), "stress": self.stress, "mixed": len(families) > 1}
        return Entry(Kind.CORRECTION, self.turn_id, self.reviewer, body)


@dataclass(frozen=True)
class Work:
    """Everyone's work on one conversation as it stands, oldest first."""

    answers: list[Answer] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)

    def answer(self, turn: Turn, reviewer: str | None = None) -> Answer | None:
        """One reviewer's answer, or the latest of anyone's."""
        return self._latest.get((turn.id, reviewer))

    @cached_property
    def _latest(self) -> dict[tuple[str, str | None], Answer]:
        return {(a.turn_id, by): a for a in self.answers for by in (None, a.reviewer)}

    def verdict(self, turn: Turn) -> Verdict | None:
        """None while the turn is unread, or has changed since it was read."""
        answer = self.answer(turn)
        return answer.verdict if answer and answer.turn_digest == turn.digest else None

    def correction(self, turn: Turn) -> Correction | None:
        return next((c for c in reversed(self.corrections) if c.turn_id == turn.id), None)


def load(database: Database, conversation: Conversation) -> Work:
    """Findings on turns that went with a removed import are left out."""
    work = Work()
    present = {None, *(turn.id for turn in conversation.turns)}
    for entry in events.standing(database, conversation.key):
        body = dict(entry.body or {})
        if entry.kind is Kind.VERDICT:
            body["verdict"] = Verdict(body["verdict"])
            work.answers.append(Answer(turn_id=entry.subject, reviewer=entry.reviewer, **body))
        elif entry.kind is Kind.FINDING:
            if not {body["turn_id"], body["last_turn_id"]} <= present:
                continue
            body["spans"] = [Span(**span) for span in body["spans"]]
            body |= entry.words or {}
            work.findings.append(Finding(id=entry.subject, reviewer=entry.reviewer, **body))
        else:
            emotions, stress = body["emotions"], body["stress"]
            work.corrections.append(Correction(entry.subject, entry.reviewer, emotions, stress))
    return work


def extent(first: int | None, last: int | None) -> str:
    """Where a finding is, in words."""
    if first is None:
        return "whole conversation"
    return f"turn {first}" if first == last else f"turns {first}–{last}"
