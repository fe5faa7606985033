"""A workspace that another process owns, as a command sees it.

The command runs in its own process as usual, and only its queries go to the owner. So its output,
prompts, paths, environment and signals need no forwarding, and its work never slows the window.
"""

from __future__ import annotations

import logging
import threading
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from affreview.errors import WorkspaceError
from affreview.workspace import channel
from affreview.workspace.changes import ChangeNotifier, Topic
from affreview.workspace.database import JOB, Database, Parameters, Row
from affreview.workspace.host import HEARTBEAT_SECONDS

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa


class OwnerGoneError(WorkspaceError):
    """The connection to the workspace's owner has ended."""


class GuestDatabase(Database):
    def __init__(self, path: Path, invitation: channel.Invitation) -> None:
        self._invitation = invitation
        self._links: weakref.WeakSet[_Link] = weakref.WeakSet()
        self._links_lock = threading.Lock()
        self._closed = threading.Event()
        super().__init__(path)

    def _open(self, path: Path, *, create: bool) -> None:
        self.changes = _OwnersChanges(self)
        self.is_new = False
        self._presence = self.connect()  # an owner that is a command stays while this is open
        self.id, self.secret = self._presence.ask("call", "greet")
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        for link in self._open_links():
            link.close()

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        found: list[Row] = self._link.ask("call", "rows", sql, parameters)
        return found

    def columns(self, sql: str, parameters: Parameters = ()) -> Mapping[str, np.ndarray]:
        found: Mapping[str, np.ndarray] = self._link.ask("call", "columns", sql, parameters)
        return found

    @contextmanager
    def stream(self, sql: str, parameters: Parameters = ()) -> Iterator[pa.RecordBatchReader]:
        import pyarrow as pa

        def batches() -> Iterator[pa.RecordBatch]:
            while (batch := link.ask("next")) is not None:
                yield batch

        with closing(self.connect()) as link:
            schema = link.ask("enter", "stream", sql, parameters)
            yield pa.RecordBatchReader.from_batches(schema, batches())

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._link.block("snapshot"):
            yield

    @contextmanager
    def writing(self, topics: Topic = Topic.NOTHING, *, urgent: bool = False) -> Iterator[None]:
        with self._link.block("writing", topics, urgent=urgent):
            yield

    @contextmanager
    def writing_aside(self, topics: Topic = Topic.NOTHING) -> Iterator[None]:
        with self._link.block("writing_aside", topics):
            yield

    @contextmanager
    def lock(self, name: str) -> Iterator[dict[Any, Any]]:
        with self._link.block("lock_for_command", name):
            yield {}

    @contextmanager
    def sole_job(self, stop: threading.Event | None = None) -> Iterator[bool]:
        with closing(self.connect()) as link:
            link.ask("enter", "job_of_command")
            tries = 0
            while not (is_held := link.ask("enter", "lock_for_command", JOB, 0.5)):
                link.ask("exit", "", False)
                if stop and stop.is_set():
                    break
                if (tries := tries + 1) == 4:
                    logging.getLogger(__name__).warning("Waiting for another import or scan.")
            yield is_held

    def append_columns(self, table: str, columns: Sequence[Collection[Any]]) -> None:
        if columns:
            self._link.ask("call", "append_columns", table, self.as_arrow(table, columns).columns)

    def schema(self, table: str) -> pa.Schema:
        return self._link.ask("call", "schema", table)

    def if_idle(self, sql: str) -> None:
        self._link.ask("call", "if_idle", sql)

    def copy_to(self, path: Path, final_path: Path | None = None) -> None:
        self._link.ask("call", "copy_to", path.absolute(), final_path)

    @property
    def _link(self) -> _Link:
        """This thread's connection. A broken one is kept until its transaction ends, and fails."""
        link: _Link | None = getattr(self._threads, "link", None)
        if link is None or (link.is_closed and not link.depth):
            link = self._threads.link = self.connect()
        return link

    def connect(self) -> _Link:
        if self._closed.is_set():
            raise WorkspaceError(f"{self.path.name} has been closed.")
        owner = "window" if self._invitation.is_window else "command"
        link = _Link(
            self._invitation,
            f"The {owner} that had {self.path.name} open has closed it or cut this command off. "
            "What was done is saved. Run this command again.",
        )
        with self._links_lock:
            self._links.add(link)
        return link

    def _open_links(self) -> list[_Link]:
        with self._links_lock:
            return list(self._links)

    def _beat(self) -> None:
        while not self._closed.wait(HEARTBEAT_SECONDS):
            for link in self._open_links():
                link.beat()


class _OwnersChanges(ChangeNotifier):
    """Forwards change notifications to the owner's process, where the views are."""

    def __init__(self, database: GuestDatabase) -> None:
        super().__init__()
        self._database = database

    def announce(self, topics: Topic) -> None:
        with closing(self._database.connect()) as link:
            link.ask("call", "changes.announce", topics)

    @contextmanager
    def batch(self) -> Iterator[None]:
        with closing(self._database.connect()) as link:
            link.ask("enter", "changes.batch")
            yield


class _Link:
    """One connection to the owner. Closing it ends its blocks, and rolls back a transaction."""

    def __init__(self, invitation: channel.Invitation, when_gone: str) -> None:
        self.depth = 0  # of the blocks that it is in
        self.is_closed = False
        self._when_gone = when_gone
        self._sending = threading.Lock()
        try:
            self._connection = channel.connect(invitation)
        except channel.BROKEN as error:
            raise OwnerGoneError(when_gone) from error

    def ask(self, verb: str, method: str = "", *arguments: object, **options: object) -> Any:
        try:
            with self._sending:
                self._connection.send((verb, method, arguments, options))
            error, value = self._connection.recv()
        except BaseException as fault:  # also Ctrl+C, after which no answer can be trusted
            self.close()
            if isinstance(fault, channel.BROKEN):
                raise OwnerGoneError(self._when_gone) from fault
            raise
        if error:
            raise error
        return value

    @contextmanager
    def block(self, method: str, *arguments: object, **options: object) -> Iterator[Any]:
        value = self.ask("enter", method, *arguments, **options)
        self.depth += 1
        try:
            yield value
        except BaseException:
            with suppress(OwnerGoneError):
                self.ask("exit", "", True)
            raise
        else:
            self.ask("exit", "", False)
        finally:
            self.depth -= 1

    def beat(self) -> None:
        """Send a heartbeat while inside a block, to show that this process is not suspended."""
        with self._sending, suppress(OSError):
            if self.depth:
                self._connection.send(None)

    def close(self) -> None:
        self.is_closed = True
        channel.cut(self._connection)
        with self._sending:
            self._connection.close()
