"""The window's commands that scan and that use the judge, with their dialogs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDialog, QFormLayout, QPlainTextEdit, QWidget

from affreview.errors import AffreviewError
from affreview.jobs import JobContext, Progress
from affreview.widgets import pickers, theme
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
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
from affreview.widgets.dialogs import Form, complain, notify, place_aside, present
from affreview.widgets.jobs import SCAN
from affreview.widgets.settings import Settings

if TYPE_CHECKING:
    from affreview.inference.judge.case import Explanation
    from affreview.scanning import judging
    from affreview.scanning.service import ScanProgress


class Scanning(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._jobs = context.jobs
        context.scan_wanted.connect(self.scan)

    def handlers(self) -> Handlers:
        return {"scan": self._toggle}

    def begin(self) -> None:
        if not (self.context.in_pack or self._jobs.in_lane()):
            self.scan()

    def scan(self) -> None:
        def work(job: JobContext) -> tuple[ScanProgress, str]:
            from affreview.scanning import service  # here, so the window does not wait for it

            scanned = service.scan(self.database, job, spare_cores=1)
            return scanned, service.outcome(scanned)

        def done(result: tuple[ScanProgress, str]) -> None:
            scanned, outcome = result
            share = None if scanned.finished else scanned.done / scanned.total
            self._jobs.set_outcome(Progress(outcome, share))

        self._jobs.start(SCAN, "Looking for turns to scan", work, done, gives_way=True)

    def _toggle(self) -> None:
        """Stop or pause whatever the status bar shows, or else begin a scan."""
        if self._jobs.current():
            self._jobs.stop()
        else:
            self.scan()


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
        from affreview.scanning.judging import Budget

        unit = self._unit.value
        self._start(Budget(**{unit: self._amount.value()}) if unit else Budget())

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
    from affreview.scanning.ui.models_dialog import ModelsDialog

    def chosen(model: str) -> None:
        settings.judge = model

    dialog = ModelsDialog(parent, settings.judge, chosen)
    dialog.accepted.connect(then)
    present(dialog)


class Judging(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._widget, self._settings = context.widget, context.settings
        self._answers = context.jobs.new_queue(wait_on_close=False)  # a judge can be slow

    def handlers(self) -> Handlers:
        return {
            "judge": partial(self._with_judge, self._ask_for_budget),
            "explain": partial(self._about_turn, draft=False),
            "draft": partial(self._about_turn, draft=True),
        }

    def _about_turn(self, *, draft: bool) -> None:
        if not (current := self.context.current):
            return
        if current.view_model.blind:
            self.context.refuse("This conversation is read blind, so the judge is not asked.")
        elif current.covered:
            self.context.refuse("Uncover this turn first, since the judge may quote it.")
        else:
            self._with_judge(partial(self._ask_about_turn, draft=draft))

    def _with_judge(self, use: Callable[[judging.Choice, str | None], object]) -> None:
        """Go on with the judge and any warning about it, asking for one first if none is set."""
        from affreview.scanning import judging

        if not self._settings.judge:
            choose_judge(self._widget, self._settings, partial(self._with_judge, use))
            return
        choice = judging.Choice(self._settings.judge, self._settings.questions)
        try:
            use(choice, choice.warning())
        except AffreviewError as error:
            complain(self._widget, error)

    def _ask_for_budget(self, choice: judging.Choice, warning: str | None) -> None:
        present(
            BudgetDialog(self._widget, self._settings, warning, partial(self._judge, choice.model))
        )

    def _judge(self, model: str, budget: judging.Budget) -> None:
        """Scan what is new, and then have the judge read."""
        from affreview.scanning import judging, service

        choice, jobs = judging.Choice(model, self._settings.questions), self.context.jobs

        def work(job: JobContext) -> list[str]:
            scanned = service.scan(self.database, job, spare_cores=1)
            if job.stop.is_set():
                return [service.outcome(scanned)]
            job.report(Progress("Loading the judge", 0))
            return judging.outcome(choice.read(self.database, budget, job))

        def done(lines: list[str]) -> None:
            jobs.set_outcome(Progress(lines[0]))
            if lines[1:]:
                notify(self._widget, "\n\n".join(lines))

        jobs.start(SCAN, "Looking for turns to scan", work, done, gives_way=True)

    def _ask_about_turn(self, choice: judging.Choice, warning: str | None, *, draft: bool) -> None:
        current = self.context.current
        assert current
        masked = current.view_model.masker.text
        about = self.database, current.view_model.conversation, current.turn.number
        dialog = AnswerDialog(
            self._widget, "A better reply" if draft else "The judge's view", warning
        )

        def explained(explanation: Explanation) -> None:
            dialog.text.setPlainText(masked(explanation.text))
            if explanation.spans:
                self.context.spans_wanted.emit(explanation.spans)

        def task() -> Callable[[], object]:
            try:
                if draft:
                    return partial(dialog.text.setPlainText, masked(choice.draft(*about)))
                return partial(explained, choice.explain(*about))
            except AffreviewError as error:
                return partial(dialog.text.setPlainText, str(error))

        self._answers.run(task, lambda show: show(), key=self)
        dialog.finished.connect(lambda: self._answers.forget(self))
        present(dialog)
