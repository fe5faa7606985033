"""Names, creates, checks and upgrades a workspace's file.

The format is the numbered steps in `steps`. A released step is never edited: add the next one.
"""

import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from affreview.errors import WorkspaceError, WorkspaceInUseError
from affreview.user import data_folder
from affreview.wording import numbered
from affreview.workspace import ownership

# The workspace format, as numbered steps. A released step is never edited: add the next one.
#
# Step N is the files `steps/N-*.sql`, which run in one transaction, in the order of their names.
#
# There are no keys or indexes. Rows go in by conversation, so DuckDB's zone maps find one quickly,
# and an index would turn each update into a delete and an insert. Times are UTC.

FORMAT = 3

_FOLDER = Path(__file__).with_name("steps")

STEPS = tuple(
    "".join(file.read_text(encoding="utf-8") for file in sorted(_FOLDER.glob(f"{number}-*.sql")))
    for number in range(1, FORMAT + 1)
)


SUFFIX = ".affreview"

_NOT_IN_A_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f\ud800-\udfff]')  # of a file, on some system
_LONGEST_NAME = 200  # bytes, which leaves room for the suffixes of its other files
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


class Inspection(NamedTuple):
    format: int
    unclosed: tuple[str, str] | None = None  # the location at which it was left open


class UnusableLogError(WorkspaceError):
    """The write-ahead log cannot be applied. The workspace itself may be sound."""


def connect(path: Path, *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    settings = _SETTINGS | {"temp_directory": str(ownership.scratch_of(path) / "spilled")}
    # The prefix stops DuckDB from reading a CSV or SQLite file as if it were a database.
    return duckdb.connect(f"duckdb:{path}", read_only=read_only, config=settings)


def create(path: Path) -> Inspection:
    """Create a workspace under a temporary name and rename it, so a kill leaves no partial file."""
    ownership.drop_empty_log(path)
    if ownership.log_of(path).exists():
        raise WorkspaceError(
            f"{path.name}.wal holds work from a workspace that is no longer beside it. "
            "Put that workspace back, or choose another name."
        )
    draft = ownership.scratch_of(path) / "new"
    with connect(draft) as connection:
        upgrade(connection, 0)
        secret(connection)
        connection.execute("CHECKPOINT")
    ownership.make_private(draft)
    draft.replace(path)
    return Inspection(FORMAT)


def upgrade(connection: duckdb.DuckDBPyConnection, current: int) -> None:
    for number, step in enumerate(STEPS[current:], current + 1):
        connection.execute(f"BEGIN; {step}; UPDATE workspace SET format = {number}; COMMIT")
        if current:  # a schema change left in the log may not replay; a new file is a draft
            connection.execute("CHECKPOINT")


def secret(connection: duckdb.DuckDBPyConnection) -> bytes:
    """Return the workspace's secret key, creating it on first use.

    Python generates it, because DuckDB's random numbers can be predicted.
    """
    if found := connection.execute("SELECT secret FROM secret").fetchone():
        return bytes(found[0])
    connection.execute("INSERT INTO secret VALUES (?)", [made := secrets.token_bytes(32)])
    return made


def first_row(connection: duckdb.DuckDBPyConnection, table: str) -> tuple[Any, ...] | None:
    """Return a table's first row, or None if it is empty or the file's format predates it."""
    try:
        return connection.execute(f"FROM {table}").fetchone()
    except duckdb.CatalogException:
        return None


def refuse_if_in_use(path: Path) -> None:
    """Raise if another process has the file open. Use this where its lock cannot be taken.

    Any other fault is reported when the file is opened.
    """
    try:
        connect(path, read_only=True).close()
    except duckdb.Error as error:
        if isinstance(explained := explain(path, error), WorkspaceInUseError):
            raise explained from error


def inspect(path: Path) -> Inspection:
    """Check a workspace's format and integrity, read-only, so that a refused file is unchanged."""
    if not os.access(path, os.R_OK | os.W_OK):
        raise WorkspaceError(f"You do not have permission to read and change {path}.")
    try:
        with connect(path, read_only=True) as connection:
            [(found,)] = connection.execute("SELECT format FROM workspace").fetchall()
            if found > FORMAT:
                raise _newer(path)
            if path.stat().st_size < _CHECK_WHOLE_BELOW:
                filled = "SELECT table_name FROM duckdb_tables() WHERE estimated_size > 0"
                for (table,) in connection.execute(filled).fetchall():
                    connection.execute(
                        "SELECT max(hash(COLUMNS(*))) FROM query_table(?)", [table]
                    ).fetchall()
            return Inspection(int(found), first_row(connection, "unclosed"))
    except (duckdb.CatalogException, duckdb.BinderException, ValueError) as error:
        raise WorkspaceError(f"{path.name} is a database, but not a workspace.") from error
    except duckdb.Error as error:
        raise explain(path, error) from error


def explain(path: Path, error: duckdb.Error) -> WorkspaceError:
    """Turn a DuckDB error into a clear one. Only its message tells the causes apart."""
    cause = str(error).replace(str(path), "").lower()
    if any(sign in cause for sign in ("set lock", "another process", "already open")):
        return ownership.in_use(path)
    if any(sign in cause for sign in ("this wal was", "wal does not match", "corrupt wal")):
        return UnusableLogError(f"{ownership.log_of(path).name} does not fit {path.name}.")
    if "version number" in cause or "newer version" in cause:
        return _newer(path)
    if any(sign in cause for sign in ("no space", "could not write", "permission", "read-only")):
        return WorkspaceError(
            f"{path.name} could not be written: the disk is full or the folder is protected. "
            "Everything saved earlier is safe. Make room, then open the workspace again."
        )
    if "not a valid duckdb" in cause and path.suffix.lower() != SUFFIX:
        return WorkspaceError(
            f"{path.name} is not a workspace, and was left as it is. Name the workspace first, "
            f"such as team{SUFFIX}. Logs go into one by being imported."
        )
    return WorkspaceError(
        f"{path.name} is damaged or is not a workspace. It was left as it is, with any .wal file "
        "beside it. Restore it from a copy, or choose another file."
    )


def _newer(path: Path) -> WorkspaceError:
    return WorkspaceError(
        f"{path.name} was saved by a newer version of affreview. Update the app to open it. "
        "The file was left as it is."
    )


def demo_workspace() -> Path:
    """Return the demo's path, which is fixed so that the demo keeps its review work."""
    return made(data_folder()) / f"Demo{SUFFIX}"


def _usual_folder() -> Path:
    """New workspaces are not under Documents, which is often synced to a cloud."""
    return Path.home() / "affreview"


def suggested_name(logs: Sequence[Path]) -> str:
    """Return an unused name for a new workspace, after the first log."""
    return unused(_usual_folder(), _NOT_IN_A_NAME.sub(" ", logs[0].stem), SUFFIX).stem


def new_workspace(typed: str) -> Path:
    """Return the path for a new workspace with this name."""
    name = " ".join(typed.split()).removesuffix(SUFFIX)
    if not name.strip(". ") or _NOT_IN_A_NAME.search(name) or len(name.encode()) > _LONGEST_NAME:
        raise WorkspaceError('Give the workspace a short name, without any of / \\ : * ? " < > |')
    if (path := made(_usual_folder()) / f"{name}{SUFFIX}").exists():
        raise WorkspaceError(
            f"There is a workspace called {name} already. Choose another name, or open that one "
            "first to add these logs to it."
        )
    return path


def unused(folder: Path, stem: str, suffix: str) -> Path:
    paths = (folder / f"{name}{suffix}" for name in numbered(stem))
    return next(path for path in paths if not path.exists())


def made(folder: Path, mode: int = 0o777) -> Path:
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise WorkspaceError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder
