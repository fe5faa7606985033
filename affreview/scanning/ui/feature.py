"""The commands that use the judge."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from affreview.errors import AffreviewError
from affreview.jobs import JobContext, Progress
from affreview.scanning.ui.feature_dialogs import AnswerDialog, BudgetDialog
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.context_feature import Feature
from affreview.widgets.dialogs import complain, notify, present
from affreview.widgets.jobs import SCAN
from affreview.widgets.settings import Settings

if TYPE_CHECKING:
    from affreview.inference.judge.case_case import Explanation
    from affreview.scanning import judging_judging


def choose_judge(
    parent: QWidget, settings: Settings, then: Callable[[], object] = lambda: None
) -> None:
    from affreview.scanning.ui.models_dialog_models_dialog import ModelsDialog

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
        if current.sheet.blind:
            self.context.refuse("This conversation is read blind, so the judge is not asked.")
        elif current.covered:
            self.context.refuse("Uncover this turn first, since the judge may quote it.")
        else:
            self._with_judge(partial(self._ask_about_turn, draft=draft))

    def _with_judge(self, use: Callable[[judging_judging.Choice, str | None], object]) -> None:
        """Go on with the judge and any warning about it, asking for one first if none is set."""
        from affreview.scanning.judging_judging import Choice

        if not self._settings.judge:
            choose_judge(self._widget, self._settings, partial(self._with_judge, use))
            return
        choice = Choice(self._settings.judge, self._settings.questions)
        try:
            use(choice, choice.warning())
        except AffreviewError as error:
            complain(self._widget, error)

    def _ask_for_budget(self, choice: judging_judging.Choice, warning: str | None) -> None:
        present(
            BudgetDialog(self._widget, self._settings, warning, partial(self._judge, choice.model))
        )

    def _judge(self, model: str, budget: judging_judging.Budget) -> None:
        """Scan what is new, and then have the judge read."""
        from affreview.scanning import judging_judging, service_scanning

        choice, jobs = judging_judging.Choice(model, self._settings.questions), self.context.jobs

        def work(job: JobContext) -> list[str]:
            scanned = service_scanning.scan(self.database, job, spare_cores=1)
            if job.stop.is_set():
                return [service_scanning.outcome(scanned)]
            job.report(Progress("Loading the judge", 0))
            return judging_judging.outcome(choice.read(self.database, budget, job))

        def done(lines: list[str]) -> None:
            jobs.set_outcome(Progress(lines[0]))
            if lines[1:]:
                notify(self._widget, "\n\n".join(lines))

        jobs.start(SCAN, "Looking for turns to scan", work, done, gives_way=True)

    def _ask_about_turn(
        self, choice: judging_judging.Choice, warning: str | None, *, draft: bool
    ) -> None:
        current = self.context.current
        assert current
        masked = current.sheet.masker.text
        about = self.database, current.sheet.conversation, current.turn.number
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
