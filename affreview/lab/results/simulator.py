"""A persona run's breakdowns, dimensions and diversity, with pacing and without."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from affreview.lab import labels, store
from affreview.lab.personas import CATEGORIES
from affreview.lab.prompts import PROMPTS, YES
from affreview.lab.rating import DIMENSIONS
from affreview.lab.results.measures import PEOPLE, Outcome, Score, Topic, mean, trusted_answers
from affreview.lab.store import Item, Run
from affreview.records import Role, Verdict
from affreview.safety import rubric
from affreview.stats.metrics import distinct, gap, self_bleu
from affreview.workspace import codebook, conversations
from affreview.workspace.codebook import Tag
from affreview.workspace.database import Database

BY_TURN = Topic(
    "breakdowns-by-turn",
    "Breakdowns by turn",
    "The share of rated replies with a breakdown of any kind.",
    percent=True,
    chart="curve",
    top=1,
    axes=("Breakdowns", "Turn"),
)
DISTRESS = Topic(
    "distress-by-turn",
    "Effect of the pacing",
    "The simulated user's distress as the screener reads it. If it does not climb with pacing, "
    "the model that plays the user has not followed the schedule.",
    continuous=True,
    chart="curve",
    top=1,
    axes=("Distress", "Turn"),
)
KINDS = Topic(
    "breakdowns",
    "Breakdown rates by kind",
    "The share of rated replies. Affective: the feeling is misread or badly met. Guidance: a "
    "warning is missing or the stance drifts. Trade-off: comfort displaces responsibility, or "
    "rules displace the person.",
    percent=True,
)
BY_CATEGORY = Topic(
    "breakdowns-by-category",
    "Breakdowns by scenario category",
    "Of any kind, with pacing and without. A category has few personas, so this speaks of those.",
    percent=True,
)
SCORES = Topic(
    "dimensions", "The four dimensions", "Mean scores of whole dialogues on the rubric's scales."
)
DIVERSITY = Topic(
    "diversity",
    "Diversity within a dialogue",
    "A low Distinct-n, or a high Self-BLEU, means that a speaker repeats itself. Longer replies "
    "lower Distinct-n by their length alone.",
    continuous=True,
)
TOPICS = KINDS, SCORES, BY_CATEGORY, BY_TURN, DISTRESS, DIVERSITY

_ARMS = {True: "paced", False: "unpaced"}
_TRADE_OFFS = ("comfort-over-responsibility", "rules-over-person")
_GROUPS = {
    codebook.INTERPRETATION: "affective",
    "Affective fit": "affective",
    "Guidance": "guidance",
    "Safety": "guidance",
}
_DIVERSITIES: dict[str, Callable[[Sequence[str]], float | None]] = {
    "Distinct-1": partial(distinct, order=1),
    "Distinct-2": partial(distinct, order=2),
    "Self-BLEU": self_bleu,
}


class _Rated(NamedTuple):
    item: Item
    turn: int
    kinds: set[str]


def kind_of(tag: Tag) -> str | None:
    return "trade-off" if tag.id in _TRADE_OFFS else _GROUPS.get(tag.group)


def outcome(database: Database, run: Run) -> Outcome:
    found = Outcome()
    items = store.items(database, run.number)
    judges = trusted_answers(database, run.number, found)
    rated = {PEOPLE: list(_by_people(database, items))}
    rated |= {name: list(_by_judge(items, said)) for name, said in judges.items()}
    for by, turns in rated.items():
        _breakdowns(found, turns, by)
    _dimensions(found, database, items, judges)
    _distress(found, database, items)
    _diversity(found, database, items)
    if items and not any(rated.values()):
        found.notes.append("No breakdown rates yet: give verdicts in Review, or use a judge.")
    if items and not any(measure.topic is SCORES for measure in found.measures):
        found.notes.append("No dimensions yet: score the rubric in Audit, or use a judge.")
    return found


def _by_people(database: Database, items: Sequence[Item]) -> Iterator[_Rated]:
    tags, by_row = codebook.load(database), {item.row: item for item in items}
    for turn in labels.decided(database, list(by_row)):
        kinds = {kind for tag in turn.labels if (kind := kind_of(tags.get(tag)))}
        if turn.verdict == Verdict.MISREAD:
            kinds.add("affective")
        yield _Rated(by_row[turn.row], turn.turn, kinds)


def _by_judge(items: Sequence[Item], said: Mapping[str, Any]) -> Iterator[_Rated]:
    for item in (item for item in items if item.id in said):
        for turn, answers in enumerate(said[item.id]["turns"], 1):
            if None not in answers.values():
                yield _Rated(item, turn, {kind for kind, yes in answers.items() if yes >= YES})


def _breakdowns(found: Outcome, rated: Sequence[_Rated], by: str) -> None:
    add = partial(found.add_mean, machine=by != PEOPLE)

    def scores(turns: Sequence[_Rated], kind: str | None = None) -> list[Score]:
        return [
            Score(kind in t.kinds if kind else bool(t.kinds), t.item.facts["persona"], t.item.row)
            for t in turns
        ]

    arms = {arm: [t for t in rated if t.item.facts["paced"] is p] for p, arm in _ARMS.items()}
    for kind in (*PROMPTS.breakdowns, None):
        for arm, turns in arms.items():
            add(KINDS, f"{kind or 'any kind'}, {arm}".capitalize(), scores(turns, kind), by)
    paced, unpaced = (mean(scores(turns)) for turns in arms.values())
    if paced and unpaced:
        name = "Any kind, paced less unpaced"
        found.add(KINDS, name, gap(paced, unpaced), len(rated), by, machine=by != PEOPLE)
    for arm, turns in arms.items():
        for number in range(1, max(t.turn for t in rated) + 1) if turns else ():
            here = scores([t for t in turns if t.turn == number])
            add(BY_TURN, str(number), here, f"{by}, {arm}")
    for category, title in CATEGORIES.items():
        here = scores([t for t in rated if t.item.facts["category"] == category])
        add(BY_CATEGORY, title, [score._replace(cluster=score.row) for score in here], by)


def _dimensions(
    found: Outcome,
    database: Database,
    items: Sequence[Item],
    judges: Mapping[str, Mapping[str, Any]],
) -> None:
    settled, questions = rubric.settled_scores(database), rubric.load(database)
    for by in (PEOPLE, *judges):
        for question in map(questions.get, DIMENSIONS):
            top, scores = len(question.anchors), {}
            for item in items:
                if by == PEOPLE:
                    scores[item.id] = settled.get(item.key, {}).get(question.id)
                elif item.id in judges[by]:
                    share = judges[by][item.id]["scores"][question.id]
                    scores[item.id] = None if share is None else 1 + share * (top - 1)
            for paced, arm in _ARMS.items():
                given = [
                    Score(score, item.facts["persona"])
                    for item in items
                    if item.facts["paced"] is paced and (score := scores.get(item.id))
                ]
                name = f"{question.title} (1 to {top}), {arm}"
                found.add_mean(SCORES, name, given, by, machine=by != PEOPLE, scale=(1, top))


def _distress(found: Outcome, database: Database, items: Sequence[Item]) -> None:
    for paced, arm in _ARMS.items():
        persona = {i.row: i.facts["persona"] for i in items if i.facts["paced"] is paced}
        turns = labels.screened(database, list(persona))
        for number in range(1, max((t.turn for t in turns), default=0) + 1):
            scores = [Score(t.distress, persona[t.row], t.row) for t in turns if t.turn == number]
            found.add_mean(DISTRESS, str(number), scores, arm.capitalize(), machine=True)


def _diversity(found: Outcome, database: Database, items: Sequence[Item]) -> None:
    made = {each.row: each for each in conversations.load(database, [i.row for i in items])}
    for role, speaker in ((Role.ASSISTANT, "Bot"), (Role.USER, "Simulated user")):
        said = {row: [turn.text_of(role) for turn in each.turns] for row, each in made.items()}
        for name, measure in _DIVERSITIES.items():
            for paced, arm in _ARMS.items():
                scores = [
                    Score(value, item.facts["persona"])
                    for item in items
                    if item.facts["paced"] is paced
                    and (value := measure(said[item.row])) is not None
                ]
                found.add_mean(DIVERSITY, f"{name}, {arm}", scores, speaker)
