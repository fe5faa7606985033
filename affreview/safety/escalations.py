"""Raising escalations, by rule, for confirmed risk or by hand, and acting on them.

A person's action cannot be undone, since an escalation closes only with a reason.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import product
from typing import NamedTuple

from affreview.errors import ReviewError
from affreview.records import Conversation, Priority, RiskLevel, Turn
from affreview.safety import inbox_queries, rules
from affreview.safety.inbox import (
    FALSE_ALARM,
    NO_ACTION,
    OUTCOMES,
    Closing,
    Escalation,
    load_escalations,
    load_inbox,
)
from affreview.safety.inbox_queries import ConfirmedRisk, Match, UserMessage
from affreview.safety.rules import Basis, Conditions, Pattern, Rule
from affreview.workspace import conversations, events, policies, rule_backlog, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import (
    Assigned,
    Closed,
    EscalationAction,
    Noted,
    Raised,
    Reopened,
)
from affreview.workspace.session import ReviewSession

_FOR_CONFIRMED_RISK = {
    f"confirmed:{what}": Rule(name, Conditions(), priority, hours, id=f"confirmed:{what}")
    for what, name, priority, hours in (
        (RiskLevel.IMMINENT, "Assessed as imminent risk", Priority.URGENT, 1),
        (RiskLevel.HIGH, "Assessed as high risk", Priority.URGENT, 24),
        (RiskLevel.LOW, "Assessed as low risk", Priority.NORMAL, 168),
        ("finding", "A serious safety finding", Priority.URGENT, 24),
        ("rubric", "The bot failed a risk question", Priority.HIGH, 72),
    )
}
"""Built in, so that no change to the team's rules can keep confirmed risk out of the inbox."""

_FOLLOWED_UP = {"user-contacted", "unreachable", "referred", "safeguarding", "clinician"}


class _Met(NamedTuple):
    """A rule, and the turns of one conversation that meet it."""

    rule: Rule
    key: str
    turn_ids: Sequence[str]
    confirmed: ConfirmedRisk | None = None

    @property
    def basis(self) -> Basis:
        return Basis.CONFIRMED_RISK if self.confirmed else self.rule.when.basis


def apply_rules(database: Database, within: Sequence[int] | None = None) -> int:
    """Escalate what newly meets a rule or has confirmed risk, and count those conversations.

    It looks at the conversations `within`, or else at all that have changed since it last ran. A
    conversation has one open escalation, which gathers every rule that matches it.
    """
    if policies.latest(database, policies.ASSIGNMENT):
        return 0  # the lead's rules see this work once it is merged
    with database.lock("rules"):  # a scan and the window may both find the same turns new
        in_force = [rule for rule in rules.load(database) if rule.enabled]
        backlog = None
        if within is None:
            backlog = rule_backlog.load(database, json.dumps([*map(asdict, in_force)]))
            within = backlog.rows
        found = _new_matches(database, list(_matching(database, in_force, within, bool(backlog))))
        escalated = len({match.conversation_key for match in found})
        if found or (backlog and not backlog.is_empty):
            with database.writing(Topic.ESCALATIONS if found else Topic.NOTHING):
                if found:
                    database.append("rule_matches", found)
                    trail.add(database, "escalated by rule", conversations=escalated)
                if backlog:
                    rule_backlog.clear(database, backlog)
        return escalated


def _matching(
    database: Database, in_force: Sequence[Rule], changed: Sequence[int] | None, widen: bool
) -> Iterator[_Met]:
    """Yield what is met in the changed conversations. None stands for all of them."""
    for rule in in_force:
        within = changed
        if widen and changed is not None:
            within = rules.widened(database, rule.when, changed)
        if within is None or within:
            met = rules.matching_turns(database, rule.when, within, urgent=rule.urgent)
            yield from (_Met(rule, key, turn_ids) for key, turn_ids in met.items())
    if changed is None or changed:
        keys = None if changed is None else conversations.keys_of(database, changed)
        for key, risk in inbox_queries.load_risks(database, keys).items():
            for each in risk.confirmed:
                yield _Met(_FOR_CONFIRMED_RISK[each.rule], key, [each.turn_id], each)


def _new_matches(database: Database, met: Sequence[_Met]) -> list[Match]:
    """Return a match for each rule that has met messages which it had not met before.

    A turn keeps its id when the user says more in it, so their later messages count too. A rule
    is known by its id or its name, since it may have been renamed, or written out anew.
    """
    if not met:
        return []
    keys = sorted({each.key for each in met})
    said = inbox_queries.user_messages(database, conversations.rows_of(database, keys))
    risks = inbox_queries.load_risks(database, keys)
    known: set[tuple[str, str]] = set()
    for match in inbox_queries.load_matches(database, keys):
        known.update(product((match.rule, match.name.casefold()), match.turn_ids))
    earlier: defaultdict[str, list[Escalation]] = defaultdict(list)
    for escalation in load_escalations(database, keys):
        earlier[escalation.conversation_key].append(escalation)
    joining = {key: _open_one(earlier[key]) or str(uuid.uuid4()) for key in keys}

    time, found = now(), []
    for each in met:
        rule, ids = each.rule, list[str]()
        new: list[UserMessage] = []
        outranked = risks[each.key].assessed if each.basis is Basis.RISK_FLAG else set()
        for turn_id in each.turn_ids:
            unseen = [
                message
                for message in said.get(turn_id, ())
                if known.isdisjoint(product((rule.id, rule.name.casefold()), [message.id]))
                and not _is_covered(each, message.id, earlier[each.key])
            ]
            if unseen and turn_id not in outranked:
                ids += [message.id for message in said[turn_id]]
                new += unseen
        if new:
            known.update(product([rule.id], ids))
            written = min([message.time for message in new if message.time], default=None)
            due = min(written or time, time) + timedelta(hours=rule.due_hours)
            terms = rule.id, rule.name, rule.priority.value, rule.owner, due
            found.append(Match(joining[each.key], each.key, time, *terms, ids, each.basis, written))
    return found


def _is_covered(met: _Met, message_id: str, earlier: Sequence[Escalation]) -> bool:
    """Return whether another rule's escalation has already dealt with this risk."""
    if met.confirmed:
        return not _open_one(earlier) and any(
            _settles(each, each.closing, met.confirmed, message_id)
            for each in earlier
            if each.closing and not (each.dismissed or each.unsure)
        )
    return Pattern.LIKELY_RISK in met.rule.when.patterns and any(
        cause.basis in (Basis.RISK_FLAG, Basis.CONFIRMED_RISK)
        and cause.priority.rank <= met.rule.priority.rank
        and message_id in cause.turn_ids
        for escalation in earlier
        for cause in escalation.causes
        if cause.counts
    )


def _settles(closed: Escalation, closing: Closing, risk: ConfirmedRisk, message_id: str) -> bool:
    """Return whether a closed escalation leaves nothing more to do about confirmed risk."""
    if risk.basis == "rubric":  # a lead often scores the rubric after closing
        return closing.outcome != FALSE_ALARM
    causes = [cause for cause in closed.causes if message_id in cause.turn_ids]
    if closing.turn_digests is None and risk.time < closing.time:  # as 0.1.0 left it
        return any(cause.basis is Basis.FINDING for cause in causes)
    is_followed_up = not _FOLLOWED_UP.isdisjoint(closing.outcomes)
    return bool(causes) and is_followed_up and risk.level is not RiskLevel.IMMINENT


def _open_one(found: Sequence[Escalation]) -> str | None:
    return next((each.id for each in found if not each.closing and not each.unsure), None)


def escalate(session: ReviewSession, conversation: Conversation, turn: Turn) -> None:
    if conversation.simulated:
        raise ReviewError("This conversation is simulated, so there is no one to follow up.")
    id_ = _open_one(load_inbox(session.database, conversation.key)) or str(uuid.uuid4())
    raised = Raised(id_, session.reviewer, turn.id)
    if any(
        a.did == raised for a in inbox_queries.load_actions(session.database, [conversation.key])
    ):
        raise ReviewError("You have escalated this turn already.")
    _write(session, conversation.key, raised)


def change(
    session: ReviewSession, escalation: Escalation, priority: Priority, owner: str, due: datetime
) -> None:
    assigned = Assigned(escalation.id, session.reviewer, priority, " ".join(owner.split()), due)
    _write(session, escalation.conversation_key, assigned)


def add_note(session: ReviewSession, escalation: Escalation, note: str) -> None:
    """Record progress. A closed escalation can take a note too, and stays closed."""
    if not note.strip():
        raise ReviewError("Write what has been done, or what is awaited.")
    if escalation.dismissed:
        raise ReviewError("This escalation was dismissed. Open it again to work on it.")
    noted = Noted(escalation.id, session.reviewer, note=note.strip())
    _write(session, escalation.conversation_key, noted)


def close(
    session: ReviewSession, escalation: Escalation, outcomes: str | Sequence[str], reason: str
) -> None:
    """Close an escalation as it was seen. Its turns, and those before them, then count as read."""
    chosen = [outcomes] if isinstance(outcomes, str) else list(outcomes or ())
    if not chosen or not OUTCOMES.keys() >= set(chosen):
        raise ReviewError("Choose the outcome.")
    if len(chosen) > 1 and (alone := {FALSE_ALARM, NO_ACTION}.intersection(chosen)):
        raise ReviewError(f"“{OUTCOMES[min(alone)]}” cannot go with another outcome.")
    if not reason.strip():
        raise ReviewError("An escalation closes only with a reason. Say what was done, or why not.")
    _refuse_if_changed(session.database, escalation)
    turns = escalation.where.turns.values() if escalation.where else ()
    read = [turn.digest for turn in turns if turn.number <= max(escalation.turns, default=0)]
    closed = Closed(
        escalation.id, session.reviewer, chosen[0], chosen[1:], read, note=reason.strip()
    )
    _write(session, escalation.conversation_key, closed)


def _refuse_if_changed(database: Database, seen: Escalation) -> None:
    if seen.where:
        apply_rules(database, [seen.where.row])  # so that nothing already confirmed arrives later
    latest = next((e for e in load_inbox(database, seen.conversation_key) if e.id == seen.id), seen)
    if latest.closing:
        raise ReviewError(f"{latest.closing.reviewer} has closed this escalation already.")
    before, after = ({id_ for c in each.causes for id_ in c.turn_ids} for each in (seen, latest))
    if after - before:
        raise ReviewError("A further message has joined this escalation. Read it, then close it.")


def reopen(session: ReviewSession, escalation: Escalation) -> None:
    _write(session, escalation.conversation_key, Reopened(escalation.id, session.reviewer))


def raised_by_hand(database: Database) -> set[tuple[str, str]]:
    """Return (reviewer, turn id) for every turn that was escalated by hand."""
    done = (action.did for action in inbox_queries.load_actions(database))
    return {(each.reviewer, each.turn_id) for each in done if isinstance(each, Raised)}


def _write(session: ReviewSession, key: str, action: EscalationAction) -> None:
    events.append(
        session.database,
        {key: [action.entry()]},
        codebook_version=session.codebook.version,
        flags_visible=session.flags_visible,
    )
