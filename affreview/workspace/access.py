"""Opens a workspace: as its owner, through its owner, or from a read-only disk."""

from __future__ import annotations

import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from affreview.documents import files
from affreview.errors import WorkspaceError, WorkspaceInUseError
from affreview.user import expanded
from affreview.workspace import ownership, rewriting, storage
from affreview.workspace.database import Database
from affreview.workspace.opening import RepairedDatabase

if TYPE_CHECKING:
    from affreview.workspace.host import Host


_SECONDS_BEFORE_SHARING = 0.5  # so that neither start-up nor a quick command pays for it
_SECONDS_FOR_ANY_OWNER, _SECONDS_FOR_SHARING_OWNER = 1, 10  # that a command waits to be let in
_RETRY_SECONDS = 0.1


def open_database(
    path: Path, *, create: bool = False, lasting: bool = False, share: bool = True
) -> Database:
    """Open the workspace as its owner if it is free, and otherwise through its owner.

    A command that owns a workspace cannot exit until its guests finish, so it refuses a `lasting`
    guest, such as a scan. Without `share`, this process accepts no guests itself.
    """
    start = time.monotonic()
    while True:
        try:
            return (SharedDatabase if share else RepairedDatabase)(path, create=create)
        except WorkspaceInUseError:
            resolved = expanded(path).resolve()
            if guest := _join(resolved, lasting=lasting):
                return guest
            will_share = False
            with suppress(OSError):  # it is another user's
                will_share = ownership.invitation_of(resolved).exists()
            patience = _SECONDS_FOR_SHARING_OWNER if will_share else _SECONDS_FOR_ANY_OWNER
            if time.monotonic() - start > patience:
                raise
        time.sleep(_RETRY_SECONDS)


def _join(path: Path, *, lasting: bool) -> Database | None:
    from affreview.workspace import channel
    from affreview.workspace.guest import GuestDatabase, OwnerGoneError

    if not (invitation := channel.read_invitation(path)):
        return None
    if lasting and not invitation.is_window:
        raise ownership.in_use(path)
    try:
        return GuestDatabase(path, invitation)
    except OwnerGoneError:
        return None


class SharedDatabase(RepairedDatabase):
    """An owned workspace that the same user's commands can work on too."""

    def __init__(self, path: Path, *, create: bool = False, is_window: bool = False) -> None:
        self.is_window = is_window
        super().__init__(path, create=create)
        self._guest_jobs: set[object] = set()
        self._host: Host | None = None
        with suppress(OSError):  # an empty one tells commands that it is worth waiting
            ownership.invitation_of(self.path).touch(files.PRIVATE_FILE)
        self._starting = threading.Timer(_SECONDS_BEFORE_SHARING, self._start_sharing)
        self._starting.daemon = True
        self._starting.start()

    def __exit__(self, *exception: object) -> None:
        try:
            if not isinstance(exception[1], KeyboardInterrupt):
                self._wait_for_guests()
        finally:
            self.close()

    def close(self) -> None:
        self.stop_sharing()
        super().close()

    def discard(self) -> None:
        self.stop_sharing()
        super().discard()

    def stop_sharing(self) -> None:
        """Disconnect the running commands and accept no new ones."""
        self._settle()
        host, self._host = self._host, None
        if host:
            host.close()

    def greet(self) -> tuple[UUID, bytes]:
        """Answer a guest's first request with the workspace's id and secret."""
        return self.id, self.secret

    def interrupter(self) -> Callable[[], None]:
        """Return a function with which another thread can stop this thread's query."""
        return self._cursor.interrupt

    @contextmanager
    def lock_for_command(self, name: str, seconds: float = -1) -> Iterator[bool]:
        """Take a lock for a guest, and yield whether it was acquired in time.

        The lock's cache is cleared, because the guest may make it stale.
        """
        with self._locked(name, seconds) as cache:
            if cache:
                cache.clear()
            yield cache is not None

    @contextmanager
    def job_of_command(self) -> Iterator[None]:
        """Record that a guest is running an import or scan, or is waiting to run one."""
        self._guest_jobs.add(job := object())
        try:
            yield
        finally:
            self._guest_jobs.remove(job)

    @property
    def is_job_wanted(self) -> bool:
        return bool(self._guest_jobs)

    def _start_sharing(self) -> None:
        from affreview.workspace.host import Host

        try:
            self._host = Host(self)
        except (OSError, WorkspaceError) as error:
            logging.getLogger(__name__).warning(
                "Other commands cannot use %s meanwhile: %s", self.path.name, error
            )

    def _settle(self) -> None:
        self._starting.cancel()
        self._starting.join()

    def _wait_for_guests(self) -> None:
        self._settle()
        if self._host and not self._host.wait_until_idle(1):
            logging.getLogger(__name__).warning("Waiting for another command to finish.")
            self._host.wait_until_idle()


@contextmanager
def open_for_reading(path: Path) -> Iterator[Database]:
    """Open the workspace itself if it is writable, and otherwise a private, temporary copy.

    The copy can be upgraded from an older format, and can replay a log left by a crash.
    """
    source = expanded(path).resolve()
    if not source.is_file() or all(os.access(each, os.W_OK) for each in (source, source.parent)):
        with open_database(path) as database:
            yield database
        return
    storage.refuse_if_in_use(source)
    temporary = Path(tempfile.gettempdir())
    with ExitStack() as held:
        try:
            copy = held.enter_context(files.private_folder(temporary)) / source.name
            rewriting.copy_with_log(source, copy)
        except OSError as error:
            raise WorkspaceError(
                f"{source.name} is read-only, and could not be copied to {temporary} to be read: "
                f"{error.strerror}."
            ) from error
        database = held.enter_context(RepairedDatabase(copy))
        logging.getLogger(__name__).warning(
            "%s is read-only, so nothing is added to its audit trail.", source.name
        )
        yield database
