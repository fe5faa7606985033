"""A stored conversation with every revision of its messages, and folding a later copy into it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from affreview.records import SPEAKERS, Role
from affreview.workspace.arrivals import Arrival
from affreview.workspace.database import Database, among
from affreview.workspace.identity import Messages, as_json, content, message_ids


class Revision(NamedTuple):
    """One of `Messages`, with what the workspace adds once it holds the message."""

    role: Role
    text: str
    time: int | None
    source_id: str | None
    metadata: str | None
    id: str = ""
    serial: int = -1

    @property
    def content(self) -> str:
        return content(self.role, self.text)


History = list[Revision]
"""The revisions of one message, oldest first."""


def as_revisions(messages: Messages) -> list[Revision]:
    return list(map(Revision, *messages))


def as_columns(revisions: Sequence[Revision]) -> Messages:
    return Messages(*zip(*(revision[:5] for revision in revisions), strict=True))


@dataclass
class Transcript:
    row: int
    key: str
    source_id: str | None
    metadata: str = "{}"
    histories: list[History] = field(default_factory=list)
    turn_ids: dict[str, str] = field(default_factory=dict)  # by the id of each spoken message
    altered: bool = False

    @property
    def current(self) -> list[Revision]:
        return [history[-1] for history in self.histories]

    @property
    def size(self) -> int:
        return sum(map(len, self.histories))

    def take(self, arrival: Arrival, window: slice) -> list[int]:
        """Add all that a copy adds or edits within a stretch of messages. Nothing is dropped.

        Returns the serial numbers of the revisions that the copy holds.
        """
        merger = _Merger(self)
        logged = as_revisions(arrival.messages)
        self.histories[window] = merger.merge(self.histories[window], logged)
        self._describe(joined(self.metadata, arrival.metadata))
        return merger.held

    def keep(self, serials: Collection[int], descriptions: Sequence[str]) -> None:
        """Drop every revision but these, and all metadata but that given."""
        size = self.size
        kept = ([each for each in history if each.serial in serials] for history in self.histories)
        self.histories = [history for history in kept if history]
        self.altered |= self.size < size
        self._describe(joined(*descriptions))

    def as_last_revised(self, logged: Sequence[Revision]) -> list[str]:
        """The logged contents, with any outdated wording read as the current one."""
        latest = {old.content: h[-1].content for h in self.histories for old in h[:-1]}
        for message in self.current if latest else ():
            latest.pop(message.content, None)
        return [latest.get(message.content, message.content) for message in logged]

    def _describe(self, metadata: str) -> None:
        self.altered |= metadata != self.metadata
        self.metadata = metadata


def joined(*metadata: str | None) -> str:
    """The fields of several JSON objects. The last to give a field sets it."""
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


class _Merger:
    def __init__(self, transcript: Transcript) -> None:
        self.held: list[int] = []
        self._transcript = transcript
        stored = [message for history in transcript.histories for message in history]
        self._taken = {message.id for message in stored}
        self._last_serial = max((message.serial for message in stored), default=-1)
        self._prompts = {m.content: m.serial for m in stored if m.role is Role.SYSTEM}

    def merge(self, stored: list[History], logged: Sequence[Revision]) -> list[History]:
        old = [history[-1].content for history in stored]
        new = self._transcript.as_last_revised(logged)
        same = 0
        while same < min(len(old), len(new)) and old[same] == new[same]:
            self._recognise(stored[same], logged[same])
            same += 1

        merged, stored, logged = stored[:same], stored[same:], logged[same:]
        matcher = SequenceMatcher(None, old[same:], new[same:], autojunk=False)
        for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            block, messages = stored[old_start:old_end], logged[new_start:new_end]
            if change == "equal":
                for history, message in zip(block, messages, strict=True):
                    self._recognise(history, message)
            else:
                self._revise(block, messages)
            merged += block
        return merged

    def _revise(self, block: list[History], messages: Sequence[Revision]) -> None:
        cursor = 0
        for message in messages:
            edited = next((i for i in range(cursor, len(block)) if _edits(block[i], message)), None)
            if edited is not None:
                if any(message.content == earlier.content for earlier in block[edited]):
                    self._recognise(block[edited], message)
                else:
                    block[edited].append(self._adopt(message))
                cursor = edited + 1
            elif message.content in self._prompts:  # each request repeats the system prompt
                self.held.append(self._prompts[message.content])
            else:
                block.append([self._adopt(message)])
                cursor = len(block)

    def _recognise(self, history: History, message: Revision) -> None:
        """Meet a message again. Its rating, or its time, may only have come with this copy."""
        at = next((i for i, old in enumerate(history) if old.content == message.content), -1)
        old = new = history[at]
        if message.metadata and message.metadata != old.metadata:
            new = new._replace(metadata=joined(old.metadata, message.metadata))
        if old.time is None and message.time is not None:
            new = new._replace(time=message.time)
        history[at] = new
        self._transcript.altered |= new != old
        self.held.append(old.serial)

    def _adopt(self, message: Revision) -> Revision:
        [id_] = message_ids(self._transcript.key, [message.content], self._taken)
        self._taken.add(id_)
        self._last_serial += 1
        self.held.append(self._last_serial)
        self._transcript.altered = True
        return message._replace(id=id_, serial=self._last_serial)


def _edits(history: History, message: Revision) -> bool:
    """Whether a message stands where another stood, and nothing says that they are two."""
    old = history[-1]
    if old.role is not message.role:
        return False
    if old.source_id and message.source_id:
        return old.source_id == message.source_id
    return not (old.time and message.time) or old.time == message.time
