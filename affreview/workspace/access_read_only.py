"""Reading a workspace that cannot be changed, such as one archived on a read-only disk."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from affreview.documents import files
from affreview.errors import WorkspaceError
from affreview.user import expanded
from affreview.workspace import rewriting, storage
from affreview.workspace.access import open_database
from affreview.workspace.database import Database
from affreview.workspace.opening import RepairedDatabase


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
