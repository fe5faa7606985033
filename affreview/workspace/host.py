"""The owner's side of sharing a workspace: it runs the queries that commands send it.

A request is `(verb, method, arguments, options)`, where the method is one of `Database`:

    call    call the method
    enter   enter the block that it makes, such as a transaction
    exit    leave the innermost block, as after an error if the first argument is true
    next    read a batch from the stream that was entered last

The answer is `(error, value)`. Each connection has a thread, and so a transaction, of its own.
"""

from __future__ import annotations

import pickle
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from operator import attrgetter
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol

from affreview.errors import WorkspaceError
from affreview.workspace import channel
from affreview.workspace.database import JOB, NUMBERING

HEARTBEAT_SECONDS = 0.5
SILENCE_SECONDS = 5.0
"""A command that is suspended for longer, while a reviewer could be waiting for it, is cut off."""

_POLL_SECONDS = 0.1


class _Abandoned(Exception):
    """Raised in a command's blocks, so that its transaction is rolled back."""


class Shared(Protocol):
    """What the host needs of the owner's database, besides the methods that guests call."""

    path: Path
    is_window: bool

    def interrupter(self) -> Callable[[], None]: ...


class Host:
    def __init__(self, database: Shared) -> None:
        self._database = database
        self._sessions: set[_Session] = set()
        self._changed = threading.Condition()
        self._closed = False
        self._held = ExitStack()
        self._listener, self._invitation = self._held.enter_context(
            channel.listening(database.path, is_window=database.is_window)
        )
        threading.Thread(target=self._accept, name="host", daemon=True).start()

    def wait_until_idle(self, seconds: float | None = None) -> bool:
        """Wait until no command is connected, then accept no more. Return False on timeout."""
        with self._changed:
            self._closed = self._changed.wait_for(lambda: not self._sessions, seconds)
            return self._closed

    def close(self) -> None:
        """Cut off every command, and roll back what it has not committed."""
        with self._changed:
            self._closed = True
            for session in self._sessions:
                session.is_wanted = False
            self._changed.wait_for(lambda: not self._sessions)
        channel.wake(self._invitation)
        with suppress(OSError):  # something has cleared the temporary folder
            self._held.close()

    def _accept(self) -> None:
        while not self._closed:
            try:
                connection = self._listener.accept()
            except OSError:
                time.sleep(_POLL_SECONDS)
            else:
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: channel.Connection) -> None:
        session = _Session(self._database, connection)
        try:
            channel.authenticate(connection, self._invitation)
            with self._changed:
                if self._closed:
                    return
                self._sessions.add(session)
            session.run()
        except channel.BROKEN:
            pass
        finally:
            connection.close()
            with self._changed:
                self._sessions.discard(session)
                self._changed.notify_all()


class _Session:
    """One connection. A second thread reads it, so that a command's end is seen mid-query."""

    def __init__(self, database: Shared, connection: channel.Connection) -> None:
        self.is_wanted = True
        self._database = database
        self._connection = connection
        self._requests: SimpleQueue[Any] = SimpleQueue()
        # each with whether it blocks a reviewer
        self._blocks: list[tuple[AbstractContextManager[Any], bool]] = []
        self._stream: Any = None
        self._is_querying = False

    def run(self) -> None:
        reader = threading.Thread(
            target=self._read, args=(self._database.interrupter(),), daemon=True
        )
        reader.start()
        try:
            while (request := self._requests.get()) and self.is_wanted:
                self._connection.send(self._answer(*request))
        finally:
            self.is_wanted = False
            while self._blocks:
                with suppress(Exception):
                    self._exit(failed=True)
            reader.join()

    def _read(self, interrupt: Callable[[], None]) -> None:
        heard = time.monotonic()
        try:
            while self.is_wanted:
                if self._connection.poll(_POLL_SECONDS):
                    if request := self._connection.recv():  # or else it is a heartbeat
                        self._requests.put(request)
                    heard = time.monotonic()
                elif time.monotonic() - heard > SILENCE_SECONDS and self._holds_up_reviewer():
                    break
        except (*channel.BROKEN, pickle.UnpicklingError):
            pass
        finally:
            self.is_wanted = False
            if self._is_querying:
                interrupt()
            channel.cut(self._connection)
            self._requests.put(None)

    def _holds_up_reviewer(self) -> bool:
        return any(holds_up for _, holds_up in self._blocks.copy())

    def _answer(
        self, verb: str, method: str, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> tuple[Exception | None, Any]:
        try:
            if verb == "enter":
                return None, self._enter(method, arguments, options)
            if verb == "exit":
                self._exit(*arguments)
                return None, None
            if verb == "next":
                return None, next(self._stream, None)
            self._is_querying = True
            return None, attrgetter(method)(self._database)(*arguments, **options)
        except Exception as error:
            return _portable(error), None
        finally:
            self._is_querying = False

    def _enter(self, method: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        block = attrgetter(method)(self._database)(*arguments, **options)
        value = block.__enter__()
        is_brief_lock = method == "lock_for_command" and arguments[0] not in (JOB, NUMBERING)
        self._blocks.append((block, method == "writing" or is_brief_lock))
        if method == "stream":
            self._stream = iter(value)
            return value.schema
        return value

    def _exit(self, failed: bool) -> None:
        block, _ = self._blocks.pop()
        if failed:
            block.__exit__(_Abandoned, _Abandoned(), None)
        else:
            block.__exit__(None, None, None)


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return WorkspaceError(f"The workspace's owner met an error: {type(error).__name__}.")
    return error
