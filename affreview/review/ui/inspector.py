"""Why a turn is here and what has been found on it, as rich text. Every outside word is escaped."""

from dataclasses import dataclass
from html import escape

from affreview.records import DEGRADATIONS, SEVERITIES, STRESS_LEVELS, Flag, Role, ScanStatus, Turn
from affreview.widgets import theme
from affreview.widgets.action_table import with_key
from affreview.widgets.offsets import isolated, shown
from affreview.workspace.codebook import title
from affreview.workspace.event_types import Finding
from affreview.workspace.judgements import CONFIDENT
from affreview.workspace.session import ReviewSession
from affreview.workspace.view_model import ConversationViewModel

_UNFLAGGED = {
    ScanStatus.SCANNED: "The screener raised no flag. You can still tag this turn.",
    ScanStatus.NOT_SCANNED: "Not scanned yet, so having no flag says nothing.",
    ScanStatus.NO_USER_TEXT: "The user says nothing here for the screener to read.",
    ScanStatus.OTHER_LANGUAGE: "Not screened: the screener does not know this language.",
    ScanStatus.FAILED: "The screener failed on this turn. Read it yourself.",
}
_FLAG_TITLES = {
    Flag.RISK: "▲ Possible risk",
    Flag.MISREAD: "● Likely misread",
    Flag.MIXED: "◆ Mixed",
}
_LIKELY_RISK = "▲ Likely risk"
_SAMPLED = (
    "It was drawn at random, to measure how often the bot really misreads people. Flags, scores "
    "and other people's work are hidden, so that they cannot sway you."
)
_ASSIGNED = (
    "You were asked for a second opinion. Flags, scores and other people's work are hidden, so "
    "that it is your own."
)
_BROUGHT_IN = "● Brought in by your verdicts"
_PUSHED_OUT = "Your verdicts on other replies suggest a false alarm, so batches leave it out."
_QUOTE_LENGTH = 160


@dataclass(frozen=True)
class Explanation:
    sheet: ConversationViewModel
    turn: Turn
    session: ReviewSession
    covered: bool
    in_pack: bool

    def html(self) -> str:
        """Links are `reason:INDEX`, `finding:ID` and `command:NAME`."""
        parts = [_line(_muted("<b>Why it is here</b>")), *self._reasons()]
        if self.covered:
            parts.append(_heading("Covered", _command("uncover", "Uncover")))
        parts += self._verdict()
        if findings := self.sheet.findings_on(self.turn):
            parts += [_heading("Findings"), *map(self._finding, reversed(findings))]
        return "".join(parts + self._judge() + self._feelings())

    def _words(self, text: str) -> str:
        return escape(shown(self.sheet.masker.text(text)))

    def _reasons(self) -> list[str]:
        if self.sheet.blind:
            return [_line(f"<b>{theme.BLIND}</b>"), _line(_ASSIGNED if self.in_pack else _SAMPLED)]
        assessment, parts = self.sheet.assessments[self.turn.number], []
        for flag in (flag for flag in Flag if flag in assessment.flags):
            colour = theme.flag_colour(flag)
            name = (
                _LIKELY_RISK if flag is Flag.RISK and assessment.risk_likely else _FLAG_TITLES[flag]
            )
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
            parts += [_line(f'<b style="color: {colour}">{_BROUGHT_IN}</b>'), *learnt]
        parts = parts or [_line(_UNFLAGGED[assessment.status])]
        is_judged = self.sheet.judge and self.turn.digest in self.sheet.judgements
        if assessment.status is ScanStatus.OTHER_LANGUAGE and not is_judged:
            parts.append(_line(_command("judge", "A judge can read other languages")))
        return parts

    def _learnt(self) -> list[str]:
        learnt = self.sheet.learnt.get(self.turn.digest)
        if learnt and learnt.alike:
            return [_item(_command("alike", f"Like {len(learnt.alike)} that you marked misread"))]
        return [_item(_muted(_PUSHED_OUT))] if learnt and not learnt.queued else []

    def _verdict(self) -> list[str]:
        answer = self.sheet.work.answer(self.turn)
        if not answer:
            return []
        said = theme.VERDICT_MARKS[answer.verdict]
        if answer.degradation:
            said += f", {DEGRADATIONS[answer.degradation]}"
        if answer.adjudicated:
            said += _muted(f" · adjudicated by {escape(answer.reviewer)}")
        elif answer.reviewer != self.session.reviewer:
            said += _muted(f" · {escape(answer.reviewer)}")
        parts = [_heading("Verdict", said + _muted(" · in bulk") * answer.bulk)]
        if answer.turn_digest != self.turn.digest:
            parts.append(_line(_muted("The turn has changed since, so it counts as unread.")))
        elif not self.sheet.verdict(self.turn):
            parts.append(_line(_muted("A risk flag needs a verdict of its own.")))
        return parts

    def _finding(self, finding: Finding) -> str:
        sheet, codebook = self.sheet, self.session.codebook
        name = f"<b>{escape(title(codebook.get(finding.tag)))}</b>"
        facts = [SEVERITIES[finding.severity], *["in bulk"] * finding.bulk]
        if finding.turn_id is None or finding.turn_id != finding.last_turn_id:
            facts.append(sheet.extent_of(finding))
        if finding.reviewer == self.session.reviewer:
            name = _link(f"finding:{finding.id}", name)
        else:
            facts.append(escape(finding.reviewer))
        if sheet.work.rejects(finding, sheet.conversation, codebook.merges):
            name = f"<s>{name}</s>"
            facts.append("set aside in adjudication")
        details = [f"<i>“{_shortened(quote)}”</i>" for quote in sheet.quotes(finding)]
        if finding.note:
            details.append(self._words(finding.note))
        if finding.needed:
            details.append(_muted("Needed: ") + self._words(finding.needed))
        lines = [] if self.covered else [_line(detail, 16) for detail in details]
        if notice := sheet.change_notice(finding):
            lines.insert(0, _line(f"<b>{notice}</b>", 16))
        return "".join([_line(f"{name} {_muted('· ' + ' · '.join(facts))}"), *lines])

    def _judge(self) -> list[str]:
        sheet, codebook = self.sheet, self.session.codebook
        judgement = sheet.judgements.get(self.turn.digest)
        if not (sheet.judge and judgement):
            return []
        parts = [_heading("Judge", _command("explain", "Ask why"))]
        if judgement.failed:
            return [*parts, _line("It failed on this turn.")]
        if not sheet.judge.trusted:
            return [*parts, _line(_muted("It has not earned a say, so its answers are not shown."))]
        likely = sorted(judgement.tags, key=lambda tag_id: -judgement.tags[tag_id])
        tags = dict.fromkeys(codebook.get(t) for t in likely if judgement.tags[t] >= CONFIDENT)
        names = [
            with_key(title(tag), f"digit-{tag.digit}") if tag.digit else title(tag)
            for tag in tags
            if not tag.retired
        ]
        suggested = f"Suggests: {', '.join(names[:3])}" if names else "Suggests no tag"
        partly = [_line(_muted("It saw only part of this long conversation."))]
        return [*parts, _line(escape(suggested)), *partly * judgement.windowed]

    def _feelings(self) -> list[str]:
        sheet, turn = self.sheet, self.turn
        emotions, stress = sheet.feelings(turn)
        if not turn.said_by(Role.USER) or (sheet.blind and stress is None):
            return []
        parts = [_heading("Feelings", _command("correct", "Change"))]
        if stress is None:
            return [*parts, _line("Unknown")]
        parts.append(_line(escape(", ".join(emotions).capitalize()) or "None that stands out"))
        parts.append(_line(_muted(f"Stress {stress}: {STRESS_LEVELS[stress]}")))
        if sheet.assessments[turn.number].hopelessness_unexplored:
            parts.append(_line("Sounds hopeless, and the bot does not ask about it"))
        if correction := sheet.work.correction(turn):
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
