"""Importing log files and folders into a workspace."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from affreview.errors import LogError
from affreview.importers import SUFFIXES, AmbiguousDatesError, DateOrder, read_log
from affreview.records import LoggedConversation, Notice
from affreview.wording import counted
from affreview.workspace.database import Database
from affreview.workspace.intake import Intake, Tally

DEFAULT_SOURCE = "logs"
"""Not the file's name, so that a renamed or later export still meets its conversations."""

_MESSAGES_PER_COMMIT = 4_000
_PROBLEMS_KEPT = 10_000


@dataclass
class ImportSummary(Tally):
    files: int = 0  # that gave conversations
    skipped: int = 0  # records
    unreadable: list[Path] = field(default_factory=list)
    ambiguous_dates: list[Path] = field(default_factory=list)  # unreadable without a date order
    problems: list[str] = field(default_factory=list)  # each names its file, and its line if any
    stopped: bool = False

    def progress(self) -> str:
        return f"Importing · {counted(self.conversations, 'conversation')}"

    def sentence(self) -> str:
        parts = [f"{counted(self.new, 'new conversation')} and {counted(self.messages, 'message')}"]
        for number, noun, outcome in (
            (self.changed, "conversation", "updated"),
            (self.known, "conversation", "already there"),
            (self.skipped, "record", "skipped"),
            (len(self.unreadable), "file", "not read"),
        ):
            if number:
                parts.append(f"{counted(number, noun)} {outcome}")
        return f"{'Stopped after' if self.stopped else 'Imported'} {'; '.join(parts)}."

    def note(self, problem: str) -> None:
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(problem)
        elif len(self.problems) == _PROBLEMS_KEPT:
            self.problems.append("There were more problems, which are not listed.")


def log_files(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the logs in the folders named."""
    files = []
    for path in paths:
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if _looks_like_a_log(file, path))
            if not found:
                raise LogError(f"{path} holds no log files ({', '.join(sorted(SUFFIXES))}).")
            files += found
        elif path.exists():
            files.append(path)
        else:
            raise LogError(f"There is no file or folder at {path}.")
    return files


def _looks_like_a_log(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    return file.suffix.lower() in SUFFIXES and not hidden and file.is_file()


def import_logs(
    database: Database,
    paths: Iterable[Path],
    *,
    source: str | None = None,
    date_order: DateOrder | None = None,
    report: Callable[[ImportSummary], object] = lambda _: None,
    stop: Event | None = None,
) -> ImportSummary:
    """Import all that can be read. The summary names each file and record that could not."""
    summary = ImportSummary()
    source = (source or "").strip() or DEFAULT_SOURCE
    for path in log_files(paths):
        intake = Intake(database, source, summary)
        gave_any = False
        for batch in _batches(path, date_order, summary):
            if stop and stop.is_set():
                summary.stopped = True
                break
            for reused in intake.store(batch):
                summary.note(
                    f"{path.name}: the id {reused!r} already names a different conversation, "
                    "so this one was added beside it."
                )
            gave_any = True
            report(summary)
        summary.files += gave_any
        if summary.stopped:
            break
    return summary


def _batches(
    path: Path, date_order: DateOrder | None, summary: ImportSummary
) -> Iterator[list[LoggedConversation]]:
    batch, size = [], 0
    try:
        for record in read_log(path, date_order=date_order):
            if isinstance(record, Notice):
                summary.skipped += record.skipped
                where = f"{path.name}, line {record.line}" if record.line else path.name
                summary.note(f"{where}: {'skipped. ' * record.skipped}{record.reason}")
                continue
            batch.append(record)
            size += len(record.messages)
            if size >= _MESSAGES_PER_COMMIT:
                yield batch
                batch, size = [], 0
    except LogError as error:
        summary.unreadable.append(path)
        if isinstance(error, AmbiguousDatesError):
            summary.ambiguous_dates.append(path)
        summary.note(f"{path.name}: {error}")
    if batch:
        yield batch
