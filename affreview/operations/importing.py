"""Importing log files and folders into a workspace."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from threading import Event

from affreview.errors import WorkspaceError
from affreview.importers import DateOrder, Mapping
from affreview.operations import mappings
from affreview.operations.import_summary import ImportSummary
from affreview.operations.log_files import ReadBefore, Stamp, log_files
from affreview.operations.log_reading import PARCEL_MESSAGES, Ending, Request, parcels
from affreview.operations.past_imports import DEFAULT_SOURCE
from affreview.workspace import imports, memory
from affreview.workspace.arrivals import Arrival
from affreview.workspace.database import Database
from affreview.workspace.imports import ReadFile
from affreview.workspace.intake import Intake

__all__ = ["ImportSummary", "import_logs", "log_files"]

# The first commits are small, so that there is soon something to review. The rest are large, since
# DuckDB then compresses as it goes, and not in checkpoints that would hold up a reviewer.
_FIRST_COMMITS, _LATER_COMMITS = (1, 2), 64  # in batches
_CUT_OFF = "This import was cut off. Import the same logs again to finish it."


def import_logs(
    database: Database,
    paths: Iterable[Path],
    *,
    source: str | None = None,
    date_order: DateOrder | None = None,
    mapping: Mapping | None = None,
    report: Callable[[ImportSummary], object] = lambda _: None,
    stop: Event | None = None,
) -> ImportSummary:
    """Import all that can be read. The summary names each file and record that could not.

    Without `mapping`, each file is read with the one that was saved for its layout, if any.
    """
    source = (source or "").strip() or DEFAULT_SOURCE
    saved = () if mapping else tuple(mappings.saved())
    requests = [Request(path, source, date_order, mapping, saved) for path in log_files(paths)]
    return _Run(database, source, report, stop or Event()).take(requests)


class _Stopped(Exception):
    pass


class _Run:
    def __init__(
        self,
        database: Database,
        source: str,
        report: Callable[[ImportSummary], object],
        stop: Event,
    ) -> None:
        self._summary = ImportSummary()
        self._database = database
        self._source = source
        self._report = report
        self._stop = stop
        self._intake = Intake(database, source, self._summary)
        self._files: list[str] = []  # that have given conversations
        self._reused: list[str] = []
        self._waiting: list[Arrival] = []  # small files share a batch: a log may be one for each
        self._waiting_files: list[ReadFile] = []

    def take(self, requests: Sequence[Request]) -> ImportSummary:
        summary, database = self._summary, self._database
        committed = copy(summary)
        try:
            with closing(self._batches(requests)) as batches:
                for most in chain(_FIRST_COMMITS, repeat(_LATER_COMMITS)):
                    with database.writing_aside():
                        is_over = self._store(islice(batches, most)) < most
                        self._record(is_over=is_over)
                    if is_over:
                        return summary
                    committed = copy(summary)
                    memory.trim_cache(database)
        except WorkspaceError as error:
            committed.stopped, committed.failure = True, str(error)
        return committed

    def _batches(self, requests: Sequence[Request]) -> Generator[list[Arrival], None, None]:
        summary, before = self._summary, ReadBefore(self._database, self._source)
        due = []
        for request in requests:
            if earlier := before.find(stamp := Stamp.of(request.path), request):
                summary.pass_over(earlier.conversations)
            else:
                due.append((request, stamp))
        total, done = sum(stamp.size for _, stamp in due) or 1, 0
        try:
            for request, stamp in due:
                progress = partial(self._advance, done / total, stamp.size / total)
                yield from self._read(request, stamp, progress)
                done += stamp.size
        except _Stopped:
            summary.stopped = True
        if self._waiting:
            yield self._waiting

    def _read(
        self, request: Request, stamp: Stamp, progress: Callable[[float], None]
    ) -> Iterator[list[Arrival]]:
        summary, path, conversations = self._summary, request.path, 0
        progress(0)
        self._intake.begin_file()
        with closing(parcels(request, stamp.size, progress)) as read:
            for parcel in read:
                for notice in parcel.notices:
                    summary.hear(path, notice)
                if parcel.arrivals and not conversations:
                    summary.files += 1
                    self._files.append(str(path.absolute()))
                conversations += len(parcel.arrivals)
                self._waiting += parcel.arrivals
                if self._waiting and (not parcel.ending or self._is_batch_due(parcel.arrivals)):
                    yield self._waiting
        ending = parcel.ending
        assert ending
        if ending.saved_as and ending.saved_as not in summary.mappings:
            summary.mappings.append(ending.saved_as)
        if ending.refusal:
            self._refuse(path, ending)
        else:
            self._waiting_files.append(stamp.record(request, ending, conversations))

    def _refuse(self, path: Path, ending: Ending) -> None:
        summary = self._summary
        summary.unreadable.append(path)
        summary.ambiguous_dates += [path] * ending.needs_date_order
        if ending.needs_mapping and path not in summary.unrecognised[-1:]:
            summary.unrecognised.append(path)
        summary.note(f"{path.name}: {ending.refusal}")

    def _is_batch_due(self, latest: Sequence[Arrival]) -> bool:
        # Conversations without an id are told apart within a file, and matched between files.
        if any(arrival.links for arrival in latest):
            return True
        return sum(arrival.size for arrival in self._waiting) >= PARCEL_MESSAGES

    def _advance(self, start: float, length: float, share: float) -> None:
        if self._stop.is_set():
            raise _Stopped
        self._summary.share = start + length * share
        self._report(self._summary)

    def _store(self, batches: Iterable[list[Arrival]]) -> int:
        """Returns how many batches there were."""
        summary, stored = self._summary, 0
        for batch in batches:
            summary.id = summary.id or imports.begin(self._database, self._source)
            self._reused += self._intake.take(batch, summary.id)
            self._waiting = []
            stored += 1
        return stored

    def _record(self, *, is_over: bool) -> None:
        """In each commit, so that the record is true whenever the program is killed."""
        summary = self._summary
        if is_over and self._reused:
            summary.note_reused(self._reused)
        if summary.id:
            state = vars(summary) | ({} if is_over else {"stopped": True, "failure": _CUT_OFF})
            imports.update(self._database, summary.id, self._files, state, self._waiting_files)
            self._waiting_files = []
