"""Opening an existing workspace, with the repairs that an upgrade has left to do."""

import logging
from pathlib import Path
from pkgutil import resolve_name

from affreview.workspace.database import Database

_CHECK_MERGES = "affreview.importing.repair.unmerging:check_merges"
"""The part of the upgrade from 0.1.0 that needs the importer's matching, and so is not SQL."""


class RepairedDatabase(Database):
    """A database that runs pending repairs on opening. Use it for files of earlier versions."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        super().__init__(path, create=create)
        if self.rows("FROM unchecked_merges LIMIT 1"):  # only after an upgrade from 0.1.0
            for notice in resolve_name(_CHECK_MERGES)(self):
                logging.getLogger(__name__).warning(notice)
                self.notices.append(notice)
