"""Exploring from the Review view, and learning from verdicts while it is in use."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QTimer

from affreview.records import Flag, Role
from affreview.ui.commands import Handlers
from affreview.ui.dialogs import present
from affreview.ui.feature import Feature

if TYPE_CHECKING:
    from affreview.learning.learner import Learner
    from affreview.ui.explore.view import ExploreView
    from affreview.ui.workspace_page import WorkspacePage

_PAUSE_MS = 700  # a round waits for a pause in the verdicts, when the reviewer is reading


class Exploring(Feature):
    def __init__(self, page: WorkspacePage) -> None:
        super().__init__(page)
        self._learner: Learner | None = None
        self._finished = False
        self.due = QTimer(page, singleShot=True, interval=_PAUSE_MS)
        self.due.timeout.connect(self._learn)
        # Nobody asked for this work, so its failure does not interrupt with a dialog.
        self.background.failed.disconnect(page.complain)
        self.background.failed.connect(lambda error: page.say(str(error)))
        if not page.in_pack:
            page.work_saved.connect(self.due.start)
            page.jobs.ended.connect(self.due.start)

    def handlers(self) -> Handlers:
        return {"more-like-this": self._more_like_this, "learning": self._show_learning}

    def finish(self) -> None:
        self._finished = True
        self.due.stop()
        if self._learner:
            self._learner.close()
        super().finish()
        if self._learner:  # which the last task may have made
            self._learner.close()

    def learn(self) -> bool:
        """One round, on `background`'s thread. True if the queue's order may have changed."""
        from affreview.learning.learner import Learner

        self._learner = self._learner or Learner(self.database)
        return not self._finished and self._learner.learn()

    def reorder(self, changed: bool = True) -> None:
        """The turn in hand, and all that is above it, stay where they are."""
        queue = self.page.review.queue
        if changed and (queue.is_batch or queue.filter.flag is Flag.MISREAD):
            queue.reload(hold=True)

    def _learn(self) -> None:
        if self.background.busy:
            self.due.start()
        else:
            self.background.run(self.learn, self.reorder)

    def _more_like_this(self) -> None:
        if not self.page.review.has_turn:
            return
        pane = self.page.review.conversation
        if pane.turn.text_of(Role.USER).strip():
            cast("ExploreView", self.page.show_view("explore")).find_like(pane.place)
        else:
            self.page.refuse("The user says nothing in this turn, so there is nothing to go by.")

    def _show_learning(self) -> None:
        from affreview.ui.explore.learning_dialog import LearningDialog

        present(LearningDialog(self))
