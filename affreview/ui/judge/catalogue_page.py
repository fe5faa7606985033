"""The catalogue of judges: what fits this computer, and downloading or removing one."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Event, Thread
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import (
    QHeaderView,
    QMessageBox,
    QProgressBar,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from affreview.errors import ModelError
from affreview.models import catalogue, hardware
from affreview.models.catalogue import GB, Entry
from affreview.operations import models
from affreview.ui.dialogs import message, present
from affreview.ui.widgets import STRETCH, button, column, label, row

T = TypeVar("T")

_COLUMNS = ("Model", "Meant for", "Size", "Licence", "On this computer", "Status")
_FIT, _STATUS = 4, 5


def _begin(task: Callable[[], T]) -> Future[T]:
    """Unlike Background's, this thread is never waited for: a connection can stall for long."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


class _Job:
    """A download or removal under way. Its thread writes here, and the dialog looks."""

    def __init__(self, entry: Entry, *, removing: bool = False) -> None:
        self.removing, self.stop = removing, Event()
        self.status = "Removing" if removing else "Connecting"
        self.share = entry.fetched / GB / entry.gigabytes
        self.outcome: Future[object] = _begin(
            lambda: (
                models.remove(entry) if removing else models.download(entry, self._note, self.stop)
            )
        )

    def _note(self, status: str, share: float) -> None:
        self.status, self.share = status, share


class Downloads(QObject):
    """Each model's latest job. The window keeps these, so that they outlast the dialog."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.latest: dict[Entry, _Job] = {}

    def start(self, entry: Entry) -> Future[object]:
        job = self.latest[entry] = _Job(entry)
        return job.outcome

    def running(self, entry: Entry) -> _Job | None:
        job = self.latest.get(entry)
        return job if job and not job.outcome.done() else None

    def failure(self, entry: Entry) -> str:
        job = self.latest.get(entry)
        return str(job.outcome.exception() or "") if job and job.outcome.done() else ""


class CataloguePage(QWidget):
    def __init__(self, jobs: Downloads, current: Entry | None) -> None:
        super().__init__()
        self._jobs, self._current, self._entries = jobs, current, catalogue.entries()
        self._machine = _begin(hardware.detect)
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

    def _refresh(self) -> None:
        machine = self._machine.result() if self._machine.done() else None
        if machine:
            self.computer.setText(models.describe(machine))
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
        self.bar.setValue(min(1000, round(job.share * 1000)) if job else 0)
        self.status.setText(self._status(job))
        fetching = job and not job.removing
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
            return job.status.split()[0] + ("" if job.removing else f" {job.share:.0%}")
        if self._jobs.failure(entry) and not entry.installed:
            return "✗ Stopped"
        if entry.installed:
            return "✓ The judge" if entry == self._current else "✓ Installed"
        return models.state(entry)

    def _status(self, job: _Job | None) -> str:
        if not job or job.removing:
            return job.status if job else ""
        return "Pausing…" if job.stop.is_set() else f"{job.status} · continues if you close this"

    def _toggle(self) -> None:
        if job := self._jobs.running(self.entry):
            job.stop.set()
        else:
            self._jobs.start(self.entry)
        self._refresh()

    def _confirm(self) -> None:
        entry = self.entry
        question = f"Delete {entry.title} from this computer? You can download it again."
        box = message(self, question, QMessageBox.Icon.NoIcon)
        delete = box.addButton("&Delete", QMessageBox.ButtonRole.AcceptRole)
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        delete.clicked.connect(
            lambda: self._jobs.latest.update({entry: _Job(entry, removing=True)})
        )
        present(box)
