"""A conversation open for review, with all that is known about it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from affreview.records import Assessment, Conversation, Turn
from affreview.review import work
from affreview.review.work import Finding, Work, extent
from affreview.workspace import conversations, judgements, scores
from affreview.workspace.database import Database
from affreview.workspace.judgements import Judgement, Standing


@dataclass(frozen=True)
class Sheet:
    conversation: Conversation
    assessments: Mapping[int, Assessment]  # by turn number
    work: Work
    judge: Standing | None = None
    judgements: Mapping[int, Judgement] = field(default_factory=dict)  # by the turn's digest

    @classmethod
    def load(cls, database: Database, row: int) -> Sheet:
        [conversation] = conversations.load(database, [row])
        assessments = scores.load(database, conversation)
        judge = judgements.current(database)
        judged = judgements.load(database, judge.judge, [row]) if judge else {}
        return cls(conversation, assessments, work.load(database, conversation), judge, judged)

    def with_latest_work(self, database: Database) -> Sheet:
        return replace(self, work=work.load(database, self.conversation))

    def findings_on(self, turn: Turn) -> list[Finding]:
        """Oldest first, and with those on the whole conversation."""
        return [
            finding
            for finding in self.work.findings
            if finding.turn_id is None
            or turn.id in (t.id for t in finding.turns(self.conversation))
        ]

    def extent_of(self, finding: Finding) -> str:
        turns = finding.turns(self.conversation)
        return extent(turns[0].number, turns[-1].number) if turns else extent(None, None)

    def feelings(self, turn: Turn) -> tuple[Sequence[str], int | None]:
        """The turn's emotions and stress: as a reviewer corrected them, or else as screened."""
        if correction := self.work.correction(turn):
            return correction.emotions, correction.stress
        assessment = self.assessments[turn.number]
        return assessment.feelings, assessment.stress
