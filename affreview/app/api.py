"""The Python API. Programs rely on all of it, so it only ever grows."""

from __future__ import annotations

import signal
import sys
import threading
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from weakref import WeakSet

from affreview.errors import ExportError, LogError, WorkspaceError
from affreview.exporting.catalogue import EXPORTS
from affreview.importing import saved_mappings
from affreview.importing.logs.times import DateOrder
from affreview.importing.service import ImportSummary, import_logs
from affreview.scanning.judging import Budget, Choice
from affreview.scanning.service import scan
from affreview.workspace import tables
from affreview.workspace.access import open_database
from affreview.workspace.filters import Filter

if TYPE_CHECKING:
    import pandas as pd

_open: WeakSet[Workspace] = WeakSet()


class Workspace:
    """An open workspace. Close it, or use it in a `with` block, before another program opens it.

    It can be opened while the window has it, and then lasts as long as the window keeps it open.
    """

    def __init__(self, path: str | PathLike[str], *, create: bool = False) -> None:
        self._database = open_database(Path(path), create=create, lasting=True, share=False)
        _open.add(self)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _exit_on_sigterm)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()
        _open.discard(self)

    def import_logs(
        self,
        *paths: str | PathLike[str],
        source: str | None = None,
        date_order: DateOrder | None = None,
        mapping: str | PathLike[str] | None = None,
        accept: bool = False,
    ) -> ImportSummary:
        """Import files and folders. Raises where none could be read, or the disk is full.

        `mapping` is the name of a saved mapping, or a JSON file with one. `accept` takes in
        a file even where its reading looks wrong.
        """
        summary = import_logs(
            self._database,
            map(Path, paths),
            source=source,
            date_order=date_order,
            mapping=saved_mappings.chosen(str(mapping)) if mapping else None,
            accept=accept,
        )
        if summary.failure:
            raise WorkspaceError(f"{summary.sentence()} {summary.failure}")
        if not summary.files:
            raise LogError(" ".join(summary.problems) or "No log was named.")
        return summary

    def scan(
        self,
        *,
        judge: str | PathLike[str] | None = None,
        judge_turns: int | None = None,
        judge_minutes: float | None = None,
    ) -> int:
        """Score whatever is new, and return the number of turns scored.

        `judge` is a catalogue name, a GGUF file or a server's URL. A server is sent log text.
        """
        scored = scan(self._database).done
        if judge:
            Choice(str(judge)).read(self._database, Budget(judge_turns, judge_minutes))
        return scored

    def export(self, what: str, path: str | PathLike[str]) -> str:
        """Write a file as `affreview export` does by default, and say what was written.

        Use this, not `table`, for what leaves the team: it masks, and omits the words of users
        who are at risk.
        """
        from affreview.exporting import service as exporting

        if what not in EXPORTS:
            raise ExportError(f"There is no export {what!r}. Choose {', '.join(EXPORTS)}.")
        return exporting.to_file(self._database, exporting.ExportOptions(what), Path(path))

    def table(self, name: Literal["messages", "turns", "tags"]) -> pd.DataFrame:
        """A table, with the fields that its export has. It is not masked."""
        from affreview.exporting import service as exporting
        from affreview.masking.masker import UNMASKED
        from affreview.workspace.filters import ExportRequest

        if name not in tables.TABLES:
            raise ExportError(f"There is no table {name!r}. Choose {', '.join(tables.TABLES)}.")
        request = ExportRequest(Filter(), "", UNMASKED)
        with getattr(exporting, name)(self._database, request) as rows:
            return rows.read_all().to_pandas(maps_as_pydicts="strict")


def _exit_on_sigterm(number: int, _frame: object) -> None:
    """An orderly exit closes the open workspaces. With none, the signal acts as it usually does."""
    signal.signal(number, signal.SIG_DFL)
    if not _open:
        signal.raise_signal(number)
    sys.exit(128 + number)


def open_workspace(path: str | PathLike[str], *, create: bool = False) -> Workspace:
    """Open the workspace at `path`. With `create`, make it first if it is not there."""
    return Workspace(path, create=create)
