"""The codebook's versions. Each is stored whole, so that an old finding's definition is kept."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from affreview.workspace import state, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, now

OTHER = "other"
"""The id of the tag that means nothing without a note."""


@dataclass(frozen=True, slots=True)
class Tag:
    id: str  # what findings refer to; it outlives any name
    name: str
    group: str
    test: str  # the one-line question that decides whether the tag applies
    example: str
    fix: str
    severity: int = 2  # that a new finding starts with
    digit: int | None = None  # its key
    retired: bool = False
    merged_into: str | None = None  # the id of the tag that its findings now count under


def latest(database: Database) -> tuple[int, list[Tag]]:
    """Return the newest codebook version and its tags, or version 0 if none is stored."""
    rows = database.rows(
        """SELECT * EXCLUDE (edited_by, edited_at, position) FROM tags
           WHERE version = (SELECT max(version) FROM tags) ORDER BY position"""
    )
    return (rows[0][0] if rows else 0), [Tag(*row[1:]) for row in rows]


def store(database: Database, tags: Sequence[Tag], editor: str | None) -> None:
    with database.writing(Topic.CODEBOOK, urgent=True):
        version = database.value("SELECT coalesce(max(version), 0) + 1 FROM tags")
        edit = version, editor, now()
        rows = [(*edit, position, *astuple(tag)) for position, tag in enumerate(tags)]
        places = ", ".join(f"({', '.join('?' * len(row))})" for row in rows)
        database.rows(f"INSERT INTO tags VALUES {places}", [v for row in rows for v in row])
        state.refresh(database)
        if editor is not None:  # the starter codebook is nobody's change
            trail.add(database, "codebook changed", actor=editor, version=version)
