"""Telling a workspace from its copies, which have the same id, secret and list of backups.

Each copy that makes a backup has a lineage id. A rename or a move keeps it, and a copy does not.
"""

import json
import uuid
from pathlib import Path
from typing import NamedTuple

import duckdb

from affreview.workspace import ownership, storage
from affreview.workspace.database import Database


class Lineage(NamedTuple):
    id: str
    path: str  # JSON
    inode: str

    @property
    def file(self) -> Path:
        return Path(json.loads(self.path))


class Label(NamedTuple):
    """The identifying records read from a closed workspace or backup."""

    secret: bytes
    lineage: Lineage | None  # None in a backup made by version 0.1.0
    last_backup: Path | None  # in a backup, where it was itself written


def current(database: Database) -> Lineage:
    """Return the stored lineage with the current location, or a new one if the file is a copy."""
    here = ownership.location(database.path)
    for stored in (Lineage(*row) for row in database.rows("FROM lineage")):
        if stored.path == here.path or (
            stored.inode == here.inode and not is_copy_of(database, stored.file)
        ):
            return Lineage(stored.id, *here)
    return Lineage(uuid.uuid4().hex, *here)


def store(database: Database, lineage: Lineage) -> None:
    """Store the lineage. Call within a `writing` transaction."""
    database.rows("DELETE FROM lineage")
    database.rows("INSERT INTO lineage VALUES (?, ?, ?)", lineage)


def is_copy_of(database: Database, path: Path) -> bool:
    """Return whether another file holds the same workspace. An unreadable file counts as one."""
    if not path.is_file() or path.samefile(database.path):
        return False
    try:
        return read_label(path).secret == database.secret
    except duckdb.Error:
        return True


def read_label(path: Path) -> Label:
    """Read a file's label without changing or upgrading it. Raises DuckDB's errors."""
    with storage.connect(path, read_only=True) as connection:
        secret = connection.execute("FROM secret").fetchone()
        last = connection.execute("SELECT path FROM backups ORDER BY time DESC").fetchone()
        lineage = storage.first_row(connection, "lineage")
    return Label(
        bytes(secret[0]) if secret else b"",
        Lineage(*lineage) if lineage else None,
        Path(json.loads(last[0])) if last else None,
    )
