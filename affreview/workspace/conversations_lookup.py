"""Looks up conversations by id or key."""

from collections.abc import Sequence

from affreview.records import Place
from affreview.workspace.database import Database, among


def called(database: Database, name: str) -> list[int]:
    """Return the rows with this id or key, ignoring letter case if there is no exact match."""
    for holds in ("$1 IN (source_id, key)", "lower($1) IN (lower(source_id), key)"):
        if found := database.rows(f"SELECT conversation FROM conversations WHERE {holds}", [name]):
            return [row for (row,) in found]
    return []


def nearest_turns(database: Database, rows: Sequence[int], number: int) -> list[Place]:
    found = database.rows(
        f"""SELECT conversation, arg_min(turn, abs(turn - ?)) FROM turns
            WHERE {among("conversation", rows)} GROUP BY conversation ORDER BY conversation""",
        [number],
    )
    return [Place(*place) for place in found]
