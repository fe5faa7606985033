"""What has been learnt from verdicts, the way back from it, and how right the flags were."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QTreeWidgetItem

from affreview.inference import catalogue
from affreview.learning import labels, service
from affreview.learning.labels import Accuracy
from affreview.scanning.ui.downloads import Downloads
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import button, column, label, plain_table, row, tick_box
from affreview.widgets.jobs import Background
from affreview.workspace import screeners

_ORDER = (
    "Verdicts bring likely misreads into the queue, push false alarms out and set the order. "
    "Flags, rates and the order of risk stay as they are. The random sample, bulk tags and "
    "simulated conversations teach nothing."
)
_SCREENER = (
    "With a few hundred verdicts, the screener itself can be tuned: close the workspace and run "
    "“affreview train” on it in a terminal. Changing the screener scans every turn again."
)
_FLAG_COLUMNS = {"Flag or reason": 200, "Right": 90, "What counts as right": 300}


class _State(NamedTuple):
    re_ranking: bool
    order: str
    has_tuned: bool
    tuned: bool
    screener: str
    vectors: str
    flags: Sequence[Accuracy]


class LearningDialog(QDialog):
    switched = Signal(bool)  # re-ranking, on or off

    def __init__(
        self,
        context: WorkspaceContext,
        background: Background,
        downloaded: Callable[[bool], object],
    ) -> None:
        """`background` is the learner's queue. A download may outlast the dialog."""
        super().__init__(context.widget)
        self.setWindowTitle("Learning from verdicts")
        self._context, self._database, self._open = context, context.database, True
        self._background, self._downloaded = background, downloaded
        self.re_ranking = tick_box("Let your verdicts &reorder the queue", ticked=False)
        self.tuned = tick_box("Scan with the &tuned screener", ticked=False)
        self.order, self.screener = label("Looking at the verdicts…", wrap=True), label(wrap=True)
        self.vectors, self.flags = label(wrap=True), plain_table("Flags", _FLAG_COLUMNS)
        self._model, self._downloads = catalogue.exchange(), Downloads.of(context.widget)
        self.fetch = button(f"&Download it ({self._model.gigabytes:.2f} GB)", self._download)
        self.fetch.setAutoDefault(False)
        self.fetching = label(kind="muted", wrap=True)
        fetch_row = row(self.fetch, self.fetching)
        fetch_row.setStretch(1, 1)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        order = label("The queue's order", "heading"), self.re_ranking, self.order
        screener = label("The screener", "heading"), self.tuned, self.screener
        self.setLayout(
            column(
                column(*order, label(_ORDER, "muted", wrap=True)),
                column(
                    label("An optional model that speeds up learning", "heading"),
                    self.vectors,
                    fetch_row,
                ),
                column(label("How often each flag was right", "heading"), self.flags),
                column(*screener, label(_SCREENER, "muted", wrap=True)),
                buttons,
                margin=16,
                spacing=14,
            )
        )
        self.resize(720, 640)
        self.re_ranking.clicked.connect(self._switch_order)
        self.tuned.clicked.connect(self._switch_screener)
        for box in (self.re_ranking, self.tuned):
            box.setEnabled(False)
        self._look()
        watch = QTimer(self, interval=150)
        watch.timeout.connect(self._show_download)
        watch.start()
        self._show_download()

    def done(self, result: int) -> None:
        self._open = False
        super().done(result)

    def _switch_order(self, on: bool) -> None:
        self.switched.emit(on)
        self._look()

    def _download(self) -> None:
        self._downloads.download(self._model, self._downloaded)
        self._show_download()

    def _show_download(self) -> None:
        job, installed = self._downloads.running(self._model), self._model.installed
        if installed and not self.fetch.isHidden() and self.isVisible():
            self._look()
        self.fetch.setHidden(installed)
        self.fetch.setEnabled(not job)
        self.fetching.setHidden(installed)
        origin = f"{self._model.repo}, from Hugging Face. No log text is sent."
        self.fetching.setText(
            job.progress.text if job else self._downloads.failure(self._model) or origin
        )

    def _switch_screener(self, tuned: bool) -> None:
        context = self._context
        switch = partial(screeners.switch, self._database, tuned=tuned)
        self._background.run(switch, lambda _: context.scan_wanted.emit())
        self._look()

    def _look(self) -> None:
        database = self._database

        def look() -> _State:
            order = service.is_on(database), service.describe(database)
            tuned = bool(screeners.adopted(database)), screeners.in_use(database).tuned
            described = screeners.describe(database), service.describe_vectors(database)
            return _State(*order, *tuned, *described, labels.flag_accuracy(database))

        self._background.run(look, self._show)

    def _show(self, state: _State) -> None:
        if not self._open:
            return
        if not self.re_ranking.isEnabled():
            self.re_ranking.setEnabled(True)
            self.re_ranking.setFocus()
        self.re_ranking.setChecked(state.re_ranking)
        self.order.setText(state.order)
        self.tuned.setEnabled(state.has_tuned)
        self.tuned.setChecked(state.tuned)
        self.screener.setText(state.screener)
        self.vectors.setText(state.vectors)
        self.flags.clear()
        for each in state.flags:
            QTreeWidgetItem(self.flags, list(each.cells))
        if not state.flags:
            QTreeWidgetItem(self.flags, ["None has been reviewed yet"])
