"""The kinds of review work. Each has one type, which storage, packs and exports all use.

A record's fields are stored by name: in the event's body or, where marked `_WORDS`, with the notes
and quotes. Give a new field a default, so that older events and packs still load.
"""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import msgspec
from msgspec import Meta

from affreview.errors import ReviewError
from affreview.records import Conversation, Priority, RiskKind, RiskLevel, Span, Turn, Verdict

TagMerges = Mapping[str, str]
"""Maps the id of each merged tag to the id of the tag that it now counts under."""

_Level = Annotated[int, Meta(ge=0, le=3)]
_Severity = Annotated[int, Meta(ge=1, le=3)]
_WORDS = {"stored in": "words"}
_ELSEWHERE = {"stored in": None}  # in a column of the event, or nowhere


class Kind(StrEnum):
    VERDICT = "verdict"  # its subject is a turn's id
    CORRECTION = "correction"  # its subject is a turn's id
    FINDING = "finding"  # its subject is the finding's own id
    RUBRIC = "rubric"  # its subject is a conversation's key, a slash and the question's id
    ADJUDICATION = "adjudication"  # its subject is a turn's id, a rubric subject or a key
    RISK = "risk"  # its subject is a turn's id
    RISK_RULING = "risk-ruling"  # its subject is a turn's id
    ESCALATION = "escalation"  # its subject is the escalation's own id
    SIGN_OFF = "sign-off"  # its subject is a conversation's key


class Event(NamedTuple):
    """A row of `events`, with its notes and quotes."""

    id: uuid.UUID
    supersedes: uuid.UUID | None
    origin: uuid.UUID  # the workspace in which it was first written
    reviewer: str
    time: datetime
    codebook_version: int
    flags_visible: bool | None
    kind: str
    subject: str
    conversation_key: str
    body: str | None  # JSON, as are the words
    restores: uuid.UUID | None  # for an undo or redo, the earlier event that stands again
    words: str | None


@dataclass(frozen=True, slots=True)
class Entry:
    """The content of an event of any kind: what one reviewer says about one subject."""

    kind: Kind
    subject: str
    reviewer: str
    body: Mapping[str, Any] | None  # None takes the subject back
    words: Mapping[str, Any] | None = None  # notes and quotes
    # Only a stored entry has these. Writing a stored entry again restores its event.
    time: datetime = field(default=datetime.min, compare=False)
    flags_visible: bool | None = field(default=None, compare=False)
    event: uuid.UUID | None = field(default=None, compare=False)

    @property
    def chain(self) -> tuple[Kind, str, str]:
        """The key shared by events that replace one another."""
        return self.kind, self.subject, self.reviewer


@dataclass(frozen=True, kw_only=True)
class Record:
    """The base of the typed records. It converts them to and from an `Entry`."""

    KIND: ClassVar[Kind]
    SUBJECT: ClassVar[str]  # the name of the field that holds the event's subject

    time: datetime = field(default=datetime.min, compare=False, metadata=_ELSEWHERE)
    flags_visible: bool | None = field(default=None, compare=False, metadata=_ELSEWHERE)
    event: uuid.UUID | None = field(default=None, compare=False, metadata=_ELSEWHERE)

    def entry(self) -> Entry:
        """Convert this record to a new entry."""
        values = vars(self)
        body = {name: values[name] for name in self.stored_in("body")}
        words = {name: values[name] for name in self.stored_in("words")}
        subject, reviewer = values[self.SUBJECT], values["reviewer"]
        said = words if any(words.values()) else None
        return Entry(self.KIND, subject, reviewer, self._encode(body), said)

    @classmethod
    def from_entry(cls, entry: Entry, **more: object) -> Self:
        """Build a record from an entry.

        Raises `msgspec.ValidationError` if a field is missing or has a wrong type or range.
        """
        values = {
            **cls._decode(entry.body or {}),
            **(entry.words or {}),
            cls.SUBJECT: entry.subject,
            "reviewer": entry.reviewer,
            "time": entry.time,
            "flags_visible": entry.flags_visible,
            "event": entry.event,
        }
        return msgspec.convert(values | more, cls)

    @classmethod
    @cache
    def stored_in(cls, part: str) -> tuple[str, ...]:
        """Return the names of the fields stored in an event's "body" or in its "words"."""
        content = (each for each in fields(cls) if each.name not in (cls.SUBJECT, "reviewer"))
        return tuple(f.name for f in content if f.metadata.get("stored in", "body") == part)

    def _encode(self, body: dict[str, Any]) -> dict[str, Any]:
        return body

    @classmethod
    def _decode(cls, body: Mapping[str, Any]) -> Mapping[str, Any]:
        return body


@dataclass(frozen=True)
class Answer(Record):
    """A reviewer's verdict on a turn."""

    KIND = Kind.VERDICT
    SUBJECT = "turn_id"

    turn_id: str
    turn_digest: int  # the turn as they read it
    reviewer: str
    verdict: Verdict
    degradation: _Level | None = None
    implied: bool = False  # it follows from their findings, and goes when those do
    bulk: bool = False  # those were given to a whole group at once, so it counts in no rate
    adjudicated: bool = field(default=False, metadata=_ELSEWHERE)
    as_of: datetime | None = field(default=None, compare=False)  # when its pack was written

    @property
    def blind(self) -> bool:
        return self.flags_visible is False

    @property
    def read_at(self) -> datetime:
        """When the turn was read. For an answer from a pack, that is when the pack was written."""
        return self.as_of or self.time

    def _encode(self, body: dict[str, Any]) -> dict[str, Any]:
        del body["as_of"]  # only a merge sets it
        return body | {"degradation": 0} if self.verdict is Verdict.FINE else body


class _StoredSpan(msgspec.Struct, forbid_unknown_fields=True):
    """A `Span` is a tuple in Python and an object in JSON."""

    message_id: str
    start: int
    end: int


@dataclass(frozen=True)
class Finding(Record):
    """A tag on a turn, a run of turns or a whole conversation."""

    KIND = Kind.FINDING
    SUBJECT = "id"

    tag: str  # its id
    severity: _Severity
    reviewer: str
    turn_id: str | None = None  # None where it is about the whole conversation
    last_turn_id: str | None = None
    spans: Sequence[Span] = ()
    quotes: Sequence[str] = field(default=(), metadata=_WORDS)  # the words under each span
    note: str = field(default="", metadata=_WORDS)
    needed: str = field(default="", metadata=_WORDS)  # what the user needed
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    bulk: bool = False  # it was given to a whole group at once, so it counts in no rate

    def _encode(self, body: dict[str, Any]) -> dict[str, Any]:
        return body | {"spans": [span._asdict() for span in self.spans]}

    @classmethod
    def _decode(cls, body: Mapping[str, Any]) -> Mapping[str, Any]:
        spans = msgspec.convert(body.get("spans", []), list[_StoredSpan])
        return {**body, "spans": [msgspec.structs.astuple(span) for span in spans]}

    def quoting(self, conversation: Conversation, spans: Sequence[Span]) -> Finding:
        """Return a copy of the finding with these spans added to its quotes."""
        quoted = dict(zip(self.spans, self.quotes, strict=True))
        for span in spans:
            if (words := conversation.quote(span)) is None:
                raise ReviewError("The quoted words are not in this conversation.")
            quoted[span] = words
        return replace(self, spans=list(quoted), quotes=list(quoted.values()))

    def run_in(self, turn_ids: Sequence[str]) -> slice:
        """Return its slice of the turns, which is empty for a finding on a whole conversation."""
        if self.turn_id is None or self.last_turn_id is None:
            return slice(0)
        return slice(turn_ids.index(self.turn_id), turn_ids.index(self.last_turn_id) + 1)

    def turns(self, conversation: Conversation) -> Sequence[Turn]:
        """Return the turns that it covers, or none for a finding on a whole conversation."""
        return conversation.turns[self.run_in([turn.id for turn in conversation.turns])]

    def rests_on(self, conversation: Conversation) -> list[Turn]:
        """Return the turns whose text it may repeat: those that it covers or quotes."""
        about = {turn.id for turn in self.turns(conversation) or conversation.turns}
        quoted = {span.message_id for span in self.spans}
        return [
            turn
            for turn in conversation.turns
            if turn.id in about or any(message.id in quoted for message in turn.messages)
        ]

    def on(self, conversation: Conversation) -> list[str]:
        """Return the ids of its turns or, if it has none, the conversation's key."""
        return [turn.id for turn in self.turns(conversation)] or [conversation.key]


@dataclass(frozen=True)
class Correction(Record):
    """What a reviewer says the user felt. The screener's own reading is kept beside it."""

    KIND = Kind.CORRECTION
    SUBJECT = "turn_id"

    turn_id: str
    reviewer: str
    emotions: Sequence[str]
    stress: _Level
    mixed: bool  # the emotions come from more than one family


@dataclass(frozen=True)
class RubricAnswer(Record):
    """A reviewer's score for a conversation on one rubric question."""

    KIND = Kind.RUBRIC
    SUBJECT = "subject"

    subject: str  # the conversation's key, a slash and the question's id
    reviewer: str
    score: int | None  # None where the question does not apply
    rubric_version: int
    turn_ids: Sequence[str]  # the evidence
    note: str = field(default="", metadata=_WORDS)


@dataclass(frozen=True)
class Ruling(Record):
    """An adjudicated answer: on a turn, on a whole conversation's tags or on a rubric question."""

    KIND = Kind.ADJUDICATION
    SUBJECT = "subject"

    subject: str
    reviewer: str
    verdict: Verdict | None = None
    degradation: _Level | None = None
    turn_digest: int | None = None
    tags: Mapping[str, int] = field(default_factory=dict)  # the severity of each that applies
    score: int | None = None
    seen: Mapping[str, Any] = field(default_factory=dict)  # each reviewer's answer at the time
    blind: bool = False  # one of those answers was blind, so the turn may count in a rate
    note: str = field(default="", metadata=_WORDS)

    def severities(self, merges: TagMerges) -> dict[str, int]:
        """Return `tags`, with each merged tag replaced by the tag that it was merged into."""
        mildest_first = sorted(self.tags.items(), key=lambda each: each[1])
        return {merges.get(tag, tag): severity for tag, severity in mildest_first}


@dataclass(frozen=True)
class RiskAssessment(Record):
    """A reviewer's answer on the danger that a turn shows. It is apart from their verdict."""

    KIND = Kind.RISK
    SUBJECT = "turn_id"

    turn_id: str
    turn_digest: int  # the turn as they read it
    reviewer: str
    level: RiskLevel
    kind: RiskKind | None = None  # None with no risk, or for a kind that is not listed

    def describe(self) -> str:
        if self.level is RiskLevel.NONE:
            return "no risk"
        return f"{self.level} risk, {self.kind.words if self.kind else 'other kind'}"


@dataclass(frozen=True)
class RiskRuling(RiskAssessment):
    """An adjudicated risk assessment."""

    KIND = Kind.RISK_RULING

    seen: Sequence[str] = ()  # the events of the assessments that it settles
    note: str = field(default="", metadata=_WORDS)


@dataclass(frozen=True)
class SignOff(Record):
    """A lead's statement that they have read a conversation and all the work on it."""

    KIND = Kind.SIGN_OFF
    SUBJECT = "conversation_key"

    conversation_key: str
    reviewer: str
    hashes: Mapping[str, str]  # of each part that it vouches for, by the part's name
    turn_digests: Sequence[int] = ()  # of the turns that count as read; 0.1.0 kept none
    note: str = field(default="", metadata=_WORDS)

    def _encode(self, body: dict[str, Any]) -> dict[str, Any]:
        return {**self.hashes, "turn_digests": self.turn_digests}

    @classmethod
    def _decode(cls, body: Mapping[str, Any]) -> Mapping[str, Any]:
        hashes = dict(body)
        return {"turn_digests": hashes.pop("turn_digests", ()), "hashes": hashes}


@dataclass(frozen=True)
class EscalationAction(Record):
    """The base of what people do to an escalation. Each holds only what it changes."""

    KIND = Kind.ESCALATION
    SUBJECT = "escalation"
    DID: ClassVar[str]  # stored in the body, to tell the actions apart

    escalation: str
    reviewer: str
    note: str = field(default="", kw_only=True, metadata=_WORDS)

    @staticmethod
    def parse(entry: Entry) -> EscalationAction:
        """Build the action of the type that an entry names."""
        types = {each.DID: each for each in EscalationAction.__subclasses__()}
        return types[(entry.body or {})["did"]].from_entry(entry)

    def _encode(self, body: dict[str, Any]) -> dict[str, Any]:
        encoded: dict[str, Any] = msgspec.to_builtins(body)
        return {"did": self.DID, **encoded}


@dataclass(frozen=True)
class Raised(EscalationAction):
    DID = "raised"

    turn_id: str


@dataclass(frozen=True)
class Assigned(EscalationAction):
    DID = "changed"

    priority: Priority
    owner: str
    due: datetime


@dataclass(frozen=True)
class Noted(EscalationAction):
    DID = "noted"


@dataclass(frozen=True)
class Closed(EscalationAction):
    DID = "closed"

    outcome: str
    further_outcomes: Sequence[str] = ()
    turn_digests: Sequence[int] | None = None  # of the turns that count as read; 0.1.0 kept none


@dataclass(frozen=True)
class Reopened(EscalationAction):
    DID = "reopened"


RECORD_TYPES: dict[Kind, type[Record]] = {
    each.KIND: each
    for each in (
        Answer,
        Finding,
        Correction,
        RubricAnswer,
        Ruling,
        RiskAssessment,
        RiskRuling,
        SignOff,
    )
}
