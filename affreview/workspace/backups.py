"""Keeps track of a workspace's backups, and carries its records over into a restored one."""

import json
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import duckdb

from affreview.errors import WorkspaceError
from affreview.importing import tombstones_fingerprints
from affreview.workspace import backups_lineage, storage, trail
from affreview.workspace.backups_lineage import Label
from affreview.workspace.database import Database, now

SUFFIX = ".affbackup"


class Survey(NamedTuple):
    own: list[Path]
    left_alone: dict[Path, str]  # each with the reason


def folder_of(workspace: Path) -> Path:
    return workspace.with_name(f"{workspace.stem} backups")


def note(database: Database, path: Path) -> None:
    """Record a backup. Call this before writing the file, so that erasure knows every backup."""
    own = backups_lineage.current(database)
    with database.writing():
        backups_lineage.store(database, own)
        _forget(database, path)
        database.rows("INSERT INTO backups VALUES (?, ?)", [json.dumps(str(path)), now()])


def note_found(database: Database, path: Path) -> None:
    """Record a backup of unknown date, which another copy of the workspace may have made."""
    if path not in _recorded(database):
        with database.writing():
            database.append("backups", [(json.dumps(str(path)), datetime(1970, 1, 1))])


def forget(database: Database, path: Path) -> None:
    with database.writing():
        _forget(database, path)


def _forget(database: Database, path: Path) -> None:
    database.rows("DELETE FROM backups WHERE path = ?", [json.dumps(str(path))])


def known(database: Database) -> list[Path]:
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
    found, own_id = Survey([], {}), backups_lineage.current(database).id
    for path in known(database):
        if not path.exists():
            found.left_alone[path] = "deleted, moved or not connected"
            continue
        try:
            label = backups_lineage.read_label(path)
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
        label = backups_lineage.read_label(path)
    except duckdb.Error:  # there is no such file, or it is damaged
        return
    maker = label.lineage
    if label.secret != database.secret or (
        maker
        and maker.id != backups_lineage.current(database).id
        and backups_lineage.is_copy_of(database, maker.file)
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
        if backups_lineage.is_copy_of(database, path)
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


def take_over(restored: Database, replaced: Database) -> None:
    """Copy the audit trail and the records that erasure needs into a restored workspace.

    A restore rolls back review work, but must not roll back these.
    """
    keys = {key for (key,) in restored.rows("SELECT key FROM conversations")}
    held = replaced.rows("SELECT conversation, key FROM conversations ORDER BY 1")
    lost = tombstones_fingerprints.of_stored(
        replaced, [row for row, key in held if key not in keys]
    )
    since, own = trail.head(restored), backups_lineage.current(replaced)
    with restored.writing():
        backups_lineage.store(restored, own)
        tombstones_fingerprints.note_removed(
            restored, [*lost, *tombstones_fingerprints.removed(replaced)]
        )
        restored.rows("DELETE FROM backups")
        restored.append("backups", replaced.rows("FROM backups"))
        last_import = replaced.value("SELECT last_import FROM workspace")
        restored.rows("UPDATE workspace SET last_import = greatest(last_import, ?)", [last_import])
        # otherwise the trails have diverged, as those of copies can
        if trail.holds(replaced, since):
            later = replaced.rows("FROM trail WHERE entry > ? ORDER BY entry", [since.entry])
            restored.append("trail", later)
            events = (
                "SELECT id::VARCHAR FROM events UNION SELECT event::VARCHAR FROM retired_events"
            )
            restored.rows(
                f"INSERT INTO retired_events SELECT unnest(?::VARCHAR[]) EXCEPT ({events})",
                [[id_ for (id_,) in replaced.rows(events)]],
            )
