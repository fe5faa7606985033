"""Choosing the judge: a model from the catalogue, a file on this computer, or a server."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QDialogButtonBox,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QMessageBox,
    QProgressBar,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from affreview.errors import ModelError
from affreview.inference import catalogue, hardware
from affreview.inference.catalogue import Entry
from affreview.inference.judge.judge import is_server
from affreview.scanning import models
from affreview.scanning.offer import USUAL_MINUTES, estimate
from affreview.scanning.ui.downloads import REMOVAL, Downloads
from affreview.widgets import pickers
from affreview.widgets.controls import STRETCH, button, column, label, row, tick_box
from affreview.widgets.dialogs import Form, message, present
from affreview.widgets.jobs import Background, Job
from affreview.wording import counted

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
            f"{entry.measured} {self._pace(entry)}\nIt comes from {entry.repo} on Hugging Face, "
            "and is checked for damage once it has arrived."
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

    def _pace(self, entry: Entry) -> str:
        if not (self._machine and (expected := estimate(entry, self._machine))):
            return ""
        turns = counted(expected.turns_in_budget, "turn")
        return f"Here it would read roughly {turns} in {USUAL_MINUTES} minutes."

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
        server = current if is_server(current) else ""
        file = "" if entry or server else current
        self.catalogue = CataloguePage(Downloads.of(parent), entry)
        self.file, self.server = FilePage(file), ServerPage(server)
        self.tabs = QTabWidget()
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
        self.setMinimumSize(800, 560)
        self._turn_page()

    def submit(self) -> None:
        self._chosen((self.catalogue, self.file, self.server)[self.tabs.currentIndex()].model())

    def _turn_page(self) -> None:
        self.problem.clear()
        if not self.tabs.tabBar().hasFocus():
            fields = self.catalogue.list, self.file.path, self.server.address
            fields[self.tabs.currentIndex()].setFocus(Qt.FocusReason.TabFocusReason)
