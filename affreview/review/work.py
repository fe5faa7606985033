"""Verdicts, findings, corrections and rulings, and how each is written as an event."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from affreview.emotions import FAMILY_OF
from affreview.errors import ReviewError
from affreview.records import Conversation, Span, Turn, Verdict
from affreview.review.codebook import Codebook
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
    bulk: bool = False  # those were given to a whole group at once, so it counts in no rate
    adjudicated: bool = False
    blind: bool = field(default=False, compare=False)
    # When it was given, or when the turn went into the pack that it was given in.
    read_at: datetime = field(default=datetime.min, compare=False)

    def entry(self) -> Entry:
        body = {
            "verdict": self.verdict,
            "degradation": 0 if self.verdict is Verdict.FINE else self.degradation,
            "implied": self.implied,
            "turn_digest": self.turn_digest,
            "bulk": self.bulk,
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
    bulk: bool = False  # it was given to a whole group at once, so it counts in no rate

    def entry(self) -> Entry:
        body = {
            "tag": self.tag,
            "severity": self.severity,
            "turn_id": self.turn_id,
            "last_turn_id": self.last_turn_id,
            "spans": [span._asdict() for span in self.spans],
            "bulk": self.bulk,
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

    def rests_on(self, conversation: Conversation) -> list[Turn]:
        """The turns whose words it may repeat: those it is about, and any others that it quotes."""
        about = {turn.id for turn in self.turns(conversation) or conversation.turns}
        quoted = {span.message_id for span in self.spans}
        return [
            turn
            for turn in conversation.turns
            if turn.id in about or any(message.id in quoted for message in turn.messages)
        ]

    def on(self, conversation: Conversation) -> list[str]:
        """The ids of its turns, or else the conversation's key."""
        return [turn.id for turn in self.turns(conversation)] or [conversation.key]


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


@dataclass(frozen=True, slots=True)
class Ruling:
    """An adjudicated answer: on a turn, on a whole conversation's tags or on a rubric question."""

    subject: str
    reviewer: str
    verdict: Verdict | None = None
    degradation: int | None = None
    turn_digest: int | None = None
    tags: Mapping[str, int] = field(default_factory=dict)  # the severity of each that applies
    score: int | None = None
    seen: Mapping[str, Any] = field(default_factory=dict)  # what each reviewer held at the time
    blind: bool = False  # one of those answers was, so a rate may still count the turn
    note: str = ""
    time: datetime = field(default=datetime.min, compare=False)

    def entry(self) -> Entry:
        body = {
            "verdict": self.verdict,
            "degradation": self.degradation,
            "turn_digest": self.turn_digest,
            "tags": dict(self.tags),
            "score": self.score,
            "seen": dict(self.seen),
            "blind": self.blind,
        }
        words = {"note": self.note} if self.note else None
        return Entry(Kind.ADJUDICATION, self.subject, self.reviewer, body, words)

    def severities(self, codebook: Codebook) -> dict[str, int]:
        """`tags`, under the tags that they have since been merged into."""
        mildest_first = sorted(self.tags.items(), key=lambda each: each[1])
        return {codebook.get(tag).id: severity for tag, severity in mildest_first}


@dataclass(frozen=True)
class Work:
    """Everyone's work on one conversation as it stands, oldest first.

    `workspace.standing` applies the same rules to the whole workspace.
    """

    answers: list[Answer] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # as given, whatever has been ruled
    corrections: list[Correction] = field(default_factory=list)
    rulings: list[Ruling] = field(default_factory=list)

    def answer(self, turn: Turn, reviewer: str | None = None) -> Answer | None:
        """One reviewer's own answer, or else the adjudicated one, or else the latest."""
        return self._prevailing.get((turn.id, reviewer))

    @cached_property
    def _prevailing(self) -> dict[tuple[str, str | None], Answer]:
        ranked = sorted(self.answers, key=lambda answer: (not answer.bulk, answer.read_at))
        found = {(a.turn_id, by): a for a in ranked for by in (None, a.reviewer)}
        for ruling in self._rulings.values():
            if ruling.verdict and ruling.turn_digest is not None and not self._has_lapsed(ruling):
                ruled = ruling.turn_digest, ruling.reviewer, ruling.verdict, ruling.degradation
                found[ruling.subject, None] = Answer(ruling.subject, *ruled, adjudicated=True)
        return found

    def _has_lapsed(self, ruling: Ruling) -> bool:
        """Whether someone has answered a newer wording of its turn."""
        later = (a for a in self.answers if a.turn_id == ruling.subject and a.read_at > ruling.time)
        return any(answer.turn_digest != ruling.turn_digest for answer in later)

    def verdict(self, turn: Turn) -> Verdict | None:
        """None while the turn is unread, or has changed since it was read."""
        answer = self.answer(turn)
        return answer.verdict if answer and answer.turn_digest == turn.digest else None

    def correction(self, turn: Turn) -> Correction | None:
        return next((c for c in reversed(self.corrections) if c.turn_id == turn.id), None)

    def ruling(self, subject: str) -> Ruling | None:
        return self._rulings.get(subject)

    @cached_property
    def _rulings(self) -> dict[str, Ruling]:
        return {ruling.subject: ruling for ruling in self.rulings}

    def rejects(self, finding: Finding, conversation: Conversation, codebook: Codebook) -> bool:
        """Whether adjudication has left nothing of a finding."""
        return self._as_ruled(finding, conversation, codebook) is None

    def adjudicated_findings(self, conversation: Conversation, codebook: Codebook) -> list[Finding]:
        """The findings that adjudication has left, and then the tags that it added."""
        ruled = (self._as_ruled(finding, conversation, codebook) for finding in self.findings)
        found = [finding for finding in ruled if finding]
        given = {(at, codebook.get(f.tag).id) for f in self.findings for at in f.on(conversation)}
        for at in (conversation.key, *(turn.id for turn in conversation.turns)):
            if ruling := self.ruling(at):
                turn_id, note = None if at == conversation.key else at, ruling.note
                found += [
                    Finding(
                        tag, harm, ruling.reviewer, turn_id, turn_id, note=note, id=f"{at}/{tag}"
                    )
                    for tag, harm in ruling.severities(codebook).items()
                    if (at, tag) not in given
                ]
        return found

    def _as_ruled(
        self, finding: Finding, conversation: Conversation, codebook: Codebook
    ) -> Finding | None:
        """Cut down to the turns that no ruling has taken its tag from."""
        tag, subjects = codebook.get(finding.tag).id, finding.on(conversation)
        ruled = {at: r.severities(codebook).get(tag) for at in subjects if (r := self.ruling(at))}
        if not (kept := [at for at in subjects if ruled.get(at, finding.severity)]):
            return None
        if severities := [severity for severity in ruled.values() if severity]:
            finding = replace(finding, severity=max(severities), bulk=False)
        return (
            replace(finding, turn_id=kept[0], last_turn_id=kept[-1]) if finding.turn_id else finding
        )

    def only(self, reviewer: str) -> Work:
        return Work(
            [answer for answer in self.answers if answer.reviewer == reviewer],
            [finding for finding in self.findings if finding.reviewer == reviewer],
            [correction for correction in self.corrections if correction.reviewer == reviewer],
        )

    def blind_for(self, reviewer: str) -> Work:
        """All that someone who reviews blind may see: their own work, without bulk tags."""
        theirs = self.only(reviewer)
        answers = [answer for answer in theirs.answers if not answer.bulk]
        return replace(theirs, answers=answers, findings=[f for f in theirs.findings if not f.bulk])


def load(database: Database, conversation: Conversation) -> Work:
    return gathered(conversation, events.standing(database, conversation.key))


def gathered(conversation: Conversation, entries: Iterable[Entry]) -> Work:
    """Findings on turns that went with a removed import are left out."""
    work = Work()
    present = {None, *(turn.id for turn in conversation.turns)}
    for entry in entries:
        body, time = dict(entry.body or {}), entry.time or datetime.min
        if body.get("verdict"):
            body["verdict"] = Verdict(body["verdict"])
        if entry.kind is Kind.VERDICT:
            body["read_at"] = datetime.fromisoformat(body.pop("as_of")) if "as_of" in body else time
            body["blind"] = entry.flags_visible is False
            work.answers.append(Answer(turn_id=entry.subject, reviewer=entry.reviewer, **body))
        elif entry.kind is Kind.FINDING:
            if not {body["turn_id"], body["last_turn_id"]} <= present:
                continue
            body["spans"] = [Span(**span) for span in body["spans"]]
            body |= entry.words or {}
            work.findings.append(Finding(id=entry.subject, reviewer=entry.reviewer, **body))
        elif entry.kind is Kind.CORRECTION:
            emotions, stress = body["emotions"], body["stress"]
            work.corrections.append(Correction(entry.subject, entry.reviewer, emotions, stress))
        elif entry.kind is Kind.ADJUDICATION:
            body |= entry.words or {}
            work.rulings.append(Ruling(entry.subject, entry.reviewer, time=time, **body))
    return work


def extent(first: int | None, last: int | None) -> str:
    """Where a finding is, in words."""
    if first is None:
        return "whole conversation"
    return f"turn {first}" if first == last else f"turns {first}–{last}"
