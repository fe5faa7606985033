"""Saying how much the judge is to read, and showing what it writes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDialog, QFormLayout, QPlainTextEdit, QWidget

from affreview.errors import AffreviewError
from affreview.widgets import pickers, theme
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    Line,
    button,
    column,
    label,
    number_field,
    row,
)
from affreview.widgets.dialogs import Form, place_aside
from affreview.widgets.settings import Settings

if TYPE_CHECKING:
    from affreview.scanning import judging_judging


class AnswerDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, warning: str | None) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.text = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.text.setPlaceholderText("The judge is writing…")
        self.text.setAccessibleName(title)
        self.text.setFont(theme.reading_font())
        caution = f"A model wrote this, and it can be wrong. {warning or ''}"
        self.setLayout(column(self.text, label(caution, "muted", wrap=True), margin=16))
        place_aside(self, parent, height=420)


class BudgetDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        settings: Settings,
        warning: str | None,
        start: Callable[[judging_judging.Budget], object],
    ) -> None:
        super().__init__(parent, "Read with the judge", "Start")
        self._settings, self._start = settings, start
        model = settings.judge or ""
        name, self._questions = Line(), Line()
        name.setText(model if warning else Path(model).name)
        self._amount = number_field("How much to read", 20, 1, 1_000_000)
        units = ("minutes", "minutes"), ("turns", "turns"), ("everything", None)
        self._unit = Choice("Budget", units)
        self._unit.currentIndexChanged.connect(
            lambda: self._amount.setEnabled(self._unit.value is not None)
        )
        questions = row(
            self._questions,
            button("&Save a copy to edit…", self._copy_questions, "link"),
            button("Use the &built-in", partial(self._use_questions, None), "link"),
        )
        questions.setStretchFactor(self._questions, 1)
        form = QFormLayout()
        form.addRow("Judge", name)
        form.addRow("Questions", questions)
        form.addRow("Read for", row(self._amount, self._unit, STRETCH))
        how = (
            "It reads the most promising turns first, with turns in other languages and a random "
            "slice. A new judge takes a quick check, and reorders the queue only if it passes."
        )
        self.lay_out(form, label(how, "muted", wrap=True))
        self.problem.setText(warning or "")
        self.setMinimumWidth(560)
        self._use_questions(settings.questions)
        self._amount.setFocus()
        QTimer.singleShot(0, self._amount, self._amount.selectAll)  # showing it drops a selection

    def submit(self) -> None:
        from affreview.scanning.judging_judging import Budget

        unit = self._unit.value
        self._start(Budget(**{unit: self._amount.value()}) if unit else Budget())

    def _copy_questions(self) -> None:
        from affreview.scanning.judging_judging import copy_questions

        def use(path: Path) -> None:
            try:
                self._use_questions(copy_questions(path))
            except AffreviewError as error:
                self.problem.setText(str(error))

        suggested = Path.home() / "questions.toml"
        pickers.to_save(
            self, "Your questions: a new file, or yours", suggested, use, replaces=False
        )

    def _use_questions(self, path: Path | None) -> None:
        self._settings.questions = path
        self._questions.setText(path.name if path else "Built-in")
