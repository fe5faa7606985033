"""Choosing the judge: a model from the catalogue, a file on this computer, or a server."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QTabWidget,
    QWidget,
)

from affreview.errors import ModelError
from affreview.inference import catalogue
from affreview.inference.judge.judge import is_server
from affreview.scanning import models
from affreview.scanning.ui.downloads import Downloads
from affreview.scanning.ui.models_dialog import CataloguePage
from affreview.widgets import pickers
from affreview.widgets.controls import STRETCH, button, column, label, row, tick_box
from affreview.widgets.dialogs import Form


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
