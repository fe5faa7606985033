"""Escalations: raising them by rule or by hand, acting on them, and how each now stands."""

from __future__ import annotations

import json
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import product
from typing import Any, NamedTuple

from affreview.errors import ReviewError
from affreview.records import SIMULATED, Conversation, Role, Turn, TurnRef, Verdict
from affreview.safety import rules
from affreview.safety.rules import Priority, Rule
from affreview.workspace import conversations, events, policies, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, among, now
from affreview.workspace.event_types import Entry, Kind
from affreview.workspace.session import ReviewSession
from affreview.workspace.standing import STANDING

_OF = "($key::VARCHAR IS NULL OR conversation_key = $key)"


class Match(NamedTuple):
    escalation: str
    conversation_key: str
    time: datetime
    rule: str
    name: str
    priority: str
    owner: str
    due: datetime
    turn_ids: Sequence[str]  # each followed by those of the user's later messages in that turn


class Action(NamedTuple):
    escalation: str
    conversation_key: str
    time: datetime
    reviewer: str
    body: dict[str, Any]
    note: str


class Unsure(NamedTuple):
    turn_id: str
    conversation_key: str
    time: datetime
    reviewer: str
    stands: bool  # false once its reviewer has undone or replaced it
    settled_at: datetime | None
    settled_by: str | None


class ConversationLocation(NamedTuple):
    row: int
    source: str
    source_id: str | None
    turn_numbers: dict[str, int]  # by id
    digests: dict[int, int]  # by turn number


def load_matches(database: Database, key: str | None = None) -> list[Match]:
    return [Match(*row) for row in database.rows(f"FROM rule_matches WHERE {_OF}", {"key": key})]


def add_matches(database: Database, found: Sequence[Match]) -> None:
    database.append("rule_matches", found)


def said_later(database: Database, keys: Collection[str]) -> dict[str, list[str]]:
    """Map turn ids to the ids of user messages that were later added to the turn or edited."""
    wanted = among("conversation", conversations.rows_of(database, keys))
    return dict(
        database.rows(
            f"""SELECT t.id, list(m.id ORDER BY position)
                FROM (FROM turns WHERE {wanted}) t
                JOIN (FROM messages WHERE {wanted}) m USING (conversation, turn)
                WHERE role = '{Role.USER}' AND NOT superseded AND m.id != t.id GROUP BY t.id"""
        )
    )


def load_actions(database: Database, key: str | None = None) -> list[Action]:
    """List escalation actions, including superseded ones, as each holds only what it changed."""
    rows = database.rows(
        f"""SELECT subject, conversation_key, time, reviewer, body, coalesce(words->>'note', '')
            FROM events LEFT JOIN event_words ON event = id
            WHERE kind = '{Kind.ESCALATION}' AND body IS NOT NULL AND {_OF} ORDER BY time, id""",
        {"key": key},
    )
    return [Action._make([*first, json.loads(body), note]) for *first, body, note in rows]


def unsure_verdicts(database: Database, key: str | None = None) -> list[Unsure]:
    """List every `unsure` verdict, even where another reviewer has since answered the turn."""
    rows = database.rows(
        f"""WITH {STANDING}
            SELECT subject, conversation_key, u.time, u.reviewer,
                   u.id IN (SELECT id FROM standing), r.time, r.reviewer
            FROM events u LEFT JOIN rulings r USING (subject, conversation_key)
            WHERE u.kind = '{Kind.VERDICT}' AND (u.body->>'verdict') = '{Verdict.UNSURE}' AND {_OF}
              AND u.restores IS NULL AND conversation_key NOT IN (
                  SELECT key FROM conversations WHERE starts_with(source, '{SIMULATED}'))""",
        {"key": key},
    )
    return [Unsure(*row) for row in rows]


def whereabouts(database: Database, keys: Collection[str]) -> dict[str, ConversationLocation]:
    """Map conversation keys to their rows and turn numbers, leaving out removed imports."""
    found = database.rows(
        """SELECT key, conversation, source, source_id FROM conversations
           WHERE key IN (SELECT unnest(?::VARCHAR[]))""",
        [list(keys)],
    )
    by_row = {
        row: ConversationLocation(row, source, source_id, {}, {})
        for _, row, source, source_id in found
    }
    wanted = among("conversation", list(by_row))
    turns = f"SELECT conversation, id, turn, digest FROM turns WHERE {wanted}"
    for row, id_, turn, digest in database.rows(turns):
        by_row[row].turn_numbers[id_] = turn
        by_row[row].digests[turn] = digest
    return {key: by_row[row] for key, row, *_ in found}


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
    where: ConversationLocation | None = None  # None once its import has been removed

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
    def place(self) -> TurnRef | None:
        return self.where and TurnRef(self.where.row, min(self.turns, default=1))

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
        return (
            f"Set it to {self.priority}, for {self.owner or 'no one'}, due {format_time(self.due)}"
        )


def format_time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def load_inbox(database: Database, conversation_key: str | None = None) -> list[Escalation]:
    """Load the escalations of one conversation or of all, open and most urgent first."""
    timeline: list[tuple[str, Match | Unsure | Action]] = []
    for match in load_matches(database, conversation_key):
        timeline.append((match.escalation, match))
    actions = load_actions(database, conversation_key)
    closed = {each.escalation: each.time for each in actions if each.body["did"] == CLOSED}
    settled: dict[str, Action] = {}  # one ruling answers all who were unsure of a turn
    for doubt in unsure_verdicts(database, conversation_key):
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
    where = whereabouts(database, {each.conversation_key for each in standing})
    for escalation in standing:
        escalation.where = where.get(escalation.conversation_key)
    return sorted(standing, key=lambda e: (bool(e.closing), e.priority.rank, e.due, e.label))


# Raising escalations, by rule or by hand, and acting on them.
#
# None of this can be undone, since an escalation closes only with a reason.


def apply_rules(database: Database, within: Sequence[int] | None = None) -> int:
    """Escalate turns that a rule newly matches, and return the number of conversations.

    A conversation has one open escalation, which gathers every rule that matches it.
    """
    if policies.latest(database, policies.ASSIGNMENT):
        return 0  # the lead's rules see this work once it is merged
    with database.lock("rules"):  # a scan and the window may both find the same turns new
        if not (fresh := list(_fresh(database, within))):
            return 0
        time, found = now(), []
        joining = _open_ones(database, _sole({key for _, key, _ in fresh}))
        for rule, key, turn_ids in fresh:
            id_ = joining.setdefault(key, str(uuid.uuid4()))
            terms = rule.priority.value, rule.owner, time + timedelta(hours=rule.due_hours)
            found.append(Match(id_, key, time, rule.id, rule.name, *terms, turn_ids))
        escalated = len({match.conversation_key for match in found})
        with database.writing(Topic.ESCALATIONS):
            add_matches(database, found)
            trail.add(database, "escalated by rule", conversations=escalated)
        return escalated


def apply_since(database: Database, entry: int) -> tuple[int, int]:
    """Apply the rules to the conversations reviewed since an entry of the audit trail.

    Returns the number of conversations escalated, and the entry to pass next time. Scans, merges
    and changes to the rules apply the rules everywhere themselves.
    """
    if not (done := trail.of_actions(database, ("labelled", "codebook changed"), entry)):
        return 0, entry
    keys = {key for each in done for key in each.conversations or ()}
    anywhere = any(each.conversations is None for each in done)  # two tags may have been merged
    within = None if anywhere else conversations.rows_of(database, keys)
    return apply_rules(database, within), done[-1].entry


def _fresh(
    database: Database, within: Sequence[int] | None
) -> Iterator[tuple[Rule, str, list[str]]]:
    """Yield each rule and conversation key, with the ids that the rule has not matched before.

    A turn keeps its id when the user says more in it, so their later messages count too. A rule
    is known by its id or its name, since it may have been renamed, or written out anew.
    """
    met = [
        (rule, key, turn_ids)
        for rule in rules.load(database)
        if rule.enabled
        for key, turn_ids in rules.matching_turns(
            database, rule.when, within, urgent=rule.urgent
        ).items()
    ]
    if not met:
        return
    keys = {key for _, key, _ in met}
    later = said_later(database, keys)
    known: set[tuple[str, str]] = set()
    for match in load_matches(database, _sole(keys)):
        known.update(product((match.rule, match.name.casefold()), match.turn_ids))
    for rule, key, turn_ids in met:
        new, names = [], (rule.id, rule.name.casefold())
        for ids in ([turn_id, *later.get(turn_id, ())] for turn_id in turn_ids):
            if any(known.isdisjoint(product(names, [id_])) for id_ in ids):
                new += ids
        if new:
            yield rule, key, new


def _sole(keys: set[str]) -> str | None:
    """Return the only key, or None. One is the usual case, and avoids loading the whole inbox."""
    return min(keys) if len(keys) == 1 else None


def escalate(session: ReviewSession, conversation: Conversation, turn: Turn) -> None:
    if conversation.simulated:
        raise ReviewError("This conversation is simulated, so there is no one to follow up.")
    id_ = _open_ones(session.database, conversation.key).get(conversation.key)
    raised = {"did": RAISED, "turn_id": turn.id}
    for action in load_actions(session.database, conversation.key):
        if (action.escalation, action.reviewer, action.body) == (id_, session.reviewer, raised):
            raise ReviewError("You have escalated this turn already.")
    _write(session, conversation.key, id_ or str(uuid.uuid4()), raised)


def change(
    session: ReviewSession, escalation: Escalation, priority: Priority, owner: str, due: datetime
) -> None:
    terms = {"priority": priority, "owner": " ".join(owner.split()), "due": due.isoformat()}
    _write(session, escalation.conversation_key, escalation.id, {"did": CHANGED, **terms})


def close(session: ReviewSession, escalation: Escalation, outcome: str, reason: str) -> None:
    if escalation.closing:
        raise ReviewError(f"{escalation.closing.reviewer} has closed this escalation already.")
    if outcome not in OUTCOMES:
        raise ReviewError("Choose the outcome.")
    if not reason.strip():
        raise ReviewError("An escalation closes only with a reason. Say what was done, or why not.")
    digests, last = (
        escalation.where.digests if escalation.where else {},
        max([0, *escalation.turns]),
    )
    read = [digest for turn, digest in digests.items() if turn <= last]
    closed = {"did": CLOSED, "outcome": outcome, "turn_digests": read}
    _write(session, escalation.conversation_key, escalation.id, closed, reason.strip())


def reopen(session: ReviewSession, escalation: Escalation) -> None:
    _write(session, escalation.conversation_key, escalation.id, {"did": REOPENED})


def raised_by_hand(database: Database) -> set[tuple[str, str]]:
    """Return (reviewer, turn id) for every turn that was escalated by hand."""
    raised = (a for a in load_actions(database) if a.body["did"] == RAISED)
    return {(action.reviewer, action.body["turn_id"]) for action in raised}


def _open_ones(database: Database, conversation_key: str | None = None) -> dict[str, str]:
    found = load_inbox(database, conversation_key)
    return {e.conversation_key: e.id for e in found if not e.closing and not e.unsure}


def _write(
    session: ReviewSession, key: str, id_: str, body: dict[str, Any], note: str = ""
) -> None:
    entry = Entry(Kind.ESCALATION, id_, session.reviewer, body, {"note": note} if note else None)
    events.append(
        session.database,
        {key: [entry]},
        codebook_version=session.codebook.version,
        flags_visible=session.flags_visible,
    )
