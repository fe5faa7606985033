"""Tracks the files that 0.1.0 imported, and pairs their conversations with a new reading."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from affreview.importing import imports, transcripts
from affreview.importing.identity import as_revisions
from affreview.importing.matching.continuations import mark_of
from affreview.importing.matching.matcher import Mark
from affreview.importing.prepared import Arrival
from affreview.importing.repair.outdated_counterparts import signs
from affreview.workspace.database import Database, Row, among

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


def groups(database: Database, rows: Sequence[int], arrivals: Sequence[Arrival]) -> list[Group]:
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
