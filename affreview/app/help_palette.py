"""Any command, saved filter or numbered tag, by a few typed letters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QTreeWidgetItem, QWidget

from affreview.widgets.controls import Search, column, label, plain_table


class Offer(NamedTuple):
    title: str
    group: str
    keys: str
    also: str  # other words that find it, and are not shown
    run: Callable[[], object]


class Palette(QDialog):
    def __init__(self, window: QWidget, offers: Sequence[Offer]) -> None:
        super().__init__(window)
        self.setWindowTitle("Find a command")
        self._window, self._offers = window, offers
        self.table = plain_table("Commands", {"Command": 350, "Menu": 90, "Keys": 100, "": 0})
        self.table.hideColumn(3)
        self.table.setHeaderHidden(True)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for offer in offers:
            QTreeWidgetItem(self.table, list(offer[:4]))
        search = Search("Type a command", self.table)
        nothing = label("No command matches. Some need a workspace, or another view.", "muted")
        self.setLayout(column(search, self.table, nothing, margin=12))
        self.resize(620, 420)
        search.narrowed.connect(lambda found: nothing.setVisible(not found))
        search.returnPressed.connect(self._run)
        self.table.itemClicked.connect(self._run)
        search.narrow()

    def _run(self) -> None:
        if item := self.table.currentItem():
            chosen = self._offers[self.table.indexOfTopLevelItem(item)]
            self.accept()
            QTimer.singleShot(0, self._window, chosen.run)  # once the focus is back where it was
