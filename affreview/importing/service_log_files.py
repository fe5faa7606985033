"""Finds the log files in the given paths, and detects those unchanged since the last import."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from affreview.errors import LogError
from affreview.importing import imports
from affreview.importing.chunks import Ending, Request
from affreview.importing.identity import digest
from affreview.importing.imports import ReadFile
from affreview.importing.logs.files.archives import SUFFIXES, logs_in
from affreview.importing.logs.mapping import Mapping
from affreview.importing.saved_mappings import for_layout
from affreview.workspace.database import Database

# Raise this when a file would be read differently, so that an unchanged one is read again.
_READERS = 2


def log_files(paths: Iterable[Path]) -> list[Path]:
    """List the named files and the logs in named folders. A multi-table export is its folder."""
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            found = logs_in(path)
            if not found:
                raise LogError(f"{path} holds no log files ({', '.join(sorted(SUFFIXES))}).")
            files += found
        elif path.exists():
            files.append(path)
        else:
            raise LogError(f"There is no file or folder at {path}.")
    return list(dict.fromkeys(files))


def files_of(log: Path) -> list[Path]:
    """Return the file itself, or the tables of the export in a folder."""
    return logs_in(log).get(log, []) if log.is_dir() else [log]


class Stamp(NamedTuple):
    """A file's state, taken before reading so that anything written meanwhile is read next time."""

    size: int
    state: int  # a hash of its path, size and times, and of the readers' version

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        try:
            statuses = [file.stat() for file in files_of(path)]
        except OSError:  # reading will say what is wrong with the file
            return cls(0, 0)
        # A copy can preserve the modification time, but not the status change time.
        states = [(one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in statuses]
        size = sum(one.st_size for one in statuses)
        return cls(size, digest(ascii(path.resolve()), states, _READERS))

    def record(self, request: Request, ending: Ending, conversations: int) -> ReadFile:
        how = _as_text(ending.mapping), request.date_order
        return ReadFile(self.state, ending.layout, *how, conversations)


class ReadBefore:
    def __init__(self, database: Database, source: str) -> None:
        self._files = defaultdict(list)
        for file in imports.read_files(database, source):
            self._files[file.stamp].append(file)

    def find(self, stamp: Stamp, request: Request) -> ReadFile | None:
        """Return the record of an earlier import of this unchanged file with the same options."""
        for earlier in self._files.get(stamp.state, ()):
            saved = for_layout(request.saved, earlier.layout)
            mapping = _as_text(request.mapping or (saved.mapping if saved else None))
            same_order = request.date_order in (None, earlier.date_order)
            if same_order and mapping in (None, earlier.mapping):
                return earlier
        return None


def _as_text(mapping: Mapping | None) -> str | None:
    return mapping.to_json() if mapping else None
