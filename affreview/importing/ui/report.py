"""Telling the user how an import went, and offering what can be done about the rest."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QDialog, QPlainTextEdit, QPushButton, QWidget

from affreview.widgets.controls import STRETCH, Part, button, column, label, row

if TYPE_CHECKING:
    from affreview.importing.logs.times import DateOrder
    from affreview.importing.service import ImportSummary

DATE_ORDERS: dict[DateOrder, str] = {
    "dmy": "1 February (&day first)",
    "mdy": "January 2 (&month first)",
}


class ReportDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        summary: ImportSummary,
        *,
        settle_dates: Callable[[DateOrder], object],
        choose_fields: Callable[[], object],
        check_reading: Callable[[], object],
        take_out: Callable[[], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import")
        parts: list[Part] = [label(summary.sentence(), wrap=True)]
        if summary.failure:
            parts.append(label(summary.failure, "problem", wrap=True))
        if summary.problems:
            problems = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
            problems.setPlainText("\n".join(summary.problems))
            problems.setAccessibleName("Problems")
            parts.append(problems)
        if summary.ambiguous_dates:
            orders = (
                self._offer(text, partial(settle_dates, o)) for o, text in DATE_ORDERS.items()
            )
            parts.append(row(label("In these logs, 01/02 means"), *orders, STRETCH))
        offers = []
        if summary.doubtful:
            offers.append(self._offer("&See how it is read…", check_reading))
        if summary.unrecognised:
            offers.append(self._offer("Choose the &fields…", choose_fields))
        if summary.id:
            offers.append(self._offer("&Remove this import…", take_out))
        if summary.stopped:
            parts.append(label("Importing the same logs again carries on from here.", "muted"))
        close = button("Close", self.accept)
        self.setLayout(column(*parts, row(*offers, STRETCH, close), margin=16, spacing=10))
        self.resize(720, 340 if summary.problems else 0)
        close.setDefault(True)
        close.setFocus()

    def _offer(self, text: str, then: Callable[[], object]) -> QPushButton:
        def chosen() -> None:
            self.accept()
            then()

        return button(text, chosen)
