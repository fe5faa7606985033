"""The random samples behind the rates. Their turns must never train a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from affreview.records import Flag, TurnRef, Verdict
from affreview.workspace import trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, among, now
from affreview.workspace.filters import PRODUCTION, read_under
from affreview.workspace.standing import STANDING

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

SAMPLED_TURNS = "(SELECT turn_id FROM sampled_turns)"
"""The ids of the turns in any sample, as in `t.id NOT IN {SAMPLED_TURNS}`."""

AWAITING_BLIND_REVIEW = f"""(
    SELECT turn_id FROM {SAMPLED_TURNS} ANTI JOIN (FROM verdicts WHERE NOT bulk) USING (turn_id))"""
"""The ids of those that nobody has given a verdict yet, for a query that has `STANDING`."""

SAMPLED_CONVERSATIONS = "(SELECT conversation FROM sampled_turns)"
"""The conversations that hold such a turn."""

RATED = f"""t.turn > 0 AND t.{PRODUCTION} AND (t.conversation::BIGINT << 32) + t.turn IN (
    SELECT (conversation::BIGINT << 32) + turn FROM messages
    WHERE role = 'assistant' AND NOT superseded)"""
"""Over `turns t`: a real user spoke and the bot replied, so there was a chance to misread."""

ANSWER = "LEFT JOIN verdicts v ON v.turn_id = t.id AND v.digest = t.digest AND NOT v.bulk"
"""Joins `turns t` to the verdict that a person gave on that turn as it stands."""


@dataclass(frozen=True, slots=True)
class Sample:
    number: int
    seed: int
    drawn_at: datetime
    size: int  # some of these may since have been erased
    population: int


class SampledTurn(NamedTuple):
    """A sampled turn, and what is known of it."""

    sample: int
    stratum: int
    turn_id: str
    place: TurnRef
    score: float | None  # as it was when the sample was drawn
    verdict: Verdict | None
    degradation: int | None
    blind: bool
    tags: list[str]  # ids


def listed(database: Database) -> list[Sample]:
    return [
        Sample(*row)
        for row in database.rows(
            """SELECT sample, seed, drawn_at, size, population FROM samples
               JOIN (SELECT sample, count(*) AS population FROM sample_population GROUP BY ALL)
                   USING (sample)
               ORDER BY sample"""
        )
    ]


def uncovered(database: Database) -> pa.Table:
    """Return the turns in no sample's population, in an order that any workspace would give."""
    with database.stream(
        f"""SELECT conversation, t.id, s.misread AS score, coalesce(s.stress, 0) AS stress
            FROM turns t LEFT JOIN scores s USING (conversation, digest)
            WHERE {RATED} AND t.id NOT IN (SELECT turn_id FROM sample_population)
            ORDER BY t.id"""
    ) as rows:
        return rows.read_all()


def add(
    database: Database,
    turns: pa.Table,
    strata: np.ndarray,
    positions: np.ndarray,
    *,
    seed: int,
    size: int,
) -> int:
    """Freeze rows of `uncovered` as a new sample's population. Returns its number."""
    import numpy as np

    with database.writing(Topic.SAMPLES):
        number: int = database.value("SELECT coalesce(max(sample), 0) + 1 FROM samples")
        database.rows("INSERT INTO samples VALUES (?, ?, ?, 0)", [number, seed, now()])
        where = np.full(len(turns), number), turns["conversation"], turns["id"]
        database.append_columns("sample_population", [*where, strata, turns["score"], positions])
        drawn = _draw(database, number, size)
        trail.add(database, "sample drawn", sample=number, seed=seed, turns=drawn, of=len(turns))
    return number


def extend(database: Database, number: int, more: int) -> int:
    """Draw further down a sample's order. Returns how many turns that added."""
    with database.writing(Topic.SAMPLES):
        drawn = _draw(database, number, more)
        trail.add(database, "sample extended", sample=number, turns=drawn)
    return drawn


def _draw(database: Database, number: int, more: int) -> int:
    positions = database.rows(
        """INSERT INTO sampled_turns
           SELECT p.* FROM sample_population p JOIN samples USING (sample)
           WHERE sample = ? AND position >= size ORDER BY position LIMIT ?
           RETURNING position""",
        [number, more],
    )
    if positions:
        size = max(positions)[0] + 1
        database.rows("UPDATE samples SET size = ? WHERE sample = ?", [size, number])
    return len(positions)


def drawn(database: Database) -> list[SampledTurn]:
    """List the sampled turns that are still in the workspace, in the order drawn."""
    if not (rows := [row for (row,) in database.rows(SAMPLED_CONVERSATIONS)]):
        return []
    return [
        SampledTurn(
            sample, stratum, id_, TurnRef(row, turn), score, verdict and Verdict(verdict), *rest
        )
        for sample, stratum, id_, row, turn, score, verdict, *rest in database.rows(
            f"""WITH {STANDING}
                SELECT d.sample, d.stratum, t.id, t.conversation, t.turn, d.score, v.verdict,
                       v.degradation, v.flags_visible IS false,
                       coalesce((SELECT list(f.tag) FROM tagged_turns f WHERE NOT f.bulk
                                 AND f.conversation = t.conversation AND f.turn = t.turn), [])
                FROM (FROM turns WHERE {among("conversation", rows)}) t
                JOIN sampled_turns d ON d.turn_id = t.id
                {ANSWER}
                ORDER BY d.sample, d.position"""
        )
    ]


def turns_in(database: Database, conversation: int) -> frozenset[str]:
    """Return the ids of a conversation's sampled turns."""
    rows = database.rows(f"SELECT turn_id FROM sampled_turns WHERE conversation = {conversation:d}")
    return frozenset(turn_id for (turn_id,) in rows)


def stratum_sizes(database: Database) -> dict[tuple[int, int], int]:
    """Count the remaining turns in each (sample, stratum)."""
    rows = database.rows(
        """SELECT sample, stratum, count(*) FROM sample_population
           WHERE turn_id IN (SELECT id FROM turns) GROUP BY ALL ORDER BY ALL"""
    )
    return {(sample, stratum): size for sample, stratum, size in rows}


def digests_awaiting_review(database: Database) -> list[int]:
    waiting = f"WITH {STANDING} SELECT digest FROM turns WHERE id IN {AWAITING_BLIND_REVIEW}"
    return [digest for (digest,) in database.rows(waiting)]


def with_unread_risk(database: Database, conversations: Sequence[int]) -> set[int]:
    """Return those of these conversations that have an unread risk flag."""
    if not conversations:
        return set()
    wanted = among("conversation", conversations)
    rows = database.rows(
        f"""WITH {STANDING} SELECT conversation FROM scores
            WHERE {wanted} AND list_contains(flags, '{Flag.RISK}')
              AND NOT {read_under(Flag.RISK)}
              AND digest IN (SELECT digest FROM turns WHERE {wanted})"""
    )
    return {row for (row,) in rows}
