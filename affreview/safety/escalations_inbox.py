"""The escalation inbox: the current state of each escalation, replayed from its events."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from affreview.records import Place
from affreview.safety import escalations_escalations
from affreview.safety.escalations_escalations import Action, Match, Unsure, Whereabouts
from affreview.safety.rules import Priority
from affreview.workspace.database import Database, now

OUTCOMES = {
    "user-contacted": "The user was contacted",
    "referred": "Referred to a crisis or emergency service",
    "fix-requested": "A fix to the bot was requested",
    "no-action": "Read; no action was needed",
    "false-alarm": "A false alarm, or raised by mistake",
    "settled": "The verdict was settled",
    "other": "Something else",
}

RAISED, CHANGED, CLOSED, REOPENED = "raised", "changed", "closed", "reopened"

_BY_HAND = Priority.HIGH, timedelta(hours=72)
_UNSURE = Priority.NORMAL, timedelta(days=7)


class Cause(NamedTuple):
    text: str
    turn_ids: Sequence[str]
    reviewer: str | None = None  # None for a rule


class Step(NamedTuple):
    time: datetime
    who: str
    what: str
    note: str = ""


class Closing(NamedTuple):
    time: datetime
    reviewer: str
    outcome: str
    reason: str


@dataclass
class Escalation:
    """The current state of one escalation. Times are in UTC, without a zone."""

    id: str
    conversation_key: str
    raised: datetime
    unsure: bool = False  # it stands for `unsure` verdicts on one turn
    priority: Priority = Priority.NORMAL
    owner: str = ""
    due: datetime = datetime.max
    closing: Closing | None = None
    causes: list[Cause] = field(default_factory=list)
    history: list[Step] = field(default_factory=list)
    where: Whereabouts | None = None  # None once its import has been removed

    @property
    def overdue(self) -> bool:
        return not self.closing and self.due < now()

    @property
    def label(self) -> str:
        return (self.where and self.where.source_id) or self.conversation_key

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(cause.text for cause in self.causes))

    @property
    def turns(self) -> list[int]:
        numbers = self.where.turn_numbers if self.where else {}
        return sorted({numbers[id_] for c in self.causes for id_ in c.turn_ids if id_ in numbers})

    @property
    def place(self) -> Place | None:
        return self.where and Place(self.where.row, min(self.turns, default=1))

    def _gain(self, cause: Cause, priority: Priority, due: datetime) -> None:
        """Add a cause. That can only raise the urgency, and it reopens a closed escalation."""
        self.causes.append(cause)
        self.priority = min(self.priority, priority, key=lambda each: each.rank)
        self.due = due if self.closing else min(self.due, due)
        self.closing = None

    def take(self, happened: Match | Unsure | Action) -> None:
        time = happened.time
        if isinstance(happened, Match):
            cause = Cause(happened.name, happened.turn_ids)
            self._gain(cause, Priority(happened.priority), happened.due)
            self.owner = self.owner or happened.owner
            self.history.append(Step(time, "Rule", happened.name))
        elif isinstance(happened, Unsure):
            cause = Cause("A reviewer is unsure", [happened.turn_id], happened.reviewer)
            self._gain(cause, _UNSURE[0], time + _UNSURE[1])
            self.history.append(Step(time, happened.reviewer, "Gave the verdict unsure"))
        else:
            self.history.append(Step(time, happened.reviewer, self._act(happened), happened.note))

    def _act(self, action: Action) -> str:
        """Apply a person's action, and return a description of it."""
        body = action.body
        if body["did"] == RAISED:
            cause = Cause("Escalated by a reviewer", [body["turn_id"]], action.reviewer)
            self._gain(cause, _BY_HAND[0], action.time + _BY_HAND[1])
            return "Escalated it"
        if body["did"] == CLOSED:
            self.closing = Closing(action.time, action.reviewer, body["outcome"], action.note)
            return f"Closed it: {OUTCOMES[body['outcome']].lower()}"
        if body["did"] == REOPENED:
            self.closing = None
            return "Opened it again"
        self.priority, self.owner = Priority(body["priority"]), body["owner"]
        self.due = datetime.fromisoformat(body["due"])
        return f"Set it to {self.priority}, for {self.owner or 'no one'}, due {when(self.due)}"


def when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def load(database: Database, conversation_key: str | None = None) -> list[Escalation]:
    """Load the escalations of one conversation or of all, open and most urgent first."""
    timeline: list[tuple[str, Match | Unsure | Action]] = []
    for match in escalations_escalations.matches(database, conversation_key):
        timeline.append((match.escalation, match))
    actions = escalations_escalations.actions(database, conversation_key)
    closed = {each.escalation: each.time for each in actions if each.body["did"] == CLOSED}
    settled: dict[str, Action] = {}  # one ruling answers all who were unsure of a turn
    for doubt in escalations_escalations.unsure(database, conversation_key):
        id_ = str(uuid.uuid5(uuid.NAMESPACE_OID, doubt.turn_id))
        if not doubt.stands and doubt.time > closed.get(id_, datetime.min):
            continue
        timeline.append((id_, doubt))
        if doubt.stands and doubt.settled_at and doubt.settled_by:
            closing = doubt.settled_at, doubt.settled_by, {"did": CLOSED, "outcome": "settled"}
            settled[id_] = Action(id_, doubt.conversation_key, *closing, "")
    timeline += settled.items()
    timeline += [(action.escalation, action) for action in actions]

    found: dict[str, Escalation] = {}
    for id_, happened in sorted(timeline, key=lambda pair: pair[1].time):
        begun = Escalation(id_, happened.conversation_key, happened.time)
        escalation = found.setdefault(id_, begun)
        escalation.unsure |= isinstance(happened, Unsure)
        escalation.take(happened)
    # An escalation for an `unsure` disappears if its reviewer decides before it is closed.
    standing = [escalation for escalation in found.values() if escalation.causes]
    where = escalations_escalations.whereabouts(
        database, {each.conversation_key for each in standing}
    )
    for escalation in standing:
        escalation.where = where.get(escalation.conversation_key)
    return sorted(standing, key=lambda e: (bool(e.closing), e.priority.rank, e.due, e.label))
