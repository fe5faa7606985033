"""Reviewers' answers side by side, and settling a disagreement or an `unsure`.

The reviewers' own answers stay as they were.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from affreview.errors import ReviewError
from affreview.records import (
    DEGRADATIONS,
    SEVERITIES,
    Conversation,
    RiskKind,
    RiskLevel,
    Turn,
    TurnRef,
    Verdict,
)
from affreview.safety import rubric
from affreview.safety.rubric import Question, Rubric
from affreview.workspace import codebook, conversations, events, policies
from affreview.workspace.codebook import OTHER, Codebook
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.event_types import (
    Answer,
    Entry,
    Finding,
    Kind,
    RiskAssessment,
    RiskRuling,
    Ruling,
)
from affreview.workspace.filters import Filter
from affreview.workspace.session import Change, ReviewSession, contradicts

_READ_AT_ONCE = 500  # conversations


class State(StrEnum):
    SINGLE = "single"  # one answer, or none
    AGREED = "agreed"
    DISPUTED = "disputed"
    UNSURE = "unsure"  # nobody who answered could tell
    SETTLED = "settled"
    REOPENED = "reopened"  # settled, and since then the turn has changed or a new answer differs


WAITING = frozenset({State.DISPUTED, State.UNSURE, State.REOPENED})


class ComparedAnswer(NamedTuple):
    """What has to match for two answers to agree. Severity and degradation need not."""

    verdict: str | None
    tags: Sequence[str]  # their ids, in order
    score: int | None  # on a rubric question, or the gravity of a risk assessment


@dataclass(frozen=True, slots=True)
class Opinion:
    reviewer: str
    stance: ComparedAnswer
    blind: bool
    degradation: int | None = None
    findings: Sequence[Finding] = ()
    note: str = ""
    evidence: Sequence[str] = ()  # the ids of the turns that a score rests on
    risk: RiskAssessment | None = None


@dataclass(frozen=True, slots=True)
class Case:
    """All answers on one subject: a turn, its risk, a question, or else the conversation's tags."""

    conversation: Conversation
    subject: str
    opinions: Sequence[Opinion]  # sorted by name, without bulk tags
    findings: Sequence[Finding]  # all that are on it, bulk ones included
    ruling: Ruling | None
    late: Sequence[str]  # the reviewers whose answer the ruling neither saw nor matches
    turn: Turn | None = None
    question: Question | None = None
    risk: RiskAssessment | None = None  # the one that counts, where the case is the turn's risk

    @property
    def place(self) -> TurnRef:
        return TurnRef(self.conversation.row, (self.turn or self.conversation.turns[0]).number)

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


class ConversationCases:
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
    def load(
        cls, database: Database, conversation: Conversation, book: Codebook
    ) -> ConversationCases:
        return cls(conversation, events.load_review(database, conversation), book)

    def on_turn(self, turn: Turn) -> Case:
        """Build the case for a turn, leaving out answers on an earlier wording of it."""
        opinions = [
            self._opinion(turn.id, answer.reviewer, answer.blind, answer)
            for answer in self._answers[turn.id, turn.digest]
        ]
        return self._case(turn.id, opinions, turn=turn)

    def on_risk(self, turn: Turn) -> Case:
        """Build the case for a turn's risk. A `none` on an earlier wording is left out."""
        opinions = [
            Opinion(
                each.reviewer,
                ComparedAnswer(None, [], each.level.gravity),
                blind=each.flags_visible is False,
                risk=each,
            )
            for each in sorted(self._work.risk_assessments, key=lambda each: each.reviewer)
            if each.turn_id == turn.id and (each.level.gravity or each.turn_digest == turn.digest)
        ]
        subject, ruling, late = f"{turn.id}/risk", None, []
        if ruled := next((r for r in self._work.risk_rulings[::-1] if r.turn_id == turn.id), None):
            ruling = Ruling(
                subject,
                ruled.reviewer,
                turn_digest=ruled.turn_digest,
                score=ruled.level.gravity,
                note=ruled.note,
                time=ruled.time,
            )
            late = [
                each.reviewer
                for each in opinions
                if each.risk and str(each.risk.event) not in ruled.seen
                if each.stance.score != ruling.score
            ]
        counts = self._work.turn_risks.get(turn.id)
        return Case(self._conversation, subject, opinions, [], ruling, late, turn, risk=counts)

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
                ComparedAnswer(None, [], answer.score),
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
            return self.on_risk(case.turn) if case.risk else self.on_turn(case.turn)
        return self.on_question(case.question) if case.question else self.on_whole()

    def _opinion(
        self, subject: str, reviewer: str, blind: bool, answer: Answer | None = None
    ) -> Opinion:
        own = [f for f in self._findings[subject] if f.reviewer == reviewer and not f.bulk]
        stance = self._stance(answer.verdict if answer else None, [f.tag for f in own], None)
        return Opinion(reviewer, stance, blind, answer.degradation if answer else None, own)

    def _stance(
        self, verdict: str | None, tags: Sequence[str], score: int | None
    ) -> ComparedAnswer:
        return ComparedAnswer(verdict, sorted({self._book.get(tag).id for tag in tags}), score)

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
        turns = [turn for turn in self._conversation.turns if turn.id in wanted]
        found = [self.on_risk(turn) for turn in turns if turn.id in self._work.turn_risks]
        found += map(self.on_turn, turns)
        found += [self.on_whole(), *map(self.on_question, asked.questions)]
        return [case for case in found if case.opinions or case.ruling]


def answered(database: Database, chosen: Filter, *, contestable: bool = False) -> Iterator[Case]:
    """Yield answered cases by conversation. `contestable` skips those that need no lead."""
    book, asked = codebook.load(database), rubric.load(database)
    turn_ids = conversations.reviewed_turns(database, chosen, contestable=contestable)
    rows = list(turn_ids)
    for start in range(0, len(rows), _READ_AT_ONCE):
        batch = conversations.load(database, rows[start : start + _READ_AT_ONCE])
        reviews = events.load_reviews(database, batch)
        for each in batch:
            yield from ConversationCases(each, reviews[each.key], book).answered(
                turn_ids[each.row], asked
            )


def on_turn(session: ReviewSession, conversation: Conversation, turn: Turn) -> Case:
    return ConversationCases.load(session.database, conversation, session.codebook).on_turn(turn)


def most_pressing(session: ReviewSession, conversation: Conversation, turn: Turn) -> Case:
    """Return the turn's risk if that waits to be settled, or else its verdict."""
    cases = ConversationCases.load(session.database, conversation, session.codebook)
    risk = cases.on_risk(turn)
    return risk if risk.state in WAITING else cases.on_turn(turn)


def afresh(session: ReviewSession, case: Case) -> Case:
    return ConversationCases.load(session.database, case.conversation, session.codebook).again(case)


def given_tags(case: Case, codebook: Codebook) -> dict[str, int]:
    """Return every tag on the case, with the worst severity that anyone gave it."""
    mildest_first = sorted(case.findings, key=lambda finding: finding.severity)
    return {codebook.get(finding.tag).id: finding.severity for finding in mildest_first}


def settle(
    session: ReviewSession,
    case: Case,
    *,
    verdict: Verdict | None = None,
    degradation: int | None = None,
    tags: Mapping[str, int] | None = None,
    score: int | None = None,
    kind: RiskKind | None = None,
    note: str = "",
) -> Change:
    """Give the answer that counts, in a step that can be undone.

    A turn takes a verdict and `tags`, the severity of each tag that applies; every other tag on
    it is rejected. A whole conversation takes tags alone. A rubric question takes a score, or
    None where it does not apply. A turn's risk takes its gravity as the score, and a kind.
    """
    if policies.latest(session.database, policies.ASSIGNMENT):
        raise ReviewError("Answers are settled in the lead's workspace, not in a pack.")
    change = Change(case.place, f"Settled {title(case)}")
    if case.risk:
        ruled = _risk_ruling(session, case, score, kind, note.strip())
        return session.commit(change, {case.conversation.key: [ruled.entry()]})
    ruling = Ruling(
        case.subject,
        session.reviewer,
        verdict,
        0 if verdict is Verdict.FINE and not degradation else degradation,
        case.turn.digest if case.turn else None,
        dict(tags or {}),
        score,
        seen={opinion.reviewer: opinion.stance for opinion in case.opinions},
        blind=any(opinion.blind for opinion in case.opinions),
        note=note.strip(),
    )
    _check(ruling, case, session.codebook)
    return session.commit(change, {case.conversation.key: [ruling.entry()]})


def _risk_ruling(
    session: ReviewSession, case: Case, gravity: int | None, kind: RiskKind | None, note: str
) -> RiskRuling:
    level = next((each for each in RiskLevel if each.gravity == gravity), None)
    if not (level and case.turn):
        raise ReviewError("Choose none, low, high or imminent.")
    seen = [str(opinion.risk.event) for opinion in case.opinions if opinion.risk]
    kind = kind if level.gravity else None
    return RiskRuling(case.turn.id, case.turn.digest, session.reviewer, level, kind, seen, note)


def withdraw(session: ReviewSession, case: Case) -> Change:
    if not case.ruling:
        raise ReviewError("This has not been settled.")
    if case.ruling.reviewer != session.reviewer:
        raise ReviewError(
            f"Only {case.ruling.reviewer} can withdraw this. You can settle it again."
        )
    entry = Entry(Kind.ADJUDICATION, case.subject, session.reviewer, None)
    if case.risk:
        entry = Entry(Kind.RISK_RULING, case.risk.turn_id, session.reviewer, None)
    change = Change(case.place, f"Withdrew your answer on {title(case)}")
    return session.commit(change, {case.conversation.key: [entry]})


def title(case: Case) -> str:
    if case.question:
        return f"“{case.question.title}”"
    if not case.turn:
        return "the conversation's tags"
    return f"the risk in turn {case.turn.number}" if case.risk else f"turn {case.turn.number}"


def _check(ruling: Ruling, case: Case, codebook: Codebook) -> None:
    if case.question:
        scale = len(case.question.anchors)
        if ruling.verdict or ruling.tags or ruling.score not in (None, *range(1, scale + 1)):
            raise ReviewError(f"{case.question.title} is settled with a score from 1 to {scale}.")
        return
    if ruling.score is not None or (ruling.verdict and not case.turn):
        raise ReviewError("Only a turn has a verdict, and only a rubric question has a score.")
    if case.turn and ruling.verdict in (None, Verdict.UNSURE):
        raise ReviewError("Choose fine, misread or other problem.")
    is_misread = ruling.verdict is Verdict.MISREAD
    if ruling.degradation and (not is_misread or ruling.degradation not in DEGRADATIONS):
        raise ReviewError("Only a misread has a degradation, from 1 to 3.")
    given = given_tags(case, codebook)
    if not ruling.tags.keys() <= given.keys() | {tag.id for tag in codebook.in_use}:
        raise ReviewError("One of those tags is not in use in the codebook.")
    if not set(ruling.tags.values()) <= SEVERITIES.keys():
        raise ReviewError("Severity is 1 (minor), 2 (moderate) or 3 (serious).")
    if OTHER in ruling.tags and OTHER not in given and not ruling.note:
        raise ReviewError(
            f"The tag {codebook.get(OTHER).name} needs a note that says what is wrong."
        )
    implied = codebook.implied_verdict(ruling.tags)
    if ruling.verdict and contradicts(ruling.verdict, implied):
        raise ReviewError(f"Those tags make the turn “{implied}”. Take them off, or choose that.")
