"""Lists of turns: which ones, in what order, and what to show for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from affreview.records import Flag, Place, ScanStatus, Verdict
from affreview.workspace.database import Database, among, aware
from affreview.workspace.events import STANDING
from affreview.workspace.filters import RANK, READ, Filter, json_pointer

_FIRST_STEP, _LONGEST_STEP = 4_000, 200_000  # conversations
_BEST_SCORES = 40


class Places:
    """Turns in order. A million of them stay two small arrays."""

    def __init__(self, conversations: ArrayLike = (), turns: ArrayLike = ()) -> None:
        self._conversations = np.asarray(conversations, np.int32)
        self._turns = np.asarray(turns, np.int32)

    def __len__(self) -> int:
        return len(self._turns)

    def __getitem__(self, index: int) -> Place:
        return Place(int(self._conversations[index]), int(self._turns[index]))

    def __iter__(self) -> Iterator[Place]:
        return (self[index] for index in range(len(self)))

    def __add__(self, later: Places) -> Places:
        return Places(
            np.concatenate([self._conversations, later._conversations]),
            np.concatenate([self._turns, later._turns]),
        )

    def index(self, place: Place) -> int | None:
        rows = np.flatnonzero(self._conversations == place.conversation)
        found = rows[self._turns[rows] == place.turn]
        return int(found[0]) if len(found) else None

    def count_of(self, wanted: Iterable[Place]) -> int:
        """How many of these places are in the list."""
        keys = [(place.conversation << 32) + place.turn for place in wanted]
        if not keys:
            return 0
        return int(np.isin((self._conversations.astype(np.int64) << 32) + self._turns, keys).sum())


@dataclass(frozen=True, slots=True)
class Summary:
    """One line of a list."""

    conversation: str
    preview: str
    status: ScanStatus
    flags: Sequence[Flag]
    verdict: Verdict | None  # None while the turn is unread


class Candidate(NamedTuple):
    turn_id: str
    place: Place


@dataclass(frozen=True, slots=True)
class Overview:
    turns: int
    reviewed: int
    not_scanned: int
    unscreened: int  # scanned to no result: another language, or the screener failed
    unread_risk: int
    oldest_risk: datetime | None  # when it was written, or imported if the log has no times


def places(database: Database, chosen: Filter) -> Iterator[tuple[Places, bool]]:
    """Ever longer beginnings of the list of matching turns, and whether each is the whole.

    The list goes by conversation: highest score first under a flag, else as imported. Its top
    comes quickly in any workspace, and a search that is no longer wanted can be dropped midway.
    """
    last = database.value("SELECT coalesce(max(conversation), 0) FROM conversations")
    if chosen.flag:
        if last > _FIRST_STEP:
            yield _top(database, chosen, chosen.flag), False
        yield _ordered(database, chosen), True
        return
    found, done = Places(), 0
    while True:
        start, done = done, done + min(max(_FIRST_STEP, 3 * done), _LONGEST_STEP)
        found += _ordered(database, chosen, range(start + 1, done + 1))
        yield found, done >= last
        if done >= last:
            return


def _top(database: Database, chosen: Filter, flag: Flag) -> Places:
    """As much of the list as the highest scores in the workspace settle."""
    best = database.rows(
        f"""WITH {STANDING} SELECT {RANK[flag]} AS rank, conversation FROM scores
            WHERE rank IS NOT NULL {f"AND NOT {READ}" if chosen.unread else ""}
            ORDER BY rank DESC, conversation LIMIT {_BEST_SCORES}"""
    )
    if not best:
        return Places()
    lowest, its_row = best[-1]
    settled = f"(-best, conversation) <= (-'{lowest!r}'::DOUBLE, {its_row:d})"
    return _ordered(database, chosen, [row for _, row in best], settled)


def _ordered(
    database: Database, chosen: Filter, within: Sequence[int] | None = None, kept: str = "true"
) -> Places:
    selection, parameters = chosen.selection(within)
    best = "max(rank) OVER (PARTITION BY conversation)" if chosen.flag else "0"
    found = database.columns(
        f"""{selection} SELECT conversation, turn FROM (SELECT *, {best} AS best FROM chosen)
            WHERE {kept} ORDER BY best DESC, conversation, turn""",
        parameters,
    )
    return Places(found["conversation"], found["turn"])


def best_unread(database: Database, flag: Flag, limit: int) -> list[Candidate]:
    best = database.rows(
        f"""WITH {STANDING} SELECT conversation FROM scores
            WHERE list_contains(flags, '{flag}') AND NOT {READ}
            ORDER BY {RANK[flag]} DESC, conversation LIMIT {limit:d}"""
    )
    within = [row for (row,) in best]
    selection, parameters = Filter(flag=flag, unread=True).selection(within)
    return [
        Candidate(turn_id, Place(*place))
        for turn_id, *place in database.rows(
            f"""{selection} SELECT id, conversation, turn FROM chosen
                ORDER BY rank DESC, conversation, turn LIMIT {limit:d}""",
            parameters,
        )
    ]


def locate(database: Database, turns: Sequence[tuple[str, int]]) -> list[Candidate]:
    """Turns by their ids and conversations, in that order, but for those that have been removed."""
    wanted = among("conversation", [row for _, row in turns])
    rows = database.rows(f"SELECT id, conversation, turn FROM turns WHERE {wanted}")
    found = {turn_id: Candidate(turn_id, Place(*place)) for turn_id, *place in rows}
    return [found[turn_id] for turn_id, _ in turns if turn_id in found]


def summaries(database: Database, conversations: Sequence[int]) -> dict[Place, Summary]:
    """A line for each turn of these conversations."""
    selection, _ = Filter().selection(conversations)
    return {
        Place(row, turn): Summary(
            label,
            preview,
            ScanStatus(status or ScanStatus.NOT_SCANNED),
            [Flag(flag) for flag in flags or ()],
            verdict and Verdict(verdict),
        )
        for row, turn, label, preview, status, flags, verdict in database.rows(
            f"""{selection}
                SELECT conversation, t.turn, coalesce(c.source_id, c.key), t.preview, s.status,
                       s.flags, v.verdict
                FROM turns t JOIN conversations c USING (conversation)
                LEFT JOIN scores s USING (conversation, digest)
                LEFT JOIN verdicts v ON v.digest = t.digest"""
        )
    }


def overview(database: Database) -> Overview:
    """Avoids joining all turns to their scores, which takes over a second for five million."""
    no_result = f"'{ScanStatus.OTHER_LANGUAGE}', '{ScanStatus.FAILED}'"
    [(turns, reviewed, scanned, unscreened, unread_risk, oldest)] = database.rows(
        f"""WITH {STANDING},
            -- Whatever changes a turn also empties `scanner`, so only those scores can be orphans.
            orphans AS (
                SELECT status FROM scores ANTI JOIN turns USING (digest) WHERE scanner = ''),
            at_risk AS (
                SELECT conversation, digest FROM scores
                WHERE list_contains(flags, '{Flag.RISK}') AND NOT {READ})
            SELECT (SELECT count(*) FROM turns),
                   (SELECT count(*) FROM turns WHERE {READ}),
                   (SELECT count(*) FROM scores) - (SELECT count(*) FROM orphans),
                   (SELECT count(*) FROM scores WHERE status IN ({no_result}))
                       - (SELECT count(*) FROM orphans WHERE status IN ({no_result})),
                   count(*), min(coalesce(t.time, c.imported_at))
            FROM turns t JOIN conversations c USING (conversation)
            WHERE t.digest IN (SELECT digest FROM at_risk)"""
    )
    return Overview(turns, reviewed, turns - scanned, unscreened, unread_risk, aware(oldest))


def coverage(database: Database, chosen: Filter) -> tuple[int, int]:
    """How many of the matching turns have been read, and how many there are."""
    selection, parameters = chosen.selection()
    [(reviewed, total)] = database.rows(
        f"{selection} SELECT count(*) FILTER ({READ}), count(*) FROM chosen", parameters
    )
    return reviewed, total


_ALL_METADATA = """(
    SELECT json_merge_patch(json_object('source', source), metadata) AS metadata FROM conversations
    UNION ALL SELECT metadata FROM messages WHERE metadata IS NOT NULL)"""


def metadata_fields(database: Database) -> list[str]:
    found = f"SELECT DISTINCT unnest(json_keys(metadata)) FROM {_ALL_METADATA} ORDER BY 1 LIMIT 500"
    return [field for (field,) in database.rows(found)]


def metadata_values(database: Database, field: str) -> list[str]:
    """The commonest values of a field."""
    found = database.rows(
        f"""SELECT json_extract_string(metadata, ?) AS value FROM {_ALL_METADATA}
            WHERE value IS NOT NULL GROUP BY value ORDER BY count(*) DESC, value LIMIT 200""",
        [json_pointer(field)],
    )
    return [value for (value,) in found]
