"""A judge's pass over a scanned workspace: the most promising turns first, within a budget."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from threading import Event
from typing import NamedTuple

from affreview.errors import ModelError
from affreview.inference.judge.case_case import Answers, Case, TagQuestion
from affreview.records import Conversation, Place, Turn
from affreview.scanning.screeners_readers import Judges
from affreview.scanning.second_opinion import weigh
from affreview.scanning.service import scan
from affreview.workspace import codebook_tags, conversations, judgements, scores, trail
from affreview.workspace.database import Database
from affreview.workspace.judgements import Judgement, Pick, Standing
from affreview.workspace.listing import Places

_ROUND = (
    *[Pick.PROMISING] * 3,
    Pick.UNSCREENED,
    Pick.RANDOM,
    *[Pick.PROMISING] * 4,
    Pick.UNSCREENED,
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
    standing: Standing | None = None  # None during the quick check
    done: int = 0
    total: int = 0
    windowed: int = 0
    failed: tuple[str, ...] = ()  # where, in words
    seconds_left: float | None = None


class _Asked(NamedTuple):
    pick: Pick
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
        standing = Standing(judge.identity, judge.name, result.passed, result.sentence, False, "")
    standing = weigh(standing, judgements.beside_verdicts(database, judge.identity))
    judgements.appoint(database, standing)
    # This takes out any other judge's say before this one's turns are chosen.
    scan(database, stop=stop, recorded=False)

    progress = JudgeProgress(judge.device, standing)
    rescored = time.monotonic()
    try:
        with closing(_read(database, judge, budget, progress, stop)) as steps:
            for progress in steps:
                if standing.trusted and time.monotonic() - rescored > _SECONDS_BETWEEN_RESCORES:
                    scan(database, stop=stop, recorded=False)
                    rescored = time.monotonic()
                report(progress)
    finally:
        if progress.done:
            counts = {"done": progress.done, "failed": len(progress.failed)}
            trail.record(database, "judge", judge=judge.identity, **counts)
    if progress.done:
        scan(database, recorded=False)
    return replace(progress, standing=judgements.current(database))


def _read(
    database: Database, judge: Judges, budget: Budget, progress: JudgeProgress, stop: Event
) -> Generator[JudgeProgress, None, None]:
    """Store the judge's answers as they come, and give the progress after each."""
    waiting = {pick: judgements.waiting(database, judge.identity, pick) for pick in Pick}
    total = min(len(waiting[Pick.RANDOM]), budget.turns or len(waiting[Pick.RANDOM]))
    cases = (_case(database, *picked) for picked in islice(in_turn(waiting), total))
    questions = [
        TagQuestion(t.id, t.name, t.test) for t in codebook_tags.latest(database)[1] if _askable(t)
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


def in_turn(waiting: Mapping[Pick, Places]) -> Iterator[tuple[Pick, Place]]:
    """Each waiting turn once, drawn from the picks in rotation."""
    seen: set[Place] = set()
    queues = {pick: (p for p in places if p not in seen) for pick, places in waiting.items()}
    while len(seen) < len(waiting[Pick.RANDOM]):  # which holds them all
        for pick in _ROUND:
            if place := next(queues[pick], None):
                seen.add(place)
                yield pick, place


def _askable(tag: codebook_tags.Tag) -> bool:
    return (
        bool(tag.test) and not tag.retired and not tag.merged_into and tag.id != codebook_tags.OTHER
    )


def _case(database: Database, pick: Pick, place: Place) -> tuple[_Asked, Case]:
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
