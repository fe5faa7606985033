"""The judge in the window: choosing one, setting it to read, and asking it about a turn."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDialog, QFormLayout, QPlainTextEdit, QSpinBox, QWidget

from affreview.errors import AffreviewError
from affreview.ui import pickers
from affreview.ui.background import Background
from affreview.ui.commands import Handlers
from affreview.ui.jobs import Jobs
from affreview.ui.review.view import ReviewView
from affreview.ui.settings import Settings
from affreview.ui.widgets import (
    STRETCH,
    Choice,
    Form,
    Line,
    button,
    column,
    complain,
    label,
    notify,
    place_aside,
    present,
    row,
)

if TYPE_CHECKING:
    from affreview.models.judge import Explanation
    from affreview.operations import judging


def choose_judge(
    parent: QWidget, settings: Settings, then: Callable[[], object] = lambda: None
) -> None:
    from affreview.ui.models_dialog import ModelsDialog

    def chosen(model: str) -> None:
        settings.judge = model

    dialog = ModelsDialog(parent, settings.judge, chosen)
    dialog.accepted.connect(then)
    present(dialog)


class Judging:
    def __init__(self, review: ReviewView, jobs: Jobs, settings: Settings) -> None:
        self._review, self._jobs, self._settings = review, jobs, settings
        self.background = Background(review)

    def handlers(self) -> Handlers:
        return {
            "judge": partial(self._with_judge, self._ask_for_budget),
            "explain": partial(self._with_judge, partial(self._ask_about_turn, draft=False)),
            "draft": partial(self._with_judge, partial(self._ask_about_turn, draft=True)),
        }

    def _with_judge(self, use: Callable[[judging.Choice, str | None], object]) -> None:
        """Go on with the judge and any warning about it, asking for one first if none is set."""
        from affreview.operations.judging import Choice

        if not self._settings.judge:
            choose_judge(self._review, self._settings, partial(self._with_judge, use))
            return
        choice = Choice(self._settings.judge, self._settings.questions)
        try:
            use(choice, choice.warning())
        except AffreviewError as error:
            complain(self._review, error)

    def _ask_for_budget(self, choice: judging.Choice, warning: str | None) -> None:
        from affreview.operations.judging import Choice

        def start(budget: judging.Budget) -> None:
            chosen = Choice(choice.model, self._settings.questions)
            self._jobs.scan(
                (chosen, budget), lambda lines: notify(self._review, "\n\n".join(lines))
            )

        present(_BudgetDialog(self._review, self._settings, warning, start))

    def _ask_about_turn(self, choice: judging.Choice, warning: str | None, *, draft: bool) -> None:
        if not self._review.has_turn:
            return
        pane = self._review.conversation
        about = pane.sheet.conversation, pane.turn.number
        dialog = AnswerDialog(
            self._review, "A better reply" if draft else "The judge's view", warning
        )

        def explained(explanation: Explanation) -> None:
            dialog.text.setPlainText(explanation.text)
            if explanation.spans:
                pane.transcript.point_at(explanation.spans)

        def task() -> Callable[[], object]:
            try:
                if draft:
                    return partial(dialog.text.setPlainText, choice.draft(*about))
                return partial(explained, choice.explain(*about))
            except AffreviewError as error:
                return partial(dialog.text.setPlainText, str(error))

        self.background.run(task, lambda show: show(), key=self)
        dialog.finished.connect(lambda: self.background.forget(self))
        present(dialog)


class AnswerDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, warning: str | None) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.text = QPlainTextEdit(readOnly=True, placeholderText="The judge is writing…")
        self.text.setAccessibleName(title)
        caution = f"A model wrote this, and it can be wrong. {warning or ''}"
        self.setLayout(column(self.text, label(caution, "muted", wrap=True), margin=16))
        place_aside(self, parent, height=420)


class _BudgetDialog(Form):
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
        self._amount = QSpinBox(minimum=1, maximum=1_000_000, value=20)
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
        from affreview.operations.judging import Budget

        unit = self._unit.value
        self._start(Budget(**{unit: self._amount.value()}) if unit else Budget())

    def _copy_questions(self) -> None:
        from affreview.operations.judging import copy_questions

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
