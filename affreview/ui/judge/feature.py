"""The commands that use the judge."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from affreview.errors import AffreviewError
from affreview.ui.commands import Handlers
from affreview.ui.dialogs import complain, notify, present
from affreview.ui.feature import Feature
from affreview.ui.judge.dialogs import AnswerDialog, BudgetDialog
from affreview.ui.settings import Settings

if TYPE_CHECKING:
    from affreview.models.judge import Explanation
    from affreview.operations import judging
    from affreview.ui.workspace_page import WorkspacePage


def choose_judge(
    parent: QWidget, settings: Settings, then: Callable[[], object] = lambda: None
) -> None:
    from affreview.ui.judge.models_dialog import ModelsDialog

    def chosen(model: str) -> None:
        settings.judge = model

    dialog = ModelsDialog(parent, settings.judge, chosen)
    dialog.accepted.connect(then)
    present(dialog)


class Judging(Feature):
    def __init__(self, page: WorkspacePage) -> None:
        super().__init__(page)
        self._review, self._jobs, self._settings = page.review, page.jobs, page.settings

    def handlers(self) -> Handlers:
        return {
            "judge": partial(self._with_judge, self._ask_for_budget),
            "explain": partial(self._about_turn, draft=False),
            "draft": partial(self._about_turn, draft=True),
        }

    def finish(self) -> None:
        self.background.close(wait=False)  # a slow answer has no hold on the workspace

    def _about_turn(self, *, draft: bool) -> None:
        if not self._review.has_turn:
            return
        pane = self._review.conversation
        if pane.sheet.blind:
            self.page.refuse("This conversation is read blind, so the judge is not asked.")
        elif pane.transcript.covers(pane.turn):
            self.page.refuse("Uncover this turn first, since the judge may quote it.")
        else:
            self._with_judge(partial(self._ask_about_turn, draft=draft))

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

        present(BudgetDialog(self._review, self._settings, warning, start))

    def _ask_about_turn(self, choice: judging.Choice, warning: str | None, *, draft: bool) -> None:
        pane = self._review.conversation
        masked = pane.sheet.masker.text
        about = self.database, pane.sheet.conversation, pane.turn.number
        dialog = AnswerDialog(
            self._review, "A better reply" if draft else "The judge's view", warning
        )

        def explained(explanation: Explanation) -> None:
            dialog.text.setPlainText(masked(explanation.text))
            if explanation.spans:
                pane.transcript.point_at(explanation.spans)

        def task() -> Callable[[], object]:
            try:
                if draft:
                    return partial(dialog.text.setPlainText, masked(choice.draft(*about)))
                return partial(explained, choice.explain(*about))
            except AffreviewError as error:
                return partial(dialog.text.setPlainText, str(error))

        self.background.run(task, lambda show: show(), key=self)
        dialog.finished.connect(lambda: self.background.forget(self))
        present(dialog)
