"""The imported copies of each stored conversation, with the imports that contained them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from affreview.workspace.database import Database, Row, among


class Copy(NamedTuple):
    row: int
    copy: int
    serials: list[int]
    metadata: str
    links: Row  # the remaining columns of `copies`
    imports: list[int]


def load(database: Database, rows: Sequence[int]) -> Mapping[int, list[Copy]]:
    """Load the copies of each conversation row, in import order."""
    wanted, found = among("conversation", rows), defaultdict(list)
    for row, copy, serials, metadata, *links, imports in database.rows(
        f"""SELECT c.*, s.imports FROM copies c JOIN (
                SELECT conversation, copy, list(DISTINCT import) AS imports
                FROM sightings WHERE {wanted} GROUP BY ALL) s USING (conversation, copy)
            ORDER BY c.rowid"""
    ):
        found[row].append(Copy(row, copy, serials, metadata, tuple(links), sorted(imports)))
    return found


def replace(database: Database, rows: Sequence[int], copies: Sequence[Copy]) -> None:
    """Replace all copies of these conversations. Call within a transaction."""
    for table in "copies", "sightings":
        database.rows(f"DELETE FROM {table} WHERE {among('conversation', rows)}")
    database.append("copies", [(*each[:4], *each.links) for each in copies])
    database.append(
        "sightings", [(n, each.row, each.copy) for each in copies for n in each.imports]
    )
