"""The catalogue of judges: what fits this computer, and downloading or removing one."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import (
    QHeaderView,
    QMessageBox,
    QProgressBar,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from affreview.errors import ModelError
from affreview.inference import catalogue, hardware
from affreview.inference.catalogue import Entry
from affreview.scanning import models
from affreview.scanning.ui.downloads import REMOVAL, Downloads
from affreview.widgets.controls import STRETCH, button, column, label, row
from affreview.widgets.dialogs import message, present
from affreview.widgets.jobs import Job
from affreview.widgets.jobs_background import Background

_COLUMNS = ("Model", "Meant for", "Size", "Licence", "On this computer", "Status")
_FIT, _STATUS = 4, 5


class CataloguePage(QWidget):
    def __init__(self, jobs: Downloads, current: Entry | None) -> None:
        super().__init__()
        self._jobs, self._current, self._entries = jobs, current, catalogue.entries()
        self._machine: hardware.Machine | None = None
        self.list = self._table()
        self.computer = label("Looking at this computer’s memory…", "muted", wrap=True)
        self.about, self.status = label(wrap=True), label(kind="muted")
        self.failure = label(kind="problem", wrap=True)
        self.bar = QProgressBar(textVisible=False, maximum=1000)
        self.fetch, self.remove = button("", self._toggle), button("Re&move…", self._confirm)
        self.fetch.setMinimumWidth(110)
        actions = row(self.fetch, self.remove, column(self.status, self.bar, spacing=3), spacing=10)
        actions.setStretch(2, 1)
        parts = self.computer, self.list, self.about, actions, self.failure, STRETCH
        self.setLayout(column(*parts, spacing=10))
        first = current or next((e for e in self._entries if jobs.running(e) or e.installed), None)
        self.list.setCurrentItem(self._rows[first or self._entries[0]])
        self.list.currentItemChanged.connect(self._refresh)
        timer = QTimer(self, interval=150)
        timer.timeout.connect(self._refresh)
        timer.start()
        self._refresh()
        Background(self).run(hardware.detect, self._show_machine)

    @property
    def entry(self) -> Entry:
        return self._entries[self.list.currentIndex().row()]

    def model(self) -> str:
        if not self.entry.installed:
            raise ModelError(f"{self.entry.title} has to be downloaded first.")
        return models.resolve(self.entry.name)

    def _table(self) -> QTreeWidget:
        table = QTreeWidget()
        table.setRootIsDecorated(False)
        table.setAccessibleName("Catalogue")
        table.setHeaderLabels(_COLUMNS)
        table.header().setSectionsMovable(False)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.setFixedHeight((len(self._entries) + 1) * (self.fontMetrics().height() + 15))
        self._rows = {
            e: QTreeWidgetItem(table, [e.title, e.meant_for, f"{e.gigabytes:.2f} GB", e.licence])
            for e in self._entries
        }
        return table

    def _show_machine(self, machine: hardware.Machine) -> None:
        self._machine = machine
        self.computer.setText(models.describe(machine))
        self._refresh()

    def _refresh(self) -> None:
        machine = self._machine
        for each, item in self._rows.items():
            item.setText(_FIT, each.fit(machine.gpu_memory, machine.ram) if machine else "…")
            item.setText(_STATUS, self._state(each))
        entry, job = self.entry, self._jobs.running(self.entry)
        self.about.setText(
            f"{entry.measured}\nIt comes from {entry.repo} on Hugging Face, and is checked "
            f"against {entry.checked_against}."
        )
        self.failure.setText(self._jobs.failure(entry))
        self.bar.setVisible(job is not None)
        self.bar.setValue(min(1000, round((job.progress.share or 0) * 1000)) if job else 0)
        self.status.setText(self._status(job))
        fetching = job and job.kind != REMOVAL
        self.fetch.setText("&Pause" if fetching else "&Resume" if entry.fetched else "&Download")
        for control, enabled in (
            (self.fetch, not entry.installed),
            (self.remove, not job and (entry.installed or entry.fetched > 0)),
        ):
            if control.hasFocus() and not enabled:
                self.list.setFocus()
            control.setEnabled(enabled)

    def _state(self, entry: Entry) -> str:
        if job := self._jobs.running(entry):
            return job.progress.text.split()[0] + (
                "" if job.kind == REMOVAL else f" {job.progress.share or 0:.0%}"
            )
        if self._jobs.failure(entry) and not entry.installed:
            return "✗ Stopped"
        if entry.installed:
            return "✓ The judge" if entry == self._current else "✓ Installed"
        return models.state(entry)

    def _status(self, job: Job | None) -> str:
        if not job or job.kind == REMOVAL:
            return job.progress.text if job else ""
        return (
            "Pausing…"
            if job.stop.is_set()
            else f"{job.progress.text} · continues if you close this"
        )

    def _toggle(self) -> None:
        if job := self._jobs.running(self.entry):
            job.stop.set()
        else:
            self._jobs.download(self.entry)
        self._refresh()

    def _confirm(self) -> None:
        entry = self.entry
        question = f"Delete {entry.title} from this computer? You can download it again."
        box = message(self, question, QMessageBox.Icon.NoIcon)
        delete = box.addButton("&Delete", QMessageBox.ButtonRole.AcceptRole)
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        delete.clicked.connect(lambda: self._jobs.remove(entry))
        present(box)
