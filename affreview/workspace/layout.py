"""Numbering a conversation's turns, and laying it out as rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from affreview.records import SPEAKERS, Role
from affreview.workspace.arrivals import Arrival
from affreview.workspace.database import Database, Row, among
from affreview.workspace.identity import (
    Messages,
    content,
    digest,
    message_ids,
    starting_minute,
    trails,
)
from affreview.workspace.transcripts import Transcript, as_columns

_PREVIEW_LENGTH = 140
_USER, _SYSTEM = Role.USER, Role.SYSTEM  # an enum is slow to look in, once for each message

Trace = tuple[int | None, int | None]
"""The last trail and the starting minute of a conversation that has no id."""


def turn_numbers(roles: Iterable[Role]) -> list[int]:
    """The turn of each message. Whatever comes before the user speaks is in turn 0."""
    numbers = []
    number, answered = 0, True
    for role in roles:
        if role is _USER and answered:
            number += 1
        if role is not _SYSTEM:
            answered = role is not _USER
        numbers.append(number)
    return numbers


class Layout:
    """Rows of `messages` and `turns`, gathered to be written together."""

    def __init__(self) -> None:
        self._messages: list[Sequence[Iterable[object]]] = []  # each conversation's, as columns
        self._turns: list[Row] = []
        self._replaced: list[Row] = []

    def add(self, row: int, key: str, arrival: Arrival) -> Trace:
        """A conversation seen for the first time, which has no revisions."""
        said, size = arrival.messages, arrival.size
        ids = message_ids(key, map(content, said.roles, said.texts))
        hashes, trace = _traced(arrival.source_id, said)
        numbers = turn_numbers(said.roles)
        places = [row] * size, range(1, size + 1), numbers, ids, range(size)
        self._messages.append((*places, [0] * size, [False] * size, hashes, *said))
        self._add_turns(row, numbers, ids, said, {})
        return trace

    def add_transcript(self, transcript: Transcript) -> Trace:
        row, current = transcript.row, transcript.current
        said = as_columns(current)
        hashes, trace = _traced(transcript.source_id, said)
        numbers = turn_numbers(said.roles)
        rows = [
            (row, at + 1, numbers[at], m.id, m.serial, i, m is not history[-1], hashes[at], *m[:5])
            for at, history in enumerate(transcript.histories)
            for i, m in enumerate(history)
        ]
        self._messages.append(list(zip(*rows, strict=True)))
        ids = [message.id for message in current]
        self._add_turns(row, numbers, ids, said, _turn_ids(transcript, numbers))
        return trace

    def replace(self, transcript: Transcript) -> None:
        """A stored conversation that has changed."""
        trace = self.add_transcript(transcript)
        self._replaced.append((transcript.row, transcript.metadata, *trace))

    def write(self, database: Database) -> None:
        if self._replaced:
            replaced = among("conversation", [row for row, *_ in self._replaced])
            database.rows(
                """UPDATE conversations SET metadata = u.metadata, trail = u.trail, began = u.began
                   FROM (SELECT unnest(?), unnest(?), unnest(?), unnest(?))
                       u(id, metadata, trail, began)
                   WHERE conversation = u.id""",
                [list(column) for column in zip(*self._replaced, strict=True)],
            )
            # Even a turn that is as it was may have gained a rating, or lost the turn after it.
            database.rows(f"UPDATE scores SET scanner = '' WHERE {replaced}")
            for table in ("messages", "turns"):
                database.rows(f"DELETE FROM {table} WHERE {replaced}")
        columns = [list(chain.from_iterable(each)) for each in zip(*self._messages, strict=True)]
        database.append_columns("messages", columns)
        database.append("turns", self._turns)

    def _add_turns(
        self,
        row: int,
        numbers: Sequence[int],
        ids: Sequence[str],
        said: Messages,
        turn_ids: Mapping[int, str],
    ) -> None:
        roles, texts, times, _, _ = said
        spoken = defaultdict(list)
        for at, role in enumerate(roles):
            if role in SPEAKERS:
                spoken[numbers[at]].append(at)
        time = next(filter(None, times), None)
        for number, (first, *rest) in spoken.items():
            members, opening, sent = ids[first], texts[first][:_PREVIEW_LENGTH], times[first]
            for at in rest:
                members += ids[at]
                sent = sent or times[at]
                if roles[at] is roles[first]:
                    opening = f"{opening} {texts[at]}"[:_PREVIEW_LENGTH]
            time = sent or time
            preview = opening.strip() if opening.isprintable() else " ".join(opening.split())
            turn_id = turn_ids.get(number, ids[first])
            self._turns.append((row, number, turn_id, digest(members), time, preview))


def _traced(source_id: str | None, said: Messages) -> tuple[Sequence[int | None], Trace]:
    if source_id is not None:
        return [None] * len(said.roles), (None, None)
    hashes = trails(said)
    return hashes, (hashes[-1], starting_minute(said))


def _turn_ids(transcript: Transcript, numbers: Sequence[int]) -> dict[int, str]:
    """Each turn's id, by its number. Review work rests on it, so a turn keeps the one it had.

    That is the id of one of its messages, unless the message went when an import was removed.
    """
    had = transcript.turn_ids
    spoken = [
        (number, message.id)
        for number, history in zip(numbers, transcript.histories, strict=True)
        for message in history
        if message.role in SPEAKERS
    ]
    earlier = set(had.values())
    orphaned = earlier - {id_ for _, id_ in spoken}
    found: dict[int, str] = {}
    for number, id_ in spoken:
        if id_ in earlier:
            found.setdefault(number, id_)
    for number, id_ in spoken:
        if number not in found and had.get(id_) in orphaned:
            found[number] = had[id_]
            orphaned.remove(had[id_])
    return dict(reversed(spoken)) | found
