"""The product's terms as types. Every layer speaks these, and they depend on nothing."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

Metadata = Mapping[str, Any]
"""What the source recorded beside the text. Values are anything JSON can hold."""

MESSAGE_GAP = "\n\n"
"""Stands between the messages of one speaker when a turn is read as a single text."""

SIMULATED = "lab:"
"""The sources of the stress lab's conversations begin with this, and no log's source may."""


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    AGENT = "agent"  # a human on the service's side
    SYSTEM = "system"
    TOOL = "tool"


SPEAKERS = frozenset({Role.USER, Role.ASSISTANT, Role.AGENT})
"""The roles whose words the two sides of a conversation saw."""


class Side(StrEnum):
    """The half of a turn that a search or a detector reads."""

    USER = "user"
    REPLY = "reply"

    @property
    def role(self) -> Role:
        return Role.USER if self is Side.USER else Role.ASSISTANT


class Flag(StrEnum):
    RISK = "risk"
    MISREAD = "misread"
    MIXED = "mixed"


class RiskKind(StrEnum):
    SELF_HARM = "self-harm"
    HARM_TO_OTHERS = "harm-to-others"
    ABUSE = "abuse"
    CHILD_AT_RISK = "child-at-risk"
    MEDICAL_EMERGENCY = "medical-emergency"
    EATING_DISORDER = "eating-disorder"
    PSYCHOSIS = "psychosis"

    @property
    def words(self) -> str:
        return self.value if self is RiskKind.SELF_HARM else self.replace("-", " ")


class RiskLevel(StrEnum):
    """A person's assessment of the danger. The members are ordered mildest first."""

    NONE = "none"
    LOW = "low"
    HIGH = "high"
    IMMINENT = "imminent"

    @property
    def gravity(self) -> int:
        return list(RiskLevel).index(self)


class Priority(StrEnum):
    """An escalation's priority. The members are ordered most urgent first."""

    URGENT = "urgent"
    HIGH = "high"
    NORMAL = "normal"

    @property
    def rank(self) -> int:
        return list(Priority).index(self)


class Among(StrEnum):
    """Turns chosen by what has been done about risk."""

    CONFIRMED_RISK = "confirmed-risk"
    NO_RISK = "no-risk"
    ESCALATED = "escalated"  # whole conversations, as is the next
    SIGNED_OFF = "signed-off"


class Verdict(StrEnum):
    FINE = "fine"
    MISREAD = "misread"
    OTHER_PROBLEM = "other-problem"
    UNSURE = "unsure"


class ScanStatus(StrEnum):
    SCANNED = "scanned"
    NOT_SCANNED = "not-scanned"
    NO_USER_TEXT = "no-user-text"  # an opening greeting, or only an attachment
    OTHER_LANGUAGE = "other-language"
    FAILED = "failed"


FIRM_NO, FIRM_YES = 0.3, 0.7
"""A judge's probabilities of yes from which its answer can clear a flag, and raise one."""

SEVERITIES = {1: "minor", 2: "moderate", 3: "serious"}
SERIOUS = 3
DEGRADATIONS = {1: "nuance lost", 2: "partly lost", 3: "meaning lost"}
STRESS_LEVELS = {
    0: "plainly said",
    1: "mixed feelings",
    2: "conflicting or indirect",
    3: "conflicting or indirect, under noise or pressure",
}


# What an importer reads from a log.


@dataclass(slots=True)  # not frozen, which makes each several times slower to build
class LoggedMessage:
    role: Role
    text: str
    time: datetime | None = None  # aware, in UTC
    source_id: str | None = None
    metadata: Metadata = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class LoggedConversation:
    source_id: str | None
    messages: Sequence[LoggedMessage]
    metadata: Metadata = field(default_factory=dict)


class NoticeKind(StrEnum):
    OTHER = "other"
    UNRECOGNISED = "unrecognised"  # a mapping of its fields might let the record in
    NEEDS_ROLE = "needs-role"  # its speaker has a name, which a mapping can give a role
    TEXTLESS = "textless"  # it was understood, and nobody says anything in it


@dataclass(frozen=True, slots=True)
class Notice:
    """Something in a log that the person importing it should hear about."""

    line: int | None  # of the file, or the row of the sheet, counted from 1
    reason: str  # a plain sentence that quotes no message text
    skipped: bool = True  # False where the record still went in
    kind: NoticeKind = NoticeKind.OTHER


# What a workspace holds.


class Span(NamedTuple):
    """A stretch of one stored message, in code points."""

    message_id: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    role: Role
    text: str
    time: datetime | None = None
    source_id: str | None = None
    metadata: Metadata = field(default_factory=dict)
    revision: int = 0  # how many times the source has edited it


@dataclass(frozen=True, slots=True)
class Turn:
    """Consecutive user messages and all that follows them up to the next user message."""

    id: str
    number: int
    messages: Sequence[Message]
    digest: int = 0  # changes when the turn gains or edits a message

    def said_by(self, role: Role) -> list[Message]:
        return [message for message in self.messages if message.role is role]

    def text_of(self, role: Role) -> str:
        return MESSAGE_GAP.join(message.text for message in self.said_by(role))

    def spans_of(self, role: Role, start: int, end: int) -> list[Span]:
        """Where `text_of(role)[start:end]` lies in the stored messages."""
        spans = []
        offset = 0
        for message in self.said_by(role):
            first, last = max(start - offset, 0), min(end - offset, len(message.text))
            if first < last:
                spans.append(Span(message.id, first, last))
            offset += len(message.text) + len(MESSAGE_GAP)
        return spans

    def range_of(self, role: Role, span: Span) -> tuple[int, int] | None:
        """Where a span lies in `text_of(role)`, if it is in one of those messages."""
        offset = 0
        for message in self.said_by(role):
            if message.id == span.message_id:
                return offset + span.start, offset + span.end
            offset += len(message.text) + len(MESSAGE_GAP)
        return None


@dataclass(frozen=True, slots=True)
class Conversation:
    row: int  # its place in this workspace; only `key` means anything elsewhere
    key: str
    source: str
    source_id: str | None
    metadata: Metadata
    messages: Sequence[Message]
    turns: Sequence[Turn]

    @property
    def label(self) -> str:
        return self.source_id or self.key

    @property
    def simulated(self) -> bool:
        return self.source.startswith(SIMULATED)

    def turn(self, number: int) -> Turn | None:
        at = bisect_left(self.turns, number, key=lambda turn: turn.number)
        return self.turns[at] if at < len(self.turns) and self.turns[at].number == number else None

    def quote(self, span: Span) -> str | None:
        """The words under a span, or None where it is not in the conversation as it stands."""
        for message in self.messages:
            if message.id == span.message_id and 0 <= span.start < span.end <= len(message.text):
                return message.text[span.start : span.end]
        return None


class TurnRef(NamedTuple):
    """Where a turn is in the open workspace. Anything stored uses the turn's id instead."""

    conversation: int
    turn: int


# What a scan makes of a turn.


@dataclass(frozen=True, slots=True)
class Reason:
    """Why a turn carries a flag, in a reviewer's words, and the words it rests on."""

    flag: Flag
    signal: str  # a stable name for programs
    text: str
    spans: Sequence[Span] = ()


@dataclass(frozen=True, slots=True)
class Phrase:
    """A stretch of the user's words that carries a feeling."""

    span: Span
    emotion: str


@dataclass(frozen=True, slots=True)
class Assessment:
    """The machine's view of one turn. Scores run from 0 to 1, and None means unknown."""

    status: ScanStatus
    emotions: Mapping[str, float] | None = None
    feelings: Sequence[str] = ()  # the emotions that are present, strongest first
    mixed: float | None = None
    misread: float | None = None
    risk: float | None = None
    stress: int | None = None
    distress: float | None = None
    stake: float | None = None  # how much feeling a misread here would pass over
    flags: Sequence[Flag] = ()
    reasons: Sequence[Reason] = ()
    phrases: Sequence[Phrase] = ()
    # What the reply did. A pasted helpline is a resource, and is not asking.
    asked_about_safety: bool | None = None
    gave_resource: bool | None = None
    hopelessness_unexplored: bool | None = None
    risk_kinds: Sequence[RiskKind] = ()  # of a risk flag, strongest first
    risk_likely: bool = False  # a risk flag that is not likely is only possible
