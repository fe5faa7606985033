"""Runs a judge to score turns, explain them or draft replies, and words the results."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

from affreview.documents.files_files import write_whole
from affreview.inference.judge.case_case import Case, Explanation
from affreview.inference.judge.case_questions import QUESTIONS
from affreview.inference.judge.judge import Judge, is_server, open_judge
from affreview.inference.judge.judge_checking import Check, check
from affreview.jobs import JobContext, Progress
from affreview.records import Conversation
from affreview.safety import escalations
from affreview.scanning import models
from affreview.scanning.judging import Budget, JudgeProgress, judge_turns
from affreview.scanning.screeners_readers import Judges, LocalJudge
from affreview.wording import counted, status
from affreview.workspace import codebook, trail
from affreview.workspace.database import Database

__all__ = ["Budget", "Choice", "JudgeProgress", "copy_questions", "outcome"]


@dataclass(frozen=True, slots=True)
class Choice:
    """A judge as the user names it."""

    model: str  # a catalogue name, a GGUF file, or a server's URL with any `#model` after it
    questions: Path | None = None

    def warning(self) -> str | None:
        """Return the warning to show before text is sent, if any. Raises if the model is
        missing.
        """
        models.resolve(self.model)
        if not (host := self._host):
            return None
        return f"Log text will leave affreview: it is sent, unmasked, to the server at {host}."

    def read(
        self,
        database: Database,
        budget: Budget,
        job: JobContext | None = None,
        *,
        cluster: Judges | None = None,
    ) -> JudgeProgress:
        """Have the judge read a scanned workspace's turns, locally or on a cluster."""
        job = job or JobContext()

        def report(at: JudgeProgress) -> None:
            job.report(Progress.of(describe(at), at.done, at.total))

        codebook.load(database)  # its tags are the judge's further questions
        with (
            database.sole_job(job.stop) as may_run,
            database.changes.batch(),
            ExitStack() as cleanup,
        ):
            if not may_run:
                return JudgeProgress(device="")
            cleanup.callback(escalations.apply_rules, database)  # a judge can raise flags
            judge = cluster or LocalJudge(cleanup.enter_context(self._opened()))
            self._record_sending(database)
            return judge_turns(database, judge, budget, report, job.stop)

    def check(self, report: Callable[[str], None]) -> Check:
        with self._opened() as judge:
            result = check(
                judge, lambda *at: report(describe(JudgeProgress(judge.device, None, *at)))
            )
        assert result  # nothing stops it
        return result

    def explain(self, database: Database, conversation: Conversation, turn: int) -> Explanation:
        case = Case.of(conversation.turns, turn)
        with self._opened() as judge:
            self._record_sending(database, conversation=conversation.key)
            return judge.explain(case)

    def draft(self, database: Database, conversation: Conversation, turn: int) -> str:
        case = Case.of(conversation.turns, turn)
        with self._opened() as judge:
            self._record_sending(database, conversation=conversation.key)
            return judge.draft(case)

    @property
    def _host(self) -> str | None:
        """The computer that text is sent to, unless the judge runs on this one."""
        if not is_server(self.model):
            return None
        return models.server_host(self.model.partition("#")[0]) or self.model

    def _record_sending(self, database: Database, **about: str) -> None:
        """Record the server in the trail before sending, so that erasure can report it."""
        if host := self._host:
            trail.record(database, "sent to a server", host=host, masked=False, **about)

    def _opened(self) -> AbstractContextManager[Judge]:
        return open_judge(models.resolve(self.model), questions=self.questions)


def copy_questions(path: Path) -> Path:
    """Put the built-in questions in a file to edit, unless it is there already."""
    if not path.exists():
        write_whole(path, QUESTIONS.read_bytes())
    return path


def describe(progress: JudgeProgress) -> str:
    doing = "Judging" if progress.standing else "Checking the judge,"
    doing += f" {progress.done:,} of {progress.total:,}"
    return status(doing, progress.device, progress.seconds_left)


def outcome(progress: JudgeProgress) -> list[str]:
    """Return lines that say what the judge read, followed by any warnings."""
    if not (standing := progress.standing):
        return ["Stopped while the judge was being checked."]
    effect = "Its scores reorder the queue." if standing.trusted else "The queue is left as it was."
    read = progress.done - len(progress.failed)
    lines = [
        f"The judge read {counted(read, 'turn')} on {progress.device}.",
        f"{standing.because} {effect}",
    ]
    if progress.windowed:
        lines.append(
            f"It saw only part of a long conversation in {counted(progress.windowed, 'turn')}."
        )
    return lines + [f"It failed on {where}." for where in progress.failed]
