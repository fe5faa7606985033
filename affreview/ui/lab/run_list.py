"""A study's runs. Those that are ticked stand side by side."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from affreview.workspace.lab_runs import Run

_TICKED_AT_FIRST = 3


class RunList(QListWidget):
    ticks_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setAccessibleName("Runs. Those that are ticked stand side by side")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._runs: list[Run] = []  # as listed: the latest first
        self._ticks: dict[int, bool] = {}  # where the user has said, by the run's number
        self.itemChanged.connect(self._note_tick)

    @property
    def ticked(self) -> list[Run]:
        """Oldest first."""
        return [run for at, run in enumerate(self._runs) if self._is_ticked(at)][::-1]

    @property
    def selected(self) -> Run | None:
        return self._runs[self.currentRow()] if self.currentRow() >= 0 else None

    def show_runs(self, runs: Sequence[Run]) -> None:
        """`runs` are oldest first. A new one is selected."""
        is_same = [run.number for run in reversed(runs)] == [run.number for run in self._runs]
        selected = self.currentRow() if is_same else 0
        self.clear()
        self._runs = list(reversed(runs))
        for at, run in enumerate(self._runs):
            item = QListWidgetItem(_words(run, run.done))
            state = Qt.CheckState
            item.setCheckState(state.Checked if self._is_ticked(at) else state.Unchecked)
            self.addItem(item)
        self.setCurrentRow(selected)

    def show_done(self, number: int, done: int) -> None:
        for at, run in enumerate(self._runs):
            if run.number == number:
                with QSignalBlocker(self):  # or it would be taken for a tick
                    self.item(at).setText(_words(run, done))

    def _is_ticked(self, at: int) -> bool:
        return self._ticks.get(self._runs[at].number, at < _TICKED_AT_FIRST)

    def _note_tick(self, item: QListWidgetItem) -> None:
        run = self._runs[self.row(item)]
        self._ticks[run.number] = item.checkState() is Qt.CheckState.Checked
        self.ticks_changed.emit()


def _words(run: Run, done: int) -> str:
    return f"{run.title}\n{done:,} of {run.total:,} done"
