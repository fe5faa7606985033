"""Opening the workspace that a command names. DuckDB is imported only then."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from affreview.workspace.database import Database


def opened(workspace: Path, *, create: bool = False, lasting: bool = False) -> Database:
    """Also while the window has it open. A `lasting` command may run for many minutes."""
    from affreview.workspace.access import open_database

    return open_database(workspace, create=create, lasting=lasting)
