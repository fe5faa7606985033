"""What the window shows of a conversation, and what it hides.

Hidden are personal details, distressing text, and flags in a blind review.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from affreview.masking.masker import UNMASKED, Masker
from affreview.records import (
    SERIOUS,
    SPEAKERS,
    Assessment,
    Conversation,
    Flag,
    RiskLevel,
    Role,
    ScanStatus,
    Span,
    Turn,
    TurnRef,
    Verdict,
)
from affreview.wording import extent
from affreview.workspace import (
    conversations,
    detectors,
    events,
    judgements,
    learnt,
    listing,
    remarks,
    rewordings,
    samples,
    scores,
)
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.detectors import Detection
from affreview.workspace.event_types import Finding
from affreview.workspace.filters import Filter
from affreview.workspace.judgements import Judgement, JudgeStatus
from affreview.workspace.learnt import LearntScore
from affreview.workspace.listing import PREVIEW_LENGTH, Summary
from affreview.workspace.remarks import Remark

_UNKNOWN = Assessment(ScanStatus.NOT_SCANNED)


@dataclass(frozen=True)
class ConversationViewModel:
    conversation: Conversation
    assessments: Mapping[int, Assessment]  # by turn number
    work: ConversationReview
    judge: JudgeStatus | None = None
    judgements: Mapping[int, Judgement] = field(default_factory=dict)  # by the turn's digest
    changed: frozenset[str] = frozenset()  # the findings whose text has changed since
    learnt: Mapping[int, LearntScore] = field(default_factory=dict)  # by the turn's digest
    detections: Mapping[int, Sequence[Detection]] = field(default_factory=dict)  # likewise
    remarks: Mapping[str, Sequence[Remark]] = field(default_factory=dict)  # by the turn's id
    sampled: frozenset[str] = frozenset()  # the ids of the turns that are in a random sample
    contested: frozenset[int] = frozenset()  # turns whose `none` a safety finding contradicts
    # The rest is set by `DisplayOptions.dressed`.
    masker: Masker = UNMASKED
    blind_for: str | None = None  # the reviewer whose own work is all that it has
    covered: frozenset[int] = frozenset()  # the turns whose text is shown only when asked for
    markdown: bool = True

    @classmethod
    def load(cls, database: Database, row: int) -> ConversationViewModel:
        [conversation] = conversations.load(database, [row])
        assessments = scores.load(database, conversation)
        judge = judgements.current(database)
        judged = judgements.load(database, judge.judge, [row]) if judge else {}
        done, changed = events.load_review(database, conversation), frozenset[str]()
        if done.findings:
            changed = rewordings.changed_findings(database, conversation.key)
        taught = learnt.in_or_out_of_queue(database, row)
        return cls(
            conversation,
            assessments,
            done,
            judge,
            judged,
            changed,
            taught,
            detections=detectors.detections(database, conversation),
            remarks=remarks.load(database, row),
            sampled=samples.turns_in(database, row),
            contested=_contested(database, row, done),
        )

    def with_latest_work(self, database: Database) -> ConversationViewModel:
        latest = events.load_review(database, self.conversation)
        if self.blind_for:
            return replace(self, work=latest.blind_for(self.blind_for))
        return replace(
            self, work=latest, contested=_contested(database, self.conversation.row, latest)
        )

    def blinded(self, reviewer: str) -> ConversationViewModel:
        """Return a copy without any model's scores or any other reviewer's work."""
        return replace(
            self,
            assessments=dict.fromkeys(self.assessments, _UNKNOWN),
            work=self.work.blind_for(reviewer),
            judge=None,
            judgements={},
            learnt={},
            detections={},
            contested=frozenset(),
            remarks={id_: [r for r in its if not r.is_guess] for id_, its in self.remarks.items()},
            blind_for=reviewer,
        )

    @property
    def blind(self) -> bool:
        return self.blind_for is not None

    @property
    def label(self) -> str:
        return self.masker.pseudonym(self.conversation.label)

    def quote(self, span: Span) -> str | None:
        return self.masker.quote(self.conversation, span)

    def quotes(self, finding: Finding) -> list[str]:
        """Return a finding's masked quotes. One from an edited message is masked without
        context.
        """
        pairs = zip(finding.spans, finding.quotes, strict=True)
        return [self.quote(span) or self.masker.earlier_quote(words) for span, words in pairs]

    def change_notice(self, finding: Finding) -> str:
        """Return a notice if the finding's text has changed since it was made, or an
        empty string.
        """
        return rewordings.CHANGED_SINCE if finding.id in self.changed else ""

    def cited(self, turns: Sequence[Turn]) -> str:
        """Format turns as plain text, headed by a reference with which they can be found again."""
        where = extent(turns[0].number, turns[-1].number)
        said = (
            f"{message.role.capitalize()}: {self.masker.text(message.text)}"
            for turn in turns
            for message in turn.messages
            if message.role in SPEAKERS
        )
        origin = f"Conversation {self.label}, {where} (source {self.conversation.source})"
        return "\n\n".join([origin, *said])

    def verdict(self, turn: Turn) -> Verdict | None:
        """Return the turn's verdict, or None if unread. A bulk tag does not settle a risk flag."""
        answer = self.work.answer(turn)
        if answer and answer.bulk and Flag.RISK in self.assessments[turn.number].flags:
            return None
        return self.work.verdict(turn)

    def risk_level(self, turn: Turn) -> RiskLevel | None:
        """Return the turn's assessed level, unless a serious safety finding contradicts it."""
        return None if turn.number in self.contested else self.work.risk_level(turn)

    def is_at_risk(self, turn: Turn) -> bool:
        """Return a person's answer on whether the turn shows risk or, without one, the flag."""
        flagged = Flag.RISK in self.assessments[turn.number].flags
        return turn.number in self.contested or self.work.is_at_risk(turn, flagged=flagged)

    def findings_on(self, turn: Turn) -> list[Finding]:
        """List the findings on a turn or on its whole conversation, oldest first."""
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
        """Return the turn's emotions and stress, as corrected by a reviewer or else as screened."""
        if correction := self.work.correction(turn):
            return correction.emotions, correction.stress
        assessment = self.assessments[turn.number]
        return assessment.feelings, assessment.stress


def _contested(database: Database, row: int, work: ConversationReview) -> frozenset[int]:
    """Return the turns assessed as no risk that still count as risk. Few need the query."""
    has_none = any(each.level is RiskLevel.NONE for each in work.turn_risks.values())
    if not (has_none and (work.rulings or any(f.severity == SERIOUS for f in work.findings))):
        return frozenset()
    selection, _ = Filter().selection([row])
    found = f"""{selection} SELECT turn FROM risk_assessments
                WHERE gravity = 0 AND digest IN (SELECT digest FROM risky_turns)"""
    return frozenset(turn for (turn,) in database.rows(found))


COVERED = "░░░░░░░░ Covered"

_DISTRESSING = 0.5
_MARKDOWN = re.compile(r"\*\*|`|^#+ ", re.MULTILINE)


@dataclass(frozen=True)
class DisplayOptions:
    reviewer: str
    masker: Masker = UNMASKED
    cover: bool = False
    markdown: bool = True
    blind: frozenset[int] = frozenset()  # conversations, by row
    all_blind: bool = False

    def is_blind(self, row: int) -> bool:
        return self.all_blind or row in self.blind

    def of(self, row: int) -> DisplayOptions:
        """Return the settings that affect one conversation."""
        return replace(self, blind=self.blind & {row})

    def dressed(self, view_model: ConversationViewModel) -> ConversationViewModel:
        """Apply masking, covering and blind review to a view model."""
        if self.is_blind(view_model.conversation.row):
            view_model = view_model.blinded(self.reviewer)
        covered = frozenset(
            turn.number
            for turn in view_model.conversation.turns
            if self._covers(view_model.assessments[turn.number], view_model.work.risk_level(turn))
        )
        masker = self.masker.within(view_model.conversation)
        return replace(view_model, masker=masker, covered=covered, markdown=self.markdown)

    def lines(self, database: Database, rows: Sequence[int]) -> dict[TurnRef, Summary]:
        """Return the summary of each turn in these conversations, masked, covered and blinded."""
        replies = listing.reply_openings(database, rows)
        lines = {
            place: replace(line, reply=_reply_line(replies.get(place, "")))
            for place, line in listing.summaries(database, rows).items()
        }
        if special := [row for row in set(rows) if self.masker.active or self.is_blind(row)]:
            loaded = conversations.load(database, special)
            reviews = events.load_reviews(database, [c for c in loaded if self.is_blind(c.row)])
            for conversation in loaded:
                self._rewrite(conversation, reviews.get(conversation.key), lines)
        return {
            place: replace(line, preview=COVERED, reply="")
            if self._covers(line, line.risk)
            else line
            for place, line in lines.items()
        }

    def covered_turns(self, database: Database, rows: Sequence[int]) -> set[TurnRef]:
        """Return the turns of these conversations whose text the reviewer has chosen to cover."""
        lines = replace(self, masker=UNMASKED).lines(database, rows) if self.cover else {}
        return {place for place, line in lines.items() if line.preview == COVERED}

    def _rewrite(
        self,
        conversation: Conversation,
        review: ConversationReview | None,
        lines: dict[TurnRef, Summary],
    ) -> None:
        masker = self.masker.within(conversation)
        done = review.blind_for(self.reviewer) if review else None
        label = masker.pseudonym(conversation.label)
        for turn in conversation.turns:
            place = TurnRef(conversation.row, turn.number)
            if not (line := lines.get(place)):
                continue
            if done:
                unknown = ScanStatus.NOT_SCANNED
                line = replace(line, status=unknown, flags=(), distress=None, brought_in=False)
                line = replace(line, verdict=done.verdict(turn), risk=done.risk_level(turn))
                line = replace(line, detected=(), risk_likely=False)
            if masker.active:
                line = replace(line, conversation=label, preview=_preview(turn, masker))
                if line.reply:  # masked whole, for the same reason as the preview
                    replies = (m for m in turn.messages if m.role in (Role.ASSISTANT, Role.AGENT))
                    first = next((message.text for message in replies), "")
                    line = replace(line, reply=_reply_line(masker.text(first)))
            lines[place] = line

    def _covers(self, found: Assessment | Summary, risk: RiskLevel | None) -> bool:
        """Return whether to cover a turn. Unscored ones are covered, which keeps a review blind."""
        return self.cover and (
            found.status not in (ScanStatus.SCANNED, ScanStatus.NO_USER_TEXT)
            or Flag.RISK in found.flags
            or bool(risk and risk.gravity)
            or (found.distress or 0) >= _DISTRESSING
        )


def _preview(turn: Turn, masker: Masker) -> str:
    """Build a masked preview from whole messages, as the stored one may end inside an address."""
    opener = next(message.role for message in turn.messages if message.role in SPEAKERS)
    masked = " ".join(masker.text(message.text) for message in turn.said_by(opener))
    return " ".join(masked.split())[:PREVIEW_LENGTH]


def _reply_line(text: str) -> str:
    return " ".join(_MARKDOWN.sub("", text).split())[:PREVIEW_LENGTH]
