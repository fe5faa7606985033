"""Raising escalations, by rule or by hand, and acting on them.

None of this can be undone, since an escalation closes only with a reason.
"""

import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import product
from typing import Any

from affreview.errors import ReviewError
from affreview.records import Conversation, Turn
from affreview.safety import escalations_escalations, escalations_inbox, rules, rules_conditions
from affreview.safety.escalations_escalations import Match
from affreview.safety.escalations_inbox import (
    CHANGED,
    CLOSED,
    OUTCOMES,
    RAISED,
    REOPENED,
    Escalation,
)
from affreview.safety.rules import Priority, Rule
from affreview.workspace import conversations, events, policies, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import Entry, Kind
from affreview.workspace.session import ReviewSession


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
            escalations_escalations.add_matches(database, found)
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
        for key, turn_ids in rules_conditions.matching(
            database, rule.when, within, urgent=rule.urgent
        ).items()
    ]
    if not met:
        return
    keys = {key for _, key, _ in met}
    later = escalations_escalations.said_later(database, keys)
    known: set[tuple[str, str]] = set()
    for match in escalations_escalations.matches(database, _sole(keys)):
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
    for action in escalations_escalations.actions(session.database, conversation.key):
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
    closed = {"did": CLOSED, "outcome": outcome}
    _write(session, escalation.conversation_key, escalation.id, closed, reason.strip())


def reopen(session: ReviewSession, escalation: Escalation) -> None:
    _write(session, escalation.conversation_key, escalation.id, {"did": REOPENED})


def raised_by_hand(database: Database) -> set[tuple[str, str]]:
    """Return (reviewer, turn id) for every turn that was escalated by hand."""
    raised = (a for a in escalations_escalations.actions(database) if a.body["did"] == RAISED)
    return {(action.reviewer, action.body["turn_id"]) for action in raised}


def _open_ones(database: Database, conversation_key: str | None = None) -> dict[str, str]:
    found = escalations_inbox.load(database, conversation_key)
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
