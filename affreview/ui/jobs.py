"""Imports, scans and the second pass, one at a time, while the reviewer works."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from affreview.errors import AffreviewError
from affreview.ui.background import Background
from affreview.workspace.database import Database

if TYPE_CHECKING:
    from affreview.importers import DateOrder, Mapping
    from affreview.learning.second_pass import Progress
    from affreview.operations.importing import ImportSummary
    from affreview.operations.judging import Budget, Choice
    from affreview.operations.scanning import ScanProgress

_STOPPED = "Stopped by an error."


class Jobs(QObject):
    """The operations are imported on the job's own thread, so the window never waits for them."""

    changed = Signal()  # `status`, `share`, `importing`, `scanning` or `reading`
    stored = Signal()  # the workspace has new turns or scores
    vectors_stored = Signal()
    ended = Signal()
    failed = Signal(AffreviewError)

    def __init__(self, database: Database, parent: QObject) -> None:
        super().__init__(parent)
        self.status = ""
        self.share: float | None = None  # of the job that is done
        self.importing = False
        self.scanning = False
        self.reading = False  # the second pass, which gives way to any other job
        self._database = database
        self._background = Background(self)
        self._background.failed.connect(self._fail)
        self._background.crashed.connect(lambda: self._tell(_STOPPED))
        self._stop_scan, self._stop_import = Event(), Event()

    @property
    def busy(self) -> bool:
        return self._background.busy

    def import_logs(
        self,
        paths: Sequence[Path],
        source: str,
        date_order: DateOrder | None,
        mapping: Mapping | None,
        then: Callable[[ImportSummary], object],
        *,
        accept: bool = False,
    ) -> None:
        """Import ahead of any scan, and scan afterwards unless it was stopped."""
        self._stop_scan.set()
        if self._stop_import.is_set():
            self._stop_import = Event()
        stop = self._stop_import

        def report(so_far: ImportSummary) -> None:
            status, share = so_far.progress(), so_far.share
            self._background.post(lambda: self._tell(status, share, importing=True))
            self._background.post(self.stored.emit)

        def task() -> ImportSummary:
            from affreview.operations.importing import import_logs

            self._background.post(lambda: self._tell("Importing", importing=True))
            return import_logs(
                self._database,
                paths,
                source=source,
                date_order=date_order,
                mapping=mapping,
                accept=accept,
                report=report,
                stop=stop,
            )

        def done(summary: ImportSummary) -> None:
            self._tell("")
            then(summary)
            if not summary.stopped:
                self.scan()

        self._background.run(task, done)
        self._tell("Importing", importing=True)

    def scan(
        self,
        second: tuple[Choice, Budget] | None = None,
        judged: Callable[[list[str]], object] = lambda _: None,
    ) -> None:
        """Scan what is new. Then have a judge read, if one is given, and hear how that went."""
        self._stop_scan.set()
        stop = self._stop_scan = Event()

        def show(status: str, done: int, total: int) -> None:
            if total and not stop.is_set():
                self._background.post(lambda: self._tell(status, done / total, scanning=True))
                self._background.post(self.stored.emit)

        def task() -> tuple[ScanProgress, list[str]]:
            from affreview.operations import scanning

            scanned = scanning.scan(
                self._database,
                lambda at: show(scanning.describe(at), at.done, at.total),
                stop,
                spare_cores=1,
            )
            if not second or stop.is_set():
                return scanned, [scanning.outcome(scanned)]

            from affreview.operations import judging

            choice, budget = second
            show("Loading the judge", 0, 1)
            read = choice.read(
                self._database,
                budget,
                lambda at: show(judging.describe(at), at.done, at.total),
                stop,
            )
            return scanned, judging.outcome(read)

        def done(result: tuple[ScanProgress, list[str]]) -> None:
            scanned, lines = result
            if not self.importing:
                self._tell(lines[0], None if scanned.finished else scanned.done / scanned.total)
            if lines[1:]:
                judged(lines)
            if scanned.total or second:
                self.ended.emit()
            if scanned.finished and not stop.is_set():
                self._read_replies(stop, lines[0])

        self._background.run(task, done, key="scan")
        self._tell("Looking for turns to scan", scanning=True)

    def _read_replies(self, stop: Event, afterwards: str) -> None:
        """Give replies their exchange vectors, if the queue learns and has the model for it."""

        def show(at: Progress) -> None:
            if not stop.is_set():
                self._tell(str(at), at.done / at.total, reading=True)
                self.vectors_stored.emit()

        def task() -> Progress | None:
            from affreview.learning import learner, second_pass

            if not learner.is_on(self._database):
                return None
            return second_pass.read_replies(
                self._database,
                lambda at: self._background.post(lambda: show(at)),
                stop,
                spare_cores=1,
            )

        def done(read: Progress | None) -> None:
            if not (read and read.total) or self.importing:
                return
            if read.done < read.total and stop.is_set():
                paused = f"Paused. Read {read.done:,} of {read.total:,} replies for learning."
                self._tell(paused, read.done / read.total)
            else:
                self._tell(afterwards)
            self.ended.emit()

        self._background.run(task, done, key="scan")

    def toggle(self) -> None:
        """Stop an import, pause a scan or the second pass, or else begin a scan."""
        if self.importing:
            self._stop_import.set()
        elif self.scanning or self.reading:
            self._stop_scan.set()
        else:
            self.scan()

    def close(self) -> None:
        self._stop_scan.set()
        self._stop_import.set()
        self._background.close()

    def _fail(self, error: AffreviewError) -> None:
        self._tell(_STOPPED)
        self.failed.emit(error)
        self.ended.emit()

    def _tell(
        self,
        status: str,
        share: float | None = None,
        *,
        importing: bool = False,
        scanning: bool = False,
        reading: bool = False,
    ) -> None:
        self.status, self.share, self.importing, self.scanning = status, share, importing, scanning
        self.reading = reading
        self.changed.emit()
