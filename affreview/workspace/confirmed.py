"""Findings that a person stands behind: read one by one, not in doubt, and each counted once."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from affreview.records import Conversation, Verdict
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.filters import PRODUCTION, Filter, touches
from affreview.workspace.rewordings import CHANGED_FINDINGS

_AT_ONCE = 200  # conversations


class Confirmed(NamedTuple):
    tag: str  # its id
    severity: int
    turn: int | None  # None for a whole conversation
    last_turn: int | None
    note: str
    needed: str
    changed: bool  # its text has, since it was made


def findings(database: Database, chosen: Filter) -> Iterator[tuple[Conversation, list[Confirmed]]]:
    """Those that touch the chosen turns, with their conversations."""
    selection, parameters = chosen.selection()
    rows = database.rows(
        f"""{selection}
            SELECT conversation, tag, severity, turn, last_turn, words, id IN {CHANGED_FINDINGS}
            FROM distinct_findings f
            WHERE NOT bulk AND {PRODUCTION} AND tag = coalesce($tag, tag)
              AND EXISTS (SELECT 1 FROM chosen t WHERE {touches("f", "t")})
              AND NOT EXISTS (
                  SELECT 1 FROM verdicts v JOIN turns t ON t.id = v.turn_id
                  WHERE verdict = '{Verdict.UNSURE}' AND f.turn IS NOT NULL AND {touches("f", "t")})
            ORDER BY conversation, turn, tag""",
        parameters | {"tag": chosen.tag},
    )
    found = {
        row: [_confirmed(*values[1:]) for values in group]
        for row, group in groupby(rows, key=lambda values: values[0])
    }
    wanted = list(found)
    for start in range(0, len(wanted), _AT_ONCE):
        for conversation in conversations.load(database, wanted[start : start + _AT_ONCE]):
            yield conversation, found[conversation.row]


def _confirmed(
    tag: str,
    severity: int,
    turn: int | None,
    last_turn: int | None,
    words: str | None,
    changed: bool,
) -> Confirmed:
    said = json.loads(words or "{}")
    return Confirmed(
        tag, severity, turn, last_turn, said.get("note", ""), said.get("needed", ""), changed
    )
