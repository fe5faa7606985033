"""Has a judge read the turns that matter most within a budget, explain a turn or draft a reply."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from affreview.detectors.service import apply as apply_detectors
from affreview.documents.files import write_whole
from affreview.errors import ModelError, StoppedError
from affreview.inference.judge.case import (
    QUESTIONS,
    Answers,
    Case,
    Explanation,
    Extras,
    TagQuestion,
)
from affreview.inference.judge.checking import Check, check
from affreview.inference.judge.judge import Judge, is_server, open_judge
from affreview.jobs import JobContext, Progress
from affreview.records import FIRM_YES, Assessment, Conversation, Flag, Turn, TurnRef
from affreview.safety import escalations
from affreview.scanning import models
from affreview.scanning.judge_weights import weigh
from affreview.scanning.screeners import Judges, LocalJudge
from affreview.scanning.service import run_screener
from affreview.wording import counted, status
from affreview.workspace import codebook, conversations, detectors, judgements, scores, trail
from affreview.workspace.database import Database
from affreview.workspace.judgements import NEXT_MESSAGE, Judgement, JudgeStatus, PickReason
from affreview.workspace.listing import TurnRefs

_ROUND = (
    *(PickReason.UNSCREENED, PickReason.STAKE, PickReason.UNSCREENED, PickReason.PROMISING) * 2,
    PickReason.REVIEWED,
    PickReason.RANDOM,
)
"""Of every ten turns, once the risk flags are read. A pick with none left passes on its place."""

_FAILURES_IN_A_ROW = 5  # then it is the judge that is broken, and not the turns
_SECONDS_BETWEEN_RESCORES = 30
_SECONDS_OF_GRACE = 2
_MOST_TURNS_A_MINUTE = 6_000  # more than any judge reads, which spares sorting a million


@dataclass(frozen=True, slots=True)
class Budget:
    """With neither limit, the judge reads everything."""

    turns: int | None = None
    minutes: float | None = None
    unattended: bool = False
    """It follows a scan by itself. It then gives way to a command, and a judge that has no say
    reads only reviewed turns, on which it may earn one."""

    @property
    def most_turns(self) -> int:
        in_time = (self.minutes or math.inf) * _MOST_TURNS_A_MINUTE
        return math.ceil(min(2**31, self.turns or math.inf, in_time))


@dataclass(slots=True)
class Judged:
    """What a judge's pass did."""

    device: str = ""
    judge: JudgeStatus | None = None  # None if it was stopped before the quick check had ended
    was_checked: bool = False  # in this pass
    done: int = 0
    windowed: int = 0
    failed: list[str] = field(default_factory=list)  # where, in words


class _Asked(NamedTuple):
    pick: PickReason
    conversation: Conversation
    turn: Turn
    screened: Mapping[str, Any]  # the fields of its Judgement that come from the screener
    earlier: Judgement | None

    def __str__(self) -> str:
        return f"turn {self.turn.number} of {self.conversation.label}"


class _AfterGrace(Event):
    """Set a moment after `stop`, so that the last answers still reach the scores."""

    def __init__(self, stop: Event) -> None:
        super().__init__()
        self._stop, self._deadline = stop, math.inf

    def is_set(self) -> bool:
        if self._stop.is_set():
            self._deadline = min(self._deadline, time.monotonic() + _SECONDS_OF_GRACE)
        return time.monotonic() >= self._deadline


def _appoint(database: Database, judge: Judges, job: JobContext) -> JudgeStatus:
    """Make this the workspace's judge, after its quick check if it is new here."""
    if not (known := judgements.earlier(database, judge.identity)):
        checked = judge.check(job)
        known = JudgeStatus(
            judge.identity, judge.name, checked.passed, checked.sentence, False, "", checked.auc
        )
    judgements.appoint(database, appointed := weigh(database, known))
    # This takes out any other judge's say before this one's turns are chosen.
    run_screener(database, stop=job.stop, recorded=False)
    return appointed


class _Pass:
    """One run of a judge over a workspace. Each answer is stored as it comes."""

    def __init__(self, database: Database, judge: Judges, budget: Budget, job: JobContext) -> None:
        self._database, self._judge, self._budget, self._job = database, judge, budget, job
        is_new = not judgements.earlier(database, judge.identity)
        self._status = _appoint(database, judge, job)
        self._result = Judged(judge.device, self._status, was_checked=is_new)
        self._questions = _detectors_questions(database, self._status)
        self._tags = [
            TagQuestion(tag.id, tag.name, tag.test)
            for tag in codebook.latest_version(database)[1]
            if tag.test and not (tag.retired or tag.merged_into or tag.id == codebook.OTHER)
        ]

    def run(self) -> Judged:
        result = self._result
        try:
            with suppress(StoppedError):
                self._read(_waiting(self._database, self._status, self._budget))
        finally:
            if result.done:
                counts = {"done": result.done, "failed": len(result.failed)}
                trail.record(self._database, "judge", judge=self._judge.identity, **counts)
                self._rescore()
        return result

    def _rescore(self) -> None:
        """Weigh the judge with its new answers, and bring them into the scores."""
        run_screener(self._database, stop=_AfterGrace(self._job.stop), recorded=False)
        self._result.judge = self._status = judgements.current(self._database) or self._status

    def _read(self, waiting: Mapping[PickReason, TurnRefs]) -> None:
        budget, result = self._budget, self._result
        total = max(map(len, waiting.values()))
        cases = (self._case(*picked) for picked in islice(in_turn(waiting), total))
        started = rescored = time.monotonic()
        deadline = started + 60 * (budget.minutes or math.inf)

        def is_over() -> bool:
            gives_way = budget.unattended and self._database.is_job_wanted
            return self._job.stop.is_set() or gives_way or time.monotonic() >= deadline

        if is_over():
            return
        streak = 0
        with closing(self._judge.read(cases)) as answered:
            for asked, answers in answered:
                self._store(asked, answers)
                streak = 0 if answers else streak + 1
                if streak == _FAILURES_IN_A_ROW:
                    raise ModelError(
                        f"The judge failed on {streak} turns in a row, the last being {asked}, so "
                        "it was stopped. What it had read is saved."
                    )
                now = time.monotonic()
                left = min((now - started) / result.done * (total - result.done), deadline - now)
                self._report(total, now - started, max(left, 0))
                if is_over():
                    return
                if now - rescored > _SECONDS_BETWEEN_RESCORES:
                    self._rescore()
                    rescored = time.monotonic()

    def _report(self, total: int, spent: float, left: float) -> None:
        done = self._result.done
        doing = f"Judging {done:,} of {total:,}"
        if self._budget.minutes and not self._budget.turns:  # how many it will read is not known
            doing = f"Judged {counted(done, 'turn')}"
        share = spent / (spent + left) if left else 1
        self._job.report(Progress(status(doing, self._result.device, left), share))

    def _case(self, pick: PickReason, place: TurnRef) -> tuple[_Asked, tuple[Case, Extras]]:
        [conversation] = conversations.load(self._database, [place.conversation])
        turn = conversation.turn(place.turn)
        assert turn  # imports wait for this job, so turns keep their numbers
        said = judgements.load(self._database, self._judge.identity, [conversation.row])
        found = scores.load(self._database, conversation)[turn.number]
        if earlier := said.get(turn.digest):  # the stored scores then have the judge's say in them
            found = Assessment(
                found.status,
                mixed=earlier.screener_mixed,
                misread=earlier.screener_misread,
                flags=earlier.screener_flags,
            )
        weights = self._status.weights
        extras = Extras(
            tags=self._tags if weights else (),
            risk_kinds=True,
            detectors=[(question.side, question.text) for question in self._questions],
            reasons_for=list(weights),
            doubts_for=[flag for flag in found.flags if flag in weights and weights[flag].strong],
        )
        asked = _Asked(pick, conversation, turn, judgements.screener_fields(found), earlier)
        return asked, (Case.of(conversation.turns, turn.number), extras)

    def _store(self, asked: _Asked, read: Answers | None) -> None:
        result, answers, earlier = self._result, read or Answers(), asked.earlier
        result.device = self._judge.device
        result.done += 1
        result.windowed += answers.windowed
        if not read:
            result.failed.append(str(asked))
            if earlier and not earlier.failed:
                return
        row, turn = asked.conversation.row, asked.turn
        seen = [question.key for question in self._questions]
        if turn is not asked.conversation.turns[-1]:
            seen.append(NEXT_MESSAGE)
        judgement = Judgement(
            picked=asked.pick,
            failed=not read,
            windowed=answers.windowed,
            mixed=answers.mixed,
            misread=answers.misread,
            risk=answers.risk,
            tags=answers.tags,
            risk_kinds=answers.risk_kinds,
            reasons=answers.reasons,
            asked=seen,
            **asked.screened,
        )
        matches = {self._questions[at]: chance for at, chance in answers.detectors.items()}
        detectors.store_judged(self._database, row, turn.digest, matches)
        judgement = _keeping_alarm(earlier, judgement)
        judgements.store(self._database, self._judge.identity, row, turn.digest, judgement)


def _keeping_alarm(earlier: Judgement | None, new: Judgement) -> Judgement:
    """A second reading of a turn does not take back a risk flag that the first one raised."""
    if not earlier or (earlier.risk or 0) < FIRM_YES:
        return new
    reasons: dict[Flag, str] = {
        flag: why for flag, why in new.reasons.items() if flag is not Flag.RISK
    }
    reasons |= {flag: why for flag, why in earlier.reasons.items() if flag is Flag.RISK}
    return replace(new, risk=earlier.risk, risk_kinds=earlier.risk_kinds, reasons=reasons)


def _detectors_questions(database: Database, judge: JudgeStatus) -> Sequence[detectors.Question]:
    return detectors.questions(database) if judge.trusted else []


def _waiting(database: Database, judge: JudgeStatus, budget: Budget) -> dict[PickReason, TurnRefs]:
    keys = [question.key for question in _detectors_questions(database, judge)]
    picks = [PickReason.REVIEWED] if budget.unattended and not judge.trusted else list(PickReason)
    return {
        pick: judgements.waiting(database, judge.judge, pick, keys, budget.most_turns)
        for pick in picks
    }


def in_turn(waiting: Mapping[PickReason, TurnRefs]) -> Iterator[tuple[PickReason, TurnRef]]:
    """Each waiting turn once: the risk flags, and then the other picks in rotation."""
    seen: set[TurnRef] = set()

    def unseen(pick: PickReason) -> Iterator[tuple[PickReason, TurnRef]]:
        for place in waiting.get(pick, TurnRefs()):
            if place not in seen:
                seen.add(place)
                yield pick, place

    yield from unseen(PickReason.RISK)
    queues = {pick: unseen(pick) for pick in _ROUND}
    while picked := [each for pick in _ROUND if (each := next(queues[pick], None))]:
        yield from picked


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
    ) -> Judged:
        """Have the judge read a scanned workspace's turns, locally or on a cluster."""
        job = job or JobContext()
        codebook.load(database)  # its tags are the judge's further questions
        with (
            database.sole_job(job.stop) as may_run,
            database.changes.batch(),
            ExitStack() as cleanup,
            suppress(StoppedError),
        ):
            if may_run:
                cleanup.callback(escalations.apply_rules, database)  # a judge can raise flags
                cleanup.callback(apply_detectors, database)  # first, since rules can name them
                job.report(Progress("Loading the judge", 0))
                judge = cluster or LocalJudge(cleanup.enter_context(self._opened(job)))
                self._record_sending(database)
                return _Pass(database, judge, budget, job).run()
        return Judged()

    def has_work(self, database: Database) -> bool:
        """Whether a pass after a scan would read anything. This is known without loading it."""
        judge = judgements.current(database)
        if (
            not judge
            or is_server(self.model)
            or judge.name != Path(models.resolve(self.model)).stem
        ):
            return True
        return any(_waiting(database, judge, Budget(turns=1, unattended=True)).values())

    def check(self, job: JobContext) -> Check:
        with self._opened(job) as judge:
            return check(judge, job)

    def explain(
        self, database: Database, conversation: Conversation, turn: int, job: JobContext
    ) -> Explanation:
        case = Case.of(conversation.turns, turn)
        with self._opened(job) as judge:
            self._record_sending(database, conversation=conversation.key)
            return judge.explain(case)

    def draft(
        self, database: Database, conversation: Conversation, turn: int, job: JobContext
    ) -> str:
        case = Case.of(conversation.turns, turn)
        with self._opened(job) as judge:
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

    def _opened(self, job: JobContext) -> AbstractContextManager[Judge]:
        return open_judge(models.resolve(self.model), questions=self.questions, job=job)


def copy_questions(path: Path) -> Path:
    """Put the built-in questions in a file to edit, unless it is there already."""
    if not path.exists():
        write_whole(path, QUESTIONS.read_bytes())
    return path


def outcome(judged: Judged) -> list[str]:
    """Return lines that say what the judge read, followed by any warnings."""
    if not (judge := judged.judge):
        return ["Stopped before the judge had read anything."]
    lines = [
        f"The judge read {counted(judged.done - len(judged.failed), 'turn')} on {judged.device}.",
        f"{judge.because} {_effect(judge)}",
    ]
    if judged.windowed:
        lines.append(
            f"It saw only part of a long conversation in {counted(judged.windowed, 'turn')}."
        )
    return lines + [f"It failed on {where}." for where in judged.failed]


def _effect(judge: JudgeStatus) -> str:
    if not judge.trusted:
        return "The queue is left as it was."
    cleared = [flag for flag, weight in judge.weights.items() if weight.strong]
    if names := " and ".join(flag for flag in cleared if flag is not Flag.RISK):
        return f"Its scores reorder the queue, and it may clear {names} flags."
    return "Its scores reorder the queue, but it clears no flag."
