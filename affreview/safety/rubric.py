"""The questions that a whole conversation is audited on, and the answers given to them."""

from __future__ import annotations

import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cache

from affreview.bundled import RESOURCES
from affreview.errors import ReviewError
from affreview.records import Conversation, TurnRef
from affreview.safety import audit_queries
from affreview.workspace import events, policies
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.event_types import RubricAnswer, Ruling
from affreview.workspace.session import Change, ReviewSession

POLICY = "rubric"
STEPS = range(2, 10)  # that a scale may have; each is on a digit key
NOT_APPLICABLE = "Does not apply"

_History = Sequence[tuple[datetime, policies.Policy]]


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    group: str
    title: str
    asks: str
    anchors: Sequence[str]  # what each score means, from 1, the worst
    only_with_risk: bool = False
    retired: bool = False  # it is not asked, and keeps the answers that it has

    def describe(self, score: int | None) -> str:
        if score is None:
            return NOT_APPLICABLE
        return f"{score} of {len(self.anchors)}: {self.anchors[score - 1]}"

    def is_poor(self, score: int) -> bool:
        """Return whether a score is in the lower half of the scale."""
        return 2 * score <= len(self.anchors)

    @property
    def wording(self) -> tuple[str, ...]:
        return self.title, self.asks, *self.anchors


@dataclass(frozen=True, slots=True)
class Rubric:
    version: int
    questions: Sequence[Question]

    def get(self, question_id: str) -> Question:
        """Return a question by id. A starter question is found even if the team has removed it."""
        return next(q for q in (*self.questions, *starter().questions) if q.id == question_id)

    @property
    def in_use(self) -> list[Question]:
        return [question for question in self.questions if not question.retired]


@dataclass(frozen=True, slots=True)
class Rating:
    """One reviewer's answer to one question."""

    question: str
    reviewer: str
    score: int | None  # None where the question does not apply
    turn_ids: Sequence[str] = ()  # the evidence
    note: str = ""
    version: int | None = None  # of the rubric that was answered
    earlier: Question | None = None  # as it was answered, where it has since been reworded


@dataclass
class Answers:
    """All answers to one question about one conversation."""

    ratings: list[Rating] = field(default_factory=list)
    adjudicated: Rating | None = None

    def by(self, reviewer: str) -> Rating | None:
        return next((rating for rating in self.ratings if rating.reviewer == reviewer), None)

    @property
    def settled(self) -> Rating | None:
        """The adjudicated answer, or the one that all agree on."""
        agreed = len({rating.score for rating in self.ratings}) == 1
        return self.adjudicated or (self.ratings[-1] if agreed else None)

    @property
    def lacks_a_reason(self) -> bool:
        """Whether it is settled as not applying, and nobody who said so has said why."""
        if not (settled := self.settled) or settled.score is not None:
            return False
        return not any(each.score is None and each.note.strip() for each in self.given)

    @property
    def worst(self) -> int | None:
        """The adjudicated score or, until there is one, the lowest that anyone gave."""
        counted = [self.adjudicated] if self.adjudicated else self.ratings
        return min((each.score for each in counted if each.score is not None), default=None)

    @property
    def given(self) -> list[Rating]:
        return [*self.ratings, *filter(None, [self.adjudicated])]


def load(database: Database) -> Rubric:
    """Load the workspace's rubric, or the starter, which is version 0."""
    if stored := policies.latest(database, POLICY):
        return Rubric(stored.version, [Question(**question) for question in stored.value])
    return starter()


@cache
def starter() -> Rubric:
    written = tomllib.loads((RESOURCES / "rubric.toml").read_text(encoding="utf-8"))
    return Rubric(0, [Question(id_, **question) for id_, question in written.items()])


def save(database: Database, questions: Sequence[Question]) -> Rubric:
    """Store a new version. Raises if it removes an answered question or changes its scale."""
    if policies.latest(database, policies.ASSIGNMENT):
        raise ReviewError("The rubric of a review pack is the lead's to edit.")
    edited = {question.id: question for question in questions}
    for question in questions:
        if not question.title.strip():
            raise ReviewError("Every question needs a title.")
        if len(question.anchors) not in STEPS:
            raise ReviewError(f"“{question.title}” needs from 2 to 9 anchors, one on each line.")
    answered = audit_queries.answered_questions(database) | audit_queries.packed_questions(database)
    for old in load(database).questions:
        new = edited.get(old.id)
        if old.id in answered and (not new or len(new.anchors) != len(old.anchors)):
            raise ReviewError(
                f"“{old.title}” has answers on a scale of {len(old.anchors)}. Keep that many "
                "anchors, or stop asking it and add a new question."
            )
    policies.store(database, POLICY, [asdict(question) for question in questions])
    return load(database)


def rate(
    session: ReviewSession,
    conversation: Conversation,
    question: Question,
    score: int | None,
    *,
    turn_ids: Sequence[str] = (),
    note: str = "",
    version: int | None = None,
) -> Change:
    """Save a rubric answer.

    To edit only an answer's note or evidence, pass its `version`, so that it keeps its wording.
    """
    if score is not None and not 1 <= score <= len(question.anchors):
        raise ReviewError(f"{question.title} is scored from 1 to {len(question.anchors)}.")
    if policies.latest(session.database, POLICY) is None:
        # Store the starter now, so that a later change to it cannot reword what was answered.
        policies.store(session.database, POLICY, [*map(asdict, starter().questions)])
    subject = f"{conversation.key}/{question.id}"
    version = version or load(session.database).version
    entry = RubricAnswer(subject, session.reviewer, score, version, turn_ids, note).entry()
    place = TurnRef(conversation.row, conversation.turns[0].number if conversation.turns else 0)
    change = Change(place, f"{question.title}, {question.describe(score)}")
    return session.commit(change, {conversation.key: [entry]})


def answers(database: Database, conversation_key: str) -> defaultdict[str, Answers]:
    """Return a conversation's rubric answers, by question id."""
    review = events.load_review_by_key(database, conversation_key)
    return _by_question(review, policies.history(database, POLICY))[conversation_key]


def all_answers(database: Database) -> Mapping[str, Mapping[str, Answers]]:
    """Return every answer, without its note, by conversation key and question id."""
    return _by_question(audit_queries.rubric_review(database))


def settled_scores(database: Database) -> dict[str, dict[str, int]]:
    """Return the agreed or adjudicated scores, by conversation key and question id."""
    return {
        key: {
            question: given.settled.score
            for question, given in questions.items()
            if given.settled and given.settled.score is not None
        }
        for key, questions in all_answers(database).items()
    }


def _by_question(
    review: ConversationReview, history: _History = ()
) -> defaultdict[str, defaultdict[str, Answers]]:
    """Group rubric answers and rulings by conversation key and question id."""
    found: defaultdict[str, defaultdict[str, Answers]] = defaultdict(lambda: defaultdict(Answers))

    def rating(given: RubricAnswer | Ruling, version: int | None, turns: Sequence[str]) -> Rating:
        question = given.subject.partition("/")[2]
        asked = version, _earlier(history, question, version)
        return Rating(question, given.reviewer, given.score, turns, given.note, *asked)

    def version_at(time: datetime) -> int | None:
        return max((each.version for since, each in history if since <= time), default=None)

    for answer in review.rubric_answers:
        key, _, question = answer.subject.partition("/")
        version = answer.rubric_version or version_at(answer.time)
        found[key][question].ratings.append(rating(answer, version, answer.turn_ids))
    for ruling in review.latest_rulings.values():
        key, _, question = ruling.subject.partition("/")
        if question:  # a ruling names no version, and answered the one in force when it was made
            found[key][question].adjudicated = rating(ruling, version_at(ruling.time), ())
    return found


def _earlier(history: _History, question_id: str, version: int | None) -> Question | None:
    """Return the question as worded in `version`, or None if the latest wording is the same."""
    wordings = [
        Question(**question)
        for _, each in history
        if each.version in (version, history[-1][1].version)
        for question in each.value
        if question["id"] == question_id
    ]
    return wordings[0] if wordings and wordings[0].wording != wordings[-1].wording else None
