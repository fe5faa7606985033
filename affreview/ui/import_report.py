"""Telling the user what an import could not take, and asking what a file leaves open."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from affreview.ui.widgets import STRETCH, button, column, label, present, row

if TYPE_CHECKING:
    from affreview.importers import DateOrder
    from affreview.operations.importing import ImportSummary

_ORDERS: dict[DateOrder, str] = {
    "dmy": "1 February (&day first)",
    "mdy": "January 2 (&month first)",
}


def show(
    parent: QWidget, summary: ImportSummary, again: Callable[[Sequence[Path], DateOrder], object]
) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle("Import")
    problems = QPlainTextEdit("\n".join(summary.problems), readOnly=True, tabChangesFocus=True)
    problems.setAccessibleName("Problems")
    close = button("Close", dialog.accept)
    close.setDefault(True)

    def retry(order: DateOrder) -> None:
        dialog.accept()
        again(summary.ambiguous_dates, order)

    question: list[QWidget] = []
    if summary.ambiguous_dates:
        question = [button(text, partial(retry, order)) for order, text in _ORDERS.items()]
        question.insert(0, label("In these logs, 01/02 means"))
    heading = label(summary.sentence(), wrap=True)
    dialog.setLayout(column(heading, problems, row(*question, STRETCH, close), margin=16))
    dialog.resize(720, 320)
    close.setFocus()
    present(dialog)
