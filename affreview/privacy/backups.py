"""Backs a workspace up, and restores a backup in its place."""

from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from affreview.documents import files
from affreview.errors import WorkspaceError, WorkspaceInUseError
from affreview.importing import tombstones
from affreview.privacy import erasure
from affreview.user import expanded, login_name
from affreview.wording import counted
from affreview.workspace import backups, ownership, rewriting, storage, trail
from affreview.workspace.backups import SUFFIX
from affreview.workspace.database import Database
from affreview.workspace.opening import RepairedDatabase


def take_over(restored: Database, replaced: Database) -> None:
    """Copy the audit trail and the records that erasure needs into a restored workspace.

    A restore rolls back review work, but must not roll back these.
    """
    keys = {key for (key,) in restored.rows("SELECT key FROM conversations")}
    held = replaced.rows("SELECT conversation, key FROM conversations ORDER BY 1")
    lost = tombstones.fingerprint_stored(replaced, [row for row, key in held if key not in keys])
    since, own = trail.head(restored), backups.current_lineage(replaced)
    with restored.writing():
        backups.store_lineage(restored, own)
        tombstones.note_removed(restored, [*lost, *tombstones.removed_fingerprints(replaced)])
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


def suggested(workspace: Path, folder: Path | None = None, remark: str = "") -> Path:
    """Return an unused, timestamped backup path. The default folder is created as private."""
    folder = folder or storage.made(backups.folder_of(workspace), files.PRIVATE_FOLDER)
    stem = f"{workspace.stem} {datetime.now():%Y-%m-%d %H%M} {remark}".strip()
    return storage.unused(folder, stem, SUFFIX)


def back_up(database: Database, path: Path | None = None) -> Path:
    """Back up to a file, a folder or the default folder. Review can continue meanwhile."""
    if path is None or (path := expanded(path)).is_dir():
        path = suggested(database.path, path)
    path = path.resolve()
    if path.suffix.lower() != SUFFIX or path == database.path:
        raise WorkspaceError(f"A backup's name must end in {SUFFIX}, and be no workspace's.")
    if not path.parent.is_dir():
        raise WorkspaceError(f"There is no folder {path.parent}.")
    backups.refuse_if_anothers(database, path)
    backups.note_backup(database, path)
    try:
        rewriting.save_copy(database, path)
    finally:
        if not path.exists():
            backups.forget_backup(database, path)
    trail.record(database, "backed up", file=str(path))
    return path


def restore(workspace: Path, backup: Path, actor: str | None = None) -> str:
    """Replace a workspace, which may be damaged or missing, and keep the old one as a backup."""
    workspace, backup = expanded(workspace).resolve(), expanded(backup).resolve()
    if not backup.is_file():
        raise WorkspaceError(f"There is no backup at {backup}.")
    if workspace == backup or workspace.suffix.lower() == SUFFIX:
        raise WorkspaceError("Name the workspace first, and then the backup to put in its place.")
    if backup.suffix.lower() not in (SUFFIX, storage.SUFFIX):
        raise WorkspaceError(f"{backup.name} is not a backup, whose name ends in {SUFFIX}.")
    with ExitStack() as held:
        replaced = _own(workspace, held)
        with rewriting.rewritten(workspace, backup) as restored:
            restored.actor = actor or login_name()
            said = _replace(replaced, restored, backup) if replaced else []
            backups.note_found(restored, backup)
            trail.record(restored, "restored", file=str(backup))
            if not replaced:
                said = _set_aside(workspace)
    return " ".join([f"Restored {backup.name}.", *said])


def _own(workspace: Path, held: ExitStack) -> Database | None:
    """Take the workspace's lock and open it. Return None if it is missing or damaged."""
    if workspace.exists():
        try:
            return held.enter_context(RepairedDatabase(workspace))
        except WorkspaceError as error:
            is_ours = workspace.suffix.lower() == storage.SUFFIX and workspace.is_file()
            if isinstance(error, WorkspaceInUseError) or not is_ours:
                raise
    held.enter_context(ownership.owned(workspace))
    return None


def _replace(replaced: Database, restored: Database, backup: Path) -> list[str]:
    if restored.secret != replaced.secret:
        raise WorkspaceError(
            f"{backup.name} is a backup of another workspace. Restore it under a name of its own."
        )
    kept = suggested(replaced.path, remark="before restore").resolve()
    backups.note_backup(replaced, kept)
    try:
        take_over(restored, replaced)
        gone, cutoffs = tombstones.erased(replaced), tombstones.cutoffs(replaced)
        erased = erasure.catch_up(restored, gone, cutoffs)
    except BaseException:  # such as damage that opening the backup did not show
        backups.forget_backup(replaced, kept)
        raise
    with restored.writing():  # the backup may be older than the cases that were erased
        restored.rows("DELETE FROM erased_cases")
        restored.append("erased_cases", replaced.rows("FROM erased_cases"))
    replaced.let_go()
    rewriting.save_file(replaced, kept)
    trail.record(restored, "backed up", file=str(kept))
    said = [f"What it replaced is kept as {kept}."]
    return said + [f"Left out {counted(erased, 'erased conversation')}."] * bool(erased)


def _set_aside(workspace: Path) -> list[str]:
    """Move an unreadable workspace and its log aside, so that they may still be rescued."""
    if not (workspace.exists() or ownership.log_of(workspace).exists()):
        return []
    kept = suggested(workspace, remark="damaged")
    for old, new in ((workspace, kept), (ownership.log_of(workspace), ownership.log_of(kept))):
        if old.exists():
            old.replace(new)
    return [f"The file that could not be opened is kept as {kept}."]
