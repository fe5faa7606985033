"""The person at this computer: what they are called, and where their own files go."""

import getpass
import os
from pathlib import Path

import platformdirs


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # a container or a service may run under no name
        return "unnamed"


def expanded(typed: str | Path) -> Path:
    """With `~` for their home. `Path.expanduser` raises on a name such as "~draft"."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def config_folder() -> Path:
    """For what they have chosen. It may not exist yet."""
    return platformdirs.user_config_path("affreview", appauthor=False)


def data_folder() -> Path:
    """For what the app keeps for them. It may not exist yet."""
    return platformdirs.user_data_path("affreview", appauthor=False)
