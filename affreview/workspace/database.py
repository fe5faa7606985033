"""An open workspace: one owner, one writer at a time, and readers on any thread."""

from __future__ import annotations

import json
import logging
import threading
import time
import uuid
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb

from affreview.errors import WorkspaceError
from affreview.user import expanded, login_name
from affreview.workspace import ownership, recovery, state, storage
from affreview.workspace.changes import ChangeNotifier, Topic
from affreview.workspace.recovery import Activity, Autosave

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa


Parameters = Sequence[Any] | Mapping[str, Any]
Row = tuple[Any, ...]

_FILE_FAULTS = (
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.SerializationException,
    duckdb.TransactionException,
)
_STATEMENTS_KEPT = 64
_SECONDS_TO_SHOW = 0.05  # allowed for the window to draw a reviewer's action

JOB, NUMBERING = "job", "numbering"  # the locks that may be held for long


def now() -> datetime:
    """Return the current time as the workspace stores it: in UTC, without a time zone."""
    return datetime.now(UTC).replace(tzinfo=None)


def aware(when: datetime | None) -> datetime | None:
    return when and when.replace(tzinfo=UTC)


def among(column: str, numbers: Sequence[int]) -> str:
    """Return SQL for `column IN numbers`, in a form that lets DuckDB skip blocks."""
    if not numbers:
        return "false"
    ordered = numbers if isinstance(numbers, range) else sorted(set(numbers))
    between = f"{column} BETWEEN {ordered[0]:d} AND {ordered[-1]:d}"
    if len(ordered) > ordered[-1] - ordered[0]:
        return f"({between})"
    # A subquery is applied during the scan. A plain list is applied after every column is read.
    # As one string, the numbers are parsed several times as fast.
    listed = ",".join(map("{:d}".format, ordered))
    kind = "INTEGER" if max(-ordered[0], ordered[-1]) < 2**31 else "BIGINT"
    return f"({between} AND {column} IN (SELECT unnest('[{listed}]'::{kind}[])))"


class Database:
    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = expanded(path).resolve()
        self.actor = login_name()  # whom the trail names; the window puts its reviewer here
        self._locks: dict[str, tuple[threading.RLock, dict[Any, Any]]] = {}
        self.changes = ChangeNotifier()
        self._threads = threading.local()
        self._gate = _WriterGate()
        self._schemas: dict[str, pa.Schema] = {}
        self._activity = Activity()
        self.notices: list[str] = []  # for the user, about what opening the file found and did
        self._open(path, create=create)

    def _open(self, path: Path, *, create: bool) -> None:
        if self.path.is_dir():
            raise WorkspaceError(f"{path} is a folder, not a workspace.")
        if not create and not self.path.exists():
            raise WorkspaceError(f"There is no workspace at {path}.")
        with ExitStack() as held, self._in_use():
            held.enter_context(ownership.owned(self.path))
            self.is_new = not self.path.exists()
            if self.is_new:
                found = storage.create(self.path)
            else:
                found, self.notices = recovery.prepare(self.path)
            has_crashed = found.unclosed or ownership.has_logged_work(self.path)
            for file in (self.path, ownership.log_of(self.path)):
                ownership.make_private(file)
            held.callback(ownership.drop_empty_log, self.path)
            self._connection = held.enter_context(storage.connect(self.path))
            storage.upgrade(self._connection, found.format)
            if has_crashed:
                ownership.prepare_log(self.path)
                self._connection.execute("DELETE FROM unclosed; CHECKPOINT")
            self.id: uuid.UUID = self.value("SELECT id FROM workspace")
            self.secret = storage.secret(self._connection)
            # A checkpoint stalls every reader, so have few of them while the app is open.
            self._connection.execute("SET checkpoint_threshold = '64MiB'")
            self._autosave = Autosave(self.path, self._connection, self._activity)
            held.callback(self._autosave.close)
            self._refresh_state()  # after an upgrade, or an import that was killed
            # This also closes a workspace that a program drops, or leaves open when it exits.
            self._close = weakref.finalize(self, held.pop_all().close)
        for notice in self.notices:
            logging.getLogger(__name__).warning(notice)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    def let_go(self) -> None:
        """Checkpoint and close the file but keep its lock, so that it can be replaced."""
        self._autosave.close()
        self.rows("CHECKPOINT")
        self._connection.close()
        ownership.drop_empty_log(self.path)

    def copy_to(self, path: Path, final_path: Path | None = None) -> None:
        """Write the current rows to a new file, which holds no trace of deleted ones.

        A copy that will be renamed to the workspace's own path keeps its lineage.
        """
        name = self.value("SELECT current_database()").replace('"', '""')
        copy, quoted = f"copy_{uuid.uuid4().hex}", str(path).replace("'", "''")
        self.rows(f"ATTACH '{quoted}' AS {copy} (TYPE duckdb)")
        try:
            with self.snapshot():
                self.rows(f'COPY FROM DATABASE "{name}" TO {copy}')
            self.rows(f"DELETE FROM {copy}.unclosed")
            self.rows(
                f"UPDATE {copy}.lineage SET inode = ? WHERE path = ?",
                [ownership.location(path).inode, json.dumps(str(final_path or path))],
            )
            self.rows(f"CHECKPOINT {copy}")
        finally:
            self.rows(f"DETACH {copy}")

    def discard(self) -> None:
        """Close and delete a workspace that was created for an import that stored nothing."""
        self._autosave.close()
        self._connection.close()
        self.path.unlink()
        self.close()

    @property
    def name(self) -> str:
        return self.path.stem

    def last_row(self) -> int:
        """Return the highest conversation row number, or 0 if there is none. Rows start at 1."""
        return int(self.value("SELECT coalesce(max(conversation), 0) FROM conversations"))

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        with self._in_use():
            statement = self._parsed(sql) if parameters else sql
            return self._cursor.execute(statement, parameters).fetchall()

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        [(value,)] = self.rows(sql, parameters)
        return value

    def columns(self, sql: str, parameters: Parameters = ()) -> Mapping[str, np.ndarray]:
        with self._in_use():
            return self._cursor.execute(sql, parameters).fetchnumpy()

    @contextmanager
    def stream(self, sql: str, parameters: Parameters = ()) -> Iterator[pa.RecordBatchReader]:
        with self._in_use(), self._connection.cursor() as cursor:
            cursor.execute("SET TimeZone = 'UTC'")
            yield cursor.sql(sql, params=parameters).to_arrow_reader(10_000)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Open a transaction on this thread, so that several reads see the same state."""
        with self._in_use():
            self._cursor.begin()
            try:
                yield
            except BaseException:
                self._cursor.rollback()
                raise
            self._cursor.commit()

    @contextmanager
    def writing(self, topics: Topic = Topic.NOTHING, *, urgent: bool = False) -> Iterator[None]:
        """Open a write transaction, and announce `topics` once it has committed.

        A reviewer's actions are `urgent`, and go ahead of other waiting writers.
        """
        with self._gate.entered(urgent), self._committing(by_reviewer=urgent):
            yield
        self.changes.announce(topics)

    @contextmanager
    def lock(self, name: str) -> Iterator[dict[Any, Any]]:
        """Hold a named lock, which is shared with the commands that use this workspace.

        Yields a cache for the guarded data, which is emptied when another process takes the lock.
        """
        with self._locked(name) as cache:
            assert cache is not None
            yield cache

    @contextmanager
    def _locked(self, name: str, seconds: float = -1) -> Iterator[dict[Any, Any] | None]:
        lock, cache = self._locks.setdefault(name, (threading.RLock(), {}))
        is_held = lock.acquire(timeout=seconds)
        try:
            yield cache if is_held else None
        finally:
            if is_held:
                lock.release()

    @property
    def numbering(self) -> AbstractContextManager[object]:
        """The lock to hold while adding conversations, since each takes the next free row."""
        return self.lock(NUMBERING)

    @contextmanager
    def sole_job(self, stop: threading.Event | None = None) -> Iterator[bool]:
        """Wait until no other import or scan is running. Yields False if `stop` is set first."""
        while True:
            if self.is_job_wanted:
                time.sleep(0.1)
            else:
                with self._locked(JOB, 0.1) as held:
                    if held is not None:
                        yield True
                        return
            if stop and stop.is_set():
                yield False
                return

    @property
    def is_job_wanted(self) -> bool:
        """Whether a command beside this process is running an import or scan, or waiting to."""
        return False

    def give_way(self) -> None:
        """Pause after a reviewer's action so that it is drawn. Call between steps of long work."""
        if (left := self._gate.last_urgent + _SECONDS_TO_SHOW - time.monotonic()) > 0:
            time.sleep(left)

    @contextmanager
    def writing_aside(self, topics: Topic = Topic.NOTHING) -> Iterator[None]:
        """Open a long write transaction that does not block other writers.

        Use it only for rows that no other writer changes.
        """
        with self.numbering, self._committing(by_reviewer=False):
            yield
        self.changes.announce(topics)
        with self._gate.entered(urgent=False):
            pass  # a writer that began before the commit, and saw the old turns, has now finished
        self._refresh_state()

    def _refresh_state(self) -> None:
        if outdated := state.find_outdated(self):
            with self.writing():
                state.rebuild(self, outdated)

    @contextmanager
    def _committing(self, *, by_reviewer: bool) -> Iterator[None]:
        with self._explaining():
            self._autosave.before_write()
        with self.snapshot():
            yield
            ownership.prepare_log(self.path)
        # A checkpoint may have removed that log, or put one of its own in its place.
        ownership.prepare_log(self.path)
        ownership.make_private(ownership.log_of(self.path))
        self._autosave.after_write(by_reviewer=by_reviewer)

    def append(self, table: str, rows: Sequence[Row]) -> None:
        """Insert many rows at once, their values in the table's order."""
        self.append_columns(table, list(zip(*rows, strict=True)))

    def append_columns(self, table: str, columns: Sequence[Collection[Any]]) -> None:
        if columns:
            self._cursor.from_arrow(self.as_arrow(table, columns)).insert_into(table)

    def as_arrow(self, table: str, columns: Sequence[Collection[Any]]) -> pa.Table:
        """Convert values to a table's column types. A time may be given in Unix microseconds."""
        import pyarrow as pa

        if table not in self._schemas:
            self._schemas[table] = self.schema(table)
        return pa.table(columns, schema=self._schemas[table])

    def schema(self, table: str) -> pa.Schema:
        return self._cursor.table(table).limit(0).to_arrow_table().schema

    def if_idle(self, sql: str) -> None:
        """Run a statement if nothing else is using the database, and otherwise skip it."""
        with self._activity.lock:
            if not self._activity.count:
                self._cursor.execute(sql)

    @property
    def _cursor(self) -> duckdb.DuckDBPyConnection:
        if not hasattr(self._threads, "cursor"):
            self._threads.cursor = self._connection.cursor()
        cursor: duckdb.DuckDBPyConnection = self._threads.cursor
        return cursor

    def _parsed(self, sql: str) -> duckdb.Statement | str:
        """Parse a statement once on each thread, since that is half the time of a small write."""
        if not hasattr(self._threads, "parse"):
            self._threads.parse = lru_cache(_STATEMENTS_KEPT)(self._cursor.extract_statements)
        statements: list[duckdb.Statement] = self._threads.parse(sql)
        return statements[0] if len(statements) == 1 else sql

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._activity.counted(), self._explaining():
            yield

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            # A block that fails its checksum has no class of error to itself.
            if not isinstance(error, _FILE_FAULTS) and not str(error).startswith(
                "Corrupt database"
            ):
                raise
            raise storage.explain(self.path, error) from error
        except RuntimeError as error:
            if str(error) != "Query interrupted":  # this is how DuckDB reports Ctrl+C
                raise
            if hasattr(self._threads, "cursor"):  # there is none while the file is being opened
                self._cursor.interrupt()  # otherwise its threads would finish the query
            raise KeyboardInterrupt from None


class _WriterGate:
    """A write lock that lets urgent writers go ahead of those that are waiting."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._busy = False
        self._urgent_waiting = 0
        self.last_urgent = 0.0  # when one last came, by the monotonic clock

    @contextmanager
    def entered(self, urgent: bool) -> Iterator[None]:
        if urgent:
            self.last_urgent = time.monotonic()
        with self._changed:
            self._urgent_waiting += urgent
            self._changed.wait_for(lambda: not self._busy and (urgent or not self._urgent_waiting))
            self._urgent_waiting -= urgent
            self._busy = True
        try:
            yield
        finally:
            with self._changed:
                self._busy = False
                self._changed.notify_all()


_CACHE_BYTES = 12 * 2**20  # of stored blocks, that are kept


@contextmanager
def frequent_checkpoints(database: Database) -> Iterator[None]:
    """Checkpoint more often within the block, as new rows stay in memory until a checkpoint."""
    usual = database.value("SELECT current_setting('checkpoint_threshold')")
    database.rows("SET checkpoint_threshold = '8MiB'")
    try:
        yield
    finally:
        database.rows("SET checkpoint_threshold = ?", [usual])


def trim_cache(database: Database) -> None:
    """Drop the stored blocks that were used longest ago.

    DuckDB keeps every block it has read or written until it meets its memory limit, and a limit
    low enough to matter would fail a large export. So the limit is lowered for an instant, while
    nothing else is using the database.
    """
    used: dict[str, int] = dict(
        database.rows("SELECT tag, memory_usage_bytes FROM duckdb_memory()")
    )
    if used.pop("BASE_TABLE") > 2 * _CACHE_BYTES:
        limit = sum(used.values()) + _CACHE_BYTES
        with suppress(duckdb.OutOfMemoryException):  # which leaves the limit as it was
            database.if_idle(f"SET memory_limit = '{limit:d}B'; RESET memory_limit")
