"""A stored conversation with all its message revisions, and the merging of later copies into it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from affreview.importing.alignment import Alignment
from affreview.importing.identity import Revision, as_json, as_revisions, message_ids
from affreview.importing.prepared import PreparedConversation
from affreview.records import SPEAKERS, Role
from affreview.workspace.database import Database, among

History = list[Revision]
"""The revisions of one message, oldest first."""


class MergeResult(NamedTuple):
    """The result of merging a copy into a transcript."""

    serials: list[int]  # of the revisions that the copy holds
    is_edited: bool  # a user's message has a new wording
    keeps_both: bool  # a user's message may be an edit, and stands beside the stored one


@dataclass
class Transcript:
    row: int
    key: str
    source_id: str | None
    metadata: str = "{}"
    histories: list[History] = field(default_factory=list)
    turn_ids: dict[str, str] = field(default_factory=dict)  # by the id of each spoken message
    altered: bool = False
    reworded: set[str] = field(default_factory=set)  # the ids of turns that lost a wording

    @property
    def current(self) -> list[Revision]:
        return [history[-1] for history in self.histories]

    @property
    def size(self) -> int:
        return sum(map(len, self.histories))

    def take(self, arrival: PreparedConversation, window: slice) -> MergeResult:
        """Merge a copy's new and edited messages into the `window` of messages. Drop nothing."""
        merger, stored, logged = (
            Merger(self),
            self.histories[window],
            as_revisions(arrival.messages),
        )
        current = [history[-1] for history in stored]
        alignment = Alignment(current, logged, self.as_last_revised(logged))
        self.histories[window] = merger.merge(stored, logged, alignment)
        self._describe(joined(self.metadata, arrival.metadata))
        return MergeResult(merger.held, merger.is_edited, alignment.displaced)

    def keep(self, serials: Collection[int], descriptions: Sequence[str]) -> None:
        """Drop every revision but these, and all metadata but that given."""
        size, histories = self.size, []
        for history in self.histories:
            if kept := [each for each in history if each.serial in serials]:
                histories.append(kept)
                if kept[-1] is not history[-1]:
                    self.note_reworded(history[-1])
        self.histories = histories
        self.altered |= self.size < size
        self._describe(joined(*descriptions))

    def note_reworded(self, message: Revision) -> None:
        if turn_id := self.turn_ids.get(message.id):
            self.reworded.add(turn_id)

    def as_last_revised(self, logged: Sequence[Revision]) -> list[str]:
        """Return the logged contents, with each outdated wording replaced by the current one."""
        latest = {old.content: h[-1].content for h in self.histories for old in h[:-1]}
        for message in self.current if latest else ():
            latest.pop(message.content, None)
        return [latest.get(message.content, message.content) for message in logged]

    def _describe(self, metadata: str) -> None:
        self.altered |= metadata != self.metadata
        self.metadata = metadata


def joined(*metadata: str | None) -> str:
    """Merge JSON objects. The last one that has a field sets its value."""
    return as_json({k: v for each in metadata if each for k, v in json.loads(each).items()})


def load(database: Database, rows: Sequence[int]) -> dict[int, Transcript]:
    if not rows:
        return {}
    wanted = among("conversation", rows)
    found = {
        values[0]: Transcript(*values)
        for values in database.rows(
            f"SELECT conversation, key, source_id, metadata FROM conversations WHERE {wanted}"
        )
    }
    for row, revision, turn_id, role, *values in database.rows(
        f"""SELECT conversation, revision, t.id,
                   role, text, epoch_us(m.time), source_id, metadata, m.id, serial
            FROM messages m
            LEFT JOIN (SELECT conversation, turn, id FROM turns WHERE {wanted}) t
                USING (conversation, turn)
            WHERE {wanted} ORDER BY conversation, position, revision"""
    ):
        transcript, message = found[row], Revision(Role(role), *values)
        if revision == 0:
            transcript.histories.append([])
        transcript.histories[-1].append(message)
        if message.role in SPEAKERS:
            transcript.turn_ids[message.id] = turn_id
    return found


class Merger:
    """Gives a transcript's new messages their ids, and notes which revisions a copy holds."""

    def __init__(self, transcript: Transcript) -> None:
        self.held: list[int] = []
        self.is_edited = False
        self._transcript = transcript
        stored = [message for history in transcript.histories for message in history]
        self._taken = {message.id for message in stored}
        self._last_serial = max((message.serial for message in stored), default=-1)
        self._prompts = {m.content: m.serial for m in stored if m.role is Role.SYSTEM}

    def merge(
        self, stored: list[History], logged: Sequence[Revision], alignment: Alignment
    ) -> list[History]:
        merged = []
        for old, new in alignment.order():
            if old is not None:
                merged.append(stored[old])
                if new is not None:
                    self._meet(stored[old], logged[new])
            elif new is not None and logged[new].content in self._prompts:
                self.held.append(self._prompts[logged[new].content])  # each request repeats it
            elif new is not None:
                merged.append([self.adopt(logged[new])])
        return merged

    def adopt(self, message: Revision) -> Revision:
        [id_] = message_ids(self._transcript.key, [message.content], self._taken)
        self._taken.add(id_)
        self._last_serial += 1
        self.held.append(self._last_serial)
        self._transcript.altered = True
        return message._replace(id=id_, serial=self._last_serial)

    def _meet(self, history: History, message: Revision) -> None:
        """Merge a known message: add a revision if it changed, else fill in metadata,
        time and id.
        """
        at = next((i for i, old in enumerate(history) if old.content == message.content), None)
        if at is None:
            self._transcript.note_reworded(history[-1])
            self.is_edited |= message.role is Role.USER
            history.append(self.adopt(message))
            return
        old = new = history[at]
        if message.metadata and message.metadata != old.metadata:
            new = new._replace(metadata=joined(old.metadata, message.metadata))
        if old.time is None and message.time is not None:
            new = new._replace(time=message.time)
        if old.source_id is None and message.source_id is not None:
            new = new._replace(source_id=message.source_id)
        history[at] = new
        self._transcript.altered |= new != old
        self.held.append(old.serial)
