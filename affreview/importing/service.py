"""Importing log files and folders into a workspace."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path

from affreview.errors import LogError, WorkspaceError
from affreview.importing import imports, saved_mappings
from affreview.importing.chunks import PARCEL_MESSAGES, Ending, Request, parcels, preview_of
from affreview.importing.imports import ReadFile
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.reader_previews import Preview
from affreview.importing.logs.times import DateOrder
from affreview.importing.prepared import Arrival
from affreview.importing.removal_past_imports import DEFAULT_SOURCE
from affreview.importing.repair.outdated import OutdatedFiles
from affreview.importing.service_log_files import ReadBefore, Stamp, files_of, log_files
from affreview.importing.service_reimporting import Reimport
from affreview.importing.summary import ImportSummary
from affreview.importing.writer import Intake
from affreview.importing.writer_batch_writer import Remark
from affreview.jobs import JobContext, Progress
from affreview.records import SIMULATED
from affreview.workspace import database_memory, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database

__all__ = ["ImportSummary", "first_conversations", "import_logs", "log_files"]

# The first commits are small, so that there is soon something to review. The rest are large, since
# DuckDB then compresses as it goes, and not in checkpoints that would hold up a reviewer.
_FIRST_COMMITS, _LATER_COMMITS = (1, 2), 32  # in batches
_CUT_OFF = "This import was cut off. Import the same logs again to finish it."

_Due = tuple[Request, Stamp]
_Batches = Generator[list[Arrival], None, None]


def import_logs(
    database: Database,
    paths: Iterable[Path],
    *,
    source: str | None = None,
    date_order: DateOrder | None = None,
    mapping: Mapping | None = None,
    accept: bool = False,
    job: JobContext | None = None,
) -> ImportSummary:
    """Import all that can be read. The summary names each file and record that could not.

    Without `mapping`, each file is read with the one that was saved for its layout, if any. A file
    whose reading looks wrong is left out, unless `accept` is set.
    """
    source = (source or "").strip() or DEFAULT_SOURCE
    if source.startswith(SIMULATED):
        raise LogError(
            f"A source that begins with “{SIMULATED}” marks the stress lab's own conversations. "
            "Give these logs another source name."
        )
    saved = () if mapping else tuple(saved_mappings.saved())
    requests = [
        Request(path, source, date_order, mapping, saved, accept) for path in log_files(paths)
    ]
    job = job or JobContext()
    with database.sole_job(job.stop) as may_run, database.changes.batch():
        if not may_run:
            return ImportSummary(stopped=True)
        return _Run(database, source, job).take(requests)


def first_conversations(
    path: Path, date_order: DateOrder | None, mapping: Mapping | None, most: int
) -> Preview:
    saved = () if mapping else tuple(saved_mappings.saved())
    return preview_of(Request(path, DEFAULT_SOURCE, date_order, mapping, saved), most)


class _Stopped(Exception):
    pass


class _Batch:
    """Collects small files to store together, since a log may have one file per conversation."""

    def __init__(self) -> None:
        self._arrivals: list[Arrival] = []
        self._messages = 0
        self._signs: set[object] = set()

    def admits(self, file: Sequence[Arrival]) -> bool:
        """Return whether a file fits, and shares no sign with the batch's conversations.

        Conversations without an id are only matched across batches, never within one.
        """
        has_room = self._messages < PARCEL_MESSAGES
        return has_room and all(self._signs.isdisjoint(arrival.signs) for arrival in file)

    def add(self, arrivals: Sequence[Arrival]) -> None:
        self._arrivals += arrivals
        self._messages += sum(arrival.size for arrival in arrivals)
        self._signs.update(*(arrival.signs for arrival in arrivals if arrival.links))

    def release(self) -> Iterator[list[Arrival]]:
        arrivals, self._arrivals, self._messages, self._signs = self._arrivals, [], 0, set()
        if arrivals:
            yield arrivals


class _Run:
    def __init__(self, database: Database, source: str, job: JobContext) -> None:
        self._summary, self._committed = ImportSummary(), ImportSummary()
        self._size, self._done = 1, 0  # of the files that are to be read, in bytes
        self._database = database
        self._source = source
        self._job = job
        self._intake = Intake(database, source, self._summary)
        self._files: list[str] = []  # that have given conversations
        self._remarks: list[Remark] = []
        self._waiting = _Batch()
        self._waiting_files: list[ReadFile] = []

    def take(self, requests: Sequence[Request]) -> ImportSummary:
        try:
            due = self._due(requests)
            self._size = sum(stamp.size for _, stamp in due) or 1
            files = OutdatedFiles(self._database, self._source)
            old = {one.path for one, _ in due if any(f in files for f in files_of(one.path))}
            rest = self._batches([each for each in due if each[0].path not in old])
            if again := [each for each in due if each[0].path in old]:
                rest = self._reimport(files, again, rest)
            self._commit(rest, is_last=True)
        except WorkspaceError as error:
            self._committed.stopped, self._committed.failure = True, str(error)
            return self._committed
        return self._summary

    def _commit(self, batches: _Batches, *, is_last: bool) -> None:
        with closing(batches):
            for most in chain(_FIRST_COMMITS, repeat(_LATER_COMMITS)):
                with self._database.writing_aside(Topic.TURNS):
                    is_done = self._store(islice(batches, most)) < most
                    self._record(is_over=is_done and is_last)
                is_first, self._committed = not self._committed.id, copy(self._summary)
                self._record_in_trail(is_over=is_done and is_last, is_first=is_first)
                if is_done:
                    return
                database_memory.trim_cache(self._database)

    def _reimport(self, files: OutdatedFiles, again: Sequence[_Due], rest: _Batches) -> _Batches:
        """Import the files that 0.1.0 read first, so that the rest match corrected
        conversations.
        """
        summary, paths = self._summary, [f for request, _ in again for f in files_of(request.path)]
        reimport = Reimport(self._database, self._source, self._intake, files, paths)
        read: list[ReadFile] = []  # which count as read only once all that is held back is stored
        batches = self._batches(again, read)
        self._commit((reimport.hold_changed(b, len(self._files)) for b in batches), is_last=False)
        if summary.id and not summary.stopped:
            self._remarks += reimport.correct(summary.id, summary.unreadable)

        def remaining() -> _Batches:
            if summary.stopped:
                return
            yield from reimport.remaining()
            if summary.id:
                summary.problems += reimport.finish(summary.id, summary.unreadable)
            self._waiting_files += read
            yield from rest

        return remaining()

    def _due(self, requests: Sequence[Request]) -> list[_Due]:
        before, due = ReadBefore(self._database, self._source), []
        for request in requests:
            if earlier := before.find(stamp := Stamp.of(request.path), request):
                self._summary.pass_over(earlier.conversations)
            else:
                due.append((request, stamp))
        return due

    def _batches(self, due: Sequence[_Due], read: list[ReadFile] | None = None) -> _Batches:
        """Yield batches of arrivals. Finished files are noted in `read`, or in the next commit."""
        try:
            for request, stamp in due:
                progress = partial(self._advance, self._done / self._size, stamp.size / self._size)
                if file := (yield from self._read(request, stamp, progress)):
                    (self._waiting_files if read is None else read).append(file)
                self._done += stamp.size
        except _Stopped:
            self._summary.stopped = True
        yield from self._waiting.release()

    def _read(
        self, request: Request, stamp: Stamp, progress: Callable[[float], None]
    ) -> Generator[list[Arrival], None, ReadFile | None]:
        summary, path, conversations = self._summary, request.path, 0
        kept_out_before, met = summary.kept_out, set[str]()
        progress(0)
        with closing(parcels(request, stamp.size, progress)) as read:
            for parcel in read:
                for notice in parcel.notices:
                    summary.hear(path, notice)
                if not (arrivals := self._intake.admit(parcel.arrivals, met)):
                    continue
                is_whole_file = bool(parcel.ending) and not conversations
                if not conversations:
                    if not (is_whole_file and self._waiting.admits(arrivals)):
                        yield from self._waiting.release()
                    self._intake.begin_file()
                    summary.files += 1
                    self._files.append(str(path.absolute()))
                conversations += len(arrivals)
                self._waiting.add(arrivals)
                if not is_whole_file:
                    yield from self._waiting.release()
        ending = parcel.ending
        assert ending
        summary.files += not conversations and summary.kept_out > kept_out_before
        if ending.saved_as and ending.saved_as not in summary.mappings:
            summary.mappings.append(ending.saved_as)
        if ending.refusal:
            self._refuse(path, ending)
        elif conversations or summary.kept_out == kept_out_before:
            return stamp.record(request, ending, conversations)
        return None

    def _refuse(self, path: Path, ending: Ending) -> None:
        summary = self._summary
        summary.unreadable.append(path)
        summary.ambiguous_dates += [path] * ending.needs_date_order
        summary.doubtful += [path] * ending.is_doubtful
        if ending.needs_mapping and path not in summary.unrecognised[-1:]:
            summary.unrecognised.append(path)
        summary.note(f"{path.name}: {ending.refusal}")

    def _advance(self, start: float, length: float, share: float) -> None:
        if self._job.stop.is_set():
            raise _Stopped
        self._summary.share = start + length * share
        self._job.report(Progress(self._summary.progress(), self._summary.share))

    def _store(self, batches: Iterable[list[Arrival]]) -> int:
        """Store the batches, and return how many there were."""
        summary, stored = self._summary, 0
        for batch in batches:
            summary.id = summary.id or imports.begin(self._database, self._source)
            self._remarks += self._intake.take(batch, summary.id)
            stored += 1
        return stored

    def _record(self, *, is_over: bool) -> None:
        """Update the import's record. Each commit does this, so that it is right after a kill."""
        summary = self._summary
        if is_over and self._remarks:
            summary.note_remarks(self._remarks)
        if summary.id:
            state = vars(summary) | ({} if is_over else {"stopped": True, "failure": _CUT_OFF})
            imports.update(self._database, summary.id, self._files, state, self._waiting_files)
            self._waiting_files = []

    def _record_in_trail(self, *, is_over: bool, is_first: bool) -> None:
        """Add a trail entry outside the import's transactions, as reviewers write to the
        trail too.
        """
        summary = self._summary
        about = {"number": summary.id, "source": self._source}
        if is_over and (summary.id or summary.kept_out):
            names = "files", "new", "changed", "messages", "kept_out", "stopped"
            counts = {name: getattr(summary, name) for name in names}
            trail.record(self._database, "imported", **about, **counts)
        elif is_first and not is_over:
            trail.record(self._database, "import began", **about)
