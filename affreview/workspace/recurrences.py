"""The queue of turns that may show a problem again. `insights/recurrences.py` fills it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from affreview.records import TurnRef, Verdict
from affreview.workspace.database import Database, among
from affreview.workspace.filters import Filter
from affreview.workspace.samples import ANSWER
from affreview.workspace.standing import STANDING


class QueuedTurn(NamedTuple):
    problem: int
    turn_id: str
    place: TurnRef
    verdict: Verdict | None  # a person's, on the turn as it stands
    is_tagged: bool
    detected: bool
    version: str | None
    replied_at: datetime | None
    imported_at: datetime


def load(database: Database) -> list[QueuedTurn]:
    """List the queued turns, read or not. Each problem's likeliest come first."""
    queued = database.rows("SELECT conversation FROM likely_recurrences")
    if not queued:
        return []
    wanted = among("conversation", [row for (row,) in queued])
    rows = database.rows(
        f"""WITH {STANDING}
            SELECT problem, t.id, t.conversation, t.turn, v.verdict,
                   EXISTS (FROM tagged_turns f WHERE NOT f.bulk
                           AND f.conversation = t.conversation AND f.turn = t.turn),
                   detected, r.version, t.time, c.imported_at
            FROM (FROM turns WHERE {wanted}) t
            JOIN (FROM conversations WHERE {wanted}) c USING (conversation)
            JOIN likely_recurrences r ON r.turn_id = t.id {ANSWER}
            ORDER BY rank, problem"""
    )
    return [
        QueuedTurn(problem, turn_id, TurnRef(row, turn), verdict and Verdict(verdict), *rest)
        for problem, turn_id, row, turn, verdict, *rest in rows
    ]


def unread(database: Database) -> list[QueuedTurn]:
    return [turn for turn in load(database) if not turn.verdict]


def has_problems(database: Database) -> bool:
    return bool(database.value("SELECT count(*) FROM problems"))


def as_filter(turns: Sequence[QueuedTurn]) -> Filter:
    rows = tuple(dict.fromkeys(turn.place.conversation for turn in turns))
    return Filter(turn_ids=tuple(turn.turn_id for turn in turns), conversations=rows)
