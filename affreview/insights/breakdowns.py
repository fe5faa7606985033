"""Counts the bot's replies by group: by stress, position, time or a field of the logs."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from affreview.emotions import FAMILY_OF
from affreview.errors import ReviewError
from affreview.records import STRESS_LEVELS, Flag, ScanStatus, Verdict
from affreview.wording import counted
from affreview.workspace import policies
from affreview.workspace.database import Database
from affreview.workspace.filters import PRODUCTION, Filter, json_pointer
from affreview.workspace.samples import ANSWER, RATED
from affreview.workspace.standing import STANDING

NEUTRAL_SCORE = 0.5
"""Stands in for the score of a turn that has none."""

POSITIONS = (1, 2, 3, 4, 6, 11)
"""The turns at which each band of positions begins."""

MOST_FEELINGS = 3

_PLAIN_NAME = re.compile(r"\w+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Grouping:
    """An SQL expression over `turns t` and `scores s` that gives a turn's group, or null."""

    key: str
    joins: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)


_FAMILY = " ".join(f"WHEN '{emotion}' THEN '{family}'" for emotion, family in FAMILY_OF.items())
_FAMILIES = f"list_distinct(list_transform(s.feelings, lambda name: CASE name {_FAMILY} END))"
_SCREENED = f"s.status = '{ScanStatus.SCANNED}'"
_BANDS = " ".join(f"WHEN t.turn >= {first} THEN {first}" for first in reversed(POSITIONS))

# These go by the screener and not by corrections. Only turns that people read get corrected, and
# misreads most of all, which would bend any curve.
WHOLE = Grouping("true")
BY_STRESS = Grouping("s.stress")
BY_FEELINGS = Grouping(f"if({_SCREENED}, least(len({_FAMILIES}), {MOST_FEELINGS}), NULL)")
BY_FAMILY = Grouping(f"unnest({_FAMILIES})")  # a turn is in the group of each of its families
BY_POSITION = Grouping(f"CASE {_BANDS} END")


BY_TIME = {
    unit: Grouping(f"date_trunc('{unit}', t.time::DATE)::DATE")
    for unit in ("day", "week", "month", "quarter", "year")
}


def by_field(name: str, conversations: str = "") -> Grouping:
    """Group by a metadata field. `conversations` is a subquery for the only rows that matter.

    A message's value overrides its conversation's, since the bot can change mid-conversation.
    """
    source = ", c.source" if name == "source" else ""
    # Looking for the name is far quicker than parsing, but JSON may have escaped an unusual one.
    has_it = f"contains(metadata, '{name}')" if _PLAIN_NAME.fullmatch(name) else "metadata NOTNULL"
    if conversations:
        has_it += f" AND conversation IN {conversations}"
    value = "json_extract_string(metadata, $field) AS value"
    return Grouping(
        f"coalesce(m.value, own.value{source})",
        f"""LEFT JOIN (SELECT conversation, {value} FROM conversations WHERE {has_it}) own
                ON own.conversation = t.conversation
            LEFT JOIN (
                SELECT conversation, turn, arg_max(value, position) AS value
                FROM (SELECT *, {value} FROM messages WHERE {has_it} AND NOT superseded)
                WHERE value IS NOT NULL GROUP BY ALL
            ) m ON m.conversation = t.conversation AND m.turn = t.turn""",
        {"field": json_pointer(name)},
    )


def by_conversation_stress(level: int, turns: int) -> Grouping:
    """Group turns by whether their conversation is a stress conversation or a normal one."""
    kinds = _conversation_stress("s.stress", level, turns)
    return Grouping("k.stressed", f"JOIN ({kinds}) k ON k.conversation = t.conversation")


def _conversation_stress(stress: str, level: int, turns: int, joins: str = "") -> str:
    """Return SQL that says whether each conversation is a stress conversation.

    The answer is null if unscreened turns could still take it over the threshold.
    """
    reached = f"count(*) FILTER ({stress} >= {level:d})"
    unscreened = f"""count(*) FILTER ({stress} IS NULL AND t.turn > 0
                         AND s.status IS DISTINCT FROM '{ScanStatus.NO_USER_TEXT}')"""
    return f"""SELECT t.conversation,
                      CASE WHEN {reached} >= {turns:d} THEN true
                           WHEN {reached} + {unscreened} < {turns:d} THEN false END AS stressed
               FROM turns t LEFT JOIN scores s USING (conversation, digest) {joins}
               GROUP BY t.conversation"""


def conversations_by_stress(
    database: Database, level: int, turns: int
) -> dict[bool | None, tuple[int, int]]:
    """Count the conversations of each kind, and how many of those have a verdict."""
    corrected = "LEFT JOIN corrections k ON k.turn_id = t.id"
    kinds = _conversation_stress("coalesce(k.stress, s.stress)", level, turns, corrected)
    rows = database.rows(
        f"""WITH {STANDING}
            SELECT stressed, count(*), count(*) FILTER (conversation IN (
                       SELECT conversation FROM turns t {ANSWER} WHERE v.verdict IS NOT NULL))
            FROM ({kinds}) WHERE {PRODUCTION} GROUP BY stressed"""
    )
    return {stressed: (total, reviewed) for stressed, total, reviewed in rows}


class TurnSubset(StrEnum):
    """SQL conditions that select some of a group's turns."""

    CONFIRMED = f"verdict = '{Verdict.MISREAD}'"
    FLAGGED = "flagged"


class Cell(NamedTuple):
    """The turns of one group that lie in one stratum of one sample, or in no sample."""

    sample: int | None
    stratum: int | None
    turns: int
    score: float  # the sum of their frozen scores
    reviewed: int
    confirmed: int  # as misread
    flagged: int
    screened: int
    drawn: list[str]  # the ids of those that are in the sample


def _rated_in(scope: Filter) -> str:
    return RATED if scope == Filter() else f"{RATED} AND t.id IN (SELECT id FROM chosen)"


def _grouped(scope: Filter, by: Grouping, *others: Grouping) -> tuple[str, dict[str, Any]]:
    """Return a WITH clause whose table `grouped` has a row for each reply and group.

    The group is `grp`, and those under the other groupings are `grp1` and so on.
    """
    selection, parameters = scope.selection()
    more = "".join(f"{each.key} AS grp{at}, " for at, each in enumerate(others, 1))
    joins = " ".join(dict.fromkeys(each.joins for each in (by, *others)))
    for each in (by, *others):
        parameters |= each.parameters
    clause = f"""{selection}, grouped AS NOT MATERIALIZED (
        SELECT {by.key} AS grp, {more}
               t.conversation, t.id, t.time, c.metadata, v.verdict, s.misread,
               list_contains(s.flags, '{Flag.MISREAD}') AS flagged, s.stress
        FROM turns t JOIN conversations c USING (conversation)
        LEFT JOIN scores s USING (conversation, digest) {ANSWER} {joins}
        WHERE {_rated_in(scope)})"""
    return clause, parameters


def cells(
    database: Database, scope: Filter, *groupings: Grouping, among: list[str] | None = None
) -> list[dict[Any, list[Cell]]]:
    """Return each grouping's cells by group, in order, from one pass over the turns.

    `among` limits the first grouping to those groups. Groupings must not differ in a parameter.
    """
    clause, parameters = _grouped(scope, *groupings)
    wanted, names = "true", [f"grp{at or ''}" for at in range(len(groupings))]
    if among is not None:
        wanted, parameters["among"] = "list_contains($among::VARCHAR[], grp)", among
    found: list[dict[Any, list[Cell]]] = [{} for _ in groupings]
    for row in database.rows(
        # Grouping sets are slow over many rows, so they add up the cells of all groupings at once.
        f"""{clause}, finest AS (
                SELECT {", ".join(names)}, p.sample, p.stratum, count(*) AS turns,
                       sum(coalesce(p.score, {NEUTRAL_SCORE})) AS score, count(verdict) AS reviewed,
                       count(*) FILTER ({TurnSubset.CONFIRMED}) AS confirmed,
                       count(*) FILTER (flagged) AS flagged, count(stress) AS screened,
                       list(g.id) FILTER (p.position < size) AS drawn
                FROM grouped g LEFT JOIN sample_population p ON p.turn_id = g.id
                LEFT JOIN samples USING (sample) WHERE {wanted} GROUP BY ALL)
            SELECT {", ".join(names)}, sample, stratum, sum(turns), sum(score), sum(reviewed),
                   sum(confirmed), sum(flagged), sum(screened), flatten(list(drawn))
            FROM finest
            GROUP BY GROUPING SETS ({", ".join(f"({name}, sample, stratum)" for name in names)})
            ORDER BY {", ".join(names)}, sample, stratum""",
        parameters,
    ):
        for groups, group in zip(found, row, strict=False):
            if group is not None:
                groups.setdefault(group, []).append(Cell(*row[len(names) :]))
    return found


def largest(
    database: Database, scope: Filter, by: Grouping, *, people: int, limit: int
) -> tuple[list[str], int]:
    """Return a field's largest groups that have enough users, and the number of all groups.

    Where the logs have no user ids, each conversation counts as a different user.
    """
    selection, parameters = scope.selection()
    [(shown, total)] = database.rows(
        f"""{selection}, parts AS (
                SELECT {by.key} AS grp, t.conversation, count(*) AS turns
                FROM turns t JOIN conversations c USING (conversation) {by.joins}
                WHERE {_rated_in(scope)} GROUP BY ALL),
            sizes AS (
                SELECT grp, sum(turns) AS turns,
                       count(DISTINCT coalesce(metadata->>'user_id', '#' || conversation)) AS people
                FROM parts JOIN conversations USING (conversation) WHERE grp IS NOT NULL
                GROUP BY grp)
            SELECT (list(grp ORDER BY turns DESC, grp) FILTER (people >= {people:d}))[:{limit:d}],
                   count(*)
            FROM sizes""",
        parameters | dict(by.parameters),
    )
    return shown or [], total


def turn_ids(
    database: Database, scope: Filter, by: Grouping, group: Any, which: TurnSubset, limit: int
) -> list[str]:
    """Return the ids of a group's turns, highest misread score first."""
    clause, parameters = _grouped(scope, by)
    rows = database.rows(
        f"""{clause} SELECT id FROM grouped WHERE grp = $group AND {which}
            ORDER BY misread DESC NULLS LAST, id LIMIT {limit:d}""",
        {**parameters, "group": group},
    )
    return [turn_id for (turn_id,) in rows]


def misread_emotions(database: Database, scope: Filter) -> list[tuple[str, list[str]]]:
    """List each emotion with the ids of its confirmed misreads, most frequent first.

    A reviewer's correction decides a turn's emotions. Failing that, the emotions in the quoted
    words do, and failing that, all that the screener found.
    """
    selection, parameters = scope.selection()
    return database.rows(
        f"""{selection}, misread AS (
                SELECT t.conversation, t.turn, t.id, s.feelings, s.phrases
                FROM chosen t JOIN verdicts v ON v.turn_id = t.id AND v.digest = t.digest
                LEFT JOIN scores s ON s.conversation = t.conversation AND s.digest = t.digest
                WHERE {TurnSubset.CONFIRMED} AND NOT v.bulk AND t.{PRODUCTION}),
            quoted AS (
                SELECT m.id, list(DISTINCT phrase->>3) AS emotions
                FROM (SELECT *, unnest(phrases::JSON[]) AS phrase FROM misread) m
                JOIN (SELECT conversation, unnest(spans::JSON[]) AS span FROM findings) f
                    ON f.conversation = m.conversation AND (span->>'message_id') = (phrase->>0)
                WHERE (span->>'start')::INTEGER < (phrase->>2)::INTEGER
                  AND (phrase->>1)::INTEGER < (span->>'end')::INTEGER
                GROUP BY m.id)
            SELECT emotion, list(id) FROM (
                SELECT m.id, unnest(coalesce(k.emotions, q.emotions, m.feelings)) AS emotion
                FROM misread m LEFT JOIN quoted q USING (id)
                LEFT JOIN corrections k ON k.turn_id = m.id)
            GROUP BY emotion ORDER BY count(*) DESC, emotion""",
        parameters,
    )


def time_span(database: Database, scope: Filter) -> tuple[datetime, datetime] | None:
    clause, parameters = _grouped(scope, WHOLE)
    [(first, last)] = database.rows(
        f"{clause} SELECT min(time), max(time) FROM grouped", parameters
    )
    return (first, last) if first else None


_POLICY = "stress threshold"


@dataclass(frozen=True, slots=True)
class Threshold:
    """A conversation is a stress one where this many turns reach this level."""

    level: int = 1
    turns: int = 1

    @property
    def words(self) -> str:
        return (
            f"A stress conversation has at least {counted(self.turns, 'turn')} at stress level "
            f"{self.level} ({STRESS_LEVELS[self.level]}) or above."
        )


@dataclass(frozen=True, slots=True)
class Counts:
    """Counts of logged conversations. One is reviewed once a person has given a verdict in it."""

    normal: int
    normal_reviewed: int
    stress: int
    stress_reviewed: int
    unknown: int  # below the threshold so far, with turns that have not been screened


def stress_threshold(database: Database) -> Threshold:
    saved = policies.latest(database, _POLICY)
    return Threshold(**saved.value) if saved else Threshold()


def set_stress_threshold(database: Database, wanted: Threshold) -> None:
    if wanted.level not in range(1, max(STRESS_LEVELS) + 1) or wanted.turns < 1:
        raise ReviewError("The threshold is a stress level from 1 to 3, on one turn or more.")
    if wanted != stress_threshold(database):
        policies.store(database, _POLICY, asdict(wanted))


def stress_counts(database: Database) -> Counts:
    """Count normal and stress conversations. A reviewer's correction overrides the screener."""
    at = stress_threshold(database)
    found = conversations_by_stress(database, at.level, at.turns)
    normal, stress, unknown = (found.get(kind, (0, 0)) for kind in (False, True, None))
    return Counts(*normal, *stress, unknown[0])
