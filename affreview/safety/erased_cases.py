"""Counts of the cases that erasure took, so that a report can still account for them."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from affreview.safety import inbox_queries
from affreview.safety.inbox import load_escalations
from affreview.workspace.database import Database

_DAY = "make_timestamp(coalesce(began, imported))::DATE"  # over `erased`


class Erased(NamedTuple):
    conversations: int
    confirmed: int  # conversations with confirmed risk
    open: int  # escalations, as is the next
    closed: int


def record(database: Database, keys: Sequence[str]) -> None:
    """Count what these conversations hold. Call after adding their tombstones, before erasing."""
    risks = inbox_queries.load_risks(database, keys)
    confirmed = Counter(key for key, risk in risks.items() if risk.confirmed)
    raised = load_escalations(database, keys)
    still_open = Counter(each.conversation_key for each in raised if not each.closing)
    closed = Counter(each.conversation_key for each in raised if each.closing)
    if cases := list({*confirmed, *still_open, *closed}):
        database.rows(
            f"""INSERT INTO erased_cases
                SELECT coalesce(day, current_date), sum(confirmed), sum(open), sum(closed)
                FROM (SELECT unnest(?::VARCHAR[]) AS key, unnest(?::INTEGER[]) AS confirmed,
                             unnest(?::INTEGER[]) AS open, unnest(?::INTEGER[]) AS closed)
                LEFT JOIN (SELECT key, min({_DAY}) AS day FROM erased GROUP BY key) USING (key)
                GROUP BY ALL""",
            [cases, *([found[key] for key in cases] for found in (confirmed, still_open, closed))],
        )


def count(database: Database, since: date | None, until: date | None) -> Erased:
    """Count what was erased of the logged conversations that began on these days."""
    [row] = database.rows(
        f"""SELECT (SELECT count(DISTINCT key) FROM erased
                    WHERE source_mark IS NOT NULL AND {_DAY} BETWEEN $1 AND $2),
                   coalesce(sum(confirmed), 0), coalesce(sum(open), 0), coalesce(sum(closed), 0)
            FROM erased_cases WHERE day BETWEEN $1 AND $2""",
        [since or date.min, until or date.max],
    )
    return Erased(*row)
