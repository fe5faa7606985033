"""Moves stored copies and review work from one conversation to another."""

import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

from affreview.importing.identity import Revision, turn_digest
from affreview.importing.layout import spoken_turns
from affreview.importing.transcripts import Transcript
from affreview.records import Role
from affreview.workspace import events, state, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, Row, among
from affreview.workspace.event_types import Event, Kind


class Copy(NamedTuple):
    row: int
    copy: int
    serials: list[int]
    metadata: str
    links: Row  # the remaining columns of `copies`
    imports: list[int]


def load_copies(database: Database, rows: Sequence[int]) -> Mapping[int, list[Copy]]:
    """Load the copies of each conversation row, in import order."""
    wanted, found = among("conversation", rows), defaultdict(list)
    for row, copy, serials, metadata, *links, imports in database.rows(
        f"""SELECT c.*, s.imports FROM copies c JOIN (
                SELECT conversation, copy, list(DISTINCT import) AS imports
                FROM sightings WHERE {wanted} GROUP BY ALL) s USING (conversation, copy)
            ORDER BY c.rowid"""
    ):
        found[row].append(Copy(row, copy, serials, metadata, tuple(links), sorted(imports)))
    return found


def replace_copies(database: Database, rows: Sequence[int], copies: Sequence[Copy]) -> None:
    """Replace all copies of these conversations. Call within a transaction."""
    for table in "copies", "sightings":
        database.rows(f"DELETE FROM {table} WHERE {among('conversation', rows)}")
    database.append("copies", [(*each[:4], *each.links) for each in copies])
    database.append(
        "sightings", [(n, each.row, each.copy) for each in copies for n in each.imports]
    )


# Moves review work when its messages move to another turn or conversation.
#
# Events are never changed. New events withdraw the work from the old place and repeat it in the new
# one, with the same reviewer, time and blindness.

_INSTANT = timedelta(microseconds=1)
_Body = dict[str, Any]


class Target(NamedTuple):
    """A spoken message as it will be stored."""

    key: str
    turn_id: str
    turn: list[Revision]
    place: int  # of the turn, in its conversation
    message: Revision


def targets(transcript: Transcript) -> dict[str, Target]:
    """Return where each spoken message will be stored, by message id."""
    return {
        message.id: Target(transcript.key, turn_id, turn, place, message)
        for place, (turn_id, turn) in enumerate(spoken_turns(transcript).items())
        for message in turn
    }


class Move:
    """Maps one conversation's turns to their new places. `moved` is keyed by old message id."""

    def __init__(
        self, turns: Mapping[str, list[Revision]], moved: Mapping[str, Target], key: str
    ) -> None:
        self._before, self._moved = turns, moved
        self._key = key  # of the conversation that takes the work on the whole
        self.turns: dict[str, Target] = {}  # by the id that each turn had
        for turn_id, turn in turns.items():
            if found := [moved[message.id] for message in turn if message.id in moved]:
                self.turns[turn_id] = min(found, key=lambda t: t.message.role is not Role.USER)
        # A turn that only repeated words of an unchanged one, as a call for a title does, is gone.
        intact = {t.turn_id for id_, t in self.turns.items() if self._is_intact(id_, t)}
        for turn_id, target in list(self.turns.items()):
            has_own_words = any(m.content == target.message.content for m in turns[turn_id])
            if target.turn_id in intact and not has_own_words:
                del self.turns[turn_id]

    def _is_intact(self, turn_id: str, target: Target) -> bool:
        return [m.content for m in self._before[turn_id]] == [m.content for m in target.turn]

    def reworded(self) -> Iterator[tuple[str, str]]:
        """Yield the key and id of each new turn that lacks some text of the turn it replaces."""
        for turn_id, target in self.turns.items():
            if not {m.content for m in self._before[turn_id]} <= {m.content for m in target.turn}:
                yield target.key, target.turn_id

    def apply(self, event: Event) -> Event:
        """Return the event with its references updated, or unchanged if its turn is gone."""
        body, subject, key = json.loads(event.body or "{}"), event.subject, event.conversation_key
        if event.kind == Kind.FINDING:
            quotes = json.loads(event.words or "{}").get("quotes", [])
            key = self._move_finding(body, quotes) or key
        elif target := self.turns.get(subject):
            was_read = body.get("turn_digest") == turn_digest(m.id for m in self._before[subject])
            if was_read and self._is_intact(subject, target):
                body["turn_digest"] = turn_digest(m.id for m in target.turn)
            key, subject = target.key, target.turn_id
        elif event.kind in (Kind.RUBRIC, Kind.ADJUDICATION) and subject.startswith(key):
            key, subject = self._key, self._key + subject.removeprefix(key)
            if cited := body.get("turn_ids"):
                found = (self.turns[id_] for id_ in cited if id_ in self.turns)
                body["turn_ids"] = [*dict.fromkeys(t.turn_id for t in found if t.key == key)]
        is_same_body = body == json.loads(event.body or "{}")
        text = event.body if is_same_body else json.dumps(body)
        return event._replace(conversation_key=key, subject=subject, body=text)

    def _move_finding(self, body: _Body, quotes: Sequence[str]) -> str | None:
        """Update a finding's body in place, and return the key of its new conversation."""
        ids, ends = list(self._before), (body["turn_id"], body["last_turn_id"])
        quoted = [self._moved.get(span["message_id"]) for span in body["spans"]]
        if body["turn_id"] is None:
            key = next((target.key for target in quoted if target), self._key)
        else:
            run = ids[ids.index(ends[0]) : ids.index(ends[1]) + 1] if set(ends) <= set(ids) else []
            if not (found := [self.turns[id_] for id_ in run if id_ in self.turns]):
                return None
            own = {message.id for id_ in run for message in self._before[id_]}
            marked = [
                t
                for t, s in zip(quoted, body["spans"], strict=True)
                if t and s["message_id"] in own
            ]
            found = marked if marked and len(run) == 1 else [*marked, *found]
            key = found[0].key
            found = sorted((t for t in found if t.key == key), key=lambda target: target.place)
            body["turn_id"], body["last_turn_id"] = found[0].turn_id, found[-1].turn_id
        for span, target, words in zip(body["spans"], quoted, quotes, strict=False):
            if target and target.key == key and words in (text := target.message.text):
                if text[span["start"] : span["end"]] != words:
                    span["start"] = text.index(words)
                span["message_id"], span["end"] = target.message.id, span["start"] + len(words)
        return key


def restated(history: Sequence[Event], relocate: Callable[[Event], Event]) -> list[Event]:
    """Return the events that move each reviewer's current work to where `relocate` puts it."""
    chains: defaultdict[tuple[str, ...], list[Event]] = defaultdict(list)
    for event in history:
        if event.kind not in (Kind.ESCALATION, Kind.SIGN_OFF):  # these stay with their conversation
            chains[_chain(event)].append(event)

    due: dict[tuple[str, ...], Event] = {}
    for chain in chains.values():
        own: dict[tuple[str, ...], Event] = {}
        placed = chain[0]
        for event in chain:
            placed = relocate(event) if event.body else placed._replace(body=None, time=event.time)
            own[_chain(placed)] = placed
        if placed.kind == Kind.FINDING:  # one finding is in one place
            own = {_chain(placed): placed}
        for name, event in own.items():
            if event.body and (name not in due or due[name].time < event.time):
                due[name] = event

    written: list[Event] = []
    left: dict[tuple[str, ...], Event] = {}  # the findings taken back, whatever their key
    for name, (*_, last) in chains.items():
        if last.body and name not in due:
            written.append(_after(last, last._replace(body=None, words=None)))
            left[name[1:]] = written[-1]
    for name, event in due.items():
        end = chains[name][-1] if name in chains else left.get(name[1:])
        if not end or (_chain(end), end.body, end.words) != (name, event.body, event.words):
            written.append(_after(end, event))
    return written


@contextmanager
def committing(
    database: Database, written: Sequence[Event], action: str, keys: Sequence[str]
) -> Iterator[None]:
    """Commit a repair and the review work that it moves in one transaction."""
    with events.merging(database, written, Topic.TURNS):
        yield
        state.refresh(database)
        trail.add(database, action, conversations=keys, events=trail.event_marks(written))


def _chain(event: Event) -> tuple[str, ...]:
    return event.conversation_key, event.kind, event.subject, event.reviewer


def _after(end: Event | None, event: Event) -> Event:
    time = max(event.time, end.time + _INSTANT) if end else event.time
    return event._replace(
        id=uuid.uuid4(), supersedes=end.id if end else None, restores=None, time=time
    )
