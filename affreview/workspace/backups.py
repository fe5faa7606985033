"""Where a workspace's backups are, and what a restored one takes over from it."""

import json
from pathlib import Path

from affreview.workspace import fingerprints, trail
from affreview.workspace.database import Database, now

SUFFIX = ".affbackup"


def folder_of(workspace: Path) -> Path:
    return workspace.with_name(f"{workspace.stem} backups")


def note(database: Database, path: Path) -> None:
    """Before the file is written, so that there is never a backup that erasure does not know."""
    with database.writing():
        _forget(database, path)
        database.rows("INSERT INTO backups VALUES (?, ?)", [json.dumps(str(path)), now()])


def forget(database: Database, path: Path) -> None:
    with database.writing():
        _forget(database, path)


def _forget(database: Database, path: Path) -> None:
    database.rows("DELETE FROM backups WHERE path = ?", [json.dumps(str(path))])


def known(database: Database, workspace: Path) -> list[Path]:
    """Those that were made from it, there or not, and whatever is in its folder of backups."""
    beside = sorted(folder_of(workspace).glob(f"*{SUFFIX}"))
    found = []
    for (stored,) in database.rows("SELECT path FROM backups ORDER BY time"):
        path = Path(json.loads(stored))
        # The workspace may have been moved or renamed, with its backups beside it.
        places = path, folder_of(workspace) / path.name, workspace.parent.joinpath(*path.parts[-2:])
        found.append(next((place for place in places if place.exists()), path))
    return list(dict.fromkeys(path.resolve() for path in (*found, *beside)))


def take_over(restored: Database, replaced: Database) -> None:
    """A restore takes back review work. It takes back neither the trail nor what erasure needs."""
    keys = {key for (key,) in restored.rows("SELECT key FROM conversations")}
    held = replaced.rows("SELECT conversation, key FROM conversations ORDER BY 1")
    lost = fingerprints.of_stored(replaced, [row for row, key in held if key not in keys])
    since = trail.head(restored)
    with restored.writing():
        fingerprints.note_removed(restored, [*lost, *fingerprints.removed(replaced)])
        restored.rows("DELETE FROM backups")
        restored.append("backups", replaced.rows("FROM backups"))
        last_import = replaced.value("SELECT last_import FROM workspace")
        restored.rows("UPDATE workspace SET last_import = greatest(last_import, ?)", [last_import])
        if trail.holds(replaced, since):  # else the two went separate ways, as copies can
            later = replaced.rows("FROM trail WHERE entry > ? ORDER BY entry", [since.entry])
            restored.append("trail", later)
            events = (
                "SELECT id::VARCHAR FROM events UNION SELECT event::VARCHAR FROM retired_events"
            )
            restored.rows(
                f"INSERT INTO retired_events SELECT unnest(?::VARCHAR[]) EXCEPT ({events})",
                [[id_ for (id_,) in replaced.rows(events)]],
            )
