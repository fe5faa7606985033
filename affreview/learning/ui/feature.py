"""Rounds of learning in the background, and the commands that show what has been learnt."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from affreview.jobs import JobContext, Progress
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.dialogs import present
from affreview.widgets.jobs import JUDGE, SCAN, Job
from affreview.workspace import learnt
from affreview.workspace.changes import Changes, Topic

if TYPE_CHECKING:
    from affreview.learning.service import Learner

SECOND_PASS = "second pass"

_PAUSE_MS = 700  # a round waits for a pause in the verdicts, when the reviewer is reading
_NEW_VECTORS_MS = 30_000  # between rounds, while the second pass runs


class Learning(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._learner: Learner | None = None
        self._sweep_wanted = False
        self.due = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self.due.timeout.connect(self._start_round)
        self._for_vectors = QTimer(self, singleShot=True, interval=_NEW_VECTORS_MS)
        self._for_vectors.timeout.connect(self.due.start)
        # Nobody asked for this work, so its failure does not interrupt with a dialog.
        self.background = context.jobs.new_queue(report_errors=False)
        self.background.failed.connect(lambda error: context.say(str(error)))
        if not context.in_pack:
            context.changed.connect(self._on_change)
            context.jobs.ended.connect(self._job_ended)

    def handlers(self) -> Handlers:
        return {"learning": self._show_dialog, "alike": self._list_alike}

    def begin(self) -> None:
        """Commands may have stored verdicts or scores while the window was closed."""
        if not self.context.in_pack:
            self.due.start()

    def learn(self, *, sweep: bool = False) -> bool:
        """One round, on `background`'s thread. True if the queue may have changed."""
        from affreview.learning.service import Learner

        self._learner = self._learner or Learner(self.database)
        return self._learner.learn(sweep=sweep)

    def show_changes(self, changed: bool = True) -> None:
        if changed:
            self.context.announce(Topic.ORDER)
        self._sweep_on()

    def start_second_pass(self) -> None:
        """It follows every scan, so a job that is under way will lead to it anyway."""
        if not self.context.jobs.in_lane():
            self.context.scan_wanted.emit()

    def _start_round(self) -> None:
        sweep, self._sweep_wanted = self._sweep_wanted, False
        self.background.run(partial(self.learn, sweep=sweep), self.show_changes, key="round")

    def _sweep_on(self) -> None:
        """A step at a time, so that a round or the dialog never waits behind a whole sweep."""
        if (learner := self._learner) and learner.steps_left:
            self.background.run(
                learner.sweep_step, lambda _: self.show_changes(not learner.steps_left), key="sweep"
            )

    def _on_change(self, changes: Changes) -> None:
        topics = changes.topics
        if changes.partial:
            if Topic.VECTORS in topics and not self._for_vectors.isActive():
                self._for_vectors.start()
        elif topics & (Topic.SCORES | Topic.VECTORS):
            self._sweep_wanted = True
            self.due.start()
        elif Topic.REVIEW in topics:
            self.due.start()

    def _job_ended(self, ended: Job) -> None:
        """After a whole scan, give replies their exchange vectors, if the queue learns."""
        jobs = self.context.jobs
        if ended.kind not in (SCAN, JUDGE) or ended.stop.is_set() or ended.error or jobs.in_lane():
            return

        outcome = jobs.status()  # the scan's, which stays unless this is paused

        def work(job: JobContext) -> Progress:
            from affreview.learning import service

            if not service.is_on(self.database):
                return outcome
            read = service.read_replies(self.database, job, spare_cores=1)
            if read.done < read.total and job.stop.is_set():
                paused = f"Paused. Read {read.done:,} of {read.total:,} replies for learning."
                return Progress.of(paused, read.done, read.total)
            return outcome

        jobs.start(SECOND_PASS, "", work, jobs.set_outcome, gives_way=True)

    def _list_alike(self) -> None:
        if not (current := self.context.current):
            return
        found = current.view_model.learnt.get(current.turn.digest)
        if not (found and found.alike):
            self.context.refuse("No misreads are linked to this turn.")
            return
        # On this thread, since a verdict typed ahead of the list would land on the wrong turn.
        self.context.show_turns(
            learnt.as_filter(self.database, found.alike), "Misreads like that one"
        )

    def _show_dialog(self) -> None:
        from affreview.learning.ui.dialog import LearningDialog

        def downloaded(_: bool) -> None:
            self.background.post(self.start_second_pass)  # which is dropped if the workspace closed

        self.background.run(self.learn, self.show_changes)
        dialog = LearningDialog(self.context, self.background, downloaded)
        dialog.switched.connect(self._switch)
        present(dialog)

    def _switch(self, on: bool) -> None:
        """In the learner's own queue, so that no round can undo it."""
        from affreview.learning import service

        def switch() -> None:
            service.switch(self.database, on=on)
            self.learn()

        def switched(_: None) -> None:
            self.show_changes()
            if on:
                self.start_second_pass()
            elif self.context.jobs.has(SECOND_PASS):
                self.context.jobs.stop()

        self.background.run(switch, switched)
