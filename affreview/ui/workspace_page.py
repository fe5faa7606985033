"""An open workspace: its bar of jobs, the Review view and the status line."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QWidget

from affreview.errors import AffreviewError
from affreview.review.session import ReviewSession
from affreview.ui.background import Background
from affreview.ui.codebook_editor import CodebookEditor
from affreview.ui.commands import Actions, Handlers, key_of
from affreview.ui.importing.flow import Importing
from affreview.ui.jobs import Jobs
from affreview.ui.judging import Judging
from affreview.ui.review.view import ReviewView
from affreview.ui.settings import Settings
from affreview.ui.widgets import (
    Line,
    button,
    caption,
    column,
    complain,
    label,
    panel,
    present,
    row,
    tooltip,
)
from affreview.wording import counted
from affreview.workspace.database import Database

if TYPE_CHECKING:
    from affreview.operations.exporting import Scope


class WorkspacePage(QWidget):
    def __init__(self, database: Database, settings: Settings, actions: Actions) -> None:
        super().__init__()
        self.database = database
        self.review = ReviewView(
            ReviewSession(database, settings.reviewer, flags_visible=True), actions
        )
        self.jobs = Jobs(database, self)
        self.importing = Importing(self, database, self.jobs)
        self._exports = Background(self)
        self._judging = Judging(self.review, self.jobs, settings)
        self._last_export = Path.home()

        title = label(database.name[:60], "title")
        title.setToolTip(tooltip(str(database.path)))
        self._totals = Line("muted")
        self.scan_button = button("Scan", lambda: actions.trigger("scan"))
        self.scan_button.setMinimumWidth(88)
        top = row(
            title,
            self._totals,
            button("Import", lambda: actions.trigger("import")),
            self.scan_button,
            button("Judge", lambda: actions.trigger("judge")),
            button("Export", lambda: actions.trigger("export")),
        )
        top.setStretchFactor(self._totals, 1)
        top.setContentsMargins(12, 6, 12, 6)

        self._progress = QProgressBar(textVisible=False, maximum=1000)
        self._progress.setFixedWidth(110)
        self.job_status = Line("muted")
        self.saved = Line()
        self._reviewer = button("", lambda: actions.trigger("reviewer"), "link")
        keys = button(f"Keys {key_of('shortcuts')}", lambda: actions.trigger("shortcuts"), "link")
        bottom = row(self._progress, self.job_status, self.saved, self._reviewer, keys)
        bottom.setStretchFactor(self.job_status, 1)
        bottom.setStretchFactor(self.saved, 1)
        bottom.setContentsMargins(12, 3, 6, 3)

        bars = panel(top, "topbar"), self.importing.banner
        layout = column(*bars, self.review, panel(bottom, "bottombar"), spacing=0)
        layout.setStretchFactor(self.review, 1)
        self.setLayout(layout)

        self.review.said.connect(self.saved.setText)
        self.review.queue.listed.connect(self._show_totals)
        self.jobs.changed.connect(self._show_jobs)
        self.jobs.stored.connect(self.review.refresh_soon)
        self.jobs.ended.connect(self.review.refresh)
        self.importing.imported.connect(self.review.turns_changed)
        self._workers = self.jobs, self._exports, self.importing.files, self.importing.records
        for source in (*self._workers, self.review):
            source.failed.connect(self._complain)
        self._show_reviewer()

    @property
    def busy(self) -> bool:
        return any(p.busy for p in (*self._workers, self._judging.background, self.review))

    def handlers(self) -> Handlers:
        return {
            **self.review.handlers(),
            **self._judging.handlers(),
            "imports": self.importing.show_imports,
            "scan": self.jobs.toggle,
            "export": self._ask_what_to_export,
            "codebook": self._edit_codebook,
        }

    def begin(self) -> None:
        self.review.begin()
        once = Qt.ConnectionType.SingleShotConnection
        self.review.queue.listed.connect(self._resume_scan, once)  # the queue comes first

    def _resume_scan(self) -> None:
        if not self.jobs.busy:
            self.jobs.scan()

    def finish(self) -> None:
        self.jobs.close()
        self._exports.close()
        self.importing.records.close()
        for background in (self._judging.background, self.importing.files):
            background.close(wait=False)  # these have no hold on the workspace
        self.review.finish()
        self.database.close()

    def review_as(self, reviewer: str) -> None:
        self.review.use(ReviewSession(self.database, reviewer, flags_visible=True))
        self._show_reviewer()

    def _ask_what_to_export(self) -> None:
        from affreview.operations.exporting import Scope, to_file
        from affreview.ui.export_dialog import ExportDialog

        def export(what: str, path: Path, scope: Scope) -> None:
            self._last_export = path.parent
            self.saved.setText("Exporting…")
            self._exports.run(lambda: to_file(self.database, what, path, scope), self.saved.setText)

        listed = Scope.of(self.review.queue.filter, self.review.session.codebook)
        present(ExportDialog(self, self._last_export / self.database.name, listed, export))

    def _edit_codebook(self) -> None:
        editor = CodebookEditor(self, self.review.session)
        editor.accepted.connect(self.review.codebook_changed)
        present(editor)

    def _show_jobs(self) -> None:
        jobs = self.jobs
        self.job_status.setText(jobs.status)
        self._progress.setVisible(jobs.share is not None)
        self._progress.setValue(round(1000 * (jobs.share or 0)))
        idle = "Scan" if jobs.share is None else "Resume"
        self.scan_button.setText("Stop" if jobs.importing else "Pause" if jobs.scanning else idle)

    def _show_totals(self) -> None:
        if overview := self.review.queue.overview:
            totals = f"{counted(overview.turns, 'turn')} · {overview.reviewed:,} reviewed"
            if unknown := overview.not_scanned + overview.unscreened:
                totals += f" · {unknown:,} not screened"
            self._totals.setText(totals)

    def _show_reviewer(self) -> None:
        self._reviewer.setText(caption(f"Reviewer: {self.review.session.reviewer[:40]}"))

    def _complain(self, error: AffreviewError) -> None:
        self.saved.setText(str(error))
        complain(self, error)
