"""Choosing the model that search goes by, and having it read the turns."""

from __future__ import annotations

from collections.abc import Callable
from threading import Event

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from affreview.errors import AffreviewError
from affreview.search import spaces
from affreview.search.embedder import Embedder, insist_on_extra
from affreview.search.indexing import index
from affreview.search.searching import left_out
from affreview.ui import pickers
from affreview.ui.background import Background
from affreview.ui.dialogs import Form, present
from affreview.ui.widgets import STRETCH, Choice, Line, button, caption, label, row, tick_box
from affreview.workspace import vectors
from affreview.workspace.database import Database

_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_KINDS = (
    ("The screener: ready after a scan, English only", False),
    ("A sentence-transformers model, by its name or folder", True),
)


class ModelBar(QWidget):
    """Says whose vectors are searched and what they leave out."""

    changed = Signal()  # the model, or the turns that it has read

    def __init__(self, database: Database) -> None:
        super().__init__()
        self.background = Background(self)
        self.background.failed.connect(self._failed)
        self._database = database
        self._stop = Event()  # stays set while paused
        self._embedder: Embedder | None = None
        self._reading = False
        self.status = Line("muted")
        self.pause = button("Pause", self._toggle, "link")
        self.pause.hide()
        self.model = button("Model…", self._ask, "link")
        self.model.setAccessibleName("Model for search")
        layout = row(self.status, self.pause, self.model)
        layout.setStretchFactor(self.status, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        """Also has the model read what is new, unless it was paused."""
        database = self._database

        def look() -> tuple[str | None, str, bool]:
            space = spaces.current(database)
            behind = bool(space.model and len(vectors.lacking(database, space.key)))
            return space.model, left_out(database, space), behind

        if not self._reading:
            self.background.run(look, lambda found: self._show(*found), key=self.status)

    def finish(self) -> None:
        self._halt()
        self.background.close()

    def _show(self, model: str | None, missing: str, behind: bool) -> None:
        name = model.replace("\\", "/").rpartition("/")[2] if model else "the screener"
        self.model.setText(caption(f"Model: {name[:50]}…"))
        self.status.setText(missing)
        self.pause.setText("Resume")
        self.pause.setVisible(behind)
        if model and behind and not self._stop.is_set():
            self._read(model, download=False, choosing=False)

    def _ask(self) -> None:
        last = spaces.last_chosen(self._database)
        in_use = bool(last and last == spaces.current(self._database))
        present(ModelDialog(self, (last and last.model) or _MULTILINGUAL, in_use, self._choose))

    def _choose(self, model: str | None, download: bool) -> None:
        self._halt()
        self._stop = Event()
        if model:
            self._read(model, download=download, choosing=True)
        else:
            self.background.run(lambda: spaces.use_screener(self._database), self._ended, key=self)

    def _read(self, model: str, *, download: bool, choosing: bool) -> None:
        database, stop = self._database, self._stop

        def report(so_far: object) -> None:
            self.background.post(lambda: self.status.setText(str(so_far)))

        def task() -> None:
            with Embedder(model, download=download) as embedder:
                self._embedder = embedder
                try:
                    if not stop.is_set():
                        space = (
                            spaces.choose(database, model, embedder)
                            if choosing
                            else spaces.current(database)
                        )
                        index(database, space, embedder, report, stop)
                except AffreviewError:
                    if not stop.is_set():  # stopping ends the model's process
                        raise

        self._reading = True
        self.status.setText(f"{'Fetching' if download else 'Loading'} {model}…")
        self.pause.setText("Pause")
        self.pause.show()
        self.background.forget(self.status)
        self.background.run(task, self._ended, key=self)

    def _toggle(self) -> None:
        if self._reading:
            self._halt()
        else:
            self._stop = Event()
            self.refresh()

    def _halt(self) -> None:
        self._stop.set()
        if self._embedder:
            self._embedder.close()

    def _ended(self, _: None) -> None:
        self._reading = False
        self.changed.emit()

    def _failed(self) -> None:
        self._stop.set()
        self._ended(None)


class ModelDialog(Form):
    def __init__(
        self, parent: QWidget, model: str, in_use: bool, then: Callable[[str | None, bool], object]
    ) -> None:
        super().__init__(parent, "Model for search", "Use it")
        self._then = then
        self.kind = Choice("Search by", _KINDS)
        self.name = QLineEdit(model)
        self.name.setAccessibleName("The model's name or folder")
        self.download = tick_box("&Download it if it is not on this computer", ticked=False)
        browse = button("&Folder…", self._browse)
        about = (
            "It reads every turn once, on this computer, and you can pause it. A multilingual "
            "model also finds the turns that the screener leaves out. Only a download connects "
            "to the internet, and it sends nothing from your logs."
        )
        choices = self.kind, row(self.name, browse), self.download
        self.lay_out(*choices, label(about, "muted", wrap=True), STRETCH)
        self.resize(600, 250)
        for part in (self.name, browse, self.download):
            part.setEnabled(False)
            self.kind.currentIndexChanged.connect(part.setEnabled)
        self.kind.value = in_use

    def submit(self) -> None:
        if not self.kind.value:
            self._then(None, False)
        else:
            insist_on_extra()
            self._then(spaces.located(self.name.text()), self.download.isChecked())

    def _browse(self) -> None:
        pickers.for_folder(
            self, "The model's folder", lambda found: self.name.setText(str(found[0]))
        )
