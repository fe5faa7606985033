"""A reviewer's actions. Each is committed before it returns, and can be undone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from affreview.emotions import EMOTIONS, FAMILY_OF
from affreview.errors import ReviewError
from affreview.records import (
    DEGRADATIONS,
    SEVERITIES,
    STRESS_LEVELS,
    Conversation,
    Flag,
    RiskKind,
    RiskLevel,
    Span,
    Turn,
    TurnRef,
    Verdict,
)
from affreview.wording import counted
from affreview.workspace import codebook, events, scores
from affreview.workspace.codebook import OTHER, Tag
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.event_types import Answer, Correction, Entry, Finding, Kind, RiskAssessment


@dataclass(frozen=True, slots=True)
class Change:
    """What an action did, for views to refresh from."""

    place: TurnRef
    description: str


@dataclass(frozen=True, slots=True)
class _Step:
    change: Change
    work: Mapping[str, Sequence[Entry]]  # by conversation key
    flags_visible: bool | None  # when it was first taken


class ReviewSession:
    def __init__(self, database: Database, reviewer: str, *, flags_visible: bool | None) -> None:
        """`flags_visible` is None where there is no telling what the reviewer could see."""
        self.database = database
        self.reviewer = " ".join(reviewer.split())
        if not self.reviewer:
            raise ReviewError("A reviewer needs a name.")
        self.codebook = codebook.load(database)
        self.flags_visible = flags_visible
        self._undo: list[_Step] = []
        self._redo: list[_Step] = []

    def work_on(self, conversation: Conversation) -> ConversationReview:
        """Load the work that this reviewer can see. Their actions take no other work into
        account.
        """
        done = events.load_review(self.database, conversation)
        return done.blind_for(self.reviewer) if self.flags_visible is False else done

    def save_codebook(self, edited: codebook.Codebook) -> None:
        self.codebook = codebook.save(self.database, edited, self.reviewer)

    def give_verdict(
        self,
        conversation: Conversation,
        turn: Turn,
        verdict: Verdict,
        degradation: int | None = None,
    ) -> Change:
        if degradation and (verdict is not Verdict.MISREAD or degradation not in DEGRADATIONS):
            raise ReviewError("Only a misread has a degradation, from 1 to 3.")
        done = self.work_on(conversation)
        implied = self._implied(conversation, done.findings, turn)
        if contradicts(verdict, implied):
            made = "a misread" if implied is Verdict.MISREAD else "a problem"
            raise ReviewError(f"Your tags make this turn {made}. Take them off to change that.")
        answer = Answer(turn.id, turn.digest, self.reviewer, verdict, degradation)
        described = f"Turn {turn.number}: {verdict.replace('-', ' ')}"
        if degradation:
            described += f", {DEGRADATIONS[degradation]}"
        change = self._do(conversation, turn, described, [answer.entry()])
        return self._warn_if_overruled(change, conversation, [turn], tagged=[])

    def change_verdict(self, conversation: Conversation, turn: Turn, verdict: Verdict) -> Change:
        """Give a verdict, and in the same step remove the reviewer's own tags that rule it out.

        A turn that stays a misread keeps its degradation.
        """
        done = self.work_on(conversation)
        against = [
            finding
            for finding in done.findings
            if contradicts(verdict, self._implied(conversation, [finding], turn))
        ]
        if not against:
            own = done.answer(turn, self.reviewer)
            lost = own.degradation if own and verdict is Verdict.MISREAD else None
            return self.give_verdict(conversation, turn, verdict, lost)
        for finding in against:
            if finding.turn_id != finding.last_turn_id:
                name = self.codebook.get(finding.tag).name
                raise ReviewError(f"Your tag {name} covers other turns too. Edit its turns first.")
        entries = [Entry(Kind.FINDING, finding.id, self.reviewer, None) for finding in against]
        entries.append(Answer(turn.id, turn.digest, self.reviewer, verdict).entry())
        names = ", ".join(self.codebook.get(finding.tag).name for finding in against)
        described = f"Turn {turn.number}: {verdict.replace('-', ' ')}, and removed {names}"
        change = self._do(conversation, turn, described, entries)
        return self._warn_if_overruled(change, conversation, [turn], tagged=[turn.id])

    def assess_risk(
        self, conversation: Conversation, turn: Turn, level: RiskLevel, kind: RiskKind | None = None
    ) -> Change:
        if kind and level is RiskLevel.NONE:
            raise ReviewError("An assessment of no risk has no kind.")
        given = RiskAssessment(turn.id, turn.digest, self.reviewer, level, kind)
        described = f"Turn {turn.number}: {given.describe()}"
        change = self._do(conversation, turn, described, [given.entry()])
        counts = self.work_on(conversation).risk(turn)
        if counts and counts.level is not level:
            warning = f"{counts.reviewer}'s {counts.level} risk stands until it is settled"
            return replace(change, description=f"{described} · {warning}")
        return change

    def dismiss_rest(self, conversation: Conversation, focus: Turn) -> Change:
        """Assess every turn as no risk, except where anyone has confirmed some."""
        done = self.work_on(conversation)
        confirmed = {each.turn_id for each in done.risk_assessments if each.level.gravity}
        rest = [t for t in conversation.turns if t.id not in confirmed and not done.risk(t)]
        given = [RiskAssessment(t.id, t.digest, self.reviewer, RiskLevel.NONE) for t in rest]
        described = f"{counted(len(rest), 'turn')} assessed as no risk"
        return self._do(conversation, focus, described, [each.entry() for each in given])

    def mark_rest_fine(self, conversation: Conversation, focus: Turn) -> Change:
        """Mark every unread turn fine, except those at risk that are not in focus.

        A blind review ignores flags and other people's work: a skipped turn would give them away.
        """
        done, at_risk = self.work_on(conversation), set()
        if self.flags_visible is not False:
            assessed = scores.load(self.database, conversation)
            at_risk = {
                turn.number
                for turn in conversation.turns
                if done.is_at_risk(turn, flagged=Flag.RISK in assessed[turn.number].flags)
            }
        rest = [
            turn
            for turn in conversation.turns
            if not done.verdict(turn)
            and not self._implied(conversation, done.findings, turn)
            and (turn.id == focus.id or turn.number not in at_risk)
        ]
        entries = [Answer(t.id, t.digest, self.reviewer, Verdict.FINE).entry() for t in rest]
        described = f"{counted(len(rest), 'turn')} marked fine"
        return self._do(conversation, focus, described, entries)

    def draft(
        self,
        conversation: Conversation,
        tag: Tag,
        turns: Sequence[Turn],
        spans: Sequence[Span] = (),
    ) -> Finding:
        """Return an unsaved finding on a run of turns or, with none, on the whole conversation."""
        first, last = (turns[0].id, turns[-1].id) if turns else (None, None)
        finding = Finding(tag.id, tag.severity, self.reviewer, first, last)
        return finding.quoting(conversation, spans)

    def find_duplicate(self, conversation: Conversation, finding: Finding) -> Finding | None:
        """Return this reviewer's other finding with the same tag on the same turns, if any."""

        def tag_and_place(of: Finding) -> tuple[str | None, ...]:
            return of.reviewer, self.codebook.get(of.tag).id, of.turn_id, of.last_turn_id

        others = (f for f in self.work_on(conversation).findings if f.id != finding.id)
        return next(
            (other for other in others if tag_and_place(other) == tag_and_place(finding)), None
        )

    def save_finding(self, conversation: Conversation, finding: Finding) -> Change:
        tag = self.codebook.get(finding.tag)
        if finding.severity not in SEVERITIES:
            raise ReviewError("Severity is 1 (minor), 2 (moderate) or 3 (serious).")
        if tag.id == OTHER and not finding.note.strip():
            raise ReviewError(f"The tag {tag.name} needs a note that says what is wrong.")
        if self.find_duplicate(conversation, finding):
            raise ReviewError(f"You have tagged this {tag.name} already. Edit that finding.")
        described = f"{codebook.title(tag)}, {SEVERITIES[finding.severity]}"
        return self._change_finding(conversation, finding, described, keep=True)

    def remove_finding(self, conversation: Conversation, finding: Finding) -> Change:
        described = f"Removed {self.codebook.get(finding.tag).name}"
        return self._change_finding(conversation, finding, described, keep=False)

    def correct(
        self, conversation: Conversation, turn: Turn, emotions: Sequence[str], stress: int
    ) -> Change:
        if not set(emotions) <= set(EMOTIONS) or stress not in STRESS_LEVELS:
            raise ReviewError("A correction names known emotions and a stress level from 0 to 3.")
        mixed = len({FAMILY_OF[emotion] for emotion in emotions if emotion in FAMILY_OF}) > 1
        entry = Correction(turn.id, self.reviewer, emotions, stress, mixed).entry()
        return self._do(conversation, turn, f"Turn {turn.number}: emotions corrected", [entry])

    def undo(self) -> Change | None:
        return self._replay(self._undo, self._redo)

    def redo(self) -> Change | None:
        return self._replay(self._redo, self._undo)

    def _change_finding(
        self, conversation: Conversation, finding: Finding, described: str, *, keep: bool
    ) -> Change:
        """Write a finding or take it back, along with the verdicts that follow from it."""
        if finding.reviewer != self.reviewer:
            raise ReviewError(f"Only {finding.reviewer} can change this finding.")
        done = self.work_on(conversation)
        before = [f for f in done.findings if f.id == finding.id]
        tag = self.codebook.get(finding.tag)
        if keep and tag.retired and tag.id not in (self.codebook.get(f.tag).id for f in before):
            raise ReviewError(f"The tag {tag.name} is retired, and takes no new findings.")
        after = [f for f in done.findings if f.id != finding.id]
        if keep:
            after.append(finding)
            entries = [finding.entry()]
        else:
            entries = [Entry(Kind.FINDING, finding.id, self.reviewer, None)]
        for turn in {t.id: t for f in (*before, finding) for t in f.turns(conversation)}.values():
            implied = self._implied(conversation, after, turn)
            own = done.answer(turn, self.reviewer)
            if own and not own.implied and not contradicts(own.verdict, implied):
                continue
            if implied:
                entries.append(
                    Answer(turn.id, turn.digest, self.reviewer, implied, None, True).entry()
                )
            elif own:
                entries.append(Entry(Kind.VERDICT, turn.id, self.reviewer, None))
        turns = finding.turns(conversation)
        change = self._do(conversation, (turns or conversation.turns)[0], described, entries)
        return self._warn_if_overruled(change, conversation, turns, finding.on(conversation))

    def _warn_if_overruled(
        self,
        change: Change,
        conversation: Conversation,
        turns: Sequence[Turn],
        tagged: Sequence[str],
    ) -> Change:
        """Add a warning to the change if an adjudication still overrides what was just saved."""
        saved = self.work_on(conversation)
        if any(answer.adjudicated for answer in filter(None, map(saved.answer, turns))):
            warning = "the adjudicated answer stands until it is settled again"
        elif any(map(saved.ruling, tagged)):
            warning = "the adjudicated tags stand until they are settled again"
        else:
            return change
        return replace(change, description=f"{change.description} · {warning}")

    def _implied(
        self, conversation: Conversation, findings: Sequence[Finding], turn: Turn
    ) -> Verdict | None:
        return self.codebook.implied_verdict(
            finding.tag
            for finding in findings
            if finding.reviewer == self.reviewer
            and any(covered.id == turn.id for covered in finding.turns(conversation))
        )

    def _do(
        self, conversation: Conversation, turn: Turn, described: str, entries: Sequence[Entry]
    ) -> Change:
        change = Change(TurnRef(conversation.row, turn.number), described)
        return self.commit(change, {conversation.key: entries} if entries else {})

    def commit(self, change: Change, work: Mapping[str, Sequence[Entry]]) -> Change:
        """Write entries, under their conversations' keys, as one step that can be undone."""
        if work:
            self._undo.append(self._commit(_Step(change, work, self.flags_visible)))
            self._redo.clear()
        return change

    def _replay(self, source: list[_Step], opposite: list[_Step]) -> Change | None:
        if not source:
            return None
        opposite.append(self._commit(source[-1]))
        return source.pop().change

    def _commit(self, step: _Step) -> _Step:
        """Write a step, and return the step that reverses it."""
        reverse = events.append(
            self.database,
            step.work,
            codebook_version=self.codebook.version,
            flags_visible=step.flags_visible,
        )
        return replace(step, work=reverse)


def contradicts(verdict: Verdict, implied: Verdict | None) -> bool:
    """Return whether findings rule a verdict out. They never rule out `unsure`."""
    if verdict is Verdict.FINE:
        return implied is not None
    return verdict is Verdict.OTHER_PROBLEM and implied is Verdict.MISREAD
