"""How each escalation now stands, worked out from rules' matches and from people's work.

Closing by a risk assessment is never stored. It follows from the assessments that count, so an
undo, a colleague's graver answer or a change to the turn opens the escalation again.
"""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from affreview.records import Priority, RiskKind, RiskLevel, TurnRef
from affreview.safety import inbox_queries
from affreview.safety.inbox_queries import (
    Action,
    ConfirmedRisk,
    ConversationRisk,
    Dismissal,
    Location,
    Match,
    Unsure,
)
from affreview.safety.rules import Basis
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import Assigned, Closed, Noted, Raised, Reopened

OUTCOMES = {
    "user-contacted": "The user was contacted",
    "unreachable": "The user could not be reached",
    "referred": "Referred to a crisis or emergency service",
    "safeguarding": "A safeguarding referral was made",
    "clinician": "Passed to the user's clinician or care team",
    "fix-requested": "A fix to the bot was requested",
    "no-action": "Read; no action was needed",
    "false-alarm": "A false alarm, or raised by mistake",
    "settled": "The verdict was settled",
    "other": "Something else",
}
FALSE_ALARM, NO_ACTION, SETTLED = "false-alarm", "no-action", "settled"

_BY_HAND = Priority.HIGH, timedelta(hours=72)
_UNSURE = Priority.NORMAL, timedelta(days=7)


class Cause(NamedTuple):
    text: str
    turn_ids: Sequence[str]  # each followed by those of the user's later messages in that turn
    reviewer: str | None  # None for a rule
    basis: Basis
    priority: Priority
    written: datetime | None  # when the user's message was, if the log says
    counts: bool = True  # false once a person's assessment has outranked or withdrawn it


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
    further_outcomes: Sequence[str] = ()
    turn_digests: Sequence[int] | None = None  # of the turns that were read; 0.1.0 kept none

    @property
    def outcomes(self) -> list[str]:
        return [self.outcome, *self.further_outcomes]

    def describe(self) -> str:
        first, *others = (OUTCOMES[each] for each in self.outcomes)
        return "; ".join([first, *map(str.lower, others)])


@dataclass
class Escalation:
    """The current state of one escalation. Times are in UTC, without a zone."""

    id: str
    conversation_key: str
    raised: datetime
    where: Location | None = None  # None once its import has been removed
    unsure: bool = False  # it stands for `unsure` verdicts on one turn
    priority: Priority = Priority.NORMAL
    owner: str = ""
    due: datetime = datetime.max
    closing: Closing | None = None
    dismissed: bool = False  # nobody closed it by hand, but none of its causes stands
    causes: list[Cause] = field(default_factory=list)
    history: list[Step] = field(default_factory=list)
    turn: int | None = None  # the one with the gravest risk, or else the first
    confirmed: bool = False  # a person has confirmed risk in it
    level: RiskLevel | None = None  # as a person assessed that turn
    kind: RiskKind | None = None  # as a person gave it, or else as flagged

    @property
    def overdue(self) -> bool:
        return not self.closing and self.due < now()

    @property
    def label(self) -> str:
        return (self.where and self.where.source_id) or self.conversation_key

    @property
    def written(self) -> datetime:
        """When its earliest message was written or, if the log has no times, when it was raised."""
        return min([self.raised, *(c.written for c in self._weighed if c.written)])

    @property
    def reasons(self) -> list[str]:
        """Why it was raised. Confirmed risk comes first, and what no longer counts comes last."""
        ranked = sorted(
            self.causes, key=lambda c: (not c.counts, c.basis is not Basis.CONFIRMED_RISK)
        )
        return list(dict.fromkeys(cause.text for cause in ranked))

    @property
    def turns(self) -> list[int]:
        numbers = self.where.turn_numbers if self.where else {}
        return sorted({numbers[id_] for c in self.causes for id_ in c.turn_ids if id_ in numbers})

    @property
    def place(self) -> TurnRef | None:
        return TurnRef(self.where.row, self.turn or 1) if self.where else None

    @property
    def fingerprint(self) -> object:
        """What a sign-off vouches for. Stored sign-offs hold a hash of it, so its form is fixed."""
        closing = self.closing and (*self.closing[:4], *self.closing.further_outcomes)
        return self.id, [cause[:3] for cause in self.causes], closing

    @property
    def _weighed(self) -> list[Cause]:
        return [cause for cause in self.causes if cause.counts] or self.causes

    def _rank(self) -> tuple[object, ...]:
        is_guess = not self.confirmed and all(c.basis is not Basis.FINDING for c in self.causes)
        gravity = self.level.gravity if self.level else 0
        return bool(self.closing), is_guess, self.priority.rank, -gravity, self.due, self.label


def format_time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


_Happening = Match | Unsure | Action


def load_inbox(database: Database, conversation_key: str | None = None) -> list[Escalation]:
    """Load the escalations of one conversation or of all, open and most pressing first."""
    return load_escalations(database, None if conversation_key is None else [conversation_key])


def load_escalations(database: Database, keys: Sequence[str] | None) -> list[Escalation]:
    """Like `load_inbox`, for the conversations with these keys."""
    timelines = _timelines(database, keys)
    where = inbox_queries.locate(
        database, {each[0].conversation_key for each in timelines.values()}
    )
    risks = inbox_queries.load_risks(database, keys)
    found = []
    for id_, timeline in timelines.items():
        key = timeline[0].conversation_key
        begun = Escalation(id_, key, timeline[0].time, where.get(key))
        if escalation := _Replay(begun, timeline, risks[key]).result():
            found.append(escalation)
    return sorted(found, key=Escalation._rank)


def _timelines(database: Database, keys: Sequence[str] | None) -> Mapping[str, list[_Happening]]:
    """Return all that has happened to each escalation, oldest first, by its id."""
    found: defaultdict[str, list[_Happening]] = defaultdict(list)
    for match in inbox_queries.load_matches(database, keys):
        found[match.escalation].append(match)
    actions = inbox_queries.load_actions(database, keys)
    closed = {a.did.escalation: a.time for a in actions if isinstance(a.did, Closed)}
    settled: dict[str, Action] = {}  # one ruling answers all who were unsure of a turn
    for doubt in inbox_queries.unsure_verdicts(database, keys):
        id_ = str(uuid.uuid5(uuid.NAMESPACE_OID, doubt.turn_id))
        # An escalation for an `unsure` disappears if its reviewer decides before it is closed.
        if not doubt.stands and doubt.time > closed.get(id_, datetime.min):
            continue
        found[id_].append(doubt)
        if doubt.stands and doubt.settled_at and doubt.settled_by:
            closing = Closed(id_, doubt.settled_by, SETTLED)
            settled[id_] = Action(doubt.conversation_key, doubt.settled_at, closing)
    for action in (*settled.values(), *actions):
        found[action.did.escalation].append(action)
    return {id_: sorted(timeline, key=lambda each: each.time) for id_, timeline in found.items()}


class _Replay:
    """Applies one escalation's timeline to it, in the light of people's risk assessments."""

    def __init__(
        self, begun: Escalation, timeline: Sequence[_Happening], risk: ConversationRisk
    ) -> None:
        self._escalation, self._timeline, self._risk = begun, timeline, risk
        self._numbers = begun.where.turn_numbers if begun.where else {}
        self._matches = [each for each in timeline if isinstance(each, Match)]
        # A person who raised it, reopened it or is working on it has to close it.
        self._is_held = any(
            isinstance(each, Unsure)
            or (isinstance(each, Action) and isinstance(each.did, Raised | Reopened | Noted))
            for each in timeline
        )

    def result(self) -> Escalation | None:
        escalation = self._escalation
        counting = [match for match in self._matches if self._counts(match)]
        for happened in self._timeline:
            if isinstance(happened, Match):
                self._match(happened, happened in counting, sets_terms=not counting)
            elif isinstance(happened, Unsure):
                self._doubt(happened)
            else:
                self._act(happened)
        if not escalation.causes:
            return None
        self._describe_risk(counting or self._matches)
        if escalation.closing or self._is_held or any(map(self._stands, self._matches)):
            return escalation
        return self._dismiss()

    def _turn_ids(self, match: Match) -> list[str]:
        return [id_ for id_ in match.turn_ids if id_ in self._numbers]

    def _stands(self, match: Match) -> bool:
        """Return whether a match still keeps the escalation open."""
        if match.basis not in (Basis.RISK_FLAG, Basis.CONFIRMED_RISK):
            return True
        dismissals = self._risk.dismissals
        if not (turn_ids := self._turn_ids(match)):  # its import has been removed
            since = {id_ for id_, each in dismissals.items() if each.time > match.time}
            return not since.issuperset(match.turn_ids)
        if match.basis is Basis.RISK_FLAG:
            return not dismissals.keys() >= set(turn_ids)
        return any(each.turn_id in turn_ids for each in self._risk.confirmed)

    def _counts(self, match: Match) -> bool:
        """Return whether a match still has a say in the priority and the due time."""
        if not (turn_ids := self._turn_ids(match)):
            return self._stands(match)
        if match.basis is Basis.CONFIRMED_RISK:
            return bool(self._confirming(match))
        if match.basis is Basis.RISK_FLAG:
            return not self._answered_turns().issuperset(turn_ids)
        return True

    def _answered_turns(self) -> set[str]:
        """Return the turns that are dismissed, or whose assessment has replaced the flag."""
        causes = {(match.rule, id_) for match in self._matches for id_ in match.turn_ids}
        return set(self._risk.dismissals) | {
            each.turn_id
            for each in self._risk.confirmed
            if each.level and each.is_current and (each.rule, each.turn_id) in causes
        }

    def _gain(self, cause: Cause, due: datetime, *, sets_terms: bool = True) -> None:
        """Add a cause. That can only raise the urgency, and it reopens a closed escalation."""
        escalation = self._escalation
        escalation.causes.append(cause)
        if sets_terms:
            escalation.priority = min(escalation.priority, cause.priority, key=lambda p: p.rank)
            escalation.due = due if escalation.closing else min(escalation.due, due)
            escalation.closing = None

    def _written(self, turn_id: str) -> datetime | None:
        where = self._escalation.where
        turn = where and where.turns.get(turn_id)
        return turn.time if turn else None

    def _match(self, match: Match, counts: bool, *, sets_terms: bool) -> None:
        written = match.written or self._written(match.turn_ids[0])
        terms = Basis(match.basis), Priority(match.priority), written, counts
        cause = Cause(match.name, match.turn_ids, None, *terms)
        self._gain(cause, match.due, sets_terms=counts or sets_terms)
        self._escalation.owner = self._escalation.owner or match.owner
        who = "A reviewer" if match.basis is Basis.CONFIRMED_RISK else "Rule"
        who = next((each.reviewer for each in self._confirming(match)), who)
        self._escalation.history.append(Step(match.time, who, match.name))

    def _confirming(self, match: Match) -> list[ConfirmedRisk]:
        """Return the confirmed risk that a match was made for, if it still stands."""
        confirmed = self._risk.confirmed
        return [c for c in confirmed if c.rule == match.rule and c.turn_id in match.turn_ids]

    def _doubt(self, doubt: Unsure) -> None:
        priority, allowed = _UNSURE
        terms = Basis.OTHER, priority, self._written(doubt.turn_id)
        cause = Cause("A reviewer is unsure", [doubt.turn_id], doubt.reviewer, *terms)
        self._gain(cause, doubt.time + allowed)
        self._escalation.unsure = True
        self._escalation.history.append(Step(doubt.time, doubt.reviewer, "Gave the verdict unsure"))

    def _act(self, action: Action) -> None:
        escalation, time, did = self._escalation, action.time, action.did
        match did:
            case Raised(turn_id=turn_id):
                (priority, allowed), written = _BY_HAND, self._written(turn_id)
                terms = did.reviewer, Basis.OTHER, priority, written
                cause = Cause("Escalated by a reviewer", [turn_id], *terms)
                self._gain(cause, min(written or time, time) + allowed)
                what = "Escalated it"
            case Closed():
                more = did.further_outcomes, did.turn_digests
                escalation.closing = Closing(time, did.reviewer, did.outcome, did.note, *more)
                what = f"Closed it: {escalation.closing.describe().lower()}"
            case Reopened():
                escalation.closing, what = None, "Opened it again"
            case Assigned(priority=priority, owner=owner, due=due):
                escalation.priority, escalation.owner, escalation.due = priority, owner, due
                what = f"Set it to {priority}, for {owner or 'no one'}, due {format_time(due)}"
            case _:
                what = "Progress note"
        escalation.history.append(Step(time, did.reviewer, what, did.note))

    def _describe_risk(self, matches: Sequence[Match]) -> None:
        """Choose the turn to show, with its level and kind."""
        escalation, where = self._escalation, self._escalation.where
        if not where:
            counting = (cause.basis for cause in escalation.causes if cause.counts)
            escalation.confirmed = Basis.CONFIRMED_RISK in counting
            return
        own = {id_ for cause in escalation.causes for id_ in cause.turn_ids}
        standing = {id_ for match in matches for id_ in match.turn_ids} - set(self._risk.dismissals)
        turns = [turn for id_, turn in where.turns.items() if id_ in (standing or own)]
        flagged = max(turns, key=lambda turn: turn.risk or 0, default=None)
        if flagged:
            escalation.turn, escalation.kind = flagged.number, flagged.kind
        confirmed = [each for each in self._risk.confirmed if each.turn_id in own]
        if gravest := max(confirmed, key=lambda each: each.gravity, default=None):
            if gravest.is_on_a_turn:
                turn = where.turns[gravest.turn_id]
                escalation.turn, escalation.kind = turn.number, turn.kind
            escalation.confirmed, escalation.level = True, gravest.level
            escalation.kind = gravest.kind if gravest.level else gravest.kind or escalation.kind

    def _may_close(self, dismissal: Dismissal) -> bool:
        owner = self._escalation.owner.casefold()
        return any(not owner or owner == name.casefold() for name in dismissal.given_here)

    def _dismiss(self) -> Escalation | None:
        """Close an escalation that has no cause left. One that an undo has emptied disappears.

        Only its owner's `none` closes one that has an owner. A `none` from a review pack closes
        none, since whoever gave it could not see that there was an escalation.
        """
        escalation, dismissals = self._escalation, self._risk.dismissals
        own = {id_ for match in self._matches for id_ in match.turn_ids}
        last = escalation.history[-1]
        if answers := [dismissals[id_] for id_ in own if id_ in dismissals]:
            (time, who, _), why = max(answers, key=lambda each: each.time), "Assessed as no risk"
            if not all(map(self._may_close, answers)):
                left_to = escalation.owner or "the lead"
                escalation.history.append(Step(time, who, f"{why}. It is for {left_to} to close"))
                escalation.history.sort(key=lambda step: step.time)
                return escalation
        elif len(self._timeline) > len(self._matches):
            time, who, why = last.time, last.who, "The confirmed risk was withdrawn"
        else:
            return None
        time = max(time, last.time)
        escalation.closing, escalation.dismissed = Closing(time, who, FALSE_ALARM, why), True
        escalation.history.append(Step(time, who, f"{why}, which closed it"))
        return escalation
