"""Choosing the judge: a model from the catalogue, a file on this computer, or a server."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict
from string import Template
from threading import Event, Thread
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import (
    QDialogButtonBox,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QMessageBox,
    QProgressBar,
    QPushButton,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from affreview.errors import ModelError
from affreview.models import catalogue, hardware
from affreview.models.catalogue import GB, Entry
from affreview.operations import models
from affreview.ui import pickers, theme
from affreview.ui.widgets import (
    STRETCH,
    Form,
    button,
    column,
    label,
    message,
    present,
    row,
    tick_box,
)

T = TypeVar("T")

_COLUMNS = ("Model", "Meant for", "Size", "Licence", "On this computer", "Status")
_FIT, _STATUS = 4, 5
_STYLE = Template("""
QTabWidget::pane { border-top: 1px solid $border; top: -1px; padding-top: 12px; }
QTabBar::tab { color: $muted; padding: 7px 14px; border-bottom: 2px solid transparent; }
QTabBar::tab:selected { color: $text; border-bottom-color: $accent; }
QTabBar::tab:focus { background: $focus; }
QTabBar, QTreeWidget { outline: none; }
QTreeWidget { border: 1px solid $border; border-radius: 6px; padding: 3px; background: $surface; }
QTreeWidget:focus { border-color: $accent; }
QTreeWidget::item { padding: 6px 8px; }
QTreeWidget::item:selected { background: $accent; color: $on_accent; }
QHeaderView::section { background: $surface; color: $muted; border: none; padding: 5px 11px; }
""")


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
        self.outcome = _begin(
            lambda: (
                models.remove(entry) if removing else models.download(entry, self._note, self.stop)
            )
        )

    def _note(self, status: str, share: float) -> None:
        self.status, self.share = status, share


class _Jobs(QObject):
    """Each model's latest job. The window keeps these, so that they outlast the dialog."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.latest: dict[Entry, _Job] = {}

    def running(self, entry: Entry) -> _Job | None:
        job = self.latest.get(entry)
        return job if job and not job.outcome.done() else None

    def failure(self, entry: Entry) -> str:
        job = self.latest.get(entry)
        return str(job.outcome.exception() or "") if job and job.outcome.done() else ""


class CataloguePage(QWidget):
    def __init__(self, jobs: _Jobs, current: Entry | None) -> None:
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
            self._jobs.latest[self.entry] = _Job(self.entry)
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


class FilePage(QWidget):
    def __init__(self, current: str) -> None:
        super().__init__()
        self.path = QLineEdit(current, placeholderText="The path of a .gguf file")
        form = QFormLayout()
        name = label("&GGUF file")
        name.setBuddy(self.path)
        form.addRow(name, row(self.path, button("&Browse…", self._browse)))
        about = "Any instruct model in GGUF form. It runs on this computer and needs no network."
        self.setLayout(column(label(about, "muted", wrap=True), form, STRETCH, spacing=12))

    def model(self) -> str:
        if not self.path.text().strip():
            raise ModelError("Choose a GGUF file.")
        return models.gguf_file(self.path.text().strip())

    def _browse(self) -> None:
        kinds = "GGUF models (*.gguf)"
        pickers.to_open(
            self,
            "Choose a model",
            kinds,
            lambda paths: self.path.setText(str(paths[0])),
            many=False,
        )


class ServerPage(QWidget):
    def __init__(self, current: str) -> None:
        super().__init__()
        address, _, name = current.partition("#")
        self.address = QLineEdit(address, placeholderText="http://localhost:8080/v1")
        self.name = QLineEdit(name, placeholderText="Optional, for a server that has several")
        self.warning = label(kind="problem", wrap=True)
        self.agreed = tick_box("&I understand that log text will be sent there", ticked=False)
        form = QFormLayout()
        form.addRow("&Address", self.address)
        form.addRow("Model &name", self.name)
        about = label("A server that you trust, such as llama-server, vLLM or Ollama.", "muted")
        self.setLayout(column(about, form, self.warning, self.agreed, STRETCH, spacing=12))
        self.address.textChanged.connect(self._warn)
        self._warn()

    def model(self) -> str:
        address, name = self.address.text().strip(), self.name.text().strip()
        if not models.server_host(address):
            raise ModelError("Give the server’s address, such as http://localhost:8080/v1.")
        if not self.agreed.isChecked():
            raise ModelError("Tick the box to confirm that log text may go to this server.")
        return f"{address}#{name}" if name else address

    def _warn(self) -> None:
        address = self.address.text().strip()
        host = models.server_host(address) or "this address"
        plain = " An http address is not encrypted." * address.lower().startswith("http:")
        self.warning.setText(f"▲ Log text will leave the app, unmasked, and go to {host}.{plain}")
        self.agreed.setChecked(False)  # agreement is to one address


class ModelsDialog(Form):
    """Calls `chosen` with a GGUF file's path, or a server's address and any `#MODELNAME`."""

    def __init__(
        self, parent: QWidget, current: str | None, chosen: Callable[[str], object]
    ) -> None:
        super().__init__(parent, "Models", "&Use as the judge")
        self._chosen, current = chosen, current or ""
        entry = next((e for e in catalogue.entries() if current in (e.name, str(e.path))), None)
        server = current if models.is_server(current) else ""
        file = "" if entry or server else current
        self.catalogue = CataloguePage(parent.findChild(_Jobs) or _Jobs(parent), entry)
        self.file, self.server = FilePage(file), ServerPage(server)
        self.tabs = QTabWidget()
        self.tabs.setStyleSheet(_STYLE.substitute(asdict(theme.colours())))
        self.tabs.addTab(self.catalogue, "&Catalogue")
        self.tabs.addTab(self.file, "A &file")
        self.tabs.addTab(self.server, "A &server")
        self.tabs.setCurrentIndex(2 if server else 1 if file else 0)
        self.tabs.currentChanged.connect(self._turn_page)
        self.catalogue.list.currentItemChanged.connect(self.problem.clear)
        self.catalogue.fetch.clicked.connect(self.problem.clear)
        self.server.agreed.toggled.connect(self.problem.clear)
        self.buttons.button(QDialogButtonBox.StandardButton.Cancel).setText("Close")
        about = "The judge is a larger model that takes a second look at the turns most worth it."
        self.lay_out(label("Choose a judge", "title"), label(about, "muted"), self.tabs)
        for each in self.findChildren(QPushButton):  # Enter presses the one in focus, or else Use
            each.setAutoDefault(True)
        self.setMinimumSize(800, 560)
        self._turn_page()

    def submit(self) -> None:
        self._chosen((self.catalogue, self.file, self.server)[self.tabs.currentIndex()].model())

    def _turn_page(self) -> None:
        self.problem.clear()
        if not self.tabs.tabBar().hasFocus():
            fields = self.catalogue.list, self.file.path, self.server.address
            fields[self.tabs.currentIndex()].setFocus(Qt.FocusReason.TabFocusReason)
