"""The judge's dialogs, and the bar that offers one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QFormLayout, QPlainTextEdit, QWidget

from affreview.errors import AffreviewError
from affreview.scanning.offer import USUAL_MINUTES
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
    tick_box,
)
from affreview.widgets.dialogs import Form, place_aside, present
from affreview.widgets.settings import Settings

if TYPE_CHECKING:
    from affreview.scanning import judging


class JudgeBar(QWidget):
    """Offers a judge, and says how getting it went. It takes no keys from a reviewer."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.text = label(wrap=True)
        self._links = row()
        layout = row(self.text, self._links)
        layout.setStretchFactor(self.text, 1)
        layout.setContentsMargins(12, 3, 6, 3)
        self.setLayout(layout)
        self.hide()

    def tell(self, text: str, links: Mapping[str, Callable[[], object]] | None = None) -> None:
        self.text.setText(text)
        while (item := self._links.takeAt(0)) and (link := item.widget()):
            link.hide()
            link.deleteLater()
        for name, act in (links or {"Dismiss": self.hide}).items():
            self._links.addWidget(button(name, act, "link"))
        self.show()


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
        start: Callable[[judging.Budget], object],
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
        self._after_scans = tick_box(
            "&Also after each scan, for", ticked=settings.judge_minutes > 0
        )
        minutes = settings.judge_minutes or USUAL_MINUTES
        self._minutes = number_field("Minutes after each scan", minutes, 1, 24 * 60)
        self._after_scans.toggled.connect(self._keep_minutes)
        self._minutes.valueChanged.connect(self._keep_minutes)
        form.addRow("", row(self._after_scans, self._minutes, label("minutes"), STRETCH))
        how = (
            "It reads every risk flag first, then unscreened turns and those with most at stake. "
            "A new judge takes a quick check. It counts by that, and later by your team’s verdicts."
        )
        self.lay_out(form, label(how, "muted", wrap=True))
        self.problem.setText(warning or "")
        self.setMinimumWidth(560)
        self._use_questions(settings.questions)
        self._amount.setFocus()
        QTimer.singleShot(0, self._amount, self._amount.selectAll)  # showing it drops a selection

    def submit(self) -> None:
        from affreview.scanning.judging import Budget

        limit = {self._unit.value: self._amount.value()}
        self._start(Budget(limit.get("turns"), limit.get("minutes")))

    def _keep_minutes(self) -> None:
        """At once, so that it can be switched off without starting the judge."""
        self._settings.judge_minutes = self._minutes.value() if self._after_scans.isChecked() else 0

    def _copy_questions(self) -> None:
        from affreview.scanning.judging import copy_questions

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


def choose_judge(
    parent: QWidget, settings: Settings, then: Callable[[], object] = lambda: None
) -> None:
    from affreview.inference.judge.judge import is_server
    from affreview.scanning.ui.models_dialog import ModelsDialog

    def chosen(model: str) -> None:
        is_new, settings.judge = model != settings.judge, model
        if is_new and not is_server(model):  # a server is sent text only when the user says so
            settings.judge_minutes = USUAL_MINUTES

    dialog = ModelsDialog(parent, settings.judge, chosen)
    dialog.accepted.connect(then)
    present(dialog)
