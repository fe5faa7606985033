"""Whether messages under a known id are that conversation again, more of it, or a stranger's."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from affreview.records import SPEAKERS, Role
from affreview.workspace.arrivals import Arrival
from affreview.workspace.identity import MINUTE
from affreview.workspace.matching.links import Link
from affreview.workspace.transcripts import Revision, Transcript, as_revisions

_PLEASANTRY_LENGTH = 20  # an opening message shorter than this could be anyone's
_ZONE_STEP = 15 * MINUTE  # two exports of one message may differ by any number of these
_COMMONPLACE_ID = re.compile(r"\D*0*\d{0,7}\D*")  # such as 7 or chat-0042, which any system may use
LONGEST_PAUSE = 60 * MINUTE  # between two parts of a conversation that has such an id


class Fit(NamedTuple):
    window: slice  # the stored messages that the logged ones stand beside; empty for another part
    certain: bool = True  # False where only the nearness of their times says so


class _Line(NamedTuple):
    """A spoken message. It has no system prompt around it, which may change between requests."""

    place: int  # among all the conversation's messages
    message: Revision
    content: str  # as last revised

    @property
    def stamp(self) -> tuple[str, str | None, int | None]:
        return self.content, self.message.source_id, self.message.time


def fit(stored: Transcript, arrival: Arrival) -> Fit | None:
    """Where the arrival belongs in a conversation with its id, or None if it is a stranger."""
    old, new = _sides(stored, arrival)
    if window := _shared_window(old, new):
        return Fit(window)

    gap = _gap(old, new)
    # Where every message has a time and none falls among the others, shared words are a chance.
    is_apart = gap and all(line.message.time for line in (*old, *new))
    if not is_apart and _mostly_shared(old, new):
        return Fit(slice(None))
    if not gap or _other_user(stored.metadata, arrival.metadata):
        return None
    place, pause = gap
    place = len(stored.histories) if place is None else place
    if not is_commonplace(arrival.source_id or ""):
        return Fit(slice(place, place))
    return Fit(slice(place, place), certain=False) if pause <= LONGEST_PAUSE else None


def linked_fit(stored: Transcript, arrival: Arrival, link: Link) -> tuple[int, slice] | None:
    """For two parts of a request log: how many messages they share, and the arrival's window."""
    old, new = _sides(stored, arrival)
    shared = len({line.content for line in old} & {line.content for line in new})
    if link.by_id:
        if {line.message.source_id for line in old} & set(arrival.messages.source_ids) - {None}:
            return shared, slice(None)  # this part is there already, and may have grown
        return shared, slice(len(stored.histories), None) if link.is_later else slice(0, 0)
    window = _shared_window(old, new)
    if not window or _other_user(stored.metadata, arrival.metadata):
        return None
    return shared, window


def is_commonplace(source_id: str) -> bool:
    return _COMMONPLACE_ID.fullmatch(source_id) is not None


def is_zone_shift(shift: int) -> bool:
    """Whether two times this far apart may be one. To the minute, as some exports round."""
    return (shift + MINUTE) % _ZONE_STEP < 2 * MINUTE


def _sides(stored: Transcript, arrival: Arrival) -> tuple[list[_Line], list[_Line]]:
    current, logged = stored.current, as_revisions(arrival.messages)
    old = _lines(current, [message.content for message in current])
    return old, _lines(logged, stored.as_last_revised(logged))


def _lines(messages: Sequence[Revision], contents: Sequence[str]) -> list[_Line]:
    return [
        _Line(place, message, contents[place])
        for place, message in enumerate(messages)
        if message.role in SPEAKERS
    ]


def _shared_window(old: list[_Line], new: list[_Line]) -> slice | None:
    """The stored messages to compare the new ones with, if the two plainly are one conversation."""

    def from_line(index: int) -> slice:
        return slice(old[index].place if index else 0, None)

    stamps = {line.stamp: i for i, line in reversed(list(enumerate(old))) if line.message.time}
    met = [line for line in new if line.stamp in stamps]
    if met and (len(met) == len(new) or any(map(_is_unmistakable, met))):
        return from_line(max(0, stamps[met[0].stamp] - new.index(met[0])))
    if _open_alike(old, new):
        return from_line(0)
    if resent := _resent(old, new):
        return from_line(len(old) - resent)
    return from_line(0) if _resent(new, old) else None


def _is_unmistakable(line: _Line) -> bool:
    """Whether no stranger would have said it at that time. Some logs give only the day."""
    message = line.message
    is_exact = bool(message.source_id or (message.time or 0) % MINUTE)
    return message.role is Role.USER and (is_exact or not _is_pleasantry(line))


def _open_alike(old: list[_Line], new: list[_Line]) -> bool:
    """Whether one is the start of the other, and not just a greeting given at another time."""
    pairs = list(zip(old, new, strict=False))
    if any(a.content != b.content for a, b in pairs):
        return False
    times = ((a.message.time, b.message.time) for a, b in pairs)
    shift = next((abs(ours - theirs) for ours, theirs in times if ours and theirs), 0)
    return is_zone_shift(shift) or bool(_past_pleasantries(new[: len(pairs)]))


def _resent(earlier: list[_Line], later: list[_Line]) -> int:
    """How many of one part's last lines open the next, as in a request with a trimmed history."""
    # One shared line may be chance, unless it lacks the time that the lines after it have.
    fewest = 1 if later and later[-1].message.time and not later[0].message.time else 2
    for size in range(min(len(earlier), len(later)), fewest - 1, -1):
        if all(_same(earlier[at - size], later[at]) for at in range(size)):
            return size
    return 0


def _same(a: _Line, b: _Line) -> bool:
    times = a.message.time, b.message.time
    return a.content == b.content and (None in times or times[0] == times[1])


def _gap(old: list[_Line], new: list[_Line]) -> tuple[int | None, int] | None:
    """If no stored time falls among the new ones: the place they go before, and the pause to it."""
    times = [line.message.time for line in new if line.message.time]
    timed = [(line.place, line.message.time) for line in old if line.message.time]
    if not (times and timed):
        return None
    first, last = min(times), max(times)
    if any(first <= time <= last for _, time in timed):
        return None
    pause = min(max(first - time, time - last) for _, time in timed)
    place = next((place for place, time in timed if time > last), None)
    return (0 if place == timed[0][0] else place), pause


def _other_user(*metadata: str) -> bool:
    return len({str(json.loads(each).get("user_id", "")) for each in metadata} - {""}) > 1


def _mostly_shared(old: list[_Line], new: list[_Line]) -> bool:
    telling = _past_pleasantries(old), _past_pleasantries(new)
    ours, theirs = telling if all(telling) else (old, new)
    shared = Counter(line.content for line in ours) & Counter(line.content for line in theirs)
    half = min(len(ours), len(theirs)) / 2
    # Bots repeat themselves to strangers, so an exact half counts only with the user's words in it.
    same_user = any(content.startswith(Role.USER) for content in shared)
    return shared.total() > half or (shared.total() == half and same_user)


def _past_pleasantries(lines: list[_Line]) -> list[_Line]:
    return list(dropwhile(_is_pleasantry, lines))


def _is_pleasantry(line: _Line) -> bool:
    return line.message.role is not Role.USER or len(line.message.text) < _PLEASANTRY_LENGTH
