"""Numbering a conversation's turns, and laying it out as rows."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count, repeat

from affreview.records import SPEAKERS, Role
from affreview.workspace.database import Database, Row, among
from affreview.workspace.identity import Arrival, Said, digest, message_ids, starting_minute, trails
from affreview.workspace.transcripts import Transcript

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
    """Rows of `messages` and `turns`, worked out before the writer is taken."""

    def __init__(self) -> None:
        self._messages: list[Row] = []
        self._turns: list[Row] = []
        self._replaced: list[Row] = []

    def add(self, row: int, key: str, arrival: Arrival) -> Trace:
        """A conversation seen for the first time, which has no revisions."""
        said = arrival.messages
        ids = message_ids(key, said)
        hashes, trace = _traced(arrival.source_id, said)
        columns = list(zip(*said, strict=True))
        numbers = turn_numbers(columns[0])
        places = repeat(row), count(1), numbers, ids, count(), repeat(0), repeat(False)
        self._messages += zip(*places, hashes, *columns, strict=False)
        self._add_turns(row, numbers, ids, said, {})
        return trace

    def add_transcript(self, transcript: Transcript) -> Trace:
        row, histories, current = transcript.row, transcript.histories, transcript.current
        said = [message.said for message in current]
        hashes, trace = _traced(transcript.source_id, said)
        numbers = turn_numbers(message.role for message in current)
        for position, history, number, trail in zip(count(1), histories, numbers, hashes):
            self._messages += [
                (row, position, number, m.id, m.serial, i, m is not history[-1], trail, *m.said)
                for i, m in enumerate(history)
            ]
        ids = [message.id for message in current]
        self._add_turns(row, numbers, ids, said, _turn_ids(transcript, numbers))
        return trace

    def replace(self, transcript: Transcript) -> None:
        """A stored conversation that has changed."""
        trace = self.add_transcript(transcript)
        self._replaced.append((transcript.row, transcript.metadata, *trace))

    def write(self, database: Database) -> None:
        import pyarrow as pa

        if self._replaced:
            replaced = among("conversation", [row for row, *_ in self._replaced])
            database.rows(
                """UPDATE conversations c SET metadata = u.metadata, trail = u.trail, began = u.began
                   FROM (SELECT unnest(?) id, unnest(?) metadata, unnest(?) trail, unnest(?) began) u
                   WHERE c.conversation = u.id""",
                [list(column) for column in zip(*self._replaced, strict=True)],
            )
            # Even a turn that is as it was may have gained a rating, or lost the turn after it.
            database.rows(f"UPDATE scores SET scanner = '' WHERE {replaced}")
            for table in ("messages", "turns"):
                database.rows(f"DELETE FROM {table} WHERE {replaced}")

        def schema(*types: pa.DataType) -> pa.Schema:
            return pa.schema((f"c{index}", type_) for index, type_ in enumerate(types))

        small, large, text, time = pa.int32(), pa.int64(), pa.string(), pa.timestamp("us")
        place = small, small, small, text, small, small, pa.bool_(), large
        database.append("messages", self._messages, schema(*place, text, text, time, text, text))
        database.append("turns", self._turns, schema(small, small, text, large, time, text))

    def _add_turns(
        self,
        row: int,
        numbers: Sequence[int],
        ids: Sequence[str],
        said: Sequence[Said],
        turn_ids: Mapping[int, str],
    ) -> None:
        spoken: dict[int, list[int]] = {}
        for at, number in enumerate(numbers):
            if said[at][0] in SPEAKERS:
                spoken.setdefault(number, []).append(at)
        time = next((time for _, _, time, _, _ in said if time), None)
        for number, members in spoken.items():
            opener, opening, own_time = said[members[0]][0], "", None
            for at in members:
                role, text, sent, _, _ = said[at]
                own_time = own_time or sent
                if role is opener and len(opening) < _PREVIEW_LENGTH:
                    opening += " " + text[:_PREVIEW_LENGTH]
            time = own_time or time
            turn_id = turn_ids.get(number) or ids[members[0]]
            state = digest("".join([ids[at] for at in members]))
            preview = " ".join(opening.split())[:_PREVIEW_LENGTH]
            self._turns.append((row, number, turn_id, state, time, preview))


def _traced(source_id: str | None, said: Sequence[Said]) -> tuple[Iterable[int | None], Trace]:
    if source_id is not None:
        return repeat(None), (None, None)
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
    return {number: id_ for number, id_ in reversed(spoken)} | found
