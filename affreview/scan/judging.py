"""A judge's pass over a scanned workspace: the most promising turns first, within a budget."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from threading import Event

from affreview.errors import ModelError
from affreview.models.judge import Answers, Case, Judge, TagQuestion, check
from affreview.records import Place
from affreview.scan.runner import scan
from affreview.scan.second_opinion import weigh
from affreview.workspace import conversations, judgements, scores, tags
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


def judge_turns(
    database: Database,
    judge: Judge,
    budget: Budget,
    report: Callable[[JudgeProgress], object],
    stop: Event,
) -> JudgeProgress:
    def checking(done: int, total: int) -> None:
        report(JudgeProgress(judge.device, done=done, total=total))

    standing = judgements.earlier(database, judge.identity)
    if standing is None:
        if (result := check(judge, checking, stop)) is None:
            return JudgeProgress(judge.device)
        standing = Standing(judge.identity, judge.name, result.passed, result.sentence, False, "")
    standing = weigh(standing, judgements.beside_verdicts(database, judge.identity))
    judgements.appoint(database, standing)
    scan(database, stop=stop)  # takes out any other judge's say before this one's turns are chosen

    waiting = {pick: judgements.waiting(database, judge.identity, pick) for pick in Pick}
    total = min(len(waiting[Pick.RANDOM]), budget.turns or len(waiting[Pick.RANDOM]))
    progress = JudgeProgress(judge.device, standing, total=total)
    questions = [TagQuestion(t.id, t.name, t.test) for t in tags.latest(database)[1] if _askable(t)]
    started = rescored = time.monotonic()
    allowed = 60 * budget.minutes if budget.minutes else float("inf")
    streak = 0
    for pick, place in in_turn(waiting):
        if stop.is_set() or progress.done == total or time.monotonic() - started >= allowed:
            break
        where, judgement = _judge_one(database, judge, place, pick, questions)
        streak = streak + 1 if judgement.failed else 0
        if streak == _FAILURES_IN_A_ROW:
            raise ModelError(
                f"The judge failed on {streak} turns in a row, the last being {where}, so it was "
                "stopped. What it had read is saved."
            )
        done, spent = progress.done + 1, time.monotonic() - started
        progress = replace(
            progress,
            device=judge.device,
            done=done,
            windowed=progress.windowed + judgement.windowed,
            failed=progress.failed + (where,) * judgement.failed,
            seconds_left=max(0, min(spent / done * (total - done), allowed - spent)),
        )
        if standing.trusted and time.monotonic() - rescored > _SECONDS_BETWEEN_RESCORES:
            scan(database, stop=stop)
            rescored = time.monotonic()
        report(progress)
    if progress.done:
        scan(database)
    return replace(progress, standing=judgements.current(database))


def in_turn(waiting: Mapping[Pick, Places]) -> Iterator[tuple[Pick, Place]]:
    """Each waiting turn once, drawn from the picks in rotation."""
    seen: set[Place] = set()
    queues = {pick: (p for p in places if p not in seen) for pick, places in waiting.items()}
    while len(seen) < len(waiting[Pick.RANDOM]):  # which holds them all
        for pick in _ROUND:
            if place := next(queues[pick], None):
                seen.add(place)
                yield pick, place


def _askable(tag: tags.Tag) -> bool:
    return bool(tag.test) and not tag.retired and not tag.merged_into and tag.id != tags.OTHER


def _judge_one(
    database: Database, judge: Judge, place: Place, pick: Pick, questions: list[TagQuestion]
) -> tuple[str, Judgement]:
    [conversation] = conversations.load(database, [place.conversation])
    turn = conversation.turn(place.turn)
    assert turn  # imports wait for this job, so turns keep their numbers
    read = judge.read(Case.of(conversation.turns, turn.number), questions)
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
    judgements.store(database, judge.identity, conversation.row, turn.digest, judgement)
    return f"turn {turn.number} of {conversation.label}", judgement
