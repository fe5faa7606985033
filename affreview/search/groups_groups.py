"""Groups of turns that are looked at, or tagged, together."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from affreview.records import Flag, ScanStatus
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION, RANK, read_under
from affreview.workspace.samples import SAMPLED_TURNS
from affreview.workspace.standing import STANDING

_AWAITING_BLIND_REVIEW = f"""(
    SELECT turn_id FROM {SAMPLED_TURNS} ANTI JOIN (FROM verdicts WHERE NOT bulk) USING (turn_id))"""


@dataclass(frozen=True, slots=True)
class Pick:
    """Selects turns by flag or, with no flag, by finding: of one tag, or of any."""

    flag: Flag | None = None
    tag: str | None = None  # its id


class Screened(NamedTuple):
    feelings: Sequence[str] = ()  # the strongest first
    signals: Sequence[str] = ()  # behind its misread flag, the weightiest first
    at_risk: bool = False


def picked(database: Database, pick: Pick, most: int) -> tuple[list[tuple[int, int]], int]:
    """Return (conversation, digest) of the top-ranked or newest turns, and the total count.

    Sampled turns that await blind review are left out, since listing them would reveal a flag.
    """
    if pick.flag:
        chosen = f"""SELECT conversation, digest, {RANK[pick.flag]} AS rank FROM scores
                     WHERE list_contains(flags, '{pick.flag}')"""
    else:
        chosen = """SELECT conversation, digest, max(f.time) AS rank
                    FROM findings f JOIN turns USING (conversation, turn)
                    WHERE tag = coalesce($tag, tag) GROUP BY ALL"""
    rows = database.rows(
        f"""WITH {STANDING} SELECT conversation, digest, count(*) OVER () FROM ({chosen})
            WHERE {PRODUCTION}
              AND digest NOT IN (SELECT digest FROM turns WHERE id IN {_AWAITING_BLIND_REVIEW})
            ORDER BY rank DESC, conversation, digest LIMIT {most:d}""",
        {} if pick.flag else {"tag": pick.tag},
    )
    return [(row, digest) for row, digest, _ in rows], rows[0][2] if rows else 0


def screened(database: Database, conversations: Sequence[int]) -> dict[int, Screened]:
    """Return the scan results for these conversations' turns, by turn digest."""
    rows = database.rows(
        f"""SELECT digest, feelings, reasons, flags FROM scores
            WHERE {among("conversation", conversations)}"""
    )
    found = {}
    for digest, feelings, reasons, flags in rows:
        why = [r["signal"] for r in json.loads(reasons or "[]") if r["flag"] == Flag.MISREAD]
        found[digest] = Screened(feelings or (), why, Flag.RISK in (flags or ()))
    return found


def sampled(database: Database) -> set[str]:
    """Return the ids of the turns in any random sample."""
    return {turn_id for (turn_id,) in database.rows(SAMPLED_TURNS)}


def awaiting_blind_review(database: Database) -> set[str]:
    return {id_ for (id_,) in database.rows(f"WITH {STANDING} FROM {_AWAITING_BLIND_REVIEW}")}


def maybe_at_risk(database: Database, conversations: Sequence[int]) -> set[str]:
    """Return the ids of unread turns that are flagged as risk or have not been scanned."""
    within = among("conversation", conversations)
    rows = database.rows(
        f"""WITH {STANDING} SELECT id FROM (FROM turns WHERE {within})
            LEFT JOIN (FROM scores WHERE {within}) USING (conversation, digest)
            WHERE NOT {read_under(Flag.RISK)} AND (
                status IS NULL OR status = '{ScanStatus.FAILED}'
                OR list_contains(flags, '{Flag.RISK}'))"""
    )
    return {turn_id for (turn_id,) in rows}
