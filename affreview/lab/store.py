"""The lab's tables: runs, simulated conversations, judges' and reviewers' answers, and personas."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from affreview.errors import LabError
from affreview.records import SIMULATED
from affreview.workspace import trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now


class Study(StrEnum):
    LADDER = "ladder"
    PERSONAS = "personas"
    REPLAY = "replay"
    READING = "reading"


@dataclass(frozen=True, slots=True)
class Run:
    number: int
    study: Study
    name: str
    model: str
    plan: str  # as JSON
    total: int
    done: int

    @property
    def title(self) -> str:
        return f"{self.name} (run {self.number})"


@dataclass(frozen=True, slots=True)
class Item:
    """A simulated conversation, and what it stands for in its run."""

    id: str
    row: int
    key: str
    facts: Mapping[str, Any]


_MADE = f"""lab_items i JOIN conversations c
            ON c.source_id = i.source_id AND starts_with(c.source, '{SIMULATED}')"""
"""An item is written before its conversation, and is done once that is there too."""


def list_runs(database: Database) -> list[Run]:
    """Oldest first."""
    found = database.rows(
        f"""WITH done AS (
                SELECT run FROM {_MADE}
                UNION ALL SELECT run FROM lab_answers JOIN lab_runs USING (run)
                WHERE study = '{Study.READING}')
            SELECT r.* EXCLUDE (identity, started_at),
                   (SELECT count(*) FROM done WHERE done.run = r.run)
            FROM lab_runs r ORDER BY run"""
    )
    return [Run(number, Study(study), *rest) for number, study, *rest in found]


def get_run(database: Database, number: int) -> Run:
    for run in list_runs(database):
        if run.number == number:
            return run
    raise LabError(f"This workspace has no run {number}.")


def begin_run(
    database: Database, identity: str, study: Study, name: str, model: str, plan: str, total: int
) -> int:
    """Return the number of the run with this identity, creating the run if it is new."""
    with database.writing(Topic.LAB):
        earlier = database.rows(
            "UPDATE lab_runs SET total = ?, plan = ? WHERE identity = ? RETURNING run",
            [total, plan, identity],
        )
        if earlier:
            return int(earlier[0][0])
        number = int(database.value("SELECT coalesce(max(run), 0) + 1 FROM lab_runs"))
        database.rows(
            "INSERT INTO lab_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [number, identity, study.value, name, model, plan, total, now()],
        )
        trail.add(database, "lab run started", run=number, study=study.value, items=total)
    return number


def drop_if_empty(database: Database, run: int) -> None:
    if not get_run(database, run).done:
        with database.writing(Topic.LAB):
            for table in ("lab_items", "lab_runs"):
                database.rows(f"DELETE FROM {table} WHERE run = ?", [run])


def announce(
    database: Database,
    run: int,
    item: str,
    source_id: str,
    original_key: str | None,
    facts: Mapping[str, Any],
) -> None:
    """Record an item before its conversation is stored, so erasure finds it even after a kill."""
    with database.writing(Topic.LAB):
        database.rows("DELETE FROM lab_items WHERE run = ? AND item = ?", [run, item])
        database.rows(
            "INSERT INTO lab_items VALUES (?, ?, ?, ?, ?)",
            [run, item, source_id, original_key, json.dumps(facts)],
        )


def items(database: Database, run: int) -> list[Item]:
    found = database.rows(
        f"SELECT item, conversation, key, facts FROM {_MADE} WHERE run = ? ORDER BY 2", [run]
    )
    return [Item(item, row, key, json.loads(facts)) for item, row, key, facts in found]


def made_from(database: Database, keys: Collection[str]) -> list[str]:
    """Return the keys of the simulated conversations made from these logged ones."""
    found = database.rows(
        f"SELECT c.key FROM {_MADE} WHERE conversation_key IN (SELECT unnest(?::VARCHAR[]))",
        [list(keys)],
    )
    return [key for (key,) in found]


@dataclass(frozen=True, slots=True)
class Rater:
    """A judge, and how it did in the quick check."""

    judge: str  # its identity
    name: str
    passed_check: bool
    check_said: str


class Answer(NamedTuple):
    judge: str
    item: str
    conversation_key: str
    value: Any


def raters(database: Database) -> dict[str, Rater]:
    """Return the lab's judges by identity, oldest first."""
    return {row[0]: Rater(*row) for row in database.rows("FROM lab_judges ORDER BY rowid")}


def enrol(database: Database, rater: Rater) -> None:
    with database.writing(Topic.LAB):
        database.rows("INSERT INTO lab_judges VALUES (?, ?, ?, ?)", astuple(rater))


def store_answers(database: Database, run: int, answer: Answer) -> None:
    *about, value = answer
    with database.writing(Topic.LAB):
        database.rows(
            "INSERT INTO lab_answers VALUES (?, ?, ?, ?, ?)", [run, *about, json.dumps(value)]
        )


def answers(database: Database, run: int) -> list[Answer]:
    found = database.rows(
        "SELECT * EXCLUDE (run) FROM lab_answers WHERE run = ? ORDER BY rowid", [run]
    )
    return [Answer(judge, item, key, json.loads(value)) for judge, item, key, value in found]


def choose(
    database: Database, run: int, item: str, key: str, reviewer: str, choice: int | None
) -> None:
    """Record a comparison: 1 if the new reply is better, -1 if worse, or None to withdraw it."""
    with database.writing(Topic.LAB, urgent=True):
        database.rows(
            "INSERT INTO lab_choices VALUES (?, ?, ?, ?, ?, ?)",
            [run, item, key, reviewer, now(), choice],
        )
        trail.add(database, "replies compared", actor=reviewer, run=run, conversation=key)


def choices(database: Database, run: int) -> dict[str, dict[str, int]]:
    """Return each reviewer's latest choice, by item and then by reviewer."""
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for item, reviewer, choice in database.rows(
        """SELECT item, reviewer, choice FROM lab_choices WHERE run = ?
           QUALIFY row_number() OVER (PARTITION BY item, reviewer ORDER BY rowid DESC) = 1""",
        [run],
    ):
        if choice is not None:
            found[item][reviewer] = choice
    return dict(found)


class StoredPersona(NamedTuple):
    id: str  # a hash of all the rest, so that an edit makes another persona
    conversation_key: str | None
    listed: bool
    profile: str  # as JSON


def load_personas(database: Database) -> list[StoredPersona]:
    return [StoredPersona(*row) for row in database.rows("FROM lab_personas ORDER BY rowid")]


def keep_personas(
    database: Database, persona: StoredPersona, *, replaces: str | None = None
) -> None:
    with database.writing(urgent=True):
        database.rows("UPDATE lab_personas SET listed = false WHERE persona = ?", [replaces])
        known = database.rows(
            "UPDATE lab_personas SET listed = listed OR ? WHERE persona = ? RETURNING 1",
            [persona.listed, persona.id],
        )
        if not known:
            database.rows("INSERT INTO lab_personas VALUES (?, ?, ?, ?)", persona)
        if persona.listed:
            trail.add(database, "persona saved", conversation=persona.conversation_key)


def unlist_persona(database: Database, id_: str) -> None:
    with database.writing(urgent=True):
        database.rows("UPDATE lab_personas SET listed = false WHERE persona = ?", [id_])
