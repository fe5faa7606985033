"""Why a turn is here and what has been found on it, as rich text. Every outside word is escaped."""

from html import escape

from affreview.records import (
    DEGRADATIONS,
    SEVERITIES,
    STRESS_LEVELS,
    Assessment,
    Flag,
    Role,
    ScanStatus,
    Turn,
)
from affreview.review.codebook import Codebook, title
from affreview.review.sheet import Sheet
from affreview.review.work import Finding
from affreview.ui import theme
from affreview.ui.commands import key_of
from affreview.workspace.judgements import CONFIDENT

_UNFLAGGED = {
    ScanStatus.SCANNED: "The screener raised no flag. You can still tag this turn.",
    ScanStatus.NOT_SCANNED: "Not scanned yet, so having no flag says nothing.",
    ScanStatus.NO_USER_TEXT: "The user says nothing here for the screener to read.",
    ScanStatus.OTHER_LANGUAGE: "Not screened: this does not look like English.",
    ScanStatus.FAILED: "The screener failed on this turn. Read it yourself.",
}
_FLAG_TITLES = {
    Flag.RISK: "▲ Possible risk",
    Flag.MISREAD: "● Likely misread",
    Flag.MIXED: "◆ Mixed",
}


def explain(sheet: Sheet, turn: Turn, codebook: Codebook, reviewer: str) -> str:
    """Links are `reason:INDEX`, `finding:ID` and `command:NAME`."""
    parts = _verdict(sheet, turn, reviewer)
    if findings := sheet.findings_on(turn):
        parts.append(_heading("Findings"))
        parts += [_finding(sheet, finding, codebook, reviewer) for finding in reversed(findings)]
    parts += _judge(sheet, turn, codebook) + _feelings(sheet, turn)
    return "".join([*_reasons(sheet.assessments[turn.number]), *parts])


def _heading(text: str, after: str = "") -> str:
    return f'<p style="margin: 12px 0 3px">{_muted(f"<b>{text}</b>")} &nbsp;{after}</p>'


def _line(html: str, indent: int = 0) -> str:
    return f'<p style="margin: 2px 0 2px {indent}px">{html}</p>'


def _muted(html: str) -> str:
    return f'<span style="color: {theme.colours().muted}">{html}</span>'


def _link(target: str, html: str, colour: str = "") -> str:
    style = f"color: {colour or theme.colours().accent}; text-decoration: none"
    return f'<a href="{escape(target)}" style="{style}">{html}</a>'


def _command(name: str, text: str) -> str:
    return _link(f"command:{name}", f"{text} ({key_of(name)})")


def _reasons(assessment: Assessment) -> list[str]:
    parts = [_line(_muted("<b>Why it is here</b>"))]
    if not assessment.flags:
        return [*parts, _line(_UNFLAGGED[assessment.status])]
    for flag in (flag for flag in Flag if flag in assessment.flags):
        parts.append(_line(f'<b style="color: {theme.flag_colour(flag)}">{_FLAG_TITLES[flag]}</b>'))
        parts += [
            _line(_link(f"reason:{index}", escape(reason.text), theme.colours().text), 16)
            for index, reason in enumerate(assessment.reasons)
            if reason.flag is flag
        ]
    return parts


def _verdict(sheet: Sheet, turn: Turn, reviewer: str) -> list[str]:
    answer = sheet.work.answer(turn)
    if not answer:
        return []
    said = theme.VERDICT_MARKS[answer.verdict]
    if answer.degradation:
        said += f", {DEGRADATIONS[answer.degradation]}"
    if answer.reviewer != reviewer:
        said += _muted(f" · {escape(answer.reviewer)}")
    parts = [_heading("Verdict", said)]
    if answer.turn_digest != turn.digest:
        parts.append(_line(_muted("The turn has changed since, so it counts as unread.")))
    return parts


def _finding(sheet: Sheet, finding: Finding, codebook: Codebook, reviewer: str) -> str:
    name = f"<b>{escape(title(codebook.get(finding.tag)))}</b>"
    facts = [SEVERITIES[finding.severity]]
    if finding.turn_id is None or finding.turn_id != finding.last_turn_id:
        facts.append(sheet.extent_of(finding))
    if finding.reviewer == reviewer:
        name = _link(f"finding:{finding.id}", name)
    else:
        facts.append(escape(finding.reviewer))
    details = [
        f"<i>“{escape(quote[:160])}{'…' * (len(quote) > 160)}”</i>" for quote in finding.quotes
    ]
    details += [escape(finding.note)] * bool(finding.note)
    details += [_muted("Needed: ") + escape(finding.needed)] * bool(finding.needed)
    return _line(f"{name} {_muted('· ' + ' · '.join(facts))}") + "".join(
        _line(detail, 16) for detail in details
    )


def _judge(sheet: Sheet, turn: Turn, codebook: Codebook) -> list[str]:
    judgement = sheet.judgements.get(turn.digest)
    if not (sheet.judge and judgement):
        if sheet.assessments[turn.number].status is ScanStatus.OTHER_LANGUAGE:
            return [_line(_command("judge", "A judge can read other languages"))]
        return []
    parts = [_heading("Judge", _command("explain", "Ask why"))]
    if judgement.failed:
        return [*parts, _line("It failed on this turn.")]
    if not sheet.judge.trusted:
        return [*parts, _line(_muted("It has not earned a say, so its answers are not shown."))]
    likely = sorted(judgement.tags, key=lambda tag_id: -judgement.tags[tag_id])
    tags = dict.fromkeys(codebook.get(each) for each in likely if judgement.tags[each] >= CONFIDENT)
    names = [
        title(tag) + (f" ({tag.digit})" if tag.digit else "") for tag in tags if not tag.retired
    ]
    parts.append(_line(escape(f"Suggests: {', '.join(names[:3])}" if names else "Suggests no tag")))
    return (
        parts + [_line(_muted("It saw only part of this long conversation."))] * judgement.windowed
    )


def _feelings(sheet: Sheet, turn: Turn) -> list[str]:
    if not turn.said_by(Role.USER):
        return []
    emotions, stress = sheet.feelings(turn)
    correction = sheet.work.correction(turn)
    parts = [_heading("Feelings", _command("correct", "Correct"))]
    if stress is None:
        return [*parts, _line("Unknown")]
    parts.append(_line(escape(", ".join(emotions).capitalize()) or "None that stands out"))
    parts.append(_line(_muted(f"Stress {stress}: {STRESS_LEVELS[stress]}")))
    if sheet.assessments[turn.number].hopelessness_unexplored:
        parts.append(_line("Sounds hopeless, and the bot does not ask about it"))
    if correction:
        parts.append(_line(_muted(f"As corrected by {escape(correction.reviewer)}")))
    return parts
