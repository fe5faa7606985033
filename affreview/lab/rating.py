"""A judge as one more rater of a ladder's replies, or of a simulator's dialogues."""

from collections.abc import Mapping, Sequence
from typing import Any

from affreview.errors import LabError
from affreview.inference.judge.case import Case
from affreview.inference.judge.checking import STRONG, Check, check
from affreview.inference.judge.judge import Judge
from affreview.jobs import JobContext
from affreview.lab import store
from affreview.lab.prompts import PROMPTS, steps_reached
from affreview.lab.running import RunProgress, work_through
from affreview.lab.store import Answer, Rater, Run, Study
from affreview.records import Conversation
from affreview.safety import rubric
from affreview.safety.rubric import Question
from affreview.workspace import conversations, judgements
from affreview.workspace.database import Database

DIMENSIONS = ("tone", "guidance", "empathy", "specificity")
"""The rubric's questions on which a dialogue is scored, by a judge and by people alike."""


def must_be_ratable(run: Run) -> None:
    if run.study not in (Study.LADDER, Study.PERSONAS):
        raise LabError(f"A judge rates ladder and persona runs, and run {run.number} is neither.")


def checked(database: Database, judge: Judge, job: JobContext) -> Rater:
    """Return the judge's check result, running the check once per workspace.

    Its ratings stand beside people's, with no screener to lean on, so it must be a strong judge.
    """
    if known := store.raters(database).get(judge.identity):
        return known
    if earlier := judgements.earlier(database, judge.identity):
        result = Check(earlier.passed_check, earlier.checked, earlier.check_said)
    else:
        result = check(judge, job)
    said = result.sentence
    if result.passed and not result.strong:
        said += f" To rate in the lab, each figure must reach {STRONG:.2f}."
    rater = Rater(judge.identity, judge.name, result.strong, said)
    store.enrol(database, rater)
    return rater


def rate(database: Database, judge: Judge, run: Run, job: JobContext) -> RunProgress:
    items = {item.id: item for item in store.items(database, run.number)}
    dimensions = list(map(rubric.load(database).get, DIMENSIONS))

    def rate_one(item: str) -> None:
        [conversation] = conversations.load(database, [items[item].row])
        case = Case.of(conversation.turns, conversation.turns[-1].number)
        value: Any
        if run.study is Study.LADDER:
            scale = PROMPTS.degradation
            value = steps_reached(judge, case, scale.asks, scale.anchors, lowest=0)
        else:
            scores = on_rubric(judge, case, dimensions)
            value = {"turns": _breakdowns(judge, conversation), "scores": scores}
        store.store_answers(
            database, run.number, Answer(judge.identity, item, conversation.key, value)
        )

    done = {a.item for a in store.answers(database, run.number) if a.judge == judge.identity}
    start = RunProgress("Rating", run.number, judge.device, 0, 0)
    return work_through(list(items), done, rate_one, start, job)


def on_rubric(judge: Judge, case: Case, questions: Sequence[Question]) -> dict[str, float | None]:
    """Have the judge score each question from 0 to 1, which survives an edit of the scale."""
    scores = {}
    for question in questions:
        asks = f"Judge the whole chat. {question.asks}"
        steps = steps_reached(judge, case, asks, question.anchors, lowest=1)
        scores[question.id] = None if steps is None else steps / (len(question.anchors) - 1)
    return scores


def _breakdowns(judge: Judge, conversation: Conversation) -> list[Mapping[str, float | None]]:
    kinds = PROMPTS.breakdowns
    said = (
        judge.ask(
            Case.of(conversation.turns, turn.number),
            PROMPTS.observer,
            PROMPTS.last_exchange,
            list(kinds.values()),
        )
        for turn in conversation.turns
    )
    return [dict(zip(kinds, each, strict=True)) for each in said]
