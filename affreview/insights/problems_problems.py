"""Problems, and the findings that are grouped into them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime
from enum import StrEnum

from affreview.insights.breakdowns import Grouping, by_field
from affreview.records import Place
from affreview.workspace import trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import Entry, Finding, Kind
from affreview.workspace.filters import PRODUCTION, Filter, touches
from affreview.workspace.rewordings import CHANGED_FINDINGS


class Status(StrEnum):
    OPEN = "open"
    IN_PROGRESS = "in progress"
    FIXED = "fixed"
    WONT_FIX = "won't fix"


@dataclass(frozen=True, slots=True)
class Problem:
    number: int = 0  # 0 until it is saved; never used twice
    name: str = ""
    owner: str = ""
    ticket: str = ""  # a link or a key
    status: Status = Status.OPEN
    fixed_in: str = ""  # a bot version, as the logs write it
    fixed_at: datetime | None = None  # when it was marked fixed

    @property
    def id(self) -> str:
        return f"P-{self.number}"


@dataclass(frozen=True, kw_only=True)
class MergedFinding(Finding):
    """Findings that share a tag and a turn, merged. The text comes from the longest one."""

    ids: Sequence[str]  # of each reviewer's finding
    conversation: int
    conversation_key: str
    turn: int | None  # None where it is about the whole conversation
    last_turn: int | None
    opening_turn_id: str  # these two are of the turn to open for it
    opening_turn: int
    replied_at: datetime  # when the bot replied, or else when that was imported
    version: str | None  # of the bot
    problem: int | None
    changed: bool  # its turns' text has changed since it was made

    @property
    def place(self) -> Place:
        return Place(self.conversation, self.opening_turn)


def listed(database: Database) -> list[Problem]:
    rows = database.rows(
        """SELECT * EXCLUDE (version, edited_by, edited_at) FROM problems
           QUALIFY version = max(version) OVER (PARTITION BY problem) ORDER BY problem"""
    )
    return [replace(found := Problem(*row), status=Status(found.status)) for row in rows]


def store(database: Database, problem: Problem) -> Problem:
    with database.writing(Topic.PROBLEMS, urgent=True):
        [(last, version)] = database.rows(
            "SELECT coalesce(max(problem), 0), coalesce(max(version), 0) + 1 FROM problems"
        )
        problem = replace(problem, number=problem.number or last + 1)
        number, *details = astuple(problem)
        database.rows(
            "INSERT INTO problems VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [number, version, database.actor, now(), *details],
        )
        trail.add(database, "problem changed", problem=problem.id, status=problem.status)
    return problem


def group(database: Database, findings: Sequence[MergedFinding], problem: Problem | None) -> None:
    """Put findings in a problem, or with None take them out of theirs."""
    number = problem and problem.number
    with database.writing(Topic.PROBLEMS, urgent=True):
        version = database.value("SELECT coalesce(max(version), 0) + 1 FROM problem_findings")
        rows = [(id_, f.conversation_key, version, number) for f in findings for id_ in f.ids]
        database.append("problem_findings", rows)
        trail.add(database, "findings grouped", problem=problem and problem.id, count=len(findings))


def by_version(database: Database) -> Grouping:
    return by_field(version_field(database))


def version_field(database: Database) -> str:
    """Return the metadata field for the bot's version: `bot_version` if logged, else `model`."""
    has_version = " OR ".join(
        f"EXISTS (FROM {table} WHERE (metadata->>'bot_version') IS NOT NULL)"
        for table in ("conversations", "messages")
    )
    return "bot_version" if database.value(f"SELECT {has_version}") else "model"


def findings(database: Database, chosen: Filter, *, confirmed: bool = False) -> list[MergedFinding]:
    """List the findings on the chosen turns. Simulated ones count only if their source is named."""
    selection, parameters = chosen.selection()
    version = by_version(database)
    table = "confirmed_findings" if confirmed else "distinct_findings"
    touching = f"EXISTS (SELECT 1 FROM chosen t WHERE {touches('f', 't')})"
    rows = database.rows(
        f"""{selection}, members AS (
                SELECT id, arg_max_null(problem, version) AS problem
                FROM (SELECT id, unnest(ids) AS finding FROM {table})
                JOIN problem_findings USING (finding) GROUP BY id)
            SELECT f.id, f.reviewer, f.body, f.words, f.time, struct_pack(
                       f.tag, f.severity, f.bulk, ids, f.conversation, f.turn, f.last_turn, problem,
                       conversation_key := c.key, version := {version.key},
                       turn_id := if(f.turn IS NULL, NULL, t.id), last_turn_id := z.id,
                       opening_turn_id := t.id, opening_turn := t.turn,
                       replied_at := coalesce(t.time, c.imported_at),
                       changed := f.id IN {CHANGED_FINDINGS})
            FROM (FROM {table} WHERE {chosen.exported}) f LEFT JOIN members USING (id)
            JOIN conversations c ON c.conversation = f.conversation
            JOIN turns t ON t.conversation = f.conversation AND t.turn >= coalesce(f.turn, 0)
            LEFT JOIN turns z ON z.conversation = f.conversation AND z.turn = f.last_turn
            {version.joins}
            WHERE f.tag = coalesce($tag, f.tag)
              AND {"true" if chosen == Filter() else touching}
            QUALIFY row_number() OVER (PARTITION BY f.id ORDER BY t.turn) = 1
            ORDER BY f.conversation, f.turn NULLS FIRST, f.tag""",
        {**parameters, **version.parameters, "tag": chosen.tag},
    )
    return [
        MergedFinding.from_entry(
            Entry(Kind.FINDING, id_, reviewer, json.loads(body), json.loads(words or "{}"), time),
            **merged,
        )
        for id_, reviewer, body, words, time, merged in rows
    ]


def versions(database: Database) -> dict[str | None, tuple[datetime, datetime]]:
    """Return when each bot version first and last appears in the logs, earliest first."""
    version = by_version(database)
    rows = database.rows(
        f"""SELECT {version.key} AS version, min(coalesce(t.time, c.imported_at)) AS first,
                   max(coalesce(t.time, c.imported_at))
            FROM turns t JOIN conversations c USING (conversation) {version.joins}
            WHERE t.{PRODUCTION} GROUP BY 1 ORDER BY first, version""",
        version.parameters,
    )
    return {name: (first, last) for name, first, last in rows}
