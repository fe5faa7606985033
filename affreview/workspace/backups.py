"""Records and finds a workspace's own backups, and tells them from those of its copies."""

import json
import uuid
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import duckdb

from affreview.errors import WorkspaceError
from affreview.workspace import ownership, storage
from affreview.workspace.database import Database, now

# Telling a workspace from its copies, which have the same id, secret and list of backups.
#
# Each copy that makes a backup has a lineage id. A rename or a move keeps it, and a copy does not.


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


def current_lineage(database: Database) -> Lineage:
    """Return the stored lineage with the current location, or a new one if the file is a copy."""
    here = ownership.location(database.path)
    for stored in (Lineage(*row) for row in database.rows("FROM lineage")):
        if stored.path == here.path or (
            stored.inode == here.inode and not is_copy_of(database, stored.file)
        ):
            return Lineage(stored.id, *here)
    return Lineage(uuid.uuid4().hex, *here)


def store_lineage(database: Database, lineage: Lineage) -> None:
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


SUFFIX = ".affbackup"


class Survey(NamedTuple):
    own: list[Path]
    left_alone: dict[Path, str]  # each with the reason


def folder_of(workspace: Path) -> Path:
    return workspace.with_name(f"{workspace.stem} backups")


def note_backup(database: Database, path: Path) -> None:
    """Record a backup. Call this before writing the file, so that erasure knows every backup."""
    own = current_lineage(database)
    with database.writing():
        store_lineage(database, own)
        _forget(database, path)
        database.rows("INSERT INTO backups VALUES (?, ?)", [json.dumps(str(path)), now()])


def note_found(database: Database, path: Path) -> None:
    """Record a backup of unknown date, which another copy of the workspace may have made."""
    if path not in _recorded(database):
        with database.writing():
            database.append("backups", [(json.dumps(str(path)), datetime(1970, 1, 1))])


def forget_backup(database: Database, path: Path) -> None:
    with database.writing():
        _forget(database, path)


def _forget(database: Database, path: Path) -> None:
    database.rows("DELETE FROM backups WHERE path = ?", [json.dumps(str(path))])


def known_backups(database: Database) -> list[Path]:
    """List the recorded backups, even missing ones, and the files in the backup folder.

    Some of them may belong to a copy of the workspace.
    """
    workspace, found = database.path, []
    for path in _recorded(database):
        # The workspace may have been moved, renamed or copied, with its backups beside it.
        places = (
            path,
            folder_of(workspace) / path.name,
            workspace.parent.joinpath(*path.parts[-2:]),
            workspace.with_name(path.name),
        )
        found += [place for place in places if place.exists()] or [path]
    found += sorted(folder_of(workspace).glob(f"*{SUFFIX}"))
    return [path for path in dict.fromkeys(map(Path.resolve, found)) if path != workspace]


def survey(database: Database) -> Survey:
    """Sort the known backups into those that erasure may rewrite and those that it may not."""
    found, own_id = Survey([], {}), current_lineage(database).id
    for path in known_backups(database):
        if not path.exists():
            found.left_alone[path] = "deleted, moved or not connected"
            continue
        try:
            label = read_label(path)
        except duckdb.Error as error:
            found.left_alone[path] = str(storage.explain(path, error))
            continue
        if label.secret != database.secret:
            continue
        if (label.lineage and label.lineage.id == own_id) or _is_own_by_place(
            database, path, label
        ):
            found.own.append(path)
        else:
            found.left_alone[path] = (
                "it may belong to another copy of this workspace, so erase there too; if it is "
                f"this one's, move it into “{folder_of(database.path).name}” and erase again"
            )
    return found


def refuse_if_anothers(database: Database, path: Path) -> None:
    """Raise if the file is a backup of another workspace, which must not be overwritten."""
    try:
        label = read_label(path)
    except duckdb.Error:  # there is no such file, or it is damaged
        return
    maker = label.lineage
    if label.secret != database.secret or (
        maker and maker.id != current_lineage(database).id and is_copy_of(database, maker.file)
    ):
        raise WorkspaceError(
            f"{path.name} is a backup of another workspace, or of another copy of this one. "
            "Choose another name."
        )


def _recorded(database: Database) -> list[Path]:
    rows = database.rows("SELECT path FROM backups ORDER BY time")
    return [Path(json.loads(stored)) for (stored,) in rows]


def _is_own_by_place(database: Database, backup: Path, label: Label) -> bool:
    """Decide from its location whether a backup belongs to this workspace.

    This is for a backup that has no lineage, or whose folder was moved or copied.
    """
    workspace = database.path
    if label.lineage and label.last_backup == backup:
        return False  # it is where another copy wrote it
    copies = [
        path
        for folder in {workspace.parent, backup.parent, backup.parent.parent}
        for path in folder.glob(f"*{storage.SUFFIX}")
        if is_copy_of(database, path)
    ]
    if any(backup.parent == folder_of(copy).resolve() for copy in copies):
        return False
    if backup.parent == folder_of(workspace).resolve():
        return True
    is_beside = not copies and workspace.parent in backup.parents[:2]
    has_earlier_name = not label.lineage and backup.parent.match("* backups")
    if is_beside and (has_earlier_name or _came_along(backup, label)):
        return True
    return not label.lineage and _was_made_here(database, backup)


def _came_along(backup: Path, label: Label) -> bool:
    """Return whether the backup's original folder has been copied or moved as a whole."""
    written = label.last_backup
    return (
        written is not None
        and written != backup
        and (written.exists() or not written.parent.exists())
    )


def _was_made_here(database: Database, backup: Path) -> bool:
    """Return whether the backup was recorded after one in the current backup folder.

    A copy of a workspace has a different backup folder, so any later backup is its own.
    """
    recorded = _recorded(database)
    if backup not in recorded or database.path.suffix.lower() != storage.SUFFIX:
        return False
    earlier = recorded[: recorded.index(backup)]
    return any(path.parent == folder_of(database.path) for path in earlier)
