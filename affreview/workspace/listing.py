"""Lists of turns: which ones, in what order, and what to show for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from affreview.records import Flag, Place, ScanStatus, Verdict
from affreview.workspace.database import Database, among, aware
from affreview.workspace.events import STANDING
from affreview.workspace.filters import TURNS, UNREAD, Filter, json_pointer

_RANK = {
    Flag.RISK: "risk",
    Flag.MIXED: "mixed",
    # A misread matters more the more feeling it passes over, but never counts for nothing.
    Flag.MISREAD: "misread * (0.25 + 0.75 * coalesce(stake, 0.5))",
}


class Places:
    """Turns in order. A million of them stay two small arrays."""

    def __init__(self, conversations: Sequence[int] = (), turns: Sequence[int] = ()) -> None:
        self._conversations = np.asarray(conversations)
        self._turns = np.asarray(turns)

    def __len__(self) -> int:
        return len(self._turns)

    def __getitem__(self, index: int) -> Place:
        return Place(int(self._conversations[index]), int(self._turns[index]))

    def __iter__(self) -> Iterator[Place]:
        return (self[index] for index in range(len(self)))

    def index(self, place: Place) -> int | None:
        found = np.flatnonzero(
            (self._conversations == place.conversation) & (self._turns == place.turn)
        )
        return int(found[0]) if len(found) else None

    def count_of(self, wanted: Iterable[Place]) -> int:
        """How many of these places are in the list."""
        keys = [(place.conversation << 32) + place.turn for place in wanted]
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


def places(database: Database, chosen: Filter) -> Places:
    """Matching turns by conversation: highest score first under a flag, else as imported."""
    selection, parameters = chosen.selection()
    best = (
        f"max({_RANK[chosen.flag]}) OVER (PARTITION BY conversation) DESC," if chosen.flag else ""
    )
    found = database.columns(
        f"{selection} SELECT conversation, turn FROM chosen ORDER BY {best} conversation, turn",
        parameters,
    )
    return Places(found["conversation"], found["turn"])  # type: ignore[arg-type]


def best_unread(database: Database, flag: Flag, limit: int) -> list[Candidate]:
    selection, parameters = Filter(flag=flag, unread=True).selection()
    return [
        Candidate(turn_id, Place(*place))
        for turn_id, *place in database.rows(
            f"""{selection} SELECT id, conversation, turn FROM chosen
                ORDER BY {_RANK[flag]} DESC, conversation, turn LIMIT {limit:d}""",
            parameters,
        )
    ]


def locate(database: Database, turn_ids: Sequence[str]) -> dict[str, Place]:
    found = database.rows(
        "SELECT id, conversation, turn FROM turns WHERE id IN (SELECT unnest(?::VARCHAR[]))",
        [list(turn_ids)],
    )
    return {turn_id: Place(*place) for turn_id, *place in found}


def summaries(database: Database, conversations: Sequence[int]) -> dict[Place, Summary]:
    """A line for each turn of these conversations."""
    wanted = among("conversation", conversations)
    return {
        Place(row, turn): Summary(
            label,
            preview,
            ScanStatus(status or ScanStatus.NOT_SCANNED),
            [Flag(flag) for flag in flags or ()],
            verdict and Verdict(verdict),
        )
        for row, turn, label, preview, status, flags, verdict in database.rows(
            f"""WITH {STANDING}
                SELECT conversation, t.turn, coalesce(c.source_id, c.key), t.preview, s.status,
                       s.flags, if({UNREAD}, NULL, v.verdict)
                FROM {TURNS} JOIN conversations c USING (conversation) WHERE {wanted}"""
        )
    }


def overview(database: Database) -> Overview:
    risk = f"list_contains(s.flags, '{Flag.RISK}') AND {UNREAD}"
    no_result = f"'{ScanStatus.OTHER_LANGUAGE}', '{ScanStatus.FAILED}'"
    [(*counts, oldest)] = database.rows(
        f"""WITH {STANDING}
            SELECT count(*), count(*) FILTER (NOT {UNREAD}), count(*) FILTER (s.status IS NULL),
                   count(*) FILTER (s.status IN ({no_result})), count(*) FILTER ({risk}),
                   min(coalesce(t.time, c.imported_at)) FILTER ({risk})
            FROM {TURNS} JOIN conversations c USING (conversation)"""
    )
    turns, reviewed, not_scanned, unscreened, unread_risk = counts
    return Overview(turns, reviewed, not_scanned, unscreened, unread_risk, aware(oldest))


def coverage(database: Database, chosen: Filter) -> tuple[int, int]:
    """How many of the matching turns have been read, and how many there are."""
    selection, parameters = chosen.selection()
    [(reviewed, total)] = database.rows(
        f"{selection} SELECT count(*) FILTER (NOT unread), count(*) FROM chosen", parameters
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
