"""The conversations that have changed since the escalation rules were last applied.

New scores are noted as they are stored. Review work is found through the audit trail, which spares
a key press a further write.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from affreview.workspace import conversations, trail
from affreview.workspace.database import Database, now

_MOST_LISTED = 100_000  # conversations; above this, reading them all is as quick


class Backlog(NamedTuple):
    rows: Sequence[int] | None  # None for every conversation
    basis: str  # a hash of the rules, the codebook's version and the rubric's
    entry: int  # the last of the trail that it covers
    noted_until: datetime | None
    is_empty: bool


def note(database: Database, rows: Sequence[int]) -> None:
    """Have the rules look at these conversations again. Call within the changing transaction."""
    database.append_columns("rule_backlog", [rows, [now()] * len(rows)])


def load(database: Database, rules: str) -> Backlog:
    """Find what the rules have yet to see. `rules` is any text that changes when they do."""
    with database.snapshot():
        [(noted, noted_until, *versions)] = database.rows(
            """SELECT count(*), max(noted), (SELECT max(version) FROM tags),
                      (SELECT max(version) FROM policies WHERE name = 'rubric')
               FROM rule_backlog"""
        )
        basis = hashlib.sha256(repr((rules, versions)).encode()).hexdigest()
        head = trail.head(database).entry
        applied = database.rows("SELECT entry FROM rules_applied WHERE basis = ?", [basis])
        if not applied or noted > _MOST_LISTED:
            return Backlog(None, basis, head, noted_until, is_empty=False)
        rows = {row for (row,) in database.rows("SELECT conversation FROM rule_backlog")}
        work = trail.with_events(database, after=applied[0][0])
        if keys := {key for each in work for key in each.conversations or ()}:
            rows.update(conversations.rows_of(database, keys))
    return Backlog(sorted(rows), basis, head, noted_until, is_empty=not (noted or work))


def clear(database: Database, backlog: Backlog) -> None:
    """Record that the rules have seen a backlog. Call within the transaction of their matches."""
    database.rows("DELETE FROM rule_backlog WHERE noted <= ?", [backlog.noted_until])
    database.rows("DELETE FROM rules_applied")
    database.rows("INSERT INTO rules_applied VALUES (?, ?)", [backlog.basis, backlog.entry])
