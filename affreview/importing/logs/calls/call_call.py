"""One call to a model, or one step of a trace, reduced to what was said."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from affreview.importing.logs.pieces import Record, filled
from affreview.importing.logs.times import parse_time, quick_time
from affreview.records import Role


class Utterance(NamedTuple):
    role: Role
    text: str


class Kind(Enum):
    MODEL = auto()
    STEP = auto()  # an agent, a chain or a whole trace
    TOOL = auto()  # or any other span whose input and output are not dialogue


@dataclass
class Call:
    record: Record
    sent: list[Utterance] = field(default_factory=list)
    received: list[Utterance] = field(default_factory=list)
    time: Any = None  # as written
    end_time: Any = None
    id: str | None = None
    session: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    # In a log of requests:
    response_id: str | None = None
    previous_response_id: str | None = None
    session_may_be_made_up: bool = False  # by a gateway, anew for each request
    # In a trace:
    trace: str | None = None
    parent: str | None = None
    name: Any = None
    kind: Kind = Kind.MODEL
    is_fragment: bool = False  # one of several records that each hold some of a span's messages

    def __post_init__(self) -> None:
        self.record = self.record.place()
        # An agent's output is often its whole state, which repeats the input.
        asked = last_index(self.received, Role.USER)
        if asked is not None:
            self.sent, self.received = self.received[: asked + 1], self.received[asked + 1 :]

    def fill_from(self, other: "Call", *names: str) -> None:
        """Take the other's metadata, and those of the named fields that are empty here."""
        for name in "sent", "received", "time", "session", *names:
            setattr(self, name, getattr(self, name) or getattr(other, name))
        self.metadata |= filled(other.metadata)

    @cached_property
    def started(self) -> float | None:
        moment = quick_time(self.time) or parse_time(self.time, None)
        return moment.timestamp() if moment else None


def last_index(said: list[Utterance], role: Role) -> int | None:
    return next((at for at in reversed(range(len(said))) if said[at].role is role), None)


def has(said: list[Utterance], role: Role) -> bool:
    return any(one.role is role for one in said)


def speech(said: list[Utterance]) -> list[Utterance]:
    return [one for one in said if one.role is not Role.SYSTEM and one.role is not Role.TOOL]


def in_time_order(calls: list[Call]) -> list[Call]:
    """Sort calls by time. A call without a time stays after the one before it."""
    keys, last = [], 0.0
    for call in calls:
        keys.append(last := call.started or last)
    return [calls[at] for at in sorted(range(len(calls)), key=keys.__getitem__)]
