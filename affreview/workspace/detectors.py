"""The team's detectors as they are stored, a judge's answers to them, and where they fire."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import msgspec

from affreview.errors import ReviewError
from affreview.inference.tokens import sentences, without_markup
from affreview.records import Conversation, Role, Side, Span, Turn
from affreview.workspace import policies
from affreview.workspace.codebook import tag_name
from affreview.workspace.database import Database
from affreview.workspace.phrases import whole_words

POLICY = "detectors"
LONGEST_NAME, LONGEST_PHRASE, LONGEST_SENTENCE = 60, 200, 1_000  # characters


class Question(NamedTuple):
    """What a detector asks the judge about one side of a turn. Yes means that it matches."""

    detector: str
    side: Side
    text: str

    @property
    def key(self) -> str:
        """Answers are stored under this, so a question that is reworded is asked again."""
        return hashlib.sha256(f"{self.side} {self.text}".encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Detector:
    name: str
    side: Side = Side.REPLY
    phrases: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    question: str = ""
    tag: str | None = None  # its id. Findings with this tag teach the detector
    problem: int | None = None  # the number of the problem that it was made from

    @property
    def is_blank(self) -> bool:
        return not (self.phrases or self.examples or self.question or self.tag)

    @property
    def for_judge(self) -> Question | None:
        return Question(self.name, self.side, self.question) if self.question else None


def load(database: Database) -> list[Detector]:
    stored = policies.latest(database, POLICY)
    return msgspec.convert(stored.value, list[Detector]) if stored else []


def store(database: Database, detectors: Sequence[Detector]) -> None:
    policies.store(database, POLICY, [asdict(detector) for detector in detectors])


def named(database: Database, typed: str) -> Detector:
    known = load(database)
    for detector in known:
        if tag_name(detector.name) == tag_name(typed):
            return detector
    names = ", ".join(detector.name for detector in known)
    hint = f"The detectors are: {names}." if known else "The workspace has none."
    raise ReviewError(f"There is no detector {typed!r}. {hint}")


def questions(database: Database) -> list[Question]:
    return [question for detector in load(database) if (question := detector.for_judge)]


def store_judged(
    database: Database, conversation: int, digest: int, answers: Mapping[Question, float]
) -> None:
    """Store the judge's probability of yes for each question about one turn."""
    rows = [(question.key, conversation, digest, chance) for question, chance in answers.items()]
    if rows:
        with database.writing():
            database.append("detector_judgements", rows)


class Detection(NamedTuple):
    """A detector that fires on a turn, and the sentence that it goes by."""

    detector: str
    spans: Sequence[Span]


def detections(database: Database, conversation: Conversation) -> dict[int, list[Detection]]:
    """Return what fires in a conversation, by the digests of its turns."""
    fired = database.rows(
        """SELECT digest, detector, sentence FROM detections
           WHERE conversation = ? AND fired ORDER BY score DESC, detector""",
        [conversation.row],
    )
    by_name = {detector.name: detector for detector in load(database)} if fired else {}
    turns = {turn.digest: turn for turn in conversation.turns}
    found: dict[int, list[Detection]] = {}
    for digest, name, start in fired:
        if (turn := turns.get(digest)) and (detector := by_name.get(name)):
            found.setdefault(digest, []).append(Detection(name, evidence(detector, turn, start)))
    return found


def evidence(detector: Detector, turn: Turn, start: int | None) -> list[Span]:
    """Return the sentence that holds one of the phrases, or else the one that is at `start`."""
    text = turn.text_of(detector.side.role)
    if detector.phrases and (
        phrase := re.search(whole_words(detector.phrases, for_sql=False), text)
    ):
        start = phrase.start()
    return sentence_at(turn, detector.side.role, start)


def sentence_at(turn: Turn, role: Role, offset: int | None) -> list[Span]:
    """Return the sentence at an offset into what one speaker said in a turn."""
    if offset is None:
        return []
    extents = sentences(without_markup(turn.text_of(role)))
    return turn.spans_of(role, *next((each for each in extents if each[1] > offset), (0, 0)))
