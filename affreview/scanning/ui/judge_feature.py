"""The judge in the window: its offer, its pass after each scan, and the commands that use it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from affreview.errors import AffreviewError
from affreview.inference import hardware
from affreview.jobs import JobContext, Progress
from affreview.scanning.offer import USUAL_MINUTES, Offer, best_for
from affreview.scanning.ui.judge_dialogs import AnswerDialog, BudgetDialog, JudgeBar, choose_judge
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.dialogs import complain, notify, present
from affreview.widgets.jobs import JUDGE, SCAN, Job
from affreview.workspace import inventory
from affreview.workspace.changes import Changes, Topic

if TYPE_CHECKING:
    from affreview.inference.catalogue import Entry
    from affreview.inference.judge.case import Explanation
    from affreview.scanning import judging

_REWEIGH_MS = 60_000  # after a verdict, so that the queue does not move with each one


class Judging(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._widget, self._settings = context.widget, context.settings
        self._answers = context.jobs.new_queue(wait_on_close=False)  # a judge can be slow
        self.bar = JudgeBar()
        self._has_offered = False
        self._fetching: Entry | None = None
        self.reweigh_due = QTimer(self, singleShot=True, interval=_REWEIGH_MS)
        self.reweigh_due.timeout.connect(self._reweigh)
        if not context.in_pack:
            context.jobs.ended.connect(self._job_ended)
            context.changed.connect(self._on_change)

    def handlers(self) -> Handlers:
        return {
            "judge": partial(self._with_judge, self._ask_for_budget),
            "explain": partial(self._about_turn, draft=False),
            "draft": partial(self._about_turn, draft=True),
        }

    def _job_ended(self, ended: Job) -> None:
        if ended.kind == SCAN and not (ended.stop.is_set() or ended.error):
            if self._settings.judge:
                self._read_unattended()
            elif not (self._has_offered or self._settings.judge_declined):
                self._answers.run(self._find_offer, self._show_offer)

    # The offer

    def _find_offer(self) -> tuple[Offer | None, int]:
        turns = inventory.overview(self.database).turns
        return (best_for(hardware.detect()) if turns else None), turns

    def _show_offer(self, found: tuple[Offer | None, int]) -> None:
        offer, turns = found
        self._has_offered = turns > 0
        if offer and not self._settings.judge:
            self.bar.tell(
                f"{offer.sentence(turns)} It reads for {USUAL_MINUTES} minutes after each scan, "
                "risk first, and no text leaves this computer.",
                {
                    f"Use {offer.entry.title}": partial(self._fetch, offer.entry),
                    "Other models…": self._choose_another,
                    "No, thanks": self._decline,
                },
            )

    def _decline(self) -> None:
        self._settings.judge_declined = True
        self.bar.hide()
        self.context.say("Judge > Models… gets one later.")

    def _choose_another(self) -> None:
        def chosen() -> None:
            self.bar.hide()
            self._read_unattended()

        choose_judge(self._widget, self._settings, chosen)

    def _fetch(self, entry: Entry) -> None:
        from affreview.scanning.ui.downloads import Downloads

        settings, downloads = self._settings, Downloads.of(self._widget)

        def adopt(installed: bool) -> None:
            """The download outlasts this workspace, and then the next one to open has the judge."""
            if installed:
                settings.judge, settings.judge_minutes = str(entry.path), USUAL_MINUTES

        if not self._fetching:
            downloads.changed.connect(self._show_download)
            downloads.ended.connect(self._download_ended)
        self._fetching = entry
        self.bar.tell(f"Getting {entry.title}", {"Pause": partial(downloads.stop, entry.name)})
        downloads.download(entry, adopt)

    def _show_download(self, lane: str) -> None:
        from affreview.scanning.ui.downloads import Downloads

        entry = self._fetching
        if entry and lane == entry.name and (job := Downloads.of(self._widget).running(entry)):
            self.bar.text.setText(f"Getting {entry.title} · {job.progress.text}")

    def _download_ended(self, job: Job) -> None:
        if not (entry := self._fetching) or job.lane != entry.name:
            return
        if entry.installed:
            self.bar.hide()
            self._read_unattended()
        else:
            self.bar.tell(
                str(job.error or f"The download of {entry.title} is paused."),
                {"Resume": partial(self._fetch, entry), "Dismiss": self.bar.hide},
            )

    # Work that nobody has to ask for

    def _read_unattended(self) -> None:
        """Have the judge read for its minutes. A scan that is under way will lead here again."""
        model, minutes, jobs = self._settings.judge, self._settings.judge_minutes, self.context.jobs
        is_busy = any(job.kind in (SCAN, JUDGE) or not job.gives_way for job in jobs.in_lane())
        if not (model and minutes) or is_busy:
            return
        questions, scans_outcome = self._settings.questions, jobs.status()

        def work(job: JobContext) -> tuple[Progress, str]:
            """Return the status, and any news that is worth the bar."""
            from affreview.scanning import judging

            choice = judging.Choice(model, questions)
            try:
                if not choice.has_work(self.database):
                    return scans_outcome, ""
                budget = judging.Budget(minutes=minutes, unattended=True)
                judged = choice.read(self.database, budget, job)
            except AffreviewError as error:
                return scans_outcome, f"The judge did not finish. {error}"
            done, *details = judging.outcome(judged)
            return Progress(done), details[0] if judged.was_checked else ""

        def done(result: tuple[Progress, str]) -> None:
            outcome, news = result
            jobs.set_outcome(outcome)
            if news:
                self.bar.tell(news)

        jobs.start(JUDGE, "", work, done, gives_way=True)

    def _on_change(self, changes: Changes) -> None:
        if Topic.REVIEW in changes.topics and not self.reweigh_due.isActive():
            self.reweigh_due.start()

    def _reweigh(self) -> None:
        """Score again if verdicts have changed the judge's weight. A pass does that itself."""
        jobs = self.context.jobs

        def is_misweighed() -> bool:
            from affreview.scanning import second_opinion

            return second_opinion.is_misweighed(self.database)

        def rescore(job: JobContext) -> None:
            from affreview.scanning import service

            service.scan(self.database, JobContext(stop=job.stop), spare_cores=1)

        def follow_up(is_due: bool) -> None:
            is_paused = jobs.status().share is not None and not jobs.in_lane()
            if is_due and not (is_paused or jobs.has(SCAN) or jobs.has(JUDGE)):
                jobs.start(JUDGE, "", rescore, gives_way=True)

        self.background.run(is_misweighed, follow_up)

    # Commands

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
            return judging.outcome(choice.read(self.database, budget, job))

        def done(lines: list[str]) -> None:
            jobs.set_outcome(Progress(lines[0]))
            if lines[1:]:
                notify(self._widget, "\n\n".join(lines))

        jobs.start(JUDGE, "Looking for turns to scan", work, done, gives_way=True)

    def _ask_about_turn(self, choice: judging.Choice, warning: str | None, *, draft: bool) -> None:
        current = self.context.current
        assert current
        masked = current.view_model.masker.text
        job = JobContext()
        about = self.database, current.view_model.conversation, current.turn.number, job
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
        dialog.finished.connect(job.stop.set)
        dialog.destroyed.connect(job.stop.set)
        present(dialog)
