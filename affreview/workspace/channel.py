"""The local channel between the process that owns a workspace and the same user's commands.

It is a Unix socket in a private folder, or a named pipe on Windows. The owner leaves its address
and a random key in a private file, and each side proves that it has the key before the other
unpickles anything.
"""

import hashlib
import json
import os
import secrets
import socket
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from affreview.documents import files
from affreview.errors import WorkspaceInUseError
from affreview.workspace import ownership, storage

_FAMILY = "AF_PIPE" if sys.platform == "win32" else "AF_UNIX"
_SECONDS_TO_ANSWER = 10

BROKEN = (OSError, EOFError, AuthenticationError)
"""What using a connection raises when the other side has gone, or is a stranger."""


class Connection(Protocol):
    def send(self, obj: Any) -> None: ...
    def recv(self) -> Any: ...
    def poll(self, timeout: float) -> bool: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...


class Invitation(NamedTuple):
    """What the owner publishes for commands."""

    address: str
    key: str
    version: str
    is_window: bool


def version() -> str:
    """Return the version and schema hash. They must match, as the owner runs guests' queries."""
    steps = hashlib.sha256("".join(storage.STEPS).encode()).hexdigest()
    return f"{metadata.version('affreview')}+{steps[:8]}"


@contextmanager
def listening(workspace: Path, *, is_window: bool) -> Iterator[tuple[Listener, Invitation]]:
    with ExitStack() as held:
        listener = _listen(held)
        invitation = Invitation(str(listener.address), secrets.token_hex(), version(), is_window)
        file = ownership.invitation_of(workspace)
        file.parent.mkdir(files.PRIVATE_FOLDER, parents=True, exist_ok=True)  # on Windows
        file.touch(files.PRIVATE_FILE)
        file.write_text(json.dumps(invitation._asdict()), encoding="ascii")
        held.callback(file.write_bytes, b"")  # so that commands wait while the workspace is closed
        yield listener, invitation


def _listen(held: ExitStack) -> Listener:
    if sys.platform == "win32":
        return held.enter_context(Listener(rf"\\.\pipe\affreview-{secrets.token_hex()}", _FAMILY))
    # Not beside the workspace: a socket's path has about 100 bytes, and not every disk holds one.
    parent = tempfile.gettempdir()
    folder = held.enter_context(
        files.private_folder(Path(parent if len(os.fsencode(parent)) < 64 else "/tmp"))
    )
    return held.enter_context(Listener(str(folder / "socket"), _FAMILY, backlog=64))


def read_invitation(workspace: Path) -> Invitation | None:
    """Read the owner's invitation. Return None if the owner is not accepting commands."""
    try:
        found = json.loads(ownership.invitation_of(workspace).read_bytes())
        if found["version"] != version():
            raise WorkspaceInUseError(
                f"{workspace.name} is in use by another version of affreview. "
                "Close that one and try again."
            )
        return Invitation(**found)
    except (OSError, ValueError, LookupError, TypeError):
        return None


def connect(invitation: Invitation) -> Connection:
    """Connect to the owner. Raises one of `BROKEN` if it cannot be reached."""
    if sys.platform != "win32":
        folder = Path(invitation.address).parent.lstat()
        if folder.st_uid != os.getuid() or folder.st_mode != stat.S_IFDIR | 0o700:
            raise PermissionError("The socket is not this user's alone.")
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(Client(invitation.address, _FAMILY))
        _await(connection)
        answer_challenge(connection, invitation.key.encode())
        deliver_challenge(connection, invitation.key.encode())
        on_failure.pop_all()
    return connection


def authenticate(connection: Any, invitation: Invitation) -> None:
    """Authenticate a guest's connection. Raises one of `BROKEN` unless it has the key."""
    deliver_challenge(connection, invitation.key.encode())
    answer_challenge(connection, invitation.key.encode())


def wake(invitation: Invitation) -> None:
    """End the owner's wait for the next connection."""
    with suppress(OSError):
        Client(invitation.address, _FAMILY).close()


def cut(connection: Connection) -> None:
    """End a connection, even while another thread is blocked in sending on it."""
    with suppress(OSError):
        if sys.platform == "win32":
            connection.close()
        else:
            with socket.socket(fileno=os.dup(connection.fileno())) as same:
                same.shutdown(socket.SHUT_RDWR)


def _await(connection: Connection) -> None:
    if not connection.poll(_SECONDS_TO_ANSWER):
        raise TimeoutError("The owner is suspended or stuck.")
