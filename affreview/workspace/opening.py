"""Opening an existing workspace, with the repairs that an upgrade has left to do."""

import logging
import os
from pathlib import Path
from pkgutil import resolve_name

from affreview.workspace.database import Database

_CHECK_MERGES = "affreview.importing.repair.unmerging:check_merges"
"""The part of the upgrade from 0.1.0 that needs the importer's matching, and so is not SQL."""

_ALL_CORES_FROM = 32 * 2**20  # bytes; a smaller workspace's queries are quicker on fewer


class RepairedDatabase(Database):
    """A database that runs pending repairs on opening. Use it for files of earlier versions."""

    is_window = False

    def __init__(self, path: Path, *, create: bool = False) -> None:
        super().__init__(path, create=create)
        if not self.is_window and self.path.stat().st_size >= _ALL_CORES_FROM:
            self.rows(f"SET threads = {os.cpu_count() or 1:d}")  # only a window needs some spared
        if self.rows("FROM unchecked_merges LIMIT 1"):  # only after an upgrade from 0.1.0
            for notice in resolve_name(_CHECK_MERGES)(self):
                logging.getLogger(__name__).warning(notice)
                self.notices.append(notice)
