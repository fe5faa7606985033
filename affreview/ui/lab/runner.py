"""The lab's one job at a time, with its progress and a button to stop it."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from affreview.errors import AffreviewError
from affreview.operations import lab
from affreview.ui.background import Background
from affreview.ui.widgets import Line, button, row

T = TypeVar("T")


class Runner(QWidget):
    ended = Signal()
    failed = Signal(AffreviewError)

    def __init__(self) -> None:
        super().__init__()
        self._background, self._watch = Background(self), lab.Watch()
        self._background.failed.connect(self._end)
        self._background.failed.connect(self.failed)
        self._background.crashed.connect(self._end)
        self.status = Line("muted")
        self.status.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._bar = QProgressBar(textVisible=False, maximum=1000)
        self._bar.setMaximumWidth(110)
        self._bar.setAccessibleName("Progress of the run")
        self._stop = button("S&top", self._ask_to_stop)
        layout = row(self.status, self._bar, self._stop)
        layout.setStretchFactor(self.status, 1)
        self.setLayout(layout)
        self._show_state("")

    @property
    def busy(self) -> bool:
        return self._background.busy

    def run(
        self,
        work: Callable[[lab.Watch], T],
        then: Callable[[T], object],
        meanwhile: Callable[[lab.Progress], object] = lambda _: None,
    ) -> None:
        def show(progress: lab.Progress) -> None:
            self.status.setText(lab.describe(progress))
            self._bar.setValue(1000 * progress.done // max(progress.total, 1))
            meanwhile(progress)

        def done(result: T) -> None:
            self._end()
            then(result)

        post = self._background.post
        self._watch = lab.Watch(
            lambda progress: post(partial(show, progress)),
            say=lambda text: post(partial(self.status.setText, text)),
        )
        self._background.run(partial(work, self._watch), done)
        self._show_state("Starting the model")

    def finish(self) -> None:
        self._watch.stop.set()
        self._background.close()

    def _ask_to_stop(self) -> None:
        self._watch.stop.set()
        self.status.setText("Stopping")

    def _end(self) -> None:
        self._show_state("")
        self.ended.emit()

    def _show_state(self, status: str) -> None:
        self.status.setText(status)
        self._bar.setValue(0)
        for part in (self._bar, self._stop):
            part.setVisible(self.busy)
