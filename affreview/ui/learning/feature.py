"""Rounds of learning in the background, and the commands that show what has been learnt."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer

from affreview.records import Flag
from affreview.ui.commands import Handlers
from affreview.ui.dialogs import present
from affreview.ui.feature import Feature
from affreview.workspace import learnt

if TYPE_CHECKING:
    from affreview.learning.learner import Learner
    from affreview.ui.workspace_page import WorkspacePage

_PAUSE_MS = 700  # a round waits for a pause in the verdicts, when the reviewer is reading
_NEW_VECTORS_MS = 30_000  # between rounds, while the second pass runs


class Learning(Feature):
    def __init__(self, page: WorkspacePage) -> None:
        super().__init__(page)
        self._learner: Learner | None = None
        self._sweep_wanted = False
        self.due = QTimer(page, singleShot=True, interval=_PAUSE_MS)
        self.due.timeout.connect(self._start_round)
        self._for_vectors = QTimer(page, singleShot=True, interval=_NEW_VECTORS_MS)
        self._for_vectors.timeout.connect(self.due.start)
        # Nobody asked for this work, so its failure does not interrupt with a dialog.
        self.background.failed.disconnect(page.complain)
        self.background.failed.connect(lambda error: page.say(str(error)))
        if not page.in_pack:
            page.work_saved.connect(self.due.start)
            page.jobs.ended.connect(self._job_ended)
            page.jobs.vectors_stored.connect(self._vectors_stored)
            # Commands may have stored verdicts or scores while the window was closed.
            page.review.queue.listed.connect(self.due.start, Qt.ConnectionType.SingleShotConnection)

    def handlers(self) -> Handlers:
        return {"learning": self._show_dialog, "alike": self._list_alike}

    def finish(self) -> None:
        self.due.stop()
        self._for_vectors.stop()
        super().finish()

    def learn(self, *, sweep: bool = False) -> bool:
        """One round, on `background`'s thread. True if the queue may have changed."""
        from affreview.learning.learner import Learner

        self._learner = self._learner or Learner(self.database)
        return self._learner.learn(sweep=sweep)

    def show_changes(self, changed: bool = True) -> None:
        """The turn in hand, and all that is above it, stay where they are."""
        if changed:
            review = self.page.review
            review.reload_sheets()
            if review.queue.is_batch or review.queue.filter.flag is Flag.MISREAD:
                review.queue.reload(hold=True)
        self._sweep_on()

    def start_second_pass(self) -> None:
        """It follows every scan, so a job that is under way will lead to it anyway."""
        if not self.page.jobs.busy:
            self.page.jobs.scan()

    def _start_round(self) -> None:
        sweep, self._sweep_wanted = self._sweep_wanted, False
        self.background.run(partial(self.learn, sweep=sweep), self.show_changes, key="round")

    def _sweep_on(self) -> None:
        """A step at a time, so that a round or the dialog never waits behind a whole sweep."""
        if (learner := self._learner) and learner.steps_left:
            self.background.run(
                learner.sweep_step, lambda _: self.show_changes(not learner.steps_left), key="sweep"
            )

    def _job_ended(self) -> None:
        self._sweep_wanted = True
        self.due.start()

    def _vectors_stored(self) -> None:
        if not self._for_vectors.isActive():
            self._for_vectors.start()

    def _list_alike(self) -> None:
        if not self.page.review.has_turn:
            return
        pane = self.page.review.conversation
        found = pane.sheet.learnt.get(pane.turn.digest)
        if not (found and found.alike):
            self.page.refuse("No misreads are linked to this turn.")
            return
        # On this thread, since a verdict typed ahead of the list would land on the wrong turn.
        self.page.show_turns(learnt.as_filter(self.database, found.alike), "Misreads like that one")

    def _show_dialog(self) -> None:
        from affreview.ui.learning.dialog import LearningDialog

        present(LearningDialog(self))
