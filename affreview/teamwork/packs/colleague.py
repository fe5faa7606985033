"""The colleague's side: a workspace made from a pack, and the work that goes back from it."""

import json
from datetime import datetime
from uuid import UUID

import msgspec

from affreview.importing.identity import Revision
from affreview.importing.transcripts import Transcript
from affreview.records import SPEAKERS
from affreview.safety import rubric
from affreview.teamwork.packs import PackError, store
from affreview.teamwork.packs.contents import (
    LEAD_ONLY,
    Pack,
    PackedConversation,
    Returned,
    SentEvent,
)
from affreview.workspace import codebook, events, policies
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import Event, Kind, Raised


class Assignment(msgspec.Struct):
    """What a pack's workspace knows of the pack."""

    pack: UUID
    reviewer: str
    assigned_by: str
    masked: bool
    tags: list[str]  # the ids of those that came with it
    conversations: list[str]


def assignment(database: Database) -> Assignment | None:
    policy = policies.latest(database, policies.ASSIGNMENT)
    return msgspec.convert(policy.value, Assignment) if policy else None


def required(database: Database) -> Assignment:
    if assigned := assignment(database):
        return assigned
    raise PackError(f"{database.name} did not come from a pack, so it has none to send back.")


def furnish(database: Database, pack: Pack) -> None:
    """Fill a new workspace with a pack's codebook, rubric and conversations."""
    database.actor = pack.reviewer
    codebook.store_version(database, pack.codebook, pack.assigned_by)
    rubric.save(database, pack.rubric)
    rows = list(enumerate(pack.conversations, 1))
    listed = [(row, turn, notes) for row, each in rows for turn, notes in each.listed.items()]
    transcripts = [_transcript(row, each) for row, each in rows]
    store.hold(database, transcripts, listed, [each.turns_before for _, each in rows])
    held = [tag.id for tag in pack.codebook], [each.key for each in pack.conversations]
    assigned = Assignment(pack.id, pack.reviewer, pack.assigned_by, pack.masked, *held)
    policies.store(database, policies.ASSIGNMENT, msgspec.to_builtins(assigned))


def _transcript(row: int, conversation: PackedConversation) -> Transcript:
    histories = [
        [Revision(m.role, m.text, _microseconds(m.time), None, None, m.id, i)]
        for i, m in enumerate(conversation.messages)
    ]
    turn_ids = {m.id: m.turn for m in conversation.messages if m.turn and m.role in SPEAKERS}
    return Transcript(row, conversation.key, conversation.label, "{}", histories, turn_ids)


def _microseconds(time: datetime | None) -> int | None:
    return round(time.timestamp() * 1e6) if time else None


def returned(database: Database) -> Returned:
    assigned = required(database)
    sent = [
        SentEvent(
            event.id,
            None if event.kind == Kind.ESCALATION else event.supersedes,
            event.origin,
            event.reviewer,
            event.time,
            event.flags_visible,
            Kind(event.kind),
            event.subject,
            event.conversation_key,
            json.loads(event.body or "null"),
            json.loads(event.words or "null"),
            event.restores,
        )
        for event in events.history(database, assigned.conversations)
        if _goes_back(event)
    ]
    added = [tag for tag in codebook.load(database).tags if tag.id not in assigned.tags]
    return Returned(assigned.pack, database.id, now(), added, sent)


def _goes_back(event: Event) -> bool:
    """Return whether an event goes back to the lead. Of escalations, only the raising does."""
    if event.kind == Kind.ESCALATION:
        return bool(json.loads(event.body or "{}").get("did") == Raised.DID)
    return event.kind not in LEAD_ONLY
