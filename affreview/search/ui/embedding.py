"""Choosing the model that search goes by, and having it read the turns."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from affreview.errors import AffreviewError
from affreview.jobs import JobContext
from affreview.search import embedding
from affreview.search.embedding import Embedder, insist_on_extra
from affreview.search.indexing import index
from affreview.search.searching import left_out
from affreview.widgets import pickers
from affreview.widgets.controls import STRETCH, Choice, Line, button, caption, label, row, tick_box
from affreview.widgets.dialogs import Form, present
from affreview.widgets.jobs import Job, JobManager
from affreview.workspace import vectors
from affreview.workspace.database import Database

_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_EMBEDDING = "embedding"
_KINDS = (
    ("The screener: ready after a scan", False),
    ("A sentence-transformers model, by its name or folder", True),
)


class ModelBar(QWidget):
    """Says whose vectors are searched and what they leave out."""

    changed = Signal()  # the model, or the turns that it has read

    def __init__(self, database: Database, jobs: JobManager) -> None:
        super().__init__()
        self._database, self._jobs, self._background = database, jobs, jobs.new_queue()
        self._paused = False
        self._embedder: Embedder | None = None
        jobs.changed.connect(self._show_progress)
        jobs.ended.connect(self._ended)
        jobs.closing.connect(self._halt)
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
            space = embedding.current_space(database)
            behind = bool(space.model and len(vectors.lacking(database, space.key)))
            return space.model, left_out(database, space), behind

        if not self._jobs.has(_EMBEDDING):
            self._background.run(look, lambda found: self._show(*found), key=self.status)

    def _show(self, model: str | None, missing: str, behind: bool) -> None:
        name = model.replace("\\", "/").rpartition("/")[2] if model else "the screener"
        self.model.setText(caption(f"Model: {name[:50]}…"))
        self.status.setText(missing)
        self.pause.setText("Resume")
        self.pause.setVisible(behind)
        if model and behind and not self._paused:
            self._read(model, download=False, choosing=False)

    def _ask(self) -> None:
        last = embedding.last_chosen(self._database)
        in_use = bool(last and last == embedding.current_space(self._database))
        present(ModelDialog(self, (last and last.model) or _MULTILINGUAL, in_use, self._choose))

    def _choose(self, model: str | None, download: bool) -> None:
        self._halt()
        self._paused = False
        if model:
            self._read(model, download=download, choosing=True)
        else:
            self._start("", lambda _: embedding.use_screener(self._database))

    def _read(self, model: str, *, download: bool, choosing: bool) -> None:
        database = self._database

        def work(job: JobContext) -> None:
            with Embedder(model, download=download) as embedder:
                self._embedder = embedder
                try:
                    if not job.stop.is_set():
                        space = (
                            embedding.choose_model(database, model, embedder)
                            if choosing
                            else embedding.current_space(database)
                        )
                        index(database, space, embedder, job)
                except AffreviewError:
                    if not job.stop.is_set():  # stopping ends the model's process
                        raise

        self.pause.setText("Pause")
        self.pause.show()
        self._start(f"{'Fetching' if download else 'Loading'} {model}…", work)

    def _start(self, status: str, work: Callable[[JobContext], object]) -> None:
        self._background.forget(self.status)
        self._jobs.start(_EMBEDDING, status, work, lane=_EMBEDDING)

    def _show_progress(self, lane: str) -> None:
        if lane == _EMBEDDING and (job := self._jobs.current(lane)):
            self.status.setText(job.progress.text)

    def _toggle(self) -> None:
        self._paused = self._jobs.has(_EMBEDDING)
        if self._paused:
            self._halt()
        else:
            self.refresh()

    def _halt(self) -> None:
        self._jobs.stop(_EMBEDDING)
        if self._embedder:
            self._embedder.abandon()

    def _ended(self, job: Job) -> None:
        if job.kind == _EMBEDDING and not self._jobs.has(_EMBEDDING):
            self._paused |= job.error is not None
            self.changed.emit()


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
            self._then(embedding.located(self.name.text()), self.download.isChecked())

    def _browse(self) -> None:
        pickers.for_folder(
            self, "The model's folder", lambda found: self.name.setText(str(found[0]))
        )
