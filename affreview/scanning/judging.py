"""Has a judge read the most promising turns within a budget, explain a turn or draft a reply."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from threading import Event
from typing import NamedTuple

from affreview.documents.files import write_whole
from affreview.errors import ModelError
from affreview.inference.judge.case import QUESTIONS, Answers, Case, Explanation, TagQuestion
from affreview.inference.judge.judge import Check, Judge, check, is_server, open_judge
from affreview.jobs import JobContext, Progress
from affreview.records import Conversation, Turn, TurnRef
from affreview.safety import escalations
from affreview.scanning import models
from affreview.scanning.screeners import Judges, LocalJudge
from affreview.scanning.second_opinion import weigh
from affreview.scanning.service import run_screener
from affreview.wording import counted, status
from affreview.workspace import codebook, conversations, judgements, scores, trail
from affreview.workspace.database import Database
from affreview.workspace.judgements import Judgement, JudgeStatus, PickReason
from affreview.workspace.listing import TurnRefs

_ROUND = (
    *[PickReason.PROMISING] * 3,
    PickReason.UNSCREENED,
    PickReason.RANDOM,
    *[PickReason.PROMISING] * 4,
    PickReason.UNSCREENED,
)
"""Of every ten turns. The random one shows what the screener's ranking misses."""

_FAILURES_IN_A_ROW = 5  # then it is the judge that is broken, and not the turns
_SECONDS_BETWEEN_RESCORES = 30
_NO_ANSWERS = Answers(None, None, None, {}, windowed=False)


@dataclass(frozen=True, slots=True)
class Budget:
    """With neither limit, the judge reads everything."""

    turns: int | None = None
    minutes: float | None = None


@dataclass(frozen=True, slots=True)
class JudgeProgress:
    device: str
    standing: JudgeStatus | None = None  # None during the quick check
    done: int = 0
    total: int = 0
    windowed: int = 0
    failed: tuple[str, ...] = ()  # where, in words
    seconds_left: float | None = None


class _Asked(NamedTuple):
    pick: PickReason
    conversation: Conversation
    turn: Turn

    def __str__(self) -> str:
        return f"turn {self.turn.number} of {self.conversation.label}"


def judge_turns(
    database: Database,
    judge: Judges,
    budget: Budget,
    report: Callable[[JudgeProgress], object],
    stop: Event,
) -> JudgeProgress:
    def checking(done: int, total: int) -> None:
        report(JudgeProgress(judge.device, done=done, total=total))

    standing = judgements.earlier(database, judge.identity)
    if standing is None:
        if (result := judge.check(checking, stop)) is None:
            return JudgeProgress(judge.device)
        standing = JudgeStatus(
            judge.identity, judge.name, result.passed, result.sentence, False, ""
        )
    standing = weigh(standing, judgements.beside_verdicts(database, judge.identity))
    judgements.appoint(database, standing)
    # This takes out any other judge's say before this one's turns are chosen.
    run_screener(database, stop=stop, recorded=False)

    progress = JudgeProgress(judge.device, standing)
    rescored = time.monotonic()
    try:
        with closing(_read(database, judge, budget, progress, stop)) as steps:
            for progress in steps:
                if standing.trusted and time.monotonic() - rescored > _SECONDS_BETWEEN_RESCORES:
                    run_screener(database, stop=stop, recorded=False)
                    rescored = time.monotonic()
                report(progress)
    finally:
        if progress.done:
            counts = {"done": progress.done, "failed": len(progress.failed)}
            trail.record(database, "judge", judge=judge.identity, **counts)
    if progress.done:
        run_screener(database, recorded=False)
    return replace(progress, standing=judgements.current(database))


def _read(
    database: Database, judge: Judges, budget: Budget, progress: JudgeProgress, stop: Event
) -> Generator[JudgeProgress, None, None]:
    """Store the judge's answers as they come, and give the progress after each."""
    waiting = {pick: judgements.waiting(database, judge.identity, pick) for pick in PickReason}
    total = min(len(waiting[PickReason.RANDOM]), budget.turns or len(waiting[PickReason.RANDOM]))
    cases = (_case(database, *picked) for picked in islice(in_turn(waiting), total))
    questions = [
        TagQuestion(t.id, t.name, t.test)
        for t in codebook.latest_version(database)[1]
        if _askable(t)
    ]
    started = time.monotonic()
    allowed = 60 * budget.minutes if budget.minutes else float("inf")

    def over() -> bool:
        return stop.is_set() or time.monotonic() - started >= allowed

    if over():
        return
    streak = 0
    with closing(judge.read(cases, questions)) as answered:
        for asked, answers in answered:
            judgement = _store(database, judge.identity, asked, answers)
            streak = streak + 1 if judgement.failed else 0
            if streak == _FAILURES_IN_A_ROW:
                raise ModelError(
                    f"The judge failed on {streak} turns in a row, the last being {asked}, so it "
                    "was stopped. What it had read is saved."
                )
            done, spent = progress.done + 1, time.monotonic() - started
            progress = replace(
                progress,
                device=judge.device,
                done=done,
                total=total,
                windowed=progress.windowed + judgement.windowed,
                failed=progress.failed + (str(asked),) * judgement.failed,
                seconds_left=max(0, min(spent / done * (total - done), allowed - spent)),
            )
            yield progress
            if over():
                return


def in_turn(waiting: Mapping[PickReason, TurnRefs]) -> Iterator[tuple[PickReason, TurnRef]]:
    """Each waiting turn once, drawn from the picks in rotation."""
    seen: set[TurnRef] = set()
    queues = {pick: (p for p in places if p not in seen) for pick, places in waiting.items()}
    while len(seen) < len(waiting[PickReason.RANDOM]):  # which holds them all
        for pick in _ROUND:
            if place := next(queues[pick], None):
                seen.add(place)
                yield pick, place


def _askable(tag: codebook.Tag) -> bool:
    return bool(tag.test) and not tag.retired and not tag.merged_into and tag.id != codebook.OTHER


def _case(database: Database, pick: PickReason, place: TurnRef) -> tuple[_Asked, Case]:
    [conversation] = conversations.load(database, [place.conversation])
    turn = conversation.turn(place.turn)
    assert turn  # imports wait for this job, so turns keep their numbers
    return _Asked(pick, conversation, turn), Case.of(conversation.turns, turn.number)


def _store(database: Database, judge: str, asked: _Asked, read: Answers | None) -> Judgement:
    pick, conversation, turn = asked
    answers = read or _NO_ANSWERS
    judgement = Judgement(
        picked=pick,
        failed=read is None,
        windowed=answers.windowed,
        screener_misread=scores.load(database, conversation)[turn.number].misread,
        mixed=answers.mixed,
        misread=answers.misread,
        risk=answers.risk,
        tags=dict(answers.tags),
    )
    judgements.store(database, judge, conversation.row, turn.digest, judgement)
    return judgement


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
