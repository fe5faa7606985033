"""The workspace as a file: creating it, checking it and upgrading it without risking its data."""

import os
import uuid
from pathlib import Path

import duckdb

from affreview.errors import WorkspaceError, WorkspaceInUseError
from affreview.workspace import migrations

SUFFIX = ".affreview"

_CHECK_WHOLE_BELOW = 32 * 2**20  # bytes; a larger file's blocks are checked as they are read
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    # Half the cores are left to the model and the window. Small queries are quicker so, too.
    "threads": max(1, (os.cpu_count() or 1) // 2),
    "write_buffer_row_group_count": 1,  # a large transaction compresses its rows as they come
    "storage_compatibility_version": "v1.5.0",
}


def connect(path: Path, *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    # The prefix stops DuckDB from reading a CSV or SQLite file as if it were a database.
    return duckdb.connect(f"duckdb:{path}", read_only=read_only, config=_SETTINGS)


def create(path: Path) -> None:
    """Build the file under another name, so that a kill leaves a whole workspace or none."""
    if path.with_name(path.name + ".wal").exists():
        raise WorkspaceError(
            f"{path.name}.wal holds work from a workspace that is no longer beside it. "
            "Put that workspace back, or choose another name."
        )
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        with connect(draft) as connection:
            draft.chmod(0o600)
            upgrade(connection, 0)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def upgrade(connection: duckdb.DuckDBPyConnection, current: int) -> None:
    for number, step in enumerate(migrations.STEPS[current:], current + 1):
        connection.execute(f"BEGIN; {step}; UPDATE workspace SET format = {number}; COMMIT")
        connection.execute("CHECKPOINT")  # a schema change left in the log may not replay


def inspect(path: Path) -> int:
    """The file's format number. Reads only, so a file that is refused is left as it was."""
    if not os.access(path, os.R_OK | os.W_OK):
        raise WorkspaceError(f"You do not have permission to read and change {path}.")
    try:
        with connect(path, read_only=True) as connection:
            [(found,)] = connection.execute("SELECT format FROM workspace").fetchall()
            if found > migrations.FORMAT:
                raise _newer(path)
            if path.stat().st_size < _CHECK_WHOLE_BELOW:
                for (table,) in connection.execute("SHOW TABLES").fetchall():
                    connection.execute(
                        "SELECT max(hash(COLUMNS(*))) FROM query_table(?)", [table]
                    ).fetchall()
            return int(found)
    except (duckdb.CatalogException, duckdb.BinderException, ValueError) as error:
        raise WorkspaceError(f"{path.name} is a database, but not a workspace.") from error
    except duckdb.Error as error:
        raise explain(path, error) from error


def explain(path: Path, error: duckdb.Error) -> WorkspaceError:
    """DuckDB reports these under one type, so its wording is all that tells them apart."""
    cause = str(error).replace(str(path), "").lower()
    if any(sign in cause for sign in ("set lock", "another process", "already open")):
        return in_use(path)
    if "version number" in cause or "newer version" in cause:
        return _newer(path)
    if any(sign in cause for sign in ("no space", "could not write", "permission", "read-only")):
        return WorkspaceError(
            f"{path.name} could not be written: the disk is full or the folder is protected. "
            "Everything saved earlier is safe. Make room, then open the workspace again."
        )
    return WorkspaceError(
        f"{path.name} is damaged or is not a workspace. It was left as it is, with any .wal file "
        "beside it. Restore it from a copy, or choose another file."
    )


def in_use(path: Path) -> WorkspaceInUseError:
    return WorkspaceInUseError(
        f"{path.name} is in use by another window or command. Close that one and try again."
    )


def _newer(path: Path) -> WorkspaceError:
    return WorkspaceError(
        f"{path.name} was saved by a newer version of affreview. Update the app to open it. "
        "The file was left as it is."
    )
