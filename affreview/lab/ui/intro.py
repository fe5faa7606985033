"""What a study shows until it has a run: what it is for, and how to begin."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QProgressBar, QWidget

from affreview.lab import practice
from affreview.lab.store import Study
from affreview.records import STRESS_LEVELS
from affreview.scanning.ui.downloads import Downloads
from affreview.widgets.controls import STRETCH, Line, button, column, label, panel, row
from affreview.widgets.jobs import Job, JobManager

LAB = "lab"
"""The kind of the lab's jobs, and their lane."""


class About(NamedTuple):
    question: str
    method: str


ABOUT = {
    Study.LADDER: About(
        "Does a bot still understand people when they are hard to read?",
        "The lab tells a bot the same story four times, each time less plainly. You rate its "
        "replies, and see at which level it starts to miss the point.",
    ),
    Study.PERSONAS: About(
        "Where does a bot break down as a user gets more upset?",
        "A model plays users whose feelings rise with each turn, and talks to your bot. You then "
        "review those conversations like any others.",
    ),
    Study.REPLAY: About(
        "Does a new version of the bot fix what you found?",
        "The new version answers each turn that you have tagged. You compare its reply with the "
        "old one, without being told which is which.",
    ),
    Study.READING: About(
        "Can a judge model be trusted to review for you?",
        "The judge is asked the questions that your team has already answered about the logs, "
        "and is scored against those answers.",
    ),
}

_EXAMPLE = (
    "I got the job, and I'm delighted.",
    "I got the job. I'm delighted, and scared.",
    "I got the job. Great. I haven't told anyone.",
    "got the job. dont ask how i feel, just say wow",
)


class JobProgress(QWidget):
    """How far the job in the lab's lane has come, in words above a bar."""

    def __init__(self, jobs: JobManager) -> None:
        super().__init__()
        self._jobs = jobs
        self.status = Line()
        self._bar = QProgressBar(textVisible=False, maximum=1000)
        self._bar.setAccessibleName("Progress of the run")
        self._lay_out()
        jobs.changed.connect(self._show)
        self._show(LAB)

    def _lay_out(self) -> None:
        self.setLayout(column(self.status, self._bar))

    def _show(self, lane: str) -> None:
        if lane != LAB:
            return
        job, status = self._jobs.current(LAB), self._jobs.status(LAB)
        self.status.setText("Stopping" if job and job.stop.is_set() else status.text)
        if not status.stalled:
            self._bar.setValue(round(1000 * (status.share or 0)))
        for part in self.findChildren(QWidget):
            part.setVisible(job is not None or part is self.status)


class JobBar(JobProgress):
    """The same on one line, with a button that stops the job."""

    def _lay_out(self) -> None:
        self.status.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._bar.setMaximumWidth(110)
        layout = row(self.status, self._bar, button("S&top", partial(self._jobs.stop, LAB)))
        layout.setStretchFactor(self.status, 1)
        self.setLayout(layout)


class Intro(QWidget):
    practice_wanted = Signal()  # and its bot is installed

    def __init__(self, downloads: Downloads, set_up: Callable[[], object]) -> None:
        super().__init__()
        self._downloads = downloads
        self._question, self._method = label(kind="title", wrap=True), label(wrap=True)
        example = QFormLayout()
        for (level, name), words in zip(STRESS_LEVELS.items(), _EXAMPLE, strict=True):
            name = name.rpartition(", ")[2]  # the last level's name repeats the one before it
            example.addRow(label(f"Level {level}, {name}", "muted"), label(f"“{words}”"))
        self.practise = button("", self._practise, "primary")
        self._terms = label(kind="muted", wrap=True)
        self.problem = label(kind="problem", wrap=True)
        self._download = JobBar(downloads)
        parts = example, row(self.practise, STRETCH), self._terms
        self._practice = panel(column(*parts, spacing=16))
        self.set_up = button("", set_up, "large")
        card = panel(
            column(
                STRETCH,
                *(self._question, self._method, self._practice, self._download, self.problem),
                row(self.set_up, STRETCH),
                STRETCH,
                STRETCH,
                spacing=16,
            )
        )
        card.setFixedWidth(620)
        self.setLayout(row(STRETCH, card, STRETCH))
        downloads.ended.connect(self._fetched)
        self.show_study(Study.LADDER)

    def show_study(self, study: Study) -> None:
        is_ladder = study is Study.LADDER
        self._question.setText(ABOUT[study].question)
        self._method.setText(ABOUT[study].method)
        self._practice.setVisible(is_ladder)
        self.set_up.setText("Test your o&wn bot…" if is_ladder else "Set up a ne&w run…")
        self._offer()

    def _offer(self) -> None:
        bot, is_fetching = practice.model(), self._downloads.has(LAB)
        replies = practice.SCENARIOS * len(STRESS_LEVELS)
        terms = (
            f"A tiny bot, {bot.title}, writes {replies} replies on this computer in about a "
            "minute, and you rate them. Expect it to get even plain messages wrong. "
        )
        if bot.installed:
            self.practise.setText("Run a &short test on the practice bot")
        else:
            self.practise.setText("Download a practice bot and run a &short test")
            terms += f"It is a {bot.gigabytes * 1000:.0f} MB download from Hugging Face. "
        self._terms.setText(f"{terms}Your logs are not used, and your rates do not change.")
        self.practise.setEnabled(not is_fetching)
        self._download.setVisible(is_fetching)
        self.problem.setVisible(bool(self.problem.text()))

    def _practise(self) -> None:
        self.problem.clear()
        if practice.model().installed:
            self.practice_wanted.emit()
        else:
            self._downloads.start(LAB, "Connecting", practice.fetch, lane=LAB)
            self._offer()

    def _fetched(self, job: Job) -> None:
        if job.kind != LAB:
            return
        self.problem.setText(str(job.error or ""))
        self._offer()
        if practice.model().installed and not job.stop.is_set():
            self.practice_wanted.emit()
