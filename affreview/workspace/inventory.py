"""Workspace-wide counts of turns, and the metadata fields and values to filter by."""

from dataclasses import dataclass
from datetime import datetime

from affreview.records import Flag
from affreview.workspace.database import Database, aware
from affreview.workspace.filters import (
    NO_RESULT,
    PRODUCTION,
    READ,
    RISK_READ,
    UNSCREENED,
    Filter,
    json_pointer,
    read_under,
)
from affreview.workspace.standing import STANDING


@dataclass(frozen=True, slots=True)
class Overview:
    turns: int
    reviewed: int
    not_scanned: int
    unscreened: int  # scanned to no result: another language, or the screener failed
    unread_unscreened: int
    unread_risk: int
    oldest_risk: datetime | None  # when it was written, or imported if the log has no times


def overview(database: Database) -> Overview:
    """Count the workspace's turns by state.

    This avoids joining all turns to their scores, which takes over a second for five million.
    """
    [(turns, reviewed, scanned, unscreened, unread, at_risk, oldest)] = database.rows(
        f"""WITH {STANDING},
            -- Whatever changes a turn also empties `scanner`, so only those scores can be orphans.
            orphans AS (
                SELECT digest FROM scores ANTI JOIN turns USING (digest) WHERE scanner = ''),
            unscreened AS (
                SELECT digest FROM scores ANTI JOIN orphans USING (digest) WHERE {NO_RESULT}),
            at_risk AS (
                SELECT conversation, digest FROM scores
                WHERE list_contains(flags, '{Flag.RISK}') AND NOT {read_under(Flag.RISK)})
            SELECT (SELECT count(*) FROM turns),
                   (SELECT count(*) FROM turns WHERE {READ}),
                   (SELECT count(*) FROM scores) - (SELECT count(*) FROM orphans),
                   (SELECT count(*) FROM unscreened),
                   (SELECT count(*) FROM unscreened WHERE NOT {READ}),
                   count(*), min(coalesce(t.time, c.imported_at))
            FROM turns t JOIN conversations c USING (conversation)
            WHERE t.digest IN (SELECT digest FROM at_risk)"""
    )
    return Overview(turns, reviewed, turns - scanned, unscreened, unread, at_risk, aware(oldest))


def count_unseen(database: Database) -> int:
    """Count the logged turns that the screener has not read, and no person has either."""
    return int(
        database.value(
            f"""WITH {STANDING}
                SELECT count(*) FROM turns LEFT JOIN scores s USING (conversation, digest)
                WHERE {UNSCREENED} AND NOT {RISK_READ} AND {PRODUCTION}"""
        )
    )


def coverage(database: Database, chosen: Filter) -> tuple[int, int]:
    """Return how many of the matching turns have been read, and how many there are."""
    selection, parameters = chosen.selection()
    [(reviewed, total)] = database.rows(
        f"""{selection} SELECT count(*) FILTER ({READ}), count(*) FROM chosen
            WHERE {chosen.exported}""",
        parameters,
    )
    return reviewed, total


_ALL_METADATA = """(
    SELECT json_merge_patch(json_object('source', source), metadata) AS metadata FROM conversations
    UNION ALL SELECT metadata FROM messages WHERE metadata IS NOT NULL)"""


def metadata_fields(database: Database) -> list[str]:
    found = f"SELECT DISTINCT unnest(json_keys(metadata)) FROM {_ALL_METADATA} ORDER BY 1 LIMIT 500"
    return [field for (field,) in database.rows(found)]


def metadata_values(database: Database, field: str) -> list[str]:
    """Return the most frequent values of a metadata field."""
    found = database.rows(
        f"""SELECT json_extract_string(metadata, ?) AS value FROM {_ALL_METADATA}
            WHERE value IS NOT NULL GROUP BY value ORDER BY count(*) DESC, value LIMIT 200""",
        [json_pointer(field)],
    )
    return [value for (value,) in found]
