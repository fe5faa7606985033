"""Numbers a conversation's turns and converts it to rows of `messages` and `turns`."""

from collections.abc import Iterable, Sequence
from itertools import chain

from affreview.importing.identity import (
    Messages,
    Revision,
    as_columns,
    content,
    message_ids,
    starting_minute,
    trails,
)
from affreview.importing.prepared import PreparedConversation
from affreview.importing.transcripts import Transcript
from affreview.records import SPEAKERS, Role
from affreview.workspace import rewordings
from affreview.workspace.database import Database, Row, among

_USER, _SYSTEM = Role.USER, Role.SYSTEM  # enum lookups are slow in a per-message loop

Trace = tuple[int | None, int | None]
"""The last trail and the starting minute of a conversation that has no id."""


def turn_numbers(roles: Iterable[Role]) -> list[int]:
    """Return each message's turn number. Anything before the first user message is turn 0."""
    numbers = []
    number, answered = 0, True
    for role in roles:
        if role is _USER and answered:
            number += 1
        if role is not _SYSTEM:
            answered = role is not _USER
        numbers.append(number)
    return numbers


def spoken_turns(transcript: Transcript) -> dict[str, list[Revision]]:
    """Return each turn's spoken messages in order, keyed by the id it will be stored under."""
    current = transcript.current
    numbers = turn_numbers(message.role for message in current)
    ids = _turn_ids(transcript, numbers)
    turns: dict[str, list[Revision]] = {}
    for number, message in zip(numbers, current, strict=True):
        if message.role in SPEAKERS:
            turns.setdefault(ids[number], []).append(message)
    return turns


class Layout:
    """Rows of `messages` and `turns`, gathered to be written together."""

    def __init__(self) -> None:
        self._messages: list[Sequence[Iterable[object]]] = []  # each conversation's, as columns
        self._turn_ids: dict[tuple[int, int], str] = {}
        self._replaced: list[Row] = []
        self._reworded: list[Row] = []

    def add(self, row: int, key: str, arrival: PreparedConversation) -> Trace:
        """Add a new conversation that has no revisions."""
        said, size = arrival.messages, arrival.size
        ids = message_ids(key, map(content, said.roles, said.texts))
        hashes, trace = _traced(arrival.source_id, said)
        numbers = turn_numbers(said.roles)
        places = [row] * size, range(1, size + 1), numbers, ids, range(size)
        self._messages.append((*places, [0] * size, [False] * size, hashes, *said))
        return trace

    def add_transcript(self, transcript: Transcript) -> Trace:
        row, said = transcript.row, as_columns(transcript.current)
        hashes, trace = _traced(transcript.source_id, said)
        numbers = turn_numbers(said.roles)
        rows = [
            (row, at + 1, numbers[at], m.id, m.serial, i, m is not history[-1], hashes[at], *m[:5])
            for at, history in enumerate(transcript.histories)
            for i, m in enumerate(history)
        ]
        self._messages.append(list(zip(*rows, strict=True)))
        self._turn_ids |= {(row, n): id_ for n, id_ in _turn_ids(transcript, numbers).items()}
        self._reworded += [(transcript.key, turn_id) for turn_id in transcript.reworded]
        return trace

    def replace(self, transcript: Transcript) -> None:
        """Replace the rows of a stored conversation that has changed."""
        trace = self.add_transcript(transcript)
        self._replaced.append((transcript.row, transcript.metadata, *trace))

    def write(self, database: Database) -> None:
        rewordings.record(database, self._reworded)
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
        if self._messages:
            from affreview.importing.turn_rows import turn_columns

            columns = [[*chain.from_iterable(each)] for each in zip(*self._messages, strict=True)]
            messages = database.as_arrow("messages", columns)
            database.append_columns("messages", messages.columns)
            database.append_columns("turns", turn_columns(messages, self._turn_ids))


def _traced(source_id: str | None, said: Messages) -> tuple[Sequence[int | None], Trace]:
    if source_id is not None:
        return [None] * len(said.roles), (None, None)
    hashes = trails(said)
    return hashes, (hashes[-1], starting_minute(said))


def _turn_ids(transcript: Transcript, numbers: Sequence[int]) -> dict[int, str]:
    """Map turn numbers to turn ids. Review work refers to the id, so a turn keeps its old one.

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
