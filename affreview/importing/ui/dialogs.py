"""The list of a workspace's imports."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QDialog, QPlainTextEdit, QTreeWidgetItem, QWidget

from affreview.importing.removal_past_imports import PastImport
from affreview.masking.masker import Masker
from affreview.widgets.controls import STRETCH, button, column, plain_table, row

_COLUMNS = {"No.": 50, "When": 140, "Source": 120, "Files": 250, "New": 80, "Updated": 80}


class ImportsDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        listed: Sequence[PastImport],
        masker: Masker,
        remove: Callable[[int], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Imports")
        self._listed, self._masker = listed, masker
        self.list = plain_table("Imports", {**_COLUMNS, "Messages": 80})
        for past in listed:
            summary = past.summary
            counts = (f"{count:,}" for count in (summary.new, summary.changed, summary.messages))
            what = f"{past.what} (stopped)" if summary.stopped else past.what
            QTreeWidgetItem(
                self.list, [str(past.id), past.when, past.source, masker.text(what), *counts]
            )
        self.details = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.details.setAccessibleName("Summary")
        self.details.setPlaceholderText("Nothing has been imported yet. Drop logs on the window.")
        take_out = button("&Remove…", lambda: remove(self._current.id))
        take_out.setEnabled(bool(listed))
        close = button("Close", self.accept)
        self.setLayout(column(self.list, self.details, row(take_out, STRETCH, close), margin=16))
        self.resize(880, 520)
        close.setDefault(True)
        self.list.currentItemChanged.connect(self._describe)
        self.list.setCurrentIndex(self.list.model().index(0, 0))
        self.list.setFocus()

    @property
    def _current(self) -> PastImport:
        return self._listed[self.list.currentIndex().row()]

    def _describe(self) -> None:
        self.details.setPlainText(self._masker.text("\n".join(self._current.details())))
