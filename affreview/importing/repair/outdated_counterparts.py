"""Matches stored messages to those in a fresh parse (a "reading") of the same log.

The new reading may strip a message's text, change its role or time, move it or leave it out. So
only the words are compared, without regard to order.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from affreview.importing.alignment_evidence import (
    is_exact,
    is_rewording,
    is_similar,
    is_telling,
    words_of,
)
from affreview.importing.identity import Revision
from affreview.records import SPEAKERS, Role

_LONG_ENOUGH = 12  # characters, for a text to be the speech within a longer one
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_MOST_COMPARED = 20
_REACH = 12  # messages on either side that show which conversation one is in


class Spot(NamedTuple):
    """The position of a message in the new reading."""

    conversation: int  # indexes, both
    place: int


def essence(message: Revision) -> str:
    """Return a message's words, padded with spaces, for comparison.

    Mostly-ASCII text loses its other characters, since a wrong encoding changes only those.
    """
    plain = _NOT_ASCII.sub(" ", message.text)
    text = plain if 2 * len(plain) > len(message.text) else message.text
    return f" {' '.join(words_of(text)) or text} "


def signs(message: Revision) -> Iterator[object]:
    """Yield keys that may identify the conversation that a message belongs to."""
    if message.role in SPEAKERS:
        yield (words := essence(message))
        if message.time:
            yield words, message.time
        if is_exact(message.time):
            yield message.time


class Counterparts:
    """An index of newly read conversations, for finding stored messages among them."""

    def __init__(self, readings: Sequence[Sequence[Revision]]) -> None:
        self._messages = {
            Spot(index, place): message
            for index, reading in enumerate(readings)
            for place, message in enumerate(reading)
        }
        self._essences = {spot: essence(message) for spot, message in self._messages.items()}
        self._index: defaultdict[object, list[Spot]] = defaultdict(list)
        self._by_conversation: defaultdict[int, list[Spot]] = defaultdict(list)
        for spot, words in self._essences.items():
            self._index[words].append(spot)
            self._index[words, self._messages[spot].time or "untimed"].append(spot)
            self._by_conversation[spot.conversation].append(spot)

    def find(self, stored: Sequence[Revision], *, is_same_file: bool) -> dict[int, Spot]:
        """Map stored messages' indexes to new positions. If several share one, the best
        is first.
        """
        found: dict[int, Spot] = {}
        used: set[Spot] = set()
        words = list(map(essence, stored))

        def pair(candidates: Callable[[int], Iterable[Spot]], *, is_shared: bool = False) -> None:
            for at, old in enumerate(stored):
                if at not in found and (
                    spots := [spot for spot in candidates(at) if is_shared or spot not in used]
                ):
                    near = next(iter(_neighbours(found, at)), None)
                    found[at] = max(spots, key=lambda spot: self._likeness(old, spot, near))
                    used.add(found[at])

        def nearby(at: int) -> list[Spot]:
            """Return the messages of the conversations its neighbours matched, or of the first."""
            near = _neighbours(found, at) or [Spot(0, 0)]
            return [
                s for index in {n.conversation for n in near} for s in self._by_conversation[index]
            ]

        def equal(at: int) -> list[Spot]:
            spots = self._index.get(words[at], [])
            if len(spots) > _MOST_COMPARED:  # a line of the bot's script, among many conversations
                return [spot for spot in nearby(at) if self._essences[spot] == words[at]]
            return spots

        def at_same_time(at: int) -> list[Spot]:
            return self._index.get((words[at], stored[at].time), [])

        def overlapping(at: int) -> Iterator[Spot]:
            spots = self._essences if len(self._by_conversation) <= _MOST_COMPARED else nearby(at)
            old = stored[at]
            return (s for s in spots if _overlap(old, words[at], self._essences[s], is_same_file))

        def reworded(at: int) -> Iterator[Spot]:
            """Yield the messages that took its place next to the same neighbour."""
            old = stored[at]
            beside = [(found[at + step], step) for step in (-1, 1) if at + step in found]
            if is_same_file and not at and len(self._by_conversation) == 1:
                beside.append((Spot(0, -1), -1))
            for neighbour, step in beside:
                spot = Spot(neighbour.conversation, neighbour.place - step)
                new = self._messages.get(spot)
                if new and new.role is old.role and (is_same_file or _may_replace(old, new)):
                    yield spot

        pair(at_same_time)
        pair(lambda at: equal(at) if len(equal(at)) == 1 and is_telling(stored[at]) else ())
        pair(equal)
        pair(equal if is_same_file else at_same_time, is_shared=True)  # it was stored twice
        pair(overlapping)
        pair(reworded)
        pair(
            lambda at: (s for s in overlapping(at) if is_telling(self._messages[s])), is_shared=True
        )
        return found

    def _likeness(self, old: Revision, spot: Spot, near: Spot | None) -> tuple[int, ...]:
        new = self._messages[spot]
        return (
            old.time is not None and old.time == new.time,
            near is not None and near.conversation == spot.conversation,
            old.source_id is not None and old.source_id == new.source_id,
            old.role is new.role,
            new.role in SPEAKERS,
            -abs(spot.place - near.place - 1) if near else 0,
        )


def homes(found: Mapping[int, Mapping[int, Spot]]) -> dict[int, int]:
    """Map each new conversation to the stored row with which it shares the most messages."""
    shared = Counter(
        (row, spot.conversation) for row, spots in found.items() for spot in set(spots.values())
    )
    taken: dict[int, int] = {}
    free = set(found)
    for (row, index), _ in shared.most_common():
        if index not in taken and row in free:
            taken[index] = row
            free.remove(row)
    return taken


def _neighbours(found: Mapping[int, Spot], at: int) -> list[Spot]:
    """Return the new positions of the neighbouring messages, nearest first."""
    nearest = (other for step in range(1, _REACH) for other in (at - step, at + step))
    return [found[other] for other in nearest if other in found]


def _may_replace(old: Revision, new: Revision) -> bool:
    if old.role is not Role.USER:
        return True
    if is_exact(old.time) and old.time == new.time and is_similar(old.text, new.text):
        return True
    return is_rewording(*(each._replace(text=each.text.casefold()) for each in (old, new)))


def _overlap(message: Revision, old: str, new: str, is_same_file: bool) -> bool:
    """Return whether one text contains the other, and the match is too long to be chance."""
    shorter, longer = sorted((old, new), key=len)
    is_safe = is_same_file or message.role is not Role.USER
    is_large = len(shorter) >= _LONG_ENOUGH + 2 or 2 * len(shorter) >= len(longer)
    return (is_safe or is_large) and shorter in longer
