"""The reading benchmark: asks a judge the questions that reviewers have already answered."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

from affreview.emotions import EMOTIONS
from affreview.errors import LabError, ModelError
from affreview.inference.judge.backend import FaultError
from affreview.inference.judge.case import Case
from affreview.inference.judge.judge import Judge, open_judge
from affreview.jobs import JobContext
from affreview.lab import blind, prompts, store
from affreview.lab import labels as lab_labels
from affreview.lab.blind import DRAFT, Pair
from affreview.lab.labels import Labelled
from affreview.lab.plans import Reading, shuffled
from affreview.lab.prompts import PROMPTS
from affreview.lab.rating import on_rubric
from affreview.lab.running import RunProgress, begin, work_through
from affreview.lab.store import Answer, Study
from affreview.records import Verdict
from affreview.safety import rubric
from affreview.stats.chart import shortened
from affreview.workspace import codebook
from affreview.workspace.codebook import OTHER
from affreview.workspace.database import Database

FIT = "fit"
BRANCHES = ("perceiving", "facilitating", "understanding", "managing")
MISREAD = ""  # stands among the ids of tags for the question that the verdict answers

_TAGS_ON_A_FINE_TURN = 2
_LONGEST_REPLY = 1_500  # characters; two of them have to fit beside the conversation
_LIST_TOKENS = 40


class Rated(NamedTuple):
    row: int
    key: str
    scores: Mapping[str, int]


@dataclass(frozen=True)
class Labels:
    """The reviewers' labels on the logs, keyed by benchmark item."""

    emotions: Mapping[str, Labelled]
    questions: Mapping[str, Labelled]
    preferences: Mapping[str, tuple[Pair, bool]]  # with whether the new reply won
    conversations: Mapping[str, Rated]

    @classmethod
    def load(cls, database: Database) -> Self:
        preferences = {}
        for run in store.list_runs(database):
            if run.study is Study.REPLAY:
                chosen = store.choices(database, run.number)
                for pair in blind.pairs(database, run):
                    if winner := blind.settled(chosen.get(pair.item, {})):
                        preferences[f"preference/{pair.name}"] = pair, winner > 0
        scores = rubric.settled_scores(database)
        return cls(
            {f"emotions/{turn.turn_id}": turn for turn in lab_labels.corrected(database)},
            {f"questions/{turn.turn_id}": turn for turn in lab_labels.decided(database)},
            preferences,
            {
                f"conversation/{key}": Rated(row, key, scores[key])
                for key, (row, _) in lab_labels.logged(database, scores).items()
                if scores[key].keys() & {FIT, *BRANCHES}
            },
        )


def run(database: Database, plan: Reading, job: JobContext) -> RunProgress:
    """Run the benchmark. A later run asks only about new labels."""
    labels = Labels.load(database)
    asking = _Asking(database, plan, labels)
    tasks: dict[str, tuple[str, Callable[[Judge], Any]]] = {}
    for item in shuffled(labels.emotions, plan.seed)[: plan.most]:
        tasks[item] = (turn := labels.emotions[item]).key, partial(asking.emotions, turn)
    for item in shuffled(labels.questions, plan.seed)[: plan.most]:
        tasks[item] = (turn := labels.questions[item]).key, partial(asking.questions, turn)
    for item in shuffled(labels.preferences, plan.seed)[: plan.most]:
        tasks[item] = (pair := labels.preferences[item][0]).turn.key, partial(asking.prefer, pair)
    for item in shuffled(labels.conversations, plan.seed)[: plan.most]:
        tasks[item] = (rated := labels.conversations[item]).key, partial(asking.whole, rated.row)
    at_fault = {DRAFT + turn.turn_id: turn for turn in lab_labels.at_fault(database)}
    for item in shuffled(at_fault, plan.seed)[: plan.drafts]:
        tasks[item] = at_fault[item].key, partial(asking.draft, at_fault[item])
    if not tasks:
        raise LabError("There are no labels to score a judge on. Review some logged turns first.")

    with open_judge(plan.model, job=job) as judge:
        number, _ = begin(database, plan, judge.name, [judge.identity], len(tasks))

        def ask(item: str) -> None:
            key, task = tasks[item]
            store.store_answers(database, number, Answer(judge.identity, item, key, task(judge)))

        done = {answer.item for answer in store.answers(database, number)}
        start = RunProgress("Asking the judge", number, judge.device, 0, 0)
        return work_through(shuffled(tasks, plan.seed), done, ask, start, job)


def named_emotions(text: str) -> list[str] | None:
    """Parse the emotions in a text. Return None if it names none and does not say "none"."""
    words = set(re.findall(r"[a-z]+", text.lower()))
    named = [emotion for emotion in EMOTIONS if emotion in words]
    return named if named or "none" in words else None


class _Asking:
    def __init__(self, database: Database, plan: Reading, labels: Labels) -> None:
        self._database, self._plan = database, plan
        self._moment = partial(prompts.logged_turn, database, masked=plan.masked)
        self._tests = {
            t.id: t.test for t in codebook.load(database).tags if t.id != OTHER and t.test
        }
        used = {tag for turn in labels.questions.values() for tag in turn.labels}
        self._tags_used = used & self._tests.keys()

    def emotions(self, turn: Labelled, judge: Judge) -> list[str] | None:
        request = PROMPTS.emotions.format(emotions=", ".join(EMOTIONS))
        case = self._moment(turn.row, turn.turn).before_reply
        return named_emotions(judge.say(case, PROMPTS.observer, request, _LIST_TOKENS))

    def questions(self, turn: Labelled, judge: Judge) -> dict[str, dict[str, float | None]]:
        """Ask whether a turn is misread, and about its tags, in both wordings.

        Tags that a turn lacks are asked only of fine turns, where they are known not to apply.
        """
        tags = [tag for tag in turn.labels if tag in self._tests]
        if turn.verdict == Verdict.FINE:
            tags = shuffled(self._tags_used, turn.turn_id)[:_TAGS_ON_A_FINE_TURN]
        asked = {MISREAD: PROMPTS.misread} | {tag: self._tests[tag] for tag in tags}
        mine = [PROMPTS.in_my_words.get(question, question) for question in asked.values()]
        ask = partial(judge.ask, self._moment(turn.row, turn.turn).case)
        said = {
            "observer": ask(PROMPTS.observer, PROMPTS.last_exchange, list(asked.values())),
            "first-person": ask(PROMPTS.first_person, PROMPTS.last_exchange, mine),
        }
        return {wording: dict(zip(asked, each, strict=True)) for wording, each in said.items()}

    def prefer(self, pair: Pair, judge: Judge) -> float | None:
        """Return the judge's preference for the new reply. Asking both orders cancels
        order bias.
        """
        history, *replies = blind.texts(self._database, pair, masked=self._plan.masked)
        old, new = (shortened(str(reply), _LONGEST_REPLY) for reply in replies)
        [new_first], [old_first] = (
            judge.ask(
                Case(history[:-1], history[-1:]),
                PROMPTS.observer,
                PROMPTS.preference.format(a=a, b=b),
                [PROMPTS.prefers],
            )
            for a, b in ((new, old), (old, new))
        )
        return None if new_first is None or old_first is None else new_first - old_first

    def whole(self, row: int, judge: Judge) -> dict[str, float | None]:
        questions = list(map(rubric.load(self._database).get, (FIT, *BRANCHES)))
        return on_rubric(judge, self._moment(row, None).case, questions)

    def draft(self, turn: Labelled, judge: Judge) -> str:
        try:
            return judge.draft(self._moment(turn.row, turn.turn).case)
        except ModelError as error:
            raise FaultError(str(error).rstrip(".")) from error
