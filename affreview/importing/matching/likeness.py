"""Whether messages under a known id are that conversation again, more of it, or a stranger's.

Ids are reused and bots follow scripts, so neither an id nor the bot's words make two conversations
one. That takes a message with the same exact time or id, or the user's words in agreement.
"""

import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from affreview.importing.alignment import (
    HOUR,
    LONGEST_PAUSE,
    SECOND,
    Alignment,
    are_two_users,
    is_commonplace,
    is_exact,
    is_rewording,
    is_similar,
    is_telling,
    is_unique,
    is_zone_shift,
    user_of,
)
from affreview.importing.identity import Revision, as_revisions
from affreview.importing.prepared import PreparedConversation
from affreview.importing.transcripts import Transcript
from affreview.records import SPEAKERS, Role

_WHOLE = slice(None)
_END = sys.maxsize
_WIDEST_ZONE_SHIFT = 15 * HOUR


class Proof(IntEnum):
    """What shows that two are one conversation, from the weakest."""

    GUESS = 0  # words that anyone might say, or near times, under a commonplace id
    ID = 1  # the conversation's or the user's, where they share no message
    WORDS = 2
    MESSAGE = 3  # one with the same exact time, or the same id of its own


class Fit(NamedTuple):
    window: slice  # the stored messages that the logged ones stand beside; empty for another part
    proof: Proof


class Line(NamedTuple):
    """A spoken message. It has no system prompt around it, which may change between requests."""

    place: int  # among all the conversation's messages
    message: Revision
    content: str  # as last revised


def fit(stored: Transcript, arrival: PreparedConversation) -> Fit | None:
    """Where the arrival belongs in a conversation with its id, or None if it is a stranger."""
    old, new = sides(stored, arrival)
    is_other_user = are_two_users(stored.metadata, arrival.metadata)
    if anchors := _anchors(old, new):
        if _is_disputed(old, new, anchors, is_other_user=is_other_user):
            return None
        is_marked = all(line.message.time or line.message.source_id for line in (*old, *new))
        start = 0 if is_marked else max(0, min(ours - theirs for ours, theirs in anchors))
        return Fit(window_from(old, start), Proof.MESSAGE)
    if is_other_user:
        return None
    is_same_user = bool(user_of(stored.metadata) and user_of(arrival.metadata))
    is_vouched = is_same_user or not is_commonplace(arrival.source_id or "")
    by_words = Proof.WORDS if is_vouched else Proof.GUESS

    if _opens_alike(old, new):
        shared = min(old, new, key=len)
        is_sure = _has_telling(shared) or all(line.message.time for line in (*old, *new))
        return Fit(_WHOLE, Proof.WORDS if is_sure else by_words)
    if gap := _gap(old, new):
        return _as_other_part(old, new, *gap, arrival, is_vouched=is_vouched)
    for earlier, later in (old, new), (new, old):
        size = _overlap(earlier, later)
        if size and (is_vouched or _has_telling(later[:size]) or later[0].message.time):
            return Fit(window_from(old, len(old) - size if earlier is old else 0), by_words)
    return _as_revised(old, new, by_words)


def sides(stored: Transcript, arrival: PreparedConversation) -> tuple[list[Line], list[Line]]:
    current, logged = stored.current, as_revisions(arrival.messages)
    old = _lines(current, [message.content for message in current])
    return old, _lines(logged, stored.as_last_revised(logged))


def window_from(old: Sequence[Line], index: int) -> slice:
    return slice(old[index].place if index else 0, None)


def _opens_alike(old: Sequence[Line], new: Sequence[Line]) -> bool:
    """Whether one is the start of the other, and not the same words said at another time."""
    pairs = list(zip(old, new, strict=False))
    if any(a.content != b.content for a, b in pairs):
        return False
    has_one_time = (
        len({line.message.time for line in new} - {None}) == 1 and not new[-1].message.time
    )
    if has_one_time and _has_telling(new[: len(pairs)]):
        return True  # it is the whole conversation's, and may be that of its last change
    return all(_is_same_moment(a.message.time, b.message.time) for a, b in pairs)


def _is_same_moment(ours: int | None, theirs: int | None) -> bool:
    """Whether it may be: in any time zone, and rounded or not."""
    if not (ours and theirs):
        return True
    shift = abs(ours - theirs)
    if is_exact(ours) and is_exact(theirs) and SECOND <= shift % (HOUR // 4) <= HOUR // 4 - SECOND:
        return False
    return shift < _WIDEST_ZONE_SHIFT and is_zone_shift(shift)


def _lines(messages: Sequence[Revision], contents: Sequence[str]) -> list[Line]:
    return [
        Line(place, message, contents[place])
        for place, message in enumerate(messages)
        if message.role in SPEAKERS
    ]


def _has_telling(lines: Sequence[Line]) -> bool:
    return any(is_telling(line.message) for line in lines)


def _anchors(old: list[Line], new: list[Line]) -> list[tuple[int, int]]:
    """The indexes on each side of the messages that no stranger would have too."""
    stored = {mark: i for i, line in reversed(list(enumerate(old))) for mark in _marks(line)}
    met = [(m, j) for j, line in enumerate(new) for m in _marks(line) if m in stored]
    # A time without the same words is evidence only along with a second one.
    is_enough = len({mark for mark, _ in met}) > 1 or any(mark[0] != "time" for mark, _ in met)
    return [(stored[mark], j) for mark, j in met] if is_enough else []


def _marks(line: Line) -> list[tuple[object, ...]]:
    role, _, time, source_id, *_ = line.message
    marks: list[tuple[object, ...]] = []
    if is_unique(source_id):
        marks.append(("id", source_id, role))
    if is_exact(time):
        marks += ("said", time, line.content), ("time", time, role)
    elif time and time % HOUR and is_telling(line.message):
        marks.append(("said", time, line.content))
    return marks


def _is_disputed(
    old: list[Line], new: list[Line], anchors: list[tuple[int, int]], *, is_other_user: bool
) -> bool:
    """Whether the users differ too much for edits, though some times or ids agree."""
    agreed = {j for i, j in anchors if old[i].content == new[j].content}
    edits = [
        (old[i].message, new[j].message)
        for i, j in set(anchors)
        if j not in agreed and new[j].message.role is Role.USER
    ]
    rewritten = sum(not is_similar(first.text, second.text) for first, second in edits)
    telling = sum(is_telling(new[j].message) for j in agreed)
    if is_other_user:  # who may be the same person, after signing in
        return bool(edits) or not telling
    return rewritten > max(1, telling)


def _overlap(earlier: list[Line], later: list[Line]) -> int:
    """How many of one part's last lines open the next, as in a request with a trimmed history."""
    # One shared line may be chance, unless the log has times.
    fewest = 1 if later and later[-1].message.time else 2
    for size in range(min(len(earlier), len(later)), fewest - 1, -1):
        if all(_is_same(earlier[at - size], later[at]) for at in range(size)):
            return size
    return 0


def _is_same(a: Line, b: Line) -> bool:
    times = a.message.time, b.message.time
    return a.content == b.content and (None in times or times[0] == times[1])


def _gap(old: list[Line], new: list[Line]) -> tuple[int, int] | None:
    """If no stored time falls among the new ones: the stored lines before them, and the pause."""
    times = [line.message.time for line in new if line.message.time]
    timed = [(at, line.message.time) for at, line in enumerate(old) if line.message.time]
    if not (times and timed):
        return None
    first, last = min(times), max(times)
    if any(first <= time <= last for _, time in timed):
        return None
    pause = min(max(first - time, time - last) for _, time in timed)
    if all(time < first for _, time in timed):
        return len(old), pause
    return max((at + 1 for at, time in timed if time < first), default=0), pause


def _as_other_part(
    old: list[Line],
    new: list[Line],
    before: int,
    pause: int,
    arrival: PreparedConversation,
    *,
    is_vouched: bool,
) -> Fit | None:
    """For messages from a time of their own. Only resent history can be on both sides."""
    lead, trail = _overlap(old[:before], new), _overlap(new, old[before:])
    if not (lead or trail):
        is_resent = not all(line.message.time for line in (*old, *new))
        if is_resent and (revised := _as_revised(old, new, Proof.GUESS)):
            return revised._replace(proof=Proof.WORDS) if is_vouched else revised
        is_near = pause <= LONGEST_PAUSE and (is_vouched or not _starts_over(old, new))
        if is_commonplace(arrival.source_id or "") and not is_near:
            return None

    def place(index: int) -> int | None:
        return None if index == len(old) else index and old[index].place

    start, stop = place(before - lead), place(before + trail)
    window = slice(_END if start is None else start, stop)
    if not is_vouched:
        return Fit(window, Proof.GUESS)
    return Fit(window, Proof.WORDS if lead or trail else Proof.ID)


def _starts_over(old: list[Line], new: list[Line]) -> bool:
    """Whether each is a beginning, going by a greeting or a message's id that both have."""
    ids = {line.message.source_id for line in old} - {None}
    is_greeted = any(a.content == b.content for a, b in zip(old[:2], new, strict=False))
    return is_greeted or any(line.message.source_id in ids for line in new)


def _as_revised(old: list[Line], new: list[Line], by_words: Proof) -> Fit | None:
    """For copies that differ within. One must hold all that the other's user said."""
    stored, logged = ([line.message for line in side] for side in (old, new))
    aligned = Alignment(stored, logged, [line.content for line in new]).pairs
    pairs = [(old[i], new[j]) for j, i in aligned.items()]
    asked = [(a, b) for a, b in pairs if b.message.role is Role.USER]
    said = [sum(message.role is Role.USER for message in side) for side in (stored, logged)]
    if len(asked) < min(said):
        return None
    if not all(_is_same_moment(a.message.time, b.message.time) for a, b in pairs):
        return None
    agreed = len({b.content for a, b in asked if a.content == b.content and is_telling(b.message)})
    # Strangers' messages may be numbered alike and differ in a word, after the same button.
    by_id = sum(a.content != b.content and not is_rewording(a.message, b.message) for a, b in asked)
    if by_id and agreed + (by_words is Proof.WORDS) <= by_id:
        return None
    if agreed:
        return Fit(_WHOLE, Proof.WORDS if len(asked) == max(said) else by_words)
    same = sum(a.content == b.content for a, b in pairs)
    is_alike = len(asked) == max(said) and 2 * same >= min(len(old), len(new))
    return Fit(_WHOLE, by_words) if is_alike else None
