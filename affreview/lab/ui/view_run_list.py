"""A study's runs. Those that are ticked stand side by side."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from affreview.lab.store import Run

_TICKED_AT_FIRST = 3


class RunList(QObject):
    """Fills a list with runs, and remembers their ticks."""

    ticks_changed = Signal()

    def __init__(self, shown_in: QListWidget) -> None:
        super().__init__(shown_in)
        self._list = shown_in
        self._runs: list[Run] = []  # as listed: the latest first
        self._ticks: dict[int, bool] = {}  # where the user has said, by the run's number
        self._list.itemChanged.connect(self._note_tick)

    @property
    def ticked(self) -> list[Run]:
        """Oldest first."""
        return [run for at, run in enumerate(self._runs) if self._is_ticked(at)][::-1]

    @property
    def selected(self) -> Run | None:
        return self._runs[self._list.currentRow()] if self._list.currentRow() >= 0 else None

    def show_runs(self, runs: Sequence[Run]) -> None:
        """`runs` are oldest first. A new one is selected."""
        is_same = [run.number for run in reversed(runs)] == [run.number for run in self._runs]
        selected = self._list.currentRow() if is_same else 0
        self._list.clear()
        self._runs = list(reversed(runs))
        for at, run in enumerate(self._runs):
            item = QListWidgetItem(f"{run.title}\n{run.done:,} of {run.total:,} done")
            state = Qt.CheckState
            item.setCheckState(state.Checked if self._is_ticked(at) else state.Unchecked)
            self._list.addItem(item)
        self._list.setCurrentRow(selected)

    def _is_ticked(self, at: int) -> bool:
        return self._ticks.get(self._runs[at].number, at < _TICKED_AT_FIRST)

    def _note_tick(self, item: QListWidgetItem) -> None:
        run = self._runs[self._list.row(item)]
        self._ticks[run.number] = item.checkState() is Qt.CheckState.Checked
        self.ticks_changed.emit()
