"""Imports log files and folders into a workspace, skipping those that have not changed."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from functools import partial
from itertools import chain, groupby, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from affreview.errors import LogError, WorkspaceError
from affreview.importing import imports, saved_mappings
from affreview.importing.alignment import user_of
from affreview.importing.chunks import (
    CHUNK_MESSAGES,
    ChunkReader,
    ImportChunk,
    ReadResult,
    Request,
    preview_of,
)
from affreview.importing.identity import digest, trails
from affreview.importing.imports import ReadFile
from affreview.importing.logs.files.archives import SUFFIXES, logs_in
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.reader import Preview
from affreview.importing.logs.times import DateOrder
from affreview.importing.matching.matcher import rows_with_copies
from affreview.importing.prepared import PreparedConversation
from affreview.importing.removal import DEFAULT_SOURCE
from affreview.importing.repair import outdated
from affreview.importing.repair.outdated import Group, OutdatedFiles
from affreview.importing.repair.rereading import Correction, Imports
from affreview.importing.saved_mappings import for_layout
from affreview.importing.summary import ImportSummary
from affreview.importing.writer import ImportWriter, Remark
from affreview.jobs import JobContext, Progress
from affreview.records import SIMULATED
from affreview.wording import counted
from affreview.workspace import database, trail
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database
from affreview.workspace.ownership import scratch_of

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


class FileStamp(NamedTuple):
    """A file's state, taken before reading so that anything written meanwhile is read next time."""

    size: int
    state: int  # a hash of its path, size and times, and of the readers' version

    @classmethod
    def of(cls, path: Path) -> "FileStamp":
        try:
            statuses = [file.stat() for file in files_of(path)]
        except OSError:  # reading will say what is wrong with the file
            return cls(0, 0)
        # A copy can preserve the modification time, but not the status change time.
        states = [(one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in statuses]
        size = sum(one.st_size for one in statuses)
        return cls(size, digest(ascii(path.resolve()), states, _READERS))

    def record(self, request: Request, ending: ReadResult, conversations: int) -> ReadFile:
        how = _as_text(ending.mapping), request.date_order
        return ReadFile(self.state, ending.layout, *how, conversations)


class ReadBefore:
    def __init__(self, database: Database, source: str) -> None:
        self._files = defaultdict(list)
        for file in imports.read_files(database, source):
            self._files[file.stamp].append(file)

    def find(self, stamp: FileStamp, request: Request) -> ReadFile | None:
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


# The stage of an import that corrects what version 0.1.0 stored from the same files.
#
# Conversations that read differently now are held back until all those files have been read, since
# one that was stored may have become several, or several one.

_AT_ONCE = 500  # groups of conversations in a transaction, which holds up a reviewer
_HELD_UNCHANGED = 100_000  # messages


class Reimport:
    def __init__(
        self,
        database: Database,
        source: str,
        writer: ImportWriter,
        files: OutdatedFiles,
        paths: Sequence[Path],
    ) -> None:
        self._database, self._source, self._writer = database, source, writer
        self._files, self._paths = files, paths
        self._earlier = files.imports_of(paths)
        self._doubled = files.doubled_rows(files.stale_rows(self._earlier))
        self._held: list[PreparedConversation] = []
        self._batches: list[tuple[int, range, list[int]]] = []  # its file, those held, all copies
        self._placed: set[int] = set()
        self._unchanged: set[int] = set()  # copies
        self._messages = 0

    def hold_changed(
        self, batch: Sequence[PreparedConversation], file_number: int
    ) -> list[PreparedConversation]:
        """Hold arrivals back for correction, and return those that can be imported now.

        Unchanged ones are held back too while memory allows, since another page or folder of the
        export may belong to one.
        """
        copies = [arrival.copy for arrival in batch]
        rows = rows_with_copies(self._database, copies)
        same = {copy for copy in copies if rows[copy] and self._doubled.isdisjoint(rows[copy])}
        self._unchanged |= same
        self._messages += sum(arrival.size for arrival in batch)
        passed = same if self._messages > _HELD_UNCHANGED else set()
        start = len(self._held)
        self._held += (arrival for arrival in batch if arrival.copy not in passed)
        self._batches.append((file_number, range(start, len(self._held)), copies))
        return [arrival for arrival in batch if arrival.copy in passed]

    def correct(self, number: int, unread: Sequence[Path]) -> list[Remark]:
        """Correct stored conversations as part of import `number`. Call outside any transaction."""
        database, files, remarks = self._database, self._files, []
        identical = files.read_whole(set(self._paths) - set(unread))
        imports = Imports(number, files.numbers, self._earlier, identical)
        rows = files.stale_rows(self._earlier) if self._held else []
        groups = [g for g in outdated.groups(database, rows, self._held) if not self._is_right(g)]
        for start in range(0, len(groups), _AT_ONCE):
            with database.numbering:
                correction = Correction(database, self._source, self._held, imports)
                remarks += self._writer.count(correction.run(groups[start : start + _AT_ONCE]))
            self._placed |= correction.placed
        return remarks

    def _is_right(self, group: Group) -> bool:
        """Return whether the group reads exactly as before, with no stored conversation
        left over.
        """
        copies = [self._held[index].copy for index in group.arrivals]
        return len(group.rows) <= len(copies) and self._unchanged.issuperset(copies)

    def remaining(self) -> Iterator[list[PreparedConversation]]:
        """Yield the batches of arrivals that corrected nothing, to be imported as usual."""
        for _, grouped in groupby(self._batches, key=lambda batch: batch[0]):
            _, held, copies = zip(*grouped, strict=True)
            left = [[self._held[at] for at in each if at not in self._placed] for each in held]
            if any(left):
                settled = {c for each in copies for c in each} - {a.copy for b in left for a in b}
                stored = rows_with_copies(self._database, list(settled))
                self._writer.begin_file(row for rows in stored.values() for row in rows)
                yield from filter(None, left)

    def finish(self, number: int, unread: Sequence[Path]) -> list[str]:
        """Return notices about conversations that were not found again. Call within a
        transaction.
        """
        read = set(self._paths) - set(unread)
        self._files.note_corrected(read, number)
        counts = self._files.count_unmatched(self._files.read_whole(read), number)
        return [
            f"Import {earlier} holds {counted(count, 'conversation')} that version 0.1.0 read "
            "from these files, and that they no longer give. Remove that import to drop them."
            for earlier, count in counts
        ]


__all__ = ["ImportSummary", "first_conversations", "import_logs", "log_files"]

# The first commits are small, so that there is soon something to review. The rest are large, since
# DuckDB then compresses as it goes, and not in checkpoints that would hold up a reviewer.
_FIRST_COMMITS, _LATER_COMMITS = (1, 2), 32  # in batches
_CUT_OFF = "This import was cut off. Import the same logs again to finish it."

_Due = tuple[Request, FileStamp]
_Batches = Generator[list[PreparedConversation], None, None]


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
    files, job = log_files(paths), job or JobContext()
    with database.sole_job(job.stop) as may_run, database.changes.batch():
        if not may_run:
            return ImportSummary(stopped=True)
        # A reader that is stopped in its own process cannot clear up after itself.
        with TemporaryDirectory(dir=scratch_of(database.path), ignore_cleanup_errors=True) as name:
            options = source, date_order, mapping, saved, accept, Path(name)
            return _Run(database, source, job).take([Request(file, *options) for file in files])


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
        self._clear()

    def _clear(self) -> None:
        self._arrivals: list[PreparedConversation] = []
        self._messages = 0
        self._signs: set[object] = set()
        self._marked_openings: set[object] = set()  # of those that are more than their words
        self._trails: set[int] = set()  # of the others, at each message and at their ends
        self._last_trails: set[int] = set()

    def admits(self, file: Sequence[PreparedConversation]) -> bool:
        """Return whether a file fits, and none of it may belong to the batch's conversations.

        Conversations without an id are only matched across batches, never within one.
        """
        return self._messages < CHUNK_MESSAGES and not any(map(self._may_belong, file))

    def _may_belong(self, arrival: PreparedConversation) -> bool:
        if not (shared := self._signs.intersection(arrival.signs)):
            return False
        if shared != {arrival.opening} or shared <= self._marked_openings or _is_marked(arrival):
            return True
        # Many strangers open with "hi". By words alone, one has to be the start of the other.
        own = trails(arrival.messages)
        return own[-1] in self._trails or not self._last_trails.isdisjoint(own)

    def add(self, arrivals: Sequence[PreparedConversation]) -> None:
        self._arrivals += arrivals
        self._messages += sum(arrival.size for arrival in arrivals)
        for arrival in (arrival for arrival in arrivals if arrival.links):
            self._signs |= arrival.signs
            if _is_marked(arrival):
                self._marked_openings.add(arrival.opening)
            else:
                self._trails.update(own := trails(arrival.messages))
                self._last_trails.add(own[-1])

    def release(self) -> Iterator[list[PreparedConversation]]:
        arrivals = self._arrivals
        self._clear()
        if arrivals:
            yield arrivals


def _is_marked(arrival: PreparedConversation) -> bool:
    """Return whether a time, an id or a user has a say in matching a conversation."""
    said = arrival.messages
    return any((arrival.source_id, user_of(arrival.metadata), *said.times, *said.source_ids))


class _Run:
    def __init__(self, database: Database, source: str, job: JobContext) -> None:
        self._summary, self._committed = ImportSummary(), ImportSummary()
        self._size, self._done = 1, 0  # of the files that are to be read, in bytes
        self._database = database
        self._source = source
        self._job = job
        self._writer = ImportWriter(database, source, self._summary)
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
                database.trim_cache(self._database)

    def _reimport(self, files: OutdatedFiles, again: Sequence[_Due], rest: _Batches) -> _Batches:
        """Import the files that 0.1.0 read first, so that the rest match corrected
        conversations.
        """
        summary, paths = self._summary, [f for request, _ in again for f in files_of(request.path)]
        reimport = Reimport(self._database, self._source, self._writer, files, paths)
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
            if earlier := before.find(stamp := FileStamp.of(request.path), request):
                self._summary.pass_over(earlier.conversations)
            else:
                due.append((request, stamp))
        return due

    def _batches(self, due: Sequence[_Due], read: list[ReadFile] | None = None) -> _Batches:
        """Yield batches of arrivals. Finished files are noted in `read`, or in the next commit."""
        reader = ChunkReader([(request, stamp.size) for request, stamp in due])
        try:
            for request, stamp in due:
                progress = partial(self._advance, self._done / self._size, stamp.size / self._size)
                progress(0)
                if file := (yield from self._read(request, stamp, reader.read_next(progress))):
                    (self._waiting_files if read is None else read).append(file)
                self._done += stamp.size
        except _Stopped:
            self._summary.stopped = True
        finally:
            reader.close()
        yield from self._waiting.release()

    def _read(
        self, request: Request, stamp: FileStamp, chunks: Generator[ImportChunk, None, None]
    ) -> Generator[list[PreparedConversation], None, ReadFile | None]:
        summary, path, conversations = self._summary, request.path, 0
        kept_out_before, met = summary.kept_out, set[str]()
        with closing(chunks):
            for chunk in chunks:
                for notice in chunk.notices:
                    summary.hear(path, notice)
                if not (arrivals := self._writer.admit(chunk.arrivals, met)):
                    continue
                is_whole_file = bool(chunk.ending) and not conversations
                if not conversations:
                    if not (is_whole_file and self._waiting.admits(arrivals)):
                        yield from self._waiting.release()
                    self._writer.begin_file()
                    summary.files += 1
                    self._files.append(str(path.absolute()))
                conversations += len(arrivals)
                if is_whole_file:
                    self._waiting.add(arrivals)
                else:
                    yield list(arrivals)
        ending = chunk.ending
        assert ending
        summary.files += not conversations and summary.kept_out > kept_out_before
        if ending.saved_as and ending.saved_as not in summary.mappings:
            summary.mappings.append(ending.saved_as)
        if ending.refusal:
            self._refuse(path, ending)
        elif conversations or summary.kept_out == kept_out_before:
            return stamp.record(request, ending, conversations)
        return None

    def _refuse(self, path: Path, ending: ReadResult) -> None:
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

    def _store(self, batches: Iterable[list[PreparedConversation]]) -> int:
        """Store the batches, and return how many there were."""
        summary, stored = self._summary, 0
        for batch in batches:
            summary.id = summary.id or imports.begin(self._database, self._source)
            self._remarks += self._writer.take(batch, summary.id)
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
