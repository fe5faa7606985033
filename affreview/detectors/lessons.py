"""What teaches a detector: reviewers' yes and no answers, and findings with its tag."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from affreview.records import Span, Turn
from affreview.workspace import conversations, trail
from affreview.workspace.database import Database, now
from affreview.workspace.detectors import Detector
from affreview.workspace.filters import PRODUCTION
from affreview.workspace.standing import STANDING

_MOST_FINDINGS = 200  # the newest


class Answer(NamedTuple):
    is_match: bool | None  # None takes an earlier answer back
    had_fired: bool | None = None  # when it was asked; None if the turn came with the detector


class Lesson(NamedTuple):
    digest: int  # of the turn
    is_match: bool
    quoted: tuple[int, int] | None = None  # what a finding quotes, in the text of the side


class Accuracy(NamedTuple):
    """Counts of answers. Matches are not answered at random, so these are not rates."""

    right: int = 0
    checked: int = 0  # of the turns that it fired on
    missed: int = 0  # yes answers on turns that it had not fired on

    @classmethod
    def of(cls, answers: Mapping[str, Answer]) -> Accuracy:
        given = list(answers.values())
        right, wrong = given.count(Answer(True, True)), given.count(Answer(False, True))
        return cls(right, right + wrong, given.count(Answer(True, False)))

    def __str__(self) -> str:
        right = f"Right in {self.right:,} of {self.checked:,} matches checked."
        missed = f" It had missed {self.missed:,}." if self.missed else ""
        return (right if self.checked else "No match has been checked yet.") + missed


def load_answers(database: Database, detector: Detector) -> dict[str, Answer]:
    """Return the answers that stand, by turn id."""
    latest = database.rows(
        """SELECT DISTINCT ON (turn_id) turn_id, is_match, had_fired FROM detector_answers
           WHERE detector = ? AND side = ? ORDER BY rowid DESC""",
        [detector.name, detector.side.value],
    )
    return {turn_id: Answer(*answer) for turn_id, *answer in latest if answer[0] is not None}


def store_answers(database: Database, detector: Detector, answers: Mapping[str, Answer]) -> None:
    if not answers:
        return
    keys = database.rows(
        """SELECT id, key FROM turns JOIN conversations USING (conversation)
           WHERE id IN (SELECT unnest(?::VARCHAR[]))""",
        [list(answers)],
    )
    rows = [
        (detector.name, detector.side.value, key, turn_id, *answers[turn_id], database.actor, now())
        for turn_id, key in keys
    ]
    with database.writing(urgent=True):
        database.append("detector_answers", rows)
        trail.add(database, "detector answered", turns=len(rows))


def from_answers(database: Database, answers: Mapping[str, Answer]) -> list[Lesson]:
    if not answers:
        return []
    turns = database.rows(
        "SELECT id, digest FROM turns WHERE id IN (SELECT unnest(?::VARCHAR[])) ORDER BY digest",
        [list(answers)],
    )
    return [Lesson(digest, bool(answers[turn_id].is_match)) for turn_id, digest in turns]


def from_findings(database: Database, detector: Detector) -> list[Lesson]:
    """Return a yes for each confirmed finding with the tag that points at particular turns."""
    if not detector.tag:
        return []
    findings = database.rows(
        f"""WITH {STANDING} SELECT conversation, turn, last_turn, spans::VARCHAR
            FROM confirmed_findings
            WHERE tag = (SELECT coalesce(merged_into, id) FROM codebook WHERE id = ?)
              AND {PRODUCTION} ORDER BY time DESC, id LIMIT {_MOST_FINDINGS}""",
        [detector.tag],
    )
    loaded = {c.row: c for c in conversations.load(database, [row for row, *_ in findings])}
    lessons = []
    for row, first, last, quoted in findings:
        spans = [Span(**span) for span in json.loads(quoted)]
        for turn in loaded[row].turns if row in loaded else ():
            where = _within_side(turn, detector, spans)
            if where or turn.number == first == last:
                lessons.append(Lesson(turn.digest, True, where))
    return lessons


def count_findings(database: Database) -> dict[str, int]:
    """Count each tag's confirmed findings, the commonest tag first."""
    return dict(
        database.rows(
            f"""WITH {STANDING} SELECT tag, count(*) FROM confirmed_findings
                WHERE {PRODUCTION} GROUP BY tag ORDER BY count(*) DESC, tag"""
        )
    )


def _within_side(turn: Turn, detector: Detector, spans: Sequence[Span]) -> tuple[int, int] | None:
    ranges = (turn.range_of(detector.side.role, span) for span in spans)
    return next(filter(None, ranges), None)


def combined(findings: Sequence[Lesson], answers: Sequence[Lesson]) -> list[Lesson]:
    """Return one lesson for each turn. An answer of no outranks a finding."""
    by_turn = {lesson.digest: lesson for lesson in (*answers, *findings)}
    by_turn |= {lesson.digest: lesson for lesson in answers if not lesson.is_match}
    return [by_turn[digest] for digest in sorted(by_turn)]
