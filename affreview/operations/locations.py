"""Where workspaces go when the user has not said."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from affreview.errors import WorkspaceError
from affreview.user import data_folder
from affreview.workspace.storage import SUFFIX


def demo_workspace() -> Path:
    """The same file each time, so that the demo keeps what was tagged in it."""
    return _made(data_folder()) / f"Demo{SUFFIX}"


def new_workspace(logs: Sequence[Path]) -> Path:
    """An unused name after the first log. Not under Documents, which is often synced to a cloud."""
    folder = _made(Path.home() / "affreview")
    names = (f"{logs[0].stem}{f' {n}' if n > 1 else ''}{SUFFIX}" for n in count(1))
    return next(folder / name for name in names if not (folder / name).exists())


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WorkspaceError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder
