"""Where new files go, when the user has not said or has named only a folder."""

from collections.abc import Sequence
from pathlib import Path

from affreview.errors import WorkspaceError
from affreview.user import data_folder
from affreview.wording import numbered
from affreview.workspace.storage import SUFFIX


def demo_workspace() -> Path:
    """Return the demo's path, which is fixed so that the demo keeps its review work."""
    return made(data_folder()) / f"Demo{SUFFIX}"


def new_workspace(logs: Sequence[Path]) -> Path:
    """Return an unused workspace path, named after the first log.

    It is not under Documents, which is often synced to a cloud.
    """
    return unused(made(Path.home() / "affreview"), logs[0].stem, SUFFIX)


def unused(folder: Path, stem: str, suffix: str) -> Path:
    paths = (folder / f"{name}{suffix}" for name in numbered(stem))
    return next(path for path in paths if not path.exists())


def made(folder: Path, mode: int = 0o777) -> Path:
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise WorkspaceError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder
