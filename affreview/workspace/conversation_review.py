"""The only definition of which verdicts, findings, risk assessments and adjudications stand.

The window reads a `ConversationReview` directly. Queries read the copy that `state.py` stores.
"""

from __future__ import annotations

import json
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from affreview.records import SERIOUS, Conversation, RiskLevel, Turn, Verdict
from affreview.workspace.event_types import (
    RECORD_TYPES,
    Answer,
    Correction,
    Entry,
    Event,
    Finding,
    Kind,
    RiskAssessment,
    RiskRuling,
    RubricAnswer,
    Ruling,
    SignOff,
    TagMerges,
)

_PROBLEMS = Verdict.MISREAD, Verdict.OTHER_PROBLEM


class ChainEnd(NamedTuple):
    """One reviewer's last event on one subject."""

    event: uuid.UUID
    time: datetime
    entry: Entry  # of the event itself or, after an undo, of the event that it restored


ChainEnds = Mapping[tuple[Kind, str, str], ChainEnd]
"""Keyed by `Entry.chain`."""


def find_chain_ends(events: Sequence[Event]) -> ChainEnds:
    """Find each reviewer's last event on each subject. The events may be in any order.

    A reviewer who worked in two workspaces can leave a chain with two ends. The later one counts.
    Ties go by event id, so the order in which packs were merged makes no difference.
    """
    by_id = {event.id: event for event in events}
    superseded = {event.supersedes for event in events}
    ends = {}
    for last in sorted(events, key=lambda event: (event.time, event.id)):
        if last.id not in superseded:
            entry = stored_entry(by_id.get(last.restores or last.id, last))
            ends[entry.chain] = ChainEnd(last.id, last.time, entry)
    return ends


def stored_entry(event: Event) -> Entry:
    body, words = json.loads(event.body or "null"), json.loads(event.words or "null")
    stamp = event.time, event.flags_visible, event.id
    return Entry(Kind(event.kind), event.subject, event.reviewer, body, words, *stamp)


class Outcome(StrEnum):
    """What adjudication did to a finding."""

    UPHELD = "upheld"
    PARTLY_REJECTED = "partly rejected"
    REJECTED = "rejected"
    ADDED = "added"


class AdjudicatedFinding(NamedTuple):
    finding: Finding  # with the adjudicated severity, and cut down to the turns that keep its tag
    kept: Sequence[str]  # the ids of those turns, or the conversation's key
    outcome: Outcome | None  # None where no adjudication touches it


@dataclass(frozen=True)
class ConversationReview:
    """Everyone's current work on one conversation. Each list is oldest first."""

    answers: Sequence[Answer] = field(default_factory=list)
    findings: Sequence[Finding] = field(default_factory=list)  # as given, before adjudication
    corrections: Sequence[Correction] = field(default_factory=list)
    rubric_answers: Sequence[RubricAnswer] = field(default_factory=list)
    rulings: Sequence[Ruling] = field(default_factory=list)
    risk_assessments: Sequence[RiskAssessment] = field(default_factory=list)
    risk_rulings: Sequence[RiskRuling] = field(default_factory=list)
    sign_offs: Sequence[SignOff] = field(default_factory=list)
    entries: Sequence[Entry] = field(default=(), compare=False)  # of every kind, as stored

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> ConversationReview:
        """Build a review from each reviewer's last entry on each subject, given in any order."""
        live = [entry for entry in entries if entry.body is not None]
        live.sort(key=lambda entry: (entry.time, entry.event))
        records: defaultdict[Kind, list[Any]] = defaultdict(list)
        for entry in live:
            if entry.kind in RECORD_TYPES:
                records[entry.kind].append(RECORD_TYPES[entry.kind].from_entry(entry))
        return cls(
            records[Kind.VERDICT],
            records[Kind.FINDING],
            records[Kind.CORRECTION],
            records[Kind.RUBRIC],
            records[Kind.ADJUDICATION],
            records[Kind.RISK],
            records[Kind.RISK_RULING],
            records[Kind.SIGN_OFF],
            live,
        )

    def within(self, turn_ids: Iterable[str]) -> ConversationReview:
        """Return the review without findings on other turns, whose import has been removed."""
        present = {None, *turn_ids}
        shown = [f for f in self.findings if f.turn_id in present and f.last_turn_id in present]
        return self if len(shown) == len(self.findings) else replace(self, findings=shown)

    def only(self, reviewer: str) -> ConversationReview:
        """Return only one reviewer's verdicts, findings, corrections and risk assessments."""
        return ConversationReview(
            [answer for answer in self.answers if answer.reviewer == reviewer],
            [finding for finding in self.findings if finding.reviewer == reviewer],
            [correction for correction in self.corrections if correction.reviewer == reviewer],
            risk_assessments=[each for each in self.risk_assessments if each.reviewer == reviewer],
        )

    def blind_for(self, reviewer: str) -> ConversationReview:
        """Return what a blind reviewer may see: their own work, without bulk tags."""
        theirs = self.only(reviewer)
        answers = [answer for answer in theirs.answers if not answer.bulk]
        return replace(theirs, answers=answers, findings=[f for f in theirs.findings if not f.bulk])

    @cached_property
    def turn_answers(self) -> Mapping[str, Answer]:
        """Map turn ids to the answer that counts.

        That is the adjudicated answer, else the latest individual one, else a bulk one. But a
        later `fine` or `unsure` does not displace an answer that a serious finding supports.
        """
        ranked = sorted(self.answers, key=lambda answer: (not answer.bulk, answer.read_at))
        found = {answer.turn_id: answer for answer in ranked}
        for answer in filter(self._is_serious, ranked):
            latest = found[answer.turn_id]
            if latest.verdict not in _PROBLEMS and latest.turn_digest == answer.turn_digest:
                found[answer.turn_id] = answer
        for turn_id, ruling in self.latest_rulings.items():
            if ruling.verdict and ruling.turn_digest is not None and not self._has_lapsed(ruling):
                ruled = ruling.turn_digest, ruling.reviewer, ruling.verdict, ruling.degradation
                found[turn_id] = Answer(turn_id, *ruled, adjudicated=True, event=ruling.event)
        return found

    def _is_serious(self, answer: Answer) -> bool:
        """Return whether a problem verdict goes with a serious finding by its reviewer.

        The order of turns is not known here, so a finding on a run of turns counts for any turn.
        """
        return answer.verdict in _PROBLEMS and any(
            finding.turn_id == answer.turn_id or finding.turn_id != finding.last_turn_id
            for finding in self.findings
            if finding.severity == SERIOUS
            and finding.reviewer == answer.reviewer
            and not finding.bulk
        )

    def _has_lapsed(self, ruling: Ruling) -> bool:
        """Return whether someone has since answered a different wording of the ruling's turn."""
        later = (a for a in self.answers if a.turn_id == ruling.subject and a.read_at > ruling.time)
        return any(answer.turn_digest != ruling.turn_digest for answer in later)

    @cached_property
    def latest_rulings(self) -> Mapping[str, Ruling]:
        return {ruling.subject: ruling for ruling in self.rulings}

    @cached_property
    def latest_corrections(self) -> Mapping[str, Correction]:
        return {correction.turn_id: correction for correction in self.corrections}

    @cached_property
    def turn_risks(self) -> Mapping[str, RiskAssessment]:
        """Map turn ids to the risk assessment that counts.

        That is the gravest among the latest ruling and the assessments that it has not settled.
        """
        ruled = {ruling.turn_id: ruling for ruling in self.risk_rulings}
        settled = {event for ruling in ruled.values() for event in ruling.seen}
        unsettled = [each for each in self.risk_assessments if str(each.event) not in settled]
        ranked = sorted([*unsettled, *ruled.values()], key=lambda each: each.level.gravity)
        return {each.turn_id: each for each in ranked}

    def risk(self, turn: Turn) -> RiskAssessment | None:
        """Return the risk assessment that counts for the turn.

        Once the turn has changed, `none` lapses. Risk that was confirmed stays.
        """
        found = self.turn_risks.get(turn.id)
        return found if found and (found.level.gravity or self.is_assessed(turn)) else None

    def risk_level(self, turn: Turn) -> RiskLevel | None:
        """Return the level that counts, or None until the turn as it now is has been assessed."""
        found = self.turn_risks.get(turn.id)
        return found.level if found and self.is_assessed(turn) else None

    def is_at_risk(self, turn: Turn, *, flagged: bool) -> bool:
        """Return a person's answer on whether the turn shows risk or, without one, the flag."""
        found = self.risk(turn)
        return bool(found.level.gravity) if found else flagged

    def is_assessed(self, turn: Turn) -> bool:
        """Return whether anyone has assessed the risk of the turn as it now is."""
        given = (*self.risk_assessments, *self.risk_rulings)
        return any(each.turn_digest == turn.digest for each in given)

    @cached_property
    def _own_answers(self) -> Mapping[tuple[str, str], Answer]:
        return {(answer.turn_id, answer.reviewer): answer for answer in self.answers}

    def answer(self, turn: Turn, reviewer: str | None = None) -> Answer | None:
        """Return the answer that counts for the turn or, given a reviewer, that reviewer's own."""
        if reviewer is None:
            return self.turn_answers.get(turn.id)
        return self._own_answers.get((turn.id, reviewer))

    def verdict(self, turn: Turn) -> Verdict | None:
        """Return the turn's verdict, or None if it is unread or has changed since it was read."""
        answer = self.answer(turn)
        return answer.verdict if answer and answer.turn_digest == turn.digest else None

    def correction(self, turn: Turn) -> Correction | None:
        return self.latest_corrections.get(turn.id)

    def ruling(self, subject: str) -> Ruling | None:
        return self.latest_rulings.get(subject)

    def rejects(self, finding: Finding, conversation: Conversation, merges: TagMerges) -> bool:
        """Return whether adjudication has rejected the finding on all of its turns."""
        return not self._apply_rulings(finding, finding.on(conversation), merges).kept

    def adjudicated_findings(self, conversation: Conversation, merges: TagMerges) -> list[Finding]:
        """Return the findings that adjudication has kept, followed by those that it added."""
        ruled = self.adjudicate(conversation.key, [turn.id for turn in conversation.turns], merges)
        return [each.finding for each in ruled if each.kept]

    def adjudicate(
        self, key: str, turn_ids: Sequence[str], merges: TagMerges
    ) -> list[AdjudicatedFinding]:
        """Return every finding with the rulings applied, followed by those the rulings add."""
        found, given = [], set[tuple[str, str]]()
        for finding in self.within(turn_ids).findings:
            subjects = turn_ids[finding.run_in(turn_ids)] or [key]
            given.update((subject, merges.get(finding.tag, finding.tag)) for subject in subjects)
            found.append(self._apply_rulings(finding, subjects, merges))
        for ruling in filter(None, map(self.ruling, (key, *turn_ids))):
            for tag, severity in ruling.severities(merges).items():
                if (ruling.subject, tag) not in given:
                    turn_id = None if ruling.subject == key else ruling.subject
                    added = Finding(
                        tag,
                        severity,
                        ruling.reviewer,
                        turn_id,
                        turn_id,
                        note=ruling.note,
                        id=f"{ruling.subject}/{tag}",
                        time=ruling.time,
                        event=ruling.event,
                    )
                    found.append(AdjudicatedFinding(added, [ruling.subject], Outcome.ADDED))
        return found

    def _apply_rulings(
        self, finding: Finding, subjects: Sequence[str], merges: TagMerges
    ) -> AdjudicatedFinding:
        """Apply rulings to a finding. A ruling lists the tags that apply and rejects all others."""
        tag = merges.get(finding.tag, finding.tag)
        rulings = filter(None, map(self.ruling, subjects))
        ruled = {ruling.subject: ruling.severities(merges).get(tag) for ruling in rulings}
        if not ruled:
            return AdjudicatedFinding(finding, subjects, None)
        kept = [subject for subject in subjects if subject not in ruled or ruled[subject]]
        if not kept:
            return AdjudicatedFinding(finding, kept, Outcome.REJECTED)
        if severities := [severity for severity in ruled.values() if severity]:
            finding = replace(finding, severity=max(severities), bulk=False)
        if finding.turn_id:
            finding = replace(finding, turn_id=kept[0], last_turn_id=kept[-1])
        outcome = Outcome.UPHELD if len(kept) == len(subjects) else Outcome.PARTLY_REJECTED
        return AdjudicatedFinding(finding, kept, outcome)
