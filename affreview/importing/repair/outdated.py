"""Finds the stored conversations that a new reading of a log replaces, and pairs their messages."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from affreview.importing import imports, transcripts
from affreview.importing.alignment import is_exact, is_rewording, is_similar, is_telling, words_of
from affreview.importing.identity import Revision, as_revisions
from affreview.importing.matching.continuations import mark_of
from affreview.importing.matching.matcher import Mark
from affreview.importing.prepared import PreparedConversation
from affreview.records import SPEAKERS, Role
from affreview.workspace.database import Database, Row, among

# Matches stored messages to those in a fresh parse (a "reading") of the same log.
#
# The new reading may strip a message's text, change its role or time, move it or leave it out. So
# only the words are compared, without regard to order.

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


_AT_ONCE = 5_000  # conversations
_DEPTH = 3  # a table, its folder and that of the export


class Group(NamedTuple):
    """Stored conversations and newly read ones that have messages in common."""

    rows: list[int]
    arrivals: list[int]  # indexes


class OutdatedFiles:
    """The files that 0.1.0 imported, found by name as they may have moved.

    A match by name still has to be confirmed by content.
    """

    def __init__(self, database: Database, source: str) -> None:
        self._database = database
        corrected: dict[int, list[int]] = dict(database.rows("FROM outdated_imports"))
        self.numbers = frozenset(corrected)  # of every import that 0.1.0 made
        self._imports: dict[int, tuple[datetime, list[str]]] = {}
        self._by_name: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for number, time, own_source, files, _ in imports.listed(database) if corrected else ():
            if number in corrected and own_source == source:
                self._imports[number] = time, files
                for place in set(range(len(files))) - set(corrected[number]):
                    # An export's tables, which were read one by one, now go by their folder.
                    for name in set(PureWindowsPath(files[place]).parts[-_DEPTH:]):
                        self._by_name[name].append((number, place))

    def __contains__(self, path: Path) -> bool:
        return path.name in self._by_name

    def imports_of(self, paths: Iterable[Path]) -> set[int]:
        return {number for path in paths for number, _ in self._by_name[path.name]}

    def read_whole(self, paths: Collection[Path]) -> set[int]:
        """Return the imports whose files are all among `paths`, unmoved and unchanged."""
        read = {path.absolute() for path in paths}
        return {
            number
            for number, (time, files) in self._imports.items()
            if all(_is_among(file, read) and _last_change(Path(file)) <= time for file in files)
        }

    def stale_rows(self, numbers: Collection[int]) -> list[int]:
        """Return the rows with a copy from these imports that no later version has confirmed."""
        found = self._database.rows(
            f"""SELECT DISTINCT conversation FROM sightings GROUP BY conversation, copy
                HAVING bool_or({among("import", list(numbers))})
                   AND bool_and({among("import", list(self.numbers))}) ORDER BY 1"""
        )
        return [row for (row,) in found]

    def doubled_rows(self, rows: Sequence[int]) -> set[int]:
        """Return the rows with a message that 0.1.0 stored twice because exports overlapped."""
        found = self._database.rows(
            f"""SELECT unnest(list(conversation)) FROM messages
                WHERE {among("conversation", rows)} AND NOT superseded AND source_id IS NOT NULL
                GROUP BY role, text, time, source_id, if(time IS NULL, conversation, 0)
                HAVING count(*) > 1"""
        )
        return {row for (row,) in found}

    def count_unmatched(self, numbers: Collection[int], number: int) -> list[Row]:
        """Count, for each of these imports, the conversations that import `number` did
        not match.
        """
        return self._database.rows(
            f"""SELECT import, count(DISTINCT conversation) FROM sightings
                ANTI JOIN (FROM sightings WHERE import = ?) USING (conversation)
                WHERE {among("import", list(numbers))} GROUP BY ALL ORDER BY 1""",
            [number],
        )

    def note_corrected(self, paths: Iterable[Path], number: int) -> None:
        """Mark these files as corrected in earlier imports that share a copy with `number`."""
        shared = self._database.rows(
            """SELECT DISTINCT import FROM sightings
               SEMI JOIN (FROM sightings WHERE import = ?) USING (conversation, copy)""",
            [number],
        )
        places = defaultdict(list)
        for path in paths:
            for earlier, place in self._by_name[path.name]:
                file = self._imports[earlier][1][place]
                is_other_file = not _is_among(file, {path.absolute()}) and Path(file).exists()
                if (earlier,) in shared and not is_other_file:
                    places[earlier].append(place)
        for earlier, done in places.items():
            self._database.rows(
                "UPDATE outdated_imports SET corrected = corrected || ? WHERE import = ?",
                [done, earlier],
            )


def groups(
    database: Database, rows: Sequence[int], arrivals: Sequence[PreparedConversation]
) -> list[Group]:
    """Group stored rows with the arrivals that share their id or one of their unique messages."""
    holders: defaultdict[int, set[int]] = defaultdict(set)
    calls: defaultdict[Mark, set[int]] = defaultdict(set)  # which overlapping logs each have
    by_id = defaultdict(list)
    for index, arrival in enumerate(arrivals):
        by_id[arrival.source_id].append(index)
        for message in as_revisions(arrival.messages):
            if arrival.links and message.source_id and message.time:
                calls[mark_of(message)].add(index)
            for sign in signs(message):
                holders[hash(sign)].add(index)
    # Exports of one conversation on several days count as one holder.
    sole = {
        sign: found
        for sign, found in holders.items()
        if len({arrivals[index].identity for index in found}) == 1
    }

    related: dict[int, set[int]] = {}
    for start in range(0, len(rows), _AT_ONCE):
        for row, stored in transcripts.load(database, rows[start : start + _AT_ONCE]).items():
            marks = (hash(sign) for message in stored.current for sign in signs(message))
            named = by_id[stored.source_id] if stored.source_id is not None else ()
            related[row] = {*named, *(index for mark in marks for index in sole.get(mark, ()))}
            related[row].update(*(calls.get(mark_of(message), ()) for message in stored.current))
            ids = {arrivals[index].source_id for index in related[row]} - {None}
            related[row].update(*(by_id[each] for each in ids))  # other pages of the export
    return list(_connected(related))


def _connected(related: dict[int, set[int]]) -> Iterator[Group]:
    rows_of = defaultdict(list)
    for row, indexes in related.items():
        for index in indexes:
            rows_of[index].append(row)
    while related:
        row, waiting = related.popitem()
        group = Group([row], [])
        while waiting:
            group.arrivals.append(index := waiting.pop())
            for other in rows_of.pop(index):
                if other in related:
                    group.rows.append(other)
                    waiting |= related.pop(other) & rows_of.keys()
        if group.arrivals:
            yield Group(sorted(group.rows), sorted(group.arrivals))


def _is_among(file: str, paths: Collection[Path]) -> bool:
    return any(each in paths for each in (Path(file), *Path(file).parents))


def _last_change(path: Path) -> datetime:
    try:
        status = path.stat()
    except OSError:
        return datetime.max.replace(tzinfo=UTC)
    return datetime.fromtimestamp(max(status.st_mtime, status.st_ctime), UTC)
