"""Scores a judge's answers in the reading benchmark against the reviewers' current labels."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from affreview.bundled import RESOURCES
from affreview.lab import store_lab_answers
from affreview.lab.labels import Labelled
from affreview.lab.prompts_prompts import YES
from affreview.lab.reading import BRANCHES, FIT, MISREAD, Labels
from affreview.lab.results.measures import Score
from affreview.records import Verdict
from affreview.safety import rubric
from affreview.stats.agreement_affect import Point, closeness, label_f1, similarity
from affreview.workspace import codebook
from affreview.workspace.database import Database

Marks = dict[str, list[Score]]
"""From 0 to 1, by part. Each one's cluster is its conversation's key."""


@cache
def points() -> dict[str, Point]:
    listed = tomllib.loads((RESOURCES / "lab" / "emotions.toml").read_text(encoding="utf-8"))
    return {name: (valence, arousal) for name, (valence, arousal) in listed.items()}


def marks(database: Database, run: int) -> tuple[Marks, int]:
    """Return a run's marks, and the number of unanswered questions, which are marked 0."""
    marker = _Marker(database)
    found: Marks = defaultdict(list)
    for _, item, key, said in store_lab_answers.answers(database, run):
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
