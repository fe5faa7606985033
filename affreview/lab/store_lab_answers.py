"""Storage for judges' answers and reviewers' choices in the stress lab."""

import json
from collections import defaultdict
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

from affreview.workspace import trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now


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


def store(database: Database, run: int, answer: Answer) -> None:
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
