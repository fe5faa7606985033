"""Compares reviewers' answers on a turn, a whole conversation or a rubric question."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from affreview.records import Conversation, Place, Turn, Verdict
from affreview.safety import rubric
from affreview.safety.rubric import Question, Rubric
from affreview.workspace import codebook, conversations, conversations_reviewed, events
from affreview.workspace.codebook import Codebook
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.event_types import Answer, Finding, Ruling
from affreview.workspace.filters import Filter

_READ_AT_ONCE = 500  # conversations


class State(StrEnum):
    SINGLE = "single"  # one answer, or none
    AGREED = "agreed"
    DISPUTED = "disputed"
    UNSURE = "unsure"  # nobody who answered could tell
    SETTLED = "settled"
    REOPENED = "reopened"  # settled, and since then the turn has changed or a new answer differs


WAITING = frozenset({State.DISPUTED, State.UNSURE, State.REOPENED})


class Stance(NamedTuple):
    """What has to match for two answers to agree. Severity and degradation need not."""

    verdict: str | None
    tags: Sequence[str]  # their ids, in order
    score: int | None


@dataclass(frozen=True, slots=True)
class Opinion:
    reviewer: str
    stance: Stance
    blind: bool
    degradation: int | None = None
    findings: Sequence[Finding] = ()
    note: str = ""
    evidence: Sequence[str] = ()  # the ids of the turns that a score rests on


@dataclass(frozen=True, slots=True)
class Case:
    """All answers on one subject: a turn, a question or, with neither, the conversation's tags."""

    conversation: Conversation
    subject: str
    opinions: Sequence[Opinion]  # sorted by name, without bulk tags
    findings: Sequence[Finding]  # all that are on it, bulk ones included
    ruling: Ruling | None
    late: Sequence[str]  # the reviewers whose answer the ruling neither saw nor matches
    turn: Turn | None = None
    question: Question | None = None

    @property
    def place(self) -> Place:
        return Place(self.conversation.row, (self.turn or self.conversation.turns[0]).number)

    @property
    def changed(self) -> bool:
        """Whether the turn has changed since it was settled."""
        return bool(self.ruling and self.turn and self.ruling.turn_digest != self.turn.digest)

    @property
    def state(self) -> State:
        if self.ruling:
            return State.REOPENED if self.late or self.changed else State.SETTLED
        if {opinion.stance.verdict for opinion in self.opinions} == {Verdict.UNSURE}:
            return State.UNSURE
        if any(opinion.stance != self.opinions[0].stance for opinion in self.opinions):
            return State.DISPUTED
        return State.AGREED if len(self.opinions) > 1 else State.SINGLE


class Docket:
    """Builds the cases of one conversation."""

    def __init__(
        self, conversation: Conversation, review: ConversationReview, book: Codebook
    ) -> None:
        self._conversation, self._book = conversation, book
        self._work = review
        self._findings: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in self._work.findings:
            for subject in finding.on(conversation):
                self._findings[subject].append(finding)
        self._answers: defaultdict[tuple[str, int], list[Answer]] = defaultdict(list)
        for answer in self._work.answers:
            if not answer.bulk:
                self._answers[answer.turn_id, answer.turn_digest].append(answer)

    @classmethod
    def load(cls, database: Database, conversation: Conversation, book: Codebook) -> Docket:
        return cls(conversation, events.load_review(database, conversation), book)

    def on_turn(self, turn: Turn) -> Case:
        """Build the case for a turn, leaving out answers on an earlier wording of it."""
        opinions = [
            self._opinion(turn.id, answer.reviewer, answer.blind, answer)
            for answer in self._answers[turn.id, turn.digest]
        ]
        return self._case(turn.id, opinions, turn=turn)

    def on_whole(self) -> Case:
        """Build the case for the tags on the whole conversation.

        A reviewer who answered every turn and gave no such tag counts as saying that it has none.
        """
        key, turns = self._conversation.key, self._conversation.turns
        answers = [answer for turn in turns for answer in self._answers[turn.id, turn.digest]]
        taggers = {finding.reviewer for finding in self._findings[key] if not finding.bulk}
        opinions = []
        for reviewer in taggers | {answer.reviewer for answer in answers}:
            blind = [answer.blind for answer in answers if answer.reviewer == reviewer]
            if reviewer in taggers or len(blind) == len(turns):
                opinions.append(self._opinion(key, reviewer, bool(blind) and all(blind)))
        return self._case(key, opinions)

    def on_question(self, question: Question) -> Case:
        subject = f"{self._conversation.key}/{question.id}"
        opinions = [
            Opinion(
                answer.reviewer,
                Stance(None, [], answer.score),
                blind=answer.flags_visible is False,
                note=answer.note,
                evidence=answer.turn_ids,
            )
            for answer in self._work.rubric_answers
            if answer.subject == subject
        ]
        return self._case(subject, opinions, question=question)

    def again(self, case: Case) -> Case:
        """Rebuild an earlier case with the current answers."""
        if case.turn:
            return self.on_turn(case.turn)
        return self.on_question(case.question) if case.question else self.on_whole()

    def _opinion(
        self, subject: str, reviewer: str, blind: bool, answer: Answer | None = None
    ) -> Opinion:
        own = [f for f in self._findings[subject] if f.reviewer == reviewer and not f.bulk]
        stance = self._stance(answer.verdict if answer else None, [f.tag for f in own], None)
        return Opinion(reviewer, stance, blind, answer.degradation if answer else None, own)

    def _stance(self, verdict: str | None, tags: Sequence[str], score: int | None) -> Stance:
        return Stance(verdict, sorted({self._book.get(tag).id for tag in tags}), score)

    def _case(
        self,
        subject: str,
        opinions: list[Opinion],
        turn: Turn | None = None,
        question: Question | None = None,
    ) -> Case:
        opinions.sort(key=lambda opinion: opinion.reviewer)
        late = []
        if ruling := self._work.ruling(subject):
            ruled = self._stance(ruling.verdict, list(ruling.tags), ruling.score)
            seen = {reviewer: self._stance(*held) for reviewer, held in ruling.seen.items()}
            late = [o.reviewer for o in opinions if o.stance not in (ruled, seen.get(o.reviewer))]
        findings = self._findings[subject]
        return Case(self._conversation, subject, opinions, findings, ruling, late, turn, question)

    def answered(self, turn_ids: Sequence[str], asked: Rubric) -> list[Case]:
        """List the answered or settled cases on these turns and on the whole conversation."""
        wanted = set(turn_ids)
        found = [self.on_turn(turn) for turn in self._conversation.turns if turn.id in wanted]
        found += [self.on_whole(), *map(self.on_question, asked.questions)]
        return [case for case in found if case.opinions or case.ruling]


def answered(database: Database, chosen: Filter, *, contestable: bool = False) -> Iterator[Case]:
    """Yield answered cases by conversation. `contestable` skips those that need no lead."""
    book, asked = codebook.load(database), rubric.load(database)
    turn_ids = conversations_reviewed.turns(database, chosen, contestable=contestable)
    rows = list(turn_ids)
    for start in range(0, len(rows), _READ_AT_ONCE):
        batch = conversations.load(database, rows[start : start + _READ_AT_ONCE])
        reviews = events.load_reviews(database, batch)
        for each in batch:
            yield from Docket(each, reviews[each.key], book).answered(turn_ids[each.row], asked)
