"""The window's scan."""

from __future__ import annotations

from typing import TYPE_CHECKING

from affreview.jobs import JobContext, Progress
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.jobs import SCAN

if TYPE_CHECKING:
    from affreview.scanning.first_pass import ScanProgress


class Scanning(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._jobs = context.jobs
        context.scan_wanted.connect(self.scan)

    def handlers(self) -> Handlers:
        return {"scan": self._toggle}

    def begin(self) -> None:
        if not (self.context.in_pack or self._jobs.in_lane()):
            self.scan()

    def scan(self) -> None:
        def work(job: JobContext) -> tuple[ScanProgress, str]:
            from affreview.scanning import service  # here, so the window does not wait for it

            scanned = service.scan(self.database, job, spare_cores=1)
            return scanned, service.outcome(scanned)

        def done(result: tuple[ScanProgress, str]) -> None:
            scanned, outcome = result
            share = None if scanned.finished else scanned.done / scanned.total
            self._jobs.set_outcome(Progress(outcome, share))

        self._jobs.start(SCAN, "Looking for turns to scan", work, done, gives_way=True)

    def _toggle(self) -> None:
        """Stop or pause whatever the status bar shows, or else begin a scan."""
        if self._jobs.current():
            self._jobs.stop()
        else:
            self.scan()
