"""The personas that a workspace's team has made, and those that its runs have used."""

from typing import NamedTuple

from affreview.workspace import trail
from affreview.workspace.database import Database


class Stored(NamedTuple):
    id: str  # a hash of all the rest, so that an edit makes another persona
    conversation_key: str | None
    listed: bool
    profile: str  # as JSON


def load(database: Database) -> list[Stored]:
    return [Stored(*row) for row in database.rows("FROM lab_personas ORDER BY rowid")]


def keep(database: Database, persona: Stored, *, replaces: str | None = None) -> None:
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


def unlist(database: Database, id_: str) -> None:
    with database.writing(urgent=True):
        database.rows("UPDATE lab_personas SET listed = false WHERE persona = ?", [id_])
