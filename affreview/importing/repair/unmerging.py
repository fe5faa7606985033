"""Splits conversations that 0.1.0 merged because different users' conversations had the same id.

It kept the replaced messages as revisions, and noted which messages each copy held. So the copies
can be put through today's matching again, without the logs.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import combinations

from affreview.importing import imports
from affreview.importing.alignment import are_two_users, is_exact, is_unique
from affreview.importing.identity import Revision, as_columns
from affreview.importing.layout import spoken_turns
from affreview.importing.matching.likeness import fit
from affreview.importing.prepared import PreparedConversation
from affreview.importing.repair import moving
from affreview.importing.repair.moving import Copy, Move
from affreview.importing.transcripts import Merger, Transcript
from affreview.importing.writer import BatchWriter
from affreview.records import Role
from affreview.wording import counted
from affreview.workspace import events
from affreview.workspace.database import Database, among
from affreview.workspace.event_types import Event

_AT_ONCE = 2_000  # conversations


@dataclass
class _Person:
    arrival: PreparedConversation  # the first of their copies
    reading: Transcript  # all their copies, as they are matched today
    copies: list[Copy]

    @property
    def serials(self) -> set[int]:
        return {serial for copy in self.copies for serial in copy.serials}


def check_merges(database: Database) -> list[str]:
    """Split wrongly merged conversations, once after an upgrade. Return notices for the user."""
    parted: list[str] = []
    while due := database.rows(
        f"""SELECT source, list(conversation) FROM (
                FROM unchecked_merges JOIN conversations USING (conversation)
                ORDER BY source, conversation LIMIT {_AT_ONCE}) GROUP BY source"""
    ):
        for source, rows in due:
            with database.numbering:
                parted += _check(database, source, rows)
    return [_sentence(parted)] if parted else []


def _sentence(labels: Sequence[str]) -> str:
    return (
        f"Version 0.1.0 had merged different people in {counted(len(labels), 'conversation')}. "
        "Each person's messages are back in a conversation of their own, with their review work. "
        "Scan the workspace to flag them. The list of imports names them."
    )


def _check(database: Database, source: str, rows: list[int]) -> list[str]:
    writer = BatchWriter(database, source, [])
    stored, held = writer.load(rows), moving.load_copies(database, rows)
    mixed = {
        row: people
        for row in rows
        if _may_be_mixed(stored[row], held[row])
        and len(people := _people(source, stored[row], held[row])) > 1
    }
    done = f"DELETE FROM unchecked_merges WHERE {among('conversation', rows)}"
    if not mixed:
        with database.writing():
            database.rows(done)
        return []

    writer.occurrences.include([p.arrival.identity for people in mixed.values() for p in people])
    times: dict[int, datetime] = dict(database.rows("SELECT import, time FROM imports"))
    keys = [stored[row].key for row in mixed]
    history = events.history(database, keys)
    written: list[Event] = []
    for row, people in mixed.items():
        own = [event for event in history if event.conversation_key == stored[row].key]
        written += _part(writer, stored[row], people, own, times)
    labels = {row: stored[row].source_id or stored[row].key for row in mixed}
    with moving.committing(database, written, "conversations parted", keys):
        writer.write(0)
        everyone = (person for people in mixed.values() for person in people)
        moving.replace_copies(
            database, list(mixed), [copy for each in everyone for copy in each.copies]
        )
        database.rows("DELETE FROM rewordings WHERE list_contains(?, conversation_key)", [keys])
        imports.add_problems(
            database,
            [
                (
                    person.copies[0].imports[0],
                    f"Version 0.1.0 merged a conversation into another with the id "
                    f"{labels[row][:60]!r}. They have since been parted.",
                )
                for row, people in mixed.items()
                for person in people[1:]
            ],
        )
        database.rows(done)
    return list(labels.values())


def _revisions(transcript: Transcript, serials: Sequence[int] | set[int]) -> dict[int, Revision]:
    """Return the revisions with these serials, by message position."""
    wanted, histories = set(serials), enumerate(transcript.histories)
    return {at: each for at, history in histories for each in history if each.serial in wanted}


def _may_be_mixed(transcript: Transcript, held: Sequence[Copy]) -> bool:
    """Return whether two copies have different users, or diverge after a shared message."""
    for first, second in combinations(held, 2):
        if are_two_users(first.metadata, second.metadata):
            return True
        ours, theirs = (_revisions(transcript, each.serials) for each in (first, second))
        alike = {at for at in ours.keys() & theirs.keys() if _is_one(ours[at], theirs[at])}
        start = min(ours.keys() & theirs.keys(), default=len(transcript.histories))
        if all(
            any(at >= start and at not in alike and m.role is Role.USER for at, m in side.items())
            for side in (ours, theirs)
        ):
            return True
    return False


def _is_one(first: Revision, second: Revision) -> bool:
    """Return whether these are the same revision, or certainly revisions of one message."""
    is_same_id = is_unique(first.source_id) and first.source_id == second.source_id
    return first is second or is_same_id or (is_exact(first.time) and first.time == second.time)


def _people(source: str, transcript: Transcript, held: Sequence[Copy]) -> list[_Person]:
    """Group the copies by person.

    A message that copies share has the time and id from only one, so those are ignored.
    """
    uses = Counter(serial for copy in held for serial in set(copy.serials))
    people: list[_Person] = []
    for copy in held:
        said = [
            _without_marks(message) if uses[message.serial] > 1 else message
            for message in _revisions(transcript, copy.serials).values()
        ]
        arrival = PreparedConversation.of_messages(
            source, transcript.source_id, copy.metadata, as_columns(said)
        )
        fits = [(found, each) for each in people if (found := fit(each.reading, arrival))]
        if fits:
            (window, _), person = max(fits, key=lambda pair: pair[0].proof)
        else:
            window, person = slice(None), _Person(arrival, Transcript(0, "", arrival.source_id), [])
            people.append(person)
        person.reading.take(arrival, window)
        person.copies.append(copy)
    return people


def _without_marks(message: Revision) -> Revision:
    return message._replace(time=None, source_id=None, metadata=None)


def _part(
    writer: BatchWriter,
    transcript: Transcript,
    people: Sequence[_Person],
    history: Sequence[Event],
    times: Mapping[int, datetime],
) -> list[Event]:
    """Split a conversation, which the first person keeps. Return the events that move the work."""
    shown = _Shown(transcript, people, times)
    moves, earlier = [], set[int]()
    for person in people:
        own, serials = replace(transcript, reworded=set()), person.serials
        own.keep(serials, [copy.metadata for copy in person.copies])
        home, moved = own, {message.id: message.id for message in own.current}
        if person is not people[0]:
            home = writer.begin_empty(person.arrival)
            moved = _fill(home, own, person, earlier)
        found = moving.targets(home)
        after = {old: found[new] for old, new in moved.items() if new in found}
        moves.append(Move(spoken_turns(own), after, home.key))
        earlier |= serials
    transcript.keep(people[0].serials, [copy.metadata for copy in people[0].copies])
    transcript.altered = True
    return moving.restated(history, lambda event: moves[shown.owner(event)].apply(event))


def _fill(home: Transcript, own: Transcript, person: _Person, earlier: set[int]) -> dict[str, str]:
    """Move a person's messages and copies to a new conversation, and map old ids to new."""
    merger, ids, serials = Merger(home), {}, {}
    for history in own.histories:
        home.histories.append([])
        for old in history:
            new = merger.adopt(_without_marks(old) if old.serial in earlier else old)
            home.histories[-1].append(new)
            ids[old.id], serials[old.serial] = new.id, new.serial
    home.metadata = own.metadata
    person.copies = [
        copy._replace(row=home.row, serials=[serials[s] for s in copy.serials if s in serials])
        for copy in person.copies
    ]
    return ids


class _Shown:
    """Works out whose messages a reviewer was reading when they made an event."""

    def __init__(
        self, transcript: Transcript, people: Sequence[_Person], times: Mapping[int, datetime]
    ) -> None:
        self._came = [times.get(p.copies[0].imports[0], datetime.min) for p in people]
        self._serials = [person.serials for person in people]
        self._turns: dict[str, set[int]] = {}  # the serials of the user's messages in each
        for history in transcript.histories:
            if history[-1].role is Role.USER:
                turn = self._turns.setdefault(transcript.turn_ids[history[-1].id], set())
                turn.update(message.serial for message in history)

    def owner(self, event: Event) -> int:
        """Return the index of the last person imported before the event who spoke in its turn."""
        there = range(max(1, bisect_right(self._came, event.time)))
        about = event.subject + (event.body or "")
        said = next((serials for id_, serials in self._turns.items() if id_ in about), set())
        return next((at for at in reversed(there) if said & self._serials[at]), there[-1])
