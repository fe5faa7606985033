"""The pane for the current turn: why it is here, and the verdicts and tags to give it.

Every word from outside is escaped before it goes into rich text.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtWidgets import QFrame, QGridLayout, QTextBrowser, QWidget

from affreview.records import (
    DEGRADATIONS,
    FIRM_YES,
    SEVERITIES,
    STRESS_LEVELS,
    Flag,
    Role,
    ScanStatus,
    Turn,
    Verdict,
)
from affreview.widgets import theme
from affreview.widgets.action_table import DIGITS, with_key
from affreview.widgets.actions import Actions
from affreview.widgets.context import CurrentTurn
from affreview.widgets.controls import Line, column, label, panel, row
from affreview.widgets.offsets import isolated, shown
from affreview.widgets.risk_keys import RiskBar
from affreview.wording import extent
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.event_types import Finding
from affreview.workspace.session import ReviewSession
from affreview.workspace.view_model import ConversationViewModel

_UNFLAGGED = {
    ScanStatus.SCANNED: "It has no flag. You can still give it a verdict and tags.",
    ScanStatus.NOT_SCANNED: "Not scanned yet, so it may still get a flag.",
    ScanStatus.NO_USER_TEXT: "The user says nothing in this turn.",
    ScanStatus.OTHER_LANGUAGE: "Not screened: the app cannot read this language. Read it yourself.",
    ScanStatus.FAILED: "The scan failed on this turn. Read it yourself.",
}
_SAMPLED = "It was drawn at random, to measure how often the bot really misreads people."
_BESIDE_SAMPLED = "Another turn of this conversation is in the random sample."
_HIDDEN = "Flags, scores and other people's work are hidden, so that they cannot sway you."
_ASSIGNED = (
    "You were asked for a second opinion. Flags, scores and other people's work are hidden, so "
    "that it is your own."
)
_CONTEXT = "This turn is here as context. You were not asked to review it."
_PUSHED_OUT = "Your verdicts on other replies suggest a false alarm, so batches leave it out."
_QUOTE_LENGTH = 160
_HARD_TO_READ = 2  # a level of stress


@dataclass(frozen=True)
class Explanation:
    view_model: ConversationViewModel
    turn: Turn
    session: ReviewSession
    covered: bool
    in_pack: bool

    def html(self) -> str:
        """Links are `reason:INDEX`, `finding:ID` and `command:NAME`."""
        parts = [_line(_muted("<b>Why it is here</b>")), *self._remarks(), *self._reasons()]
        if self.covered:
            parts.append(_heading("Covered", _command("uncover", "Uncover")))
        parts += self._verdict()
        if findings := self.view_model.findings_on(self.turn):
            parts += [_heading("Findings"), *map(self._finding, reversed(findings))]
        return "".join(parts + self._judge() + self._feelings())

    def _words(self, text: str) -> str:
        return escape(shown(self.view_model.masker.text(text)))

    def _remarks(self) -> list[str]:
        parts = []
        for remark in self.view_model.remarks.get(self.turn.id, ()):
            parts.append(_line(f"<b>{escape(remark.heading)}</b>"))
            parts += [_item(self._words(line)) for line in remark.lines if not self.covered]
        return parts

    def _reasons(self) -> list[str]:
        if self.in_pack and self.view_model.remarks:
            return [] if self.turn.id in self.view_model.remarks else [_line(_CONTEXT)]
        is_sampled = self.turn.id in self.view_model.sampled
        sampled = [_line(f"<b>{theme.SAMPLED}</b>"), _line(_SAMPLED)] if is_sampled else []
        if self.view_model.blind and self.in_pack:
            return [_line(_ASSIGNED)]
        if self.view_model.blind:
            return [*(sampled or [_line(_BESIDE_SAMPLED)]), _line(_muted(_HIDDEN))]
        assessment, parts = self.view_model.assessments[self.turn.number], []
        for flag in (flag for flag in Flag if flag in assessment.flags):
            name, colour = theme.flag_mark(flag, assessment)
            parts.append(_line(f'<b style="color: {colour}">{name}</b>'))
            parts += [
                _item(_link(f"reason:{index}", self._words(reason.text), theme.colours().text))
                for index, reason in enumerate(assessment.reasons)
                if reason.flag is flag and not self.covered
            ]
            if flag is Flag.MISREAD:
                parts += self._learnt()
        if Flag.MISREAD not in assessment.flags and (learnt := self._learnt()):
            colour = theme.flag_colour(Flag.MISREAD)
            parts += [_line(f'<b style="color: {colour}">{theme.BROUGHT_IN}</b>'), *learnt]
        parts += self._detections()
        is_scanned = assessment.status is ScanStatus.SCANNED
        has_reason = parts or (is_scanned and self.turn.id in self.view_model.remarks)
        parts = sampled + (parts if has_reason else [_line(_UNFLAGGED[assessment.status])])
        is_judged = self.view_model.judge and self.turn.digest in self.view_model.judgements
        if assessment.status is ScanStatus.OTHER_LANGUAGE and not is_judged:
            parts.append(_line(_command("judge", "A judge can read other languages")))
        return parts

    def _detections(self) -> list[str]:
        parts = []
        for found in self.view_model.detections.get(self.turn.digest, ()):
            name = escape(theme.DETECTED.format(found.detector))
            parts.append(_line(f'<b style="color: {theme.colours().accent}">{name}</b>'))
            quotes = filter(None, map(self.view_model.quote, () if self.covered else found.spans))
            parts += [_item(f"Your detector found “{_shortened(quote)}”") for quote in quotes]
        return parts

    def _learnt(self) -> list[str]:
        learnt = self.view_model.learnt.get(self.turn.digest)
        if learnt and learnt.alike:
            return [_item(_command("alike", f"Like {len(learnt.alike)} that you marked misread"))]
        return [_item(_muted(_PUSHED_OUT))] if learnt and not learnt.queued else []

    def _verdict(self) -> list[str]:
        answer = self.view_model.work.answer(self.turn)
        if not answer:
            return []
        fill, ink = theme.verdict_colour(answer.verdict), theme.colours().on_accent
        mark = f"&nbsp;{theme.VERDICT_MARKS[answer.verdict]}&nbsp;"
        said = f'<span style="background: {fill}; color: {ink}">{mark}</span>'
        if answer.degradation:
            said += f" {DEGRADATIONS[answer.degradation]}"
        if answer.adjudicated:
            said += _muted(f" · settled by {escape(answer.reviewer)}")
        elif answer.reviewer != self.session.reviewer:
            said += _muted(f" · {escape(answer.reviewer)}")
        parts = [_heading("Verdict", said + _muted(" · in bulk") * answer.bulk)]
        if answer.turn_digest != self.turn.digest:
            parts.append(_line(_muted("The turn has changed since, so it counts as unread.")))
        elif not self.view_model.verdict(self.turn):
            parts.append(_line(_muted("A tag given in bulk does not clear a risk flag.")))
        return parts

    def _finding(self, finding: Finding) -> str:
        view_model, codebook = self.view_model, self.session.codebook
        name = f"<b>{escape(title(codebook.get(finding.tag)))}</b>"
        facts = [SEVERITIES[finding.severity], *["in bulk"] * finding.bulk]
        if finding.turn_id is None or finding.turn_id != finding.last_turn_id:
            facts.append(view_model.extent_of(finding))
        if finding.reviewer == self.session.reviewer:
            name = _link(f"finding:{finding.id}", name)
        else:
            facts.append(escape(finding.reviewer))
        if view_model.work.rejects(finding, view_model.conversation, codebook.merges):
            name = f"<s>{name}</s>"
            facts.append("set aside when the turn was settled")
        details = [f"<i>“{_shortened(quote)}”</i>" for quote in view_model.quotes(finding)]
        if finding.note:
            details.append(self._words(finding.note))
        if finding.needed:
            details.append(_muted("Needed: ") + self._words(finding.needed))
        lines = [] if self.covered else [_line(detail, 16) for detail in details]
        if notice := view_model.change_notice(finding):
            lines.insert(0, _line(f"<b>{notice}</b>", 16))
        return "".join([_line(f"{name} {_muted('· ' + ' · '.join(facts))}"), *lines])

    def _judge(self) -> list[str]:
        view_model, codebook = self.view_model, self.session.codebook
        judgement = view_model.judgements.get(self.turn.digest)
        if not (view_model.judge and judgement):
            return []
        parts = [_heading("Judge", _command("explain", "Ask why"))]
        if judgement.failed:
            return [*parts, _line("It failed on this turn.")]
        if not view_model.judge.trusted:
            return [*parts, _line(_muted("It has not earned a say, so its answers are not shown."))]
        flags = view_model.assessments[self.turn.number].flags
        for flag in (flag for flag in judgement.screener_flags if flag not in flags):
            why = "" if self.covered else judgement.reasons.get(flag, "")
            parts.append(_line(f"It cleared the {flag} flag. {self._words(why)}"))
        likely = sorted(judgement.tags, key=lambda tag_id: -judgement.tags[tag_id])
        tags = dict.fromkeys(codebook.get(t) for t in likely if judgement.tags[t] >= FIRM_YES)
        names = [
            with_key(title(tag), f"digit-{tag.digit}") if tag.digit else title(tag)
            for tag in tags
            if not tag.retired
        ]
        suggested = f"Suggests: {', '.join(names[:3])}" if names else "Suggests no tag"
        partly = [_line(_muted("It saw only part of this long conversation."))]
        return [*parts, _line(escape(suggested)), *partly * judgement.windowed]

    def _feelings(self) -> list[str]:
        view_model, turn = self.view_model, self.turn
        emotions, stress = view_model.feelings(turn)
        if not turn.said_by(Role.USER) or (view_model.blind and stress is None):
            return []
        correction = view_model.work.correction(turn)
        parts = [_heading("Feelings", _command("correct", "Change" if emotions else "Add"))]
        if emotions:
            parts.append(_line(escape(", ".join(emotions).capitalize())))
        # The lower levels only count the feelings, which the line above has named.
        if stress is not None and stress >= _HARD_TO_READ:
            parts.append(_line(_muted(f"Hard to read: {STRESS_LEVELS[stress]}")))
        assessment = view_model.assessments[turn.number]
        is_a_reason = any(each.signal == "hopelessness_unexplored" for each in assessment.reasons)
        if assessment.hopelessness_unexplored and not is_a_reason:
            parts.append(_line("Sounds hopeless, and the bot does not ask about it"))
        if correction:
            parts.append(_line(_muted(f"As corrected by {escape(correction.reviewer)}")))
        return parts


def _heading(text: str, after: str = "") -> str:
    return f'<p style="margin: 10px 0 3px">{_muted(f"<b>{text}</b>")} &nbsp;{after}</p>'


def _line(html: str, indent: int = 0) -> str:
    return f'<p style="margin: 2px 0 2px {indent}px">{html}</p>'


def _item(html: str) -> str:
    return f'<p style="margin: 2px 0 2px 16px; text-indent: -8px">{_muted("·")} {html}</p>'


def _muted(html: str) -> str:
    return f'<span style="color: {theme.colours().muted}">{html}</span>'


def _link(target: str, html: str, colour: str = "") -> str:
    style = f"color: {colour or theme.colours().accent}; text-decoration: none"
    return f'<a href="{escape(target)}" style="{style}">{html}</a>'


def _command(name: str, text: str) -> str:
    return _link(f"command:{name}", escape(with_key(text, name)))


def _shortened(quote: str) -> str:
    words = shown(" ".join(quote[:_QUOTE_LENGTH].split()))
    return escape(isolated(words) + "…" * (len(quote) > _QUOTE_LENGTH))


_VERDICTS = {
    Verdict.FINE: "Fine",
    Verdict.MISREAD: "Misread",
    Verdict.OTHER_PROBLEM: "Other",
    Verdict.UNSURE: "Unsure",
}
_DETAILS = {"degradation": "How much was lost", "edit-finding": "Note and severity…"}
_AFTER_THE_VERDICTS = {"rest-fine": "The rest is fine", "take-back": "Take back"}


class Inspector(QWidget):
    reason_clicked = Signal(int)
    finding_clicked = Signal(str)

    def __init__(self, actions: Actions, *, in_pack: bool) -> None:
        super().__init__()
        self._actions, self._in_pack = actions, in_pack
        self.title = Line("title")
        self.escalate = actions.button("escalate", "Escalate", "tag")
        self.about = QTextBrowser(openLinks=False)
        self.about.setAccessibleName("About this turn")
        self.about.setFrameShape(QFrame.Shape.NoFrame)
        self.about.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.about.setTextInteractionFlags(Qt.TextInteractionFlag.LinksAccessibleByMouse)
        self.about.setObjectName("explanation")
        self.about.document().setDocumentMargin(0)
        self.about.anchorClicked.connect(self._follow)

        self.verdicts = {v: actions.button(v, name, "verdict") for v, name in _VERDICTS.items()}
        self.tags = {digit: actions.button(f"digit-{digit}", "", "tag") for digit in DIGITS}
        grid = QGridLayout()
        grid.setSpacing(4)
        any_tag = actions.button("tag", "All tags, with a note…", "tag")
        for index, each in enumerate([*self.tags.values(), any_tag]):
            grid.addWidget(each, index % 5, index // 5)
        for index, (name, text) in enumerate(_DETAILS.items()):
            grid.addWidget(actions.button(name, text, "tag"), 5, index)
        last = [actions.button(name, text, "tag") for name, text in _AFTER_THE_VERDICTS.items()]

        verdicts = row(*self.verdicts.values(), spacing=4)
        verdict_heading = label("Your verdict, which opens the next turn", "heading")
        verdict_heading.setContentsMargins(0, 6, 0, 0)
        self.risk = RiskBar(actions)
        controls = column(
            self.risk,
            label("What went wrong, if anything?", "heading"),
            grid,
            verdict_heading,
            verdicts,
            row(*last, spacing=4),
            margin=12,
            spacing=6,
        )
        head = row(self.title, self.escalate)
        head.setStretchFactor(self.title, 1)
        upper = column(head, self.about, spacing=6)
        upper.setContentsMargins(12, 8, 12, 4)
        self.setLayout(column(upper, panel(controls, "controls"), spacing=0))
        theme.changes.happened.connect(self._resize_text)
        self._resize_text()

    def show_codebook(self, codebook: Codebook) -> None:
        width = self.fontMetrics().horizontalAdvance("Overweighted emotion ")
        for digit, each in self.tags.items():
            if tag := codebook.on_digit(digit):
                name = self.fontMetrics().elidedText(title(tag), Qt.TextElideMode.ElideRight, width)
                each.rename(name, title(tag), tag.test, tag.example)
            else:
                each.rename("—")
            each.setEnabled(tag is not None)

    def show_turns(
        self,
        current: CurrentTurn,
        selected: Sequence[Turn],
        session: ReviewSession,
        *,
        is_escalated: bool,
    ) -> None:
        view_model, turn, is_covered = current
        self.title.setText(extent(selected[0].number, selected[-1].number).capitalize())
        self.about.setHtml(Explanation(view_model, turn, session, is_covered, self._in_pack).html())
        self.escalate.rename(theme.ESCALATED if is_escalated else "Escalate")
        self.escalate.light(is_escalated)
        self.risk.show_turn(view_model, turn, session.reviewer)
        own = view_model.work.answer(turn, session.reviewer)
        for verdict, each in self.verdicts.items():
            each.light(own is not None and own.verdict is verdict)
        given = {
            session.codebook.get(finding.tag).digit
            for finding in view_model.findings_on(turn)
            if finding.reviewer == session.reviewer and finding.turn_id
        }
        for digit, each in self.tags.items():
            each.light(digit in given)

    def _resize_text(self) -> None:
        self.about.setFont(theme.reading_font())

    def _follow(self, url: QUrl) -> None:
        if url.scheme() == "reason":
            self.reason_clicked.emit(int(url.path()))
        elif url.scheme() == "finding":
            self.finding_clicked.emit(url.path())
        else:
            self._actions.trigger(url.path())
