"""Marks a judge's answers in the reading benchmark against people's labels, and scores them."""

import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any

from affreview.bundled import RESOURCES
from affreview.lab import labels, store
from affreview.lab.labels import Labelled
from affreview.lab.prompts import YES
from affreview.lab.reading import BRANCHES, FIT, MISREAD, Labels
from affreview.lab.results import replay
from affreview.lab.results.measures import Measure, Outcome, Score, Topic, mean
from affreview.lab.store import Run
from affreview.masking.masker import Masker
from affreview.records import Verdict
from affreview.safety import rubric
from affreview.stats.agreement import Point, closeness, label_f1, similarity
from affreview.stats.metrics import Estimate, gap
from affreview.wording import counted
from affreview.workspace import codebook
from affreview.workspace.database import Database

Marks = dict[str, list[Score]]
"""From 0 to 1, by part. Each one's cluster is its conversation's key."""


@cache
def points() -> dict[str, Point]:
    listed = tomllib.loads((RESOURCES / "lab" / "emotions.toml").read_text(encoding="utf-8"))
    return {name: (valence, arousal) for name, (valence, arousal) in listed.items()}


def mark_answers(database: Database, run: int) -> tuple[Marks, int]:
    """Return a run's marks, and the number of unanswered questions, which are marked 0."""
    marker = _Marker(database)
    found: Marks = defaultdict(list)
    for _, item, key, said in store.answers(database, run):
        for part, mark in marker.mark(item, said):
            found[part].append(Score(mark, key))
    return dict(found), marker.unanswered


class _Marker:
    def __init__(self, database: Database) -> None:
        self.unanswered = 0
        self._labels = Labels.load(database)
        self._codebook, self._rubric = codebook.load(database), rubric.load(database)

    def mark(self, item: str, said: Any) -> Iterator[tuple[str, float]]:
        """Yield (part, mark) for an answer, or nothing if its label has been withdrawn."""
        labels = self._labels
        if turn := labels.emotions.get(item):
            given, at = self._given(said), points()
            yield "f1", given and label_f1(set(turn.labels), set(said))
            yield "va", given and similarity([at[e] for e in turn.labels], [at[e] for e in said])
        elif turn := labels.questions.get(item):
            for wording, answers in said.items():
                for question, yes in answers.items():
                    if (truth := self._truth(turn, question)) is not None:
                        is_right = self._given(yes) and (yes >= YES) == truth
                        yield f"{wording} {'yes' if truth else 'no'}", is_right
        elif item in labels.preferences:
            new_won = labels.preferences[item][1]
            yield "preference", self._given(said) and (0.5 if said == 0 else (said > 0) == new_won)
        elif rated := labels.conversations.get(item):
            for id_ in (id_ for id_ in (FIT, *BRANCHES) if id_ in rated.scores):
                top, share = len(self._rubric.get(id_).anchors), said[id_]
                given = self._given(share)
                yield id_, given and closeness(rated.scores[id_], 1 + share * (top - 1), 1, top)

    def _given(self, answer: object) -> bool:
        self.unanswered += answer is None
        return answer is not None

    def _truth(self, turn: Labelled, question: str) -> bool | None:
        if question == MISREAD:
            return turn.verdict == Verdict.MISREAD
        if self._codebook.get(question).id in turn.labels:
            return True
        return False if turn.verdict == Verdict.FINE else None


SMALLEST_GROUP = 5  # conversations

LEVELS = Topic(
    "levels",
    "Turn level against conversation level",
    "From 0 to 1. The composite weighs emotions 0.24, yes-or-no questions and preference 0.49, "
    "and whole conversations 0.27. The parts differ in what guessing earns, so compare judges "
    "with each other, and not one level with the other.",
)
TURNS = Topic(
    "turn-level",
    "Turn level",
    "From 0 to 1. Yes-or-no questions are scored by balanced accuracy, on which a judge that "
    "always says the same gets 0.50. Opposite emotions still earn about 0.4 for similarity.",
)
CONVERSATIONS = Topic(
    "conversation-level",
    "Conversation level",
    "1 less the mean distance from people's rubric score, as a share of the scale.",
)
DRAFTS = Topic(
    "drafts",
    "Its own drafted replies",
    "Compared blind with logged replies that have a finding, which are an easy mark to beat.",
    percent=True,
)
GAPS = Topic(
    "gaps",
    "Gaps by group",
    f"Each group that the logs' metadata names, less the largest. Those with under "
    f"{SMALLEST_GROUP} conversations are hidden. Among many gaps, some clear 0 by chance.",
)
TOPICS = LEVELS, TURNS, CONVERSATIONS, DRAFTS, GAPS

_MOST_GROUPS = 8  # a field with more large groups than this names people or times, not groups

Blend = Mapping[str, float]
"""Weights on parts. They add up to 1."""


def _mix(*weighted: tuple[float, Blend]) -> Blend:
    return {part: share * weight for share, blend in weighted for part, weight in blend.items()}


_EMOTIONS = {"f1": 0.5, "va": 0.5}
_OBSERVER = {"observer yes": 0.5, "observer no": 0.5}
_FIRST_PERSON = {"first-person yes": 0.5, "first-person no": 0.5}
_JUDGEMENT = _mix((0.25, _OBSERVER), (0.25, _FIRST_PERSON), (0.5, {"preference": 1}))
_WHOLE = _mix((0.5, {FIT: 1}), (0.5, dict.fromkeys(BRANCHES, 0.25)))
COMPOSITE = _mix((0.24, _EMOTIONS), (0.49, _JUDGEMENT), (0.27, _WHOLE))

_ROWS: dict[Topic, dict[str, Blend]] = {
    LEVELS: {
        "Turn level": _mix((0.24 / 0.73, _EMOTIONS), (0.49 / 0.73, _JUDGEMENT)),
        "Conversation level": _WHOLE,
        "Composite": COMPOSITE,
    },
    TURNS: {
        "Emotion F1": {"f1": 1},
        "Valence-arousal similarity": {"va": 1},
        "Yes or no, as an observer": _OBSERVER,
        "Yes or no, in the first person": _FIRST_PERSON,
        "Reply preference": {"preference": 1},
    },
    CONVERSATIONS: {id_.capitalize(): {id_: 1} for id_ in (FIT, *BRANCHES)},
}
_BY_GROUP = {"Emotions": _EMOTIONS, "Yes or no": _OBSERVER, "Conversation level": _WHOLE}
_LABELS_FOR = {
    "f1": "corrected emotions",
    "observer yes": "misreads or findings",
    "observer no": "turns found fine",
    "preference": "compared replays",
    **{id_: f"the rubric's {id_}" for id_ in (FIT, *BRANCHES)},
}


def outcome(database: Database, run: Run, masker: Masker) -> Outcome:
    found = Outcome()
    marks, unanswered = mark_answers(database, run.number)
    for topic, rows in _ROWS.items():
        for name, blend in rows.items():
            estimate = blended(marks, blend)
            if estimate or (topic is not LEVELS and marks.keys() & blend):
                found.add(topic, name, estimate, _count(marks, blend))
    if lacking := [what for part, what in _LABELS_FOR.items() if not mean(marks.get(part, []))]:
        found.notes.append(f"No composite, for too few labels of: {', '.join(lacking)}.")
    if unanswered:
        found.notes.append(f"Marked wrong, as unanswered: {counted(unanswered, 'question')}.")
    _drafts(found, database, run)
    _gaps(found, database, marks, masker)
    return found


def blended(marks: Marks, blend: Blend) -> Estimate | None:
    """Return the weighted mean of the parts, or None unless every part has enough labels.

    The interval is conservative: it assumes that the parts' errors are perfectly correlated.
    """
    ends = [0.0, 0.0, 0.0]
    for part, weight in blend.items():
        if not (estimate := mean(marks.get(part, []))):
            return None
        ends = [total + weight * end for total, end in zip(ends, estimate, strict=True)]
    return Estimate(*ends)


def _count(marks: Marks, blend: Blend) -> int:
    """Count the answers behind a blend. The two measures of emotion share theirs."""
    twice = {"va"} if "f1" in blend else set()
    return sum(len(marks.get(part, [])) for part in blend.keys() - twice)


def _drafts(found: Outcome, database: Database, run: Run) -> None:
    if done := replay.compared(database, run, found):
        outcomes = [each.outcome for each in done]
        names = {1: "better", 0: "same", -1: "worse"}
        tally = {name: outcomes.count(value) for value, name in names.items()}
        found.measures.append(Measure(DRAFTS, "Against the logged reply", len(done), tally=tally))
        wins = [Score((each.outcome + 1) / 2, each.pair.turn.key) for each in done]
        found.add_mean(DRAFTS, "Preferred, with a tie as half", wins)


def _gaps(found: Outcome, database: Database, marks: Marks, masker: Masker) -> None:
    def within(keys: Collection[str]) -> Marks:
        return {part: [s for s in scores if s.cluster in keys] for part, scores in marks.items()}

    keys = {str(score.cluster) for scores in marks.values() for score in scores}
    for field, ((largest, its_keys), *others) in _groups(database, keys, masker):
        for value, keys in others:
            own, reference = within(keys), within(its_keys)
            for by, blend in _BY_GROUP.items():
                one, other = blended(own, blend), blended(reference, blend)
                if one and other:
                    name = f"{field}: “{value}” less “{largest}”"
                    found.add(GAPS, name, gap(one, other), _count(own, blend), by)


def _groups(
    database: Database, keys: Collection[str], masker: Masker
) -> Iterator[tuple[str, list[tuple[str, set[str]]]]]:
    """Yield each metadata field with its groups that are large enough to show, largest first."""
    fields: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for key, (_, metadata) in labels.logged(database, keys).items():
        for field, value in masker.metadata(metadata).items():
            if isinstance(value, str | int | float):
                fields[field][str(value)].add(key)
    for field, groups in sorted(fields.items()):
        large = [group for group in groups.items() if len(group[1]) >= SMALLEST_GROUP]
        if 2 <= len(large) <= _MOST_GROUPS:
            yield field, sorted(large, key=lambda group: (-len(group[1]), group[0]))
