"""Fitting the parts of a request log that names no session to those from other files.

A file's reader cannot know which of two people who both said "hi" a later call belongs to, so two
overlapping files may chain the same calls differently. Here each call is kept once, in the
conversation that had it first, and a call joins only a conversation with the history it resends.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from affreview.importing.alignment import (
    SECOND,
    are_two_users,
    is_exact,
    is_rewording,
    is_telling,
    user_of,
)
from affreview.importing.identity import Link, Revision, as_columns, as_revisions
from affreview.importing.matching.likeness import Fit, Line, Proof, sides, window_from
from affreview.importing.matching.matcher import Mark
from affreview.importing.prepared import PreparedConversation
from affreview.importing.transcripts import Transcript
from affreview.records import Role


class Placement(NamedTuple):
    transcript: Transcript
    fit: Fit
    shared: int  # messages
    displaced: int = 0  # the arrival's first messages, where the transcript has other calls


def mark_of(message: Revision) -> Mark:
    return message.time, message.source_id, message.content


class KnownCalls:
    """The calls of a batch that are stored already. `rows` is from `Matcher.by_messages`."""

    def __init__(self, rows: Mapping[Mark, list[int]], stored: Mapping[int, Transcript]) -> None:
        self._rows, self._stored = rows, stored
        self._claimed: set[tuple[int, int]] = set()  # by row and serial; strangers may tie

    def place(self, arrival: PreparedConversation) -> tuple[Placement | None, set[int]]:
        """Where its last known call is, if all of it fits there, and its sure known messages."""
        placement, known = None, set[int]()
        logged = as_revisions(arrival.messages)
        for at in reversed(range(len(logged))):
            if not (found := next(self._holders(arrival, logged[at], at), None)):
                continue
            transcript, old, new, offset = found
            if not (known or placement) and _can_overlay(old, new, offset, is_retried=True):
                fit = Fit(window_from(old, max(0, offset)), Proof.MESSAGE)
                placement = Placement(transcript, fit, len(new))
                self._claimed |= {
                    (transcript.row, a.message.serial) for a, _ in _overlay(*found[1:])
                }
                break
            if logged[at].source_id or is_exact(logged[at].time):
                known.add(at)
        return placement, known

    def _holders(
        self, arrival: PreparedConversation, message: Revision, at: int
    ) -> Iterator[tuple[Transcript, list[Line], list[Line], int]]:
        """The conversations that have this message after the same ones, with its offset there."""
        has_call_id = message.source_id and (arrival.source_id or is_exact(message.time))
        if not (has_call_id or (message.role is Role.USER and message.time)):
            return
        for row in self._rows.get(mark_of(message), ()):
            transcript = self._stored[row]
            if are_two_users(transcript.metadata, arrival.metadata):
                continue
            old, new = sides(transcript, arrival)
            own = next((index for index, line in enumerate(new) if line.place == at), None)
            for index, line in enumerate(old if own is not None else ()):
                is_free = has_call_id or (row, line.message.serial) not in self._claimed
                if own is not None and is_free and mark_of(line.message) == mark_of(message):
                    before = _overlay(old[:index], new[:own], index - own)
                    if all(_is_resent(a, b) for a, b in before if a.message.role is Role.USER):
                        yield transcript, old, new, index - own


def without_calls(
    source: str, arrival: PreparedConversation, known: set[int]
) -> list[PreparedConversation]:
    """What is left to store of an arrival whose known calls belong to other conversations.

    There is a part for each run of its other calls, with all that precedes the run as history.
    """
    logged = as_revisions(arrival.messages)
    runs: list[range] = []
    for call in _calls(logged):
        if known.isdisjoint(call) and any(_is_live(logged[at]) for at in call):
            start = runs.pop().start if runs and runs[-1].stop == call.start else call.start
            runs.append(range(start, call.stop))
    return [_part(source, arrival, run) for run in runs]


def cut(
    source: str, arrival: PreparedConversation, size: int
) -> tuple[PreparedConversation, PreparedConversation]:
    """Its first messages, and the rest with those as history."""
    return _part(source, arrival, range(size)), _part(source, arrival, range(size, arrival.size))


def _part(source: str, arrival: PreparedConversation, live: range) -> PreparedConversation:
    logged = as_revisions(arrival.messages)
    history = [Revision(m.role, m.text, None, None, None) for m in logged[: live.start]]
    said = as_columns([*history, *logged[live.start : live.stop]])
    source_id = arrival.source_id and next(filter(None, said.source_ids), None)
    part = PreparedConversation.of_messages(source, source_id, arrival.metadata, said)
    return part._replace(copy=arrival.copy) if live.stop == arrival.size else part


def _calls(logged: Sequence[Revision]) -> list[range]:
    """Each begins with a user's message that follows a reply."""
    starts = [
        at
        for at in range(1, len(logged))
        if logged[at].role is Role.USER and logged[at - 1].role is Role.ASSISTANT
    ]
    return list(map(range, [0, *starts], [*starts, len(logged)]))


def linked_fit(stored: Transcript, arrival: PreparedConversation, link: Link) -> Placement | None:
    """Where the arrival goes in a conversation that has none of its calls, if anywhere."""
    if link.by_id:
        window = slice(len(stored.histories), None) if link.is_later else slice(0, 0)
        return Placement(stored, Fit(window, Proof.MESSAGE), 0)
    if are_two_users(stored.metadata, arrival.metadata):
        return None
    old, new = sides(stored, arrival)
    is_same_user = bool(user_of(stored.metadata) and user_of(arrival.metadata))
    # A call without history opens its conversation.
    earliest = 0 if _opens_live(old) else 1 - len(new)
    latest = 0 if _opens_live(new) else len(old) - 1
    for offset in sorted(range(earliest, latest + 1), key=abs):
        if not _is_resent(old[max(0, offset)], new[max(0, -offset)]):
            continue
        pairs = _overlay(old, new, offset)
        clashes = [b.place for a, b in pairs if _are_two_calls(a.message, b.message)]
        displaced = 0
        if clashes:
            calls = _calls(as_revisions(arrival.messages))
            displaced = next(call.stop for call in calls if clashes[-1] in call)
            if not any(b.place >= displaced and _is_live(b.message) for _, b in pairs):
                continue
        if len(pairs) > 1 and _can_overlay(old, new, offset, start=displaced):
            is_sure = not offset or is_same_user or any(is_telling(b.message) for _, b in pairs)
            fit = Fit(window_from(old, max(0, offset)), Proof.WORDS if is_sure else Proof.GUESS)
            return Placement(stored, fit, len(pairs), displaced)
    return None


def is_same_opening(stored: Transcript, arrival: PreparedConversation) -> bool:
    """For two that begin with the same words in the same minute, as strangers may."""
    old, new = sides(stored, arrival)
    times = [(a.message.time, b.message.time) for a, b in _overlay(old, new, 0)]
    if any(a and b and is_exact(a) and is_exact(b) and abs(a - b) >= SECOND for a, b in times):
        return False
    is_history = any(ours is None and theirs for ours, theirs in times)
    is_ordered = not is_history or _is_in_time_order(old, new, 0, 0)
    return is_ordered and not are_two_users(stored.metadata, arrival.metadata)


def _overlay(old: Sequence[Line], new: Sequence[Line], offset: int) -> list[tuple[Line, Line]]:
    """The lines that meet where the first new one is laid on the old one at `offset`."""
    return list(zip(old[max(0, offset) :], new[max(0, -offset) :], strict=False))


def _can_overlay(
    old: list[Line], new: list[Line], offset: int, *, start: int = 0, is_retried: bool = False
) -> bool:
    """The marks of logged messages before `start` do not count. A retry may change a reply."""
    pairs = _overlay(old, new, offset)
    for index, (a, b) in enumerate(pairs):
        if not _is_resent(a, b):
            is_reply = a.message.role is b.message.role is Role.ASSISTANT
            if not (is_retried and is_reply and index == len(pairs) - 1):
                return False
        elif b.place >= start and _are_two_calls(a.message, b.message):
            return False
    return is_retried or _is_in_time_order(old, new, offset, start)


def _is_in_time_order(old: list[Line], new: list[Line], offset: int, start: int) -> bool:
    placed = [*enumerate(old), *((i + offset, b) for i, b in enumerate(new) if b.place >= start)]
    asked = [(at, line.message.time) for at, line in placed if line.message.role is Role.USER]
    times = [time for _, time in sorted((at, time) for at, time in asked if time)]
    return times == sorted(times)


def _is_resent(a: Line, b: Line) -> bool:
    if a.content == b.content:
        return True
    first, second = a.message, b.message
    is_unwrapped = first.role is second.role is Role.USER and second.text in first.text
    return is_unwrapped and is_rewording(first, second)


def _are_two_calls(first: Revision, second: Revision) -> bool:
    return _is_live(first) and _is_live(second) and mark_of(first)[:2] != mark_of(second)[:2]


def _is_live(message: Revision) -> bool:
    """Resent history has neither the time nor the id of the call that first had it."""
    return bool(message.time or message.source_id)


def _opens_live(lines: Sequence[Line]) -> bool:
    first = next((at for at, line in enumerate(lines) if line.message.role is Role.USER), 0)
    return any(_is_live(line.message) for line in lines[first : first + 2])
