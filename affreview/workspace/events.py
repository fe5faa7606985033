"""The append-only log of review events.

Each reviewer has one chain of events for each subject. Writing an event also stores the state that
results from it, in the same transaction.
"""

import json
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from affreview.records import Conversation
from affreview.workspace import state, trail
from affreview.workspace.changes import Topic
from affreview.workspace.conversation_review import ChainEnd, ConversationReview, stored_entry
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import Entry, Event, Kind
from affreview.workspace.state import LISTED, ConversationState

# Its cache has the conversations last worked on, so that a key press reads nothing from the file.
_LOCK = "review state"
_CONVERSATIONS_KEPT = 16
_ANSWERING = Kind.ESCALATION, Kind.ADJUDICATION, Kind.RISK_RULING


def _cached_states(
    database: Database, kept: dict[str, ConversationState], keys: Collection[str]
) -> dict[str, ConversationState]:
    found = {key: kept[key] for key in keys if key in kept}
    if unread := [key for key in keys if key not in kept]:
        found |= state.read(database, unread)
        if len(kept) == _CONVERSATIONS_KEPT:
            del kept[next(iter(kept))]
        kept[unread[0]] = found[unread[0]]
    return found


def load_review(database: Database, conversation: Conversation) -> ConversationReview:
    """Load everyone's current review work on a conversation."""
    return load_review_by_key(database, conversation.key).within(t.id for t in conversation.turns)


def load_review_by_key(database: Database, key: str) -> ConversationReview:
    """Like `load_review`, but findings on turns that have been removed are included."""
    with database.lock(_LOCK) as kept:
        return _cached_states(database, kept, [key])[key].review


def load_reviews(
    database: Database, conversations: Sequence[Conversation]
) -> dict[str, ConversationReview]:
    """Load the reviews of many conversations, by key, without blocking a reviewer's writes."""
    states = state.read(database, [each.key for each in conversations])
    return {c.key: states[c.key].review.within(t.id for t in c.turns) for c in conversations}


def append(
    database: Database,
    work: Mapping[str, Sequence[Entry]],
    *,
    codebook_version: int,
    flags_visible: bool | None,
) -> dict[str, list[Entry]]:
    """Commit entries together, each under its conversation's key.

    Returns the entries that they replaced. Appending those restores the earlier state exactly.
    """
    with database.lock(_LOCK) as kept:
        before = _cached_states(database, kept, work)
        time, written, after = _next_time(before, work), [], {}
        replaced: dict[str, list[Entry]] = {key: [] for key in work}
        for key, entries in work.items():
            ends = dict(before[key].ends)
            for entry in entries:
                last = ends.get(entry.chain)
                replaced[key].insert(0, last.entry if last else Entry(*entry.chain, None))
                event = Event(
                    id=uuid.uuid4(),
                    supersedes=last.event if last else None,
                    origin=database.id,
                    reviewer=entry.reviewer,
                    time=time,
                    codebook_version=codebook_version,
                    flags_visible=entry.flags_visible if entry.event else flags_visible,
                    kind=entry.kind,
                    subject=entry.subject,
                    conversation_key=key,
                    body=None if entry.body is None else json.dumps(entry.body),
                    restores=entry.event,
                    words=json.dumps(entry.words, ensure_ascii=False) if entry.words else None,
                )
                written.append(event)
                current = entry if entry.event else stored_entry(event)
                ends[entry.chain] = ChainEnd(event.id, time, current)
            after[key] = ConversationState(ends)
        with database.writing(Topic.REVIEW, urgent=True):
            _insert(database, written)
            state.update(database, before, after)
            _add_to_trail(database, list(work), written)
        kept.update({key: after[key] for key in work if key in kept})
    return replaced


def _next_time(
    states: Mapping[str, ConversationState], work: Mapping[str, Sequence[Entry]]
) -> datetime:
    """Return the time for new events: now, or just after the events that they follow.

    Those may have been dated by another computer's clock.
    """
    before = []
    for key, entries in work.items():
        ends = states[key].ends
        # These answer other people's work, and must not be sorted ahead of it.
        answers = any(entry.kind in _ANSWERING for entry in entries)
        chains = ends if answers else (entry.chain for entry in entries)
        before += [ends[chain].time for chain in chains if chain in ends]
    return max([now(), *(time + timedelta(microseconds=1) for time in before)])


def _add_to_trail(database: Database, keys: Sequence[str], written: Sequence[Event]) -> None:
    first = written[0]
    action = "signed off" if first.kind == Kind.SIGN_OFF and first.body else "labelled"
    where = {"conversation": keys[0]} if len(keys) == 1 else {"conversations": keys}
    trail.add(database, action, actor=first.reviewer, **where, events=trail.event_marks(written))


def _insert(database: Database, events: Sequence[Event]) -> None:
    state.insert_rows(database, "events", [event[:-1] for event in events])
    state.insert_rows(database, "event_words", [(e.id, e.words) for e in events if e.words])


@contextmanager
def merging(
    database: Database, events: Sequence[Event], also: Topic = Topic.REVIEW
) -> Iterator[None]:
    """Add events from another workspace, in one transaction with whatever the block writes."""
    with (
        database.lock(_LOCK) as kept,
        database.writing(Topic.REVIEW | Topic.CODEBOOK | Topic.PACKS | also),
    ):
        kept.clear()
        _insert(database, events)
        state.rebuild(database, {event.conversation_key for event in events})
        yield


def history(database: Database, keys: Sequence[str]) -> list[Event]:
    """Load every event on these conversations, including superseded ones, oldest first."""
    return _whole(database, "conversation_key", keys)


def with_ids(database: Database, ids: Sequence[uuid.UUID]) -> dict[uuid.UUID, Event]:
    return {event.id: event for event in _whole(database, "id::VARCHAR", ids)}


def _whole(database: Database, column: str, values: Sequence[object]) -> list[Event]:
    rows = database.rows(
        f"""SELECT e.*, words FROM events e LEFT JOIN event_words ON event = id
            WHERE {column} IN {LISTED} ORDER BY time, id""",
        [json.dumps(values, default=str)],
    )
    return [Event(*row) for row in rows]


def has_work_by(database: Database, reviewer: str) -> bool:
    return bool(database.value("SELECT EXISTS (FROM events WHERE reviewer = ?)", [reviewer]))


def seconds_between_verdicts(database: Database, reviewer: str, latest: int) -> list[float]:
    """Return the intervals between a reviewer's latest verdict events."""
    gaps = database.rows(
        """SELECT epoch(time - lag(time) OVER (ORDER BY time)) FROM (
               SELECT DISTINCT time FROM events WHERE kind = 'verdict' AND reviewer = ?
               ORDER BY time DESC LIMIT ?)""",
        [reviewer, latest],
    )
    return [gap for (gap,) in gaps if gap is not None]
