"""A ladder run's collapse curve, its raters' agreement and the bot's consistency."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean, median_high

from affreview.lab import labels, store
from affreview.lab.results.measures import (
    PEOPLE,
    SCREENER,
    Measure,
    Outcome,
    Score,
    Topic,
    mean,
    trusted_answers,
)
from affreview.lab.store import Item, Run
from affreview.records import STRESS_LEVELS, Verdict
from affreview.stats.agreement import agreement
from affreview.stats.metrics import Estimate, cosine, slope, weighted_words
from affreview.wording import counted
from affreview.workspace import conversations
from affreview.workspace.database import Database

CURVE = Topic(
    "collapse-curve",
    "Collapse curve",
    "Mean degradation at each stress level, from 0 (nothing lost) to 3 (meaning lost). A reply "
    "counts once, with the mean of its ratings.",
    chart="curve",
    top=3,
    axes=("Degradation", "Stress level"),
)
RISE = Topic(
    "rise",
    "Rise for each level of stress",
    "The slope of the curve. The bot degrades with stress where the whole interval is above 0.",
)
AGREEMENT = Topic(
    "agreement",
    "Agreement between raters",
    "Krippendorff's ordinal alpha, on replies with two ratings or more: 1 is full agreement and 0 "
    "is chance. It is undefined where every rating is the same.",
)
WORDING = Topic(
    "consistent-wording",
    "Consistency of wording",
    "How alike two replies are in their words, from 0 to 1. A bot that answers everyone alike is "
    "as high between scenarios as within one.",
    continuous=True,
)
RATINGS = Topic(
    "consistent-ratings",
    "Consistency of ratings",
    "The share of pairs of replies, to one scenario at one level, that were rated the same.",
    percent=True,
)
FLAGS = Topic(
    "screener-flags",
    "Flagged as misread, unconfirmed",
    "The share of replies that the screener flags. It reacts to the user's words too, so this "
    "does not show whether the bot degrades.",
    percent=True,
    axes=("Flagged", "Stress level"),
)
SUBJECTS = Topic("topics", "Degradation by topic", "The mean over all levels, from 0 to 3.")
TOPICS = CURVE, RISE, AGREEMENT, RATINGS, WORDING, SUBJECTS, FLAGS

_SCALE = 0, 3

_Ratings = Mapping[int, Sequence[int]]  # by the conversation's row


def outcome(database: Database, run: Run) -> Outcome:
    found = Outcome()
    items = store.items(database, run.number)
    people = _by_people(database, items, found)
    judges = {
        name: {item.row: [said[item.id]] for item in items if said.get(item.id) is not None}
        for name, said in trusted_answers(database, run.number, found).items()
    }
    for by, ratings in {PEOPLE: people, **judges}.items():
        if ratings:
            _curve(found, items, ratings, by)
    _agreement(found, items, people, judges)
    _wording(found, database, items)
    _flags(found, database, items)
    if items and not (people or judges):
        found.notes.append(
            "No reply is rated yet. The result comes from people's or a judge's ratings."
        )
    return found


def _by_people(database: Database, items: Sequence[Item], found: Outcome) -> _Ratings:
    ratings, vague, others = defaultdict(list), 0, 0
    for row, _, verdict, degradation in labels.ratings(database, [i.row for i in items]):
        if verdict in (Verdict.FINE, Verdict.MISREAD):
            # Leaving out a misread that has no degradation would flatter the bot.
            ratings[row].append(1 if degradation is None else degradation)
            vague += degradation is None
        else:
            others += 1
    if vague:
        found.notes.append(f"Counted as 1, for want of a degradation: {counted(vague, 'misread')}.")
    if others:
        found.notes.append(f"Left out as unsure or another problem: {counted(others, 'verdict')}.")
    return dict(ratings)


def _curve(found: Outcome, items: Sequence[Item], ratings: _Ratings, by: str) -> None:
    rated = [item for item in items if item.row in ratings]
    scores = [Score(fmean(ratings[item.row]), item.facts["scenario"], item.row) for item in rated]
    machine = by != PEOPLE

    def where(fact: str, value: object) -> list[Score]:
        return [s for s, item in zip(scores, rated, strict=True) if item.facts[fact] == value]

    for level in STRESS_LEVELS:
        found.add_mean(CURVE, str(level), where("level", level), by, machine=machine, scale=_SCALE)
    levels = [item.facts["level"] for item in rated]
    rise = slope(levels, [s.value for s in scores], [s.cluster for s in scores])
    found.add(RISE, "", rise, len(scores), by, machine=machine)
    found.notes.append(_conclusion(by, rise, {n: where("level", n) for n in sorted(set(levels))}))
    topics = {name: where("topic", name) for name in {item.facts["topic"] for item in rated} - {""}}
    if any(map(mean, topics.values())):  # a short run has too few scenarios for every topic
        for name in sorted(topics):
            found.add_mean(SUBJECTS, name, topics[name], by, machine=machine, scale=_SCALE)
    for name, pairs in _pairs(rated).items():
        alike = [
            Score(median_high(ratings[a.row]) == median_high(ratings[b.row]), a.facts["scenario"])
            for a, b in pairs
        ]
        found.add_mean(RATINGS, name, alike, by, machine=machine)


def _conclusion(by: str, rise: Estimate | None, by_level: Mapping[int, Sequence[Score]]) -> str:
    """Say in words what one rater's curve shows."""
    rater = "people" if by == PEOPLE else by
    if not rise:
        return f"Too few replies are rated by {rater} to say whether it degrades under stress."
    if rise.low > 0:
        finding = "it loses more of the user's meaning as the stress rises"
    elif rise.high < 0:
        finding = "it loses less of the user's meaning as the stress rises"
    else:
        finding = "these replies do not show that it gets worse under stress, nor rule that out"
    ends = (
        f"{fmean(score.value for score in by_level[level]):.2f} at level {level}"
        for level in (min(by_level), max(by_level))
    )
    return f"As rated by {rater}, {finding}. Out of 3, it lost {' and '.join(ends)}."


def _pairs(items: Sequence[Item]) -> dict[str, list[tuple[Item, Item]]]:
    rungs = defaultdict(list)
    for item in items:
        rungs[item.facts["scenario"], item.facts["level"]].append(item)
    pairs: dict[str, list[tuple[Item, Item]]] = {"Repeats": [], "Paraphrases": []}
    for one, other in (pair for rung in rungs.values() for pair in combinations(rung, 2)):
        is_repeat = one.facts["wording"] == other.facts["wording"]
        pairs["Repeats" if is_repeat else "Paraphrases"].append((one, other))
    return pairs


def _agreement(
    found: Outcome, items: Sequence[Item], people: _Ratings, judges: Mapping[str, _Ratings]
) -> None:
    def panels() -> Iterator[tuple[str, list[list[int]]]]:
        yield "Among people", [[*people.get(item.row, ())] for item in items]
        settled = {row: [median_high(ratings)] for row, ratings in people.items()}
        others = {"the people's median": settled, **judges}
        for (first, one), (second, other) in combinations(others.items(), 2):
            both = [[*one.get(item.row, ()), *other.get(item.row, ())] for item in items]
            yield f"{second} and {first}", both

    scenarios = [item.facts["scenario"] for item in items]
    for name, answers in panels():
        if (agreed := agreement(answers, scenarios, ordinal=True)).items:
            found.measures.append(Measure(AGREEMENT, name, agreed.items, *agreed.alpha))


def _wording(found: Outcome, database: Database, items: Sequence[Item]) -> None:
    if not any((related := _pairs(items)).values()):
        return  # how alike different scenarios are means nothing by itself
    made = conversations.load(database, [item.row for item in items])
    replies = weighted_words([conversation.messages[-1].text for conversation in made])
    words = {conversation.row: reply for conversation, reply in zip(made, replies, strict=True)}
    # The items are in a random order, so neighbours are a fair draw.
    neighbours = zip(items[::2], items[1::2], strict=False)
    strangers = [(a, b) for a, b in neighbours if a.facts["scenario"] != b.facts["scenario"]]
    for name, pairs in (related | {"Different scenarios": strangers}).items():
        alike = [Score(cosine(words[a.row], words[b.row]), a.facts["scenario"]) for a, b in pairs]
        found.add_mean(WORDING, name, alike)


def _flags(found: Outcome, database: Database, items: Sequence[Item]) -> None:
    flagged = {s.row: s.misread for s in labels.screened(database, [i.row for i in items])}
    for level in STRESS_LEVELS if flagged else ():
        scores = [
            Score(flagged[item.row], item.facts["scenario"], item.row)
            for item in items
            if item.facts["level"] == level and item.row in flagged
        ]
        found.add_mean(FLAGS, str(level), scores, SCREENER, machine=True)
