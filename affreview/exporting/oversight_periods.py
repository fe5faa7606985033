"""Statistics for a reporting period: what was received, and how much of it was reviewed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from affreview.importing.tombstones_fingerprints import USER_FIELD
from affreview.masking import lexicon
from affreview.masking.lexicon import Holds
from affreview.records import Flag, Role
from affreview.workspace.database import Database
from affreview.workspace.event_types import Kind
from affreview.workspace.filters import PRODUCTION, UNSCREENED, Filter, read_under

Spread = Sequence[float]
"""Seconds: the median, the 90th percentile and the longest. Empty with nothing to measure."""

_RISK = f"list_contains(flags, '{Flag.RISK}')"
_YEAR = "year(coalesce(time, if(undated, NULL, start)))"

# When each turn, in its current wording, was first read. Bulk tags and undone verdicts do not
# count.
_FIRST_READ = f"""first_read AS (
    SELECT (body->>'turn_digest')::BIGINT AS digest, min(time) AS read_at
    FROM events ANTI JOIN (SELECT supersedes AS id FROM events WHERE body IS NULL
                           EXCEPT SELECT event FROM current_events) USING (id)
    WHERE kind IN ('{Kind.VERDICT}', '{Kind.ADJUDICATION}')
      AND (body->>'bulk') IS DISTINCT FROM 'true' GROUP BY ALL)"""

# A turn may come months after its conversation, with the import that first had all of it.
_RISK_ARRIVED = f"""risk_arrived AS (
    SELECT digest, max(seen) AS arrived FROM (
        SELECT digest, serial,
               coalesce(min(i.time) FILTER (list_contains(serials, serial)), imported_at) AS seen
        FROM (FROM scores WHERE {_RISK}) JOIN turns USING (conversation, digest)
        JOIN messages USING (conversation, turn) JOIN conversations USING (conversation)
        JOIN copies USING (conversation) JOIN sightings USING (conversation, copy)
        LEFT JOIN imports i USING (import)
        WHERE NOT superseded GROUP BY digest, serial, imported_at)
    GROUP BY ALL)"""


@dataclass(frozen=True, slots=True)
class Tally:
    """Counts of the conversations in a period, and review times for their risk flags."""

    received: int
    undated: int  # placed by the day of their import
    first: datetime | None
    last: datetime | None
    unscreened: int  # in whole or in part
    read: int  # has a person's verdict
    at_risk: int
    risk_read: int  # has a verdict on every turn that is flagged risk
    oldest_unread_risk: datetime | None
    since_import: Spread  # each conversation's longest wait until a risk flag was read
    since_written: Spread


def _period(chosen: Filter) -> tuple[str, dict[str, Any]]:
    """Return a WITH clause whose table `period` has the conversations begun within the dates."""
    selection, parameters = replace(chosen, since=None, until=None).selection()
    parameters |= {"since": chosen.since or date.min, "until": chosen.until or date.max}
    return (
        f"""{selection}, period AS (
                SELECT conversation, key, imported_at, coalesce(began_at, imported_at) AS start,
                       began_at IS NULL AS undated, nullif(metadata->>'{USER_FIELD}', '') AS person
                FROM conversations
                JOIN (SELECT conversation, min(time) AS began_at FROM turns GROUP BY ALL)
                    USING (conversation)
                WHERE {PRODUCTION} AND conversation IN (SELECT conversation FROM chosen)
                  AND start::DATE BETWEEN $since AND $until)""",
        parameters,
    )


def tally(database: Database, chosen: Filter) -> Tally:
    period, parameters = _period(chosen)

    def spread(waited: str) -> str:
        among = f"risky = risky_read AND {waited} IS NOT NULL"
        return f"coalesce(quantile_disc(greatest(0, {waited}), [0.5, 0.9, 1]) FILTER ({among}), [])"

    [row] = database.rows(
        f"""{period}, {_FIRST_READ}, {_RISK_ARRIVED},
            marked AS (
                SELECT conversation, t.time, read_at, arrived, {UNSCREENED} AS unscreened,
                       {_RISK} AS risk, {read_under(Flag.RISK)} AS is_read
                FROM turns t LEFT JOIN scores s USING (conversation, digest)
                LEFT JOIN first_read USING (digest) LEFT JOIN risk_arrived USING (digest)),
            summed AS (
                SELECT conversation, bool_or(unscreened) AS unscreened, bool_or(is_read) AS is_read,
                       count(*) FILTER (risk) AS risky,
                       count(*) FILTER (risk AND is_read) AS risky_read,
                       min(coalesce(time, arrived)) FILTER (risk AND NOT is_read) AS oldest,
                       max(epoch(read_at - arrived)) FILTER (risk) AS since_import,
                       max(epoch(read_at - time)) FILTER (risk) AS since_written
                FROM marked GROUP BY ALL)
            SELECT count(*), count(*) FILTER (undated), min(start), max(start),
                   count(*) FILTER (unscreened), count(*) FILTER (is_read),
                   count(*) FILTER (risky > 0), count(*) FILTER (risky > 0 AND risky = risky_read),
                   min(oldest), {spread("since_import")}, {spread("since_written")}
            FROM period JOIN summed USING (conversation)""",
        parameters,
    )
    return Tally(*row)


def risk_carried_over(database: Database, chosen: Filter) -> tuple[int, int]:
    """Count earlier conversations with a risk flag in the period, and those with one unread."""
    selection, parameters = replace(chosen, flag=Flag.RISK).selection()
    [(flagged, unread)] = database.rows(
        f"""{selection}
            SELECT count(DISTINCT conversation),
                   count(DISTINCT conversation) FILTER (NOT {read_under(Flag.RISK)})
            FROM chosen WHERE {PRODUCTION}
              AND conversation IN (SELECT conversation FROM turns WHERE time < $since)""",
        parameters | {"since": chosen.since or date.min},
    )
    return flagged, unread


def keys_among(database: Database, chosen: Filter, keys: Sequence[str]) -> set[str]:
    """Return those of `keys` whose conversation belongs to the period."""
    period, parameters = _period(chosen)
    found = f"{period} SELECT key FROM period WHERE key IN (SELECT unnest($keys::VARCHAR[]))"
    return {key for (key,) in database.rows(found, parameters | {"keys": list(keys)})}


def people(database: Database, chosen: Filter) -> int:
    period, parameters = _period(chosen)
    return int(database.value(f"{period} SELECT {_people(chosen)} FROM period", parameters))


def people_by_year(database: Database, chosen: Filter) -> dict[int | None, int]:
    """Count distinct users in each year that has messages, ignoring the filter's dates."""
    period, parameters = _period(replace(chosen, since=None, until=None))
    found = f"""{period}
        SELECT year, {_people(chosen)} FROM (
            SELECT DISTINCT {_YEAR} AS year, key, person
            FROM turns JOIN period USING (conversation))
        GROUP BY year ORDER BY year"""
    return dict(database.rows(found, parameters))


def _people(chosen: Filter) -> str:
    """Return SQL that counts distinct users.

    Each conversation without a user id counts as one user, unless the filter is on a personal
    field. Then they all count as one.
    """
    personal = any(lexicon.holds(field) is not Holds.OTHER for field, _ in chosen.metadata)
    return "count(DISTINCT coalesce(person, {}))".format("''" if personal else "key")


def replies_with(
    database: Database, chosen: Filter, words: Sequence[str]
) -> Iterator[tuple[int | None, bool, str]]:
    """Yield the replies that contain any of these lower-case words, ignoring the filter's dates.

    Each comes with its year, and whether its conversation is flagged risk.
    """
    period, parameters = _period(replace(chosen, since=None, until=None))
    with database.stream(
        f"""{period}
            SELECT {_YEAR}, conversation IN (SELECT conversation FROM scores WHERE {_RISK}), text
            FROM messages JOIN period USING (conversation)
            WHERE NOT superseded AND role IN ('{Role.ASSISTANT}', '{Role.AGENT}')
              AND regexp_matches(lower(text), $words)""",
        parameters | {"words": "|".join(words)},
    ) as batches:
        for batch in batches:
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
