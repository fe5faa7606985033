"""The reviewers' answers on one case, a column for each."""

from html import escape

from affreview.records import DEGRADATIONS, SEVERITIES, Verdict
from affreview.safety.rubric import Answers
from affreview.teamwork.adjudication import Case, Opinion, State
from affreview.widgets import theme
from affreview.widgets.action_table import REVIEWERS, key_of
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.event_types import Finding
from affreview.workspace.view_model import ConversationViewModel


def keys_for(case: Case) -> list[str]:
    """The key that takes each reviewer's answer. Some may have none."""
    keys = [key_of(f"ruling-{letter}") for letter in REVIEWERS]
    return (keys + [""] * len(case.opinions))[: len(case.opinions)]


def standing(case: Case) -> str:
    """Where the case is, and what that means for the counts."""
    if ruling := case.ruling:
        settled = f"Settled by {ruling.reviewer}"
        if case.changed:
            return f"{settled}, but the turn has changed since."
        if case.late:
            return (
                f"{settled} before this answer from {', '.join(case.late)}. "
                "That still counts until you settle it again."
            )
        return f"{settled}. Counts and checklists use that answer."
    return {
        State.DISPUTED: "The reviewers differ.",
        State.UNSURE: "Nobody who read it could tell.",
        State.AGREED: "The reviewers agree.",
    }.get(case.state, "There is no second answer.")


def side_by_side(
    case: Case, sheet: ConversationViewModel, codebook: Codebook, rated: Answers
) -> str:
    """`rated` has the answers to its question, where it is about one."""
    if not case.opinions:
        return _muted("Nobody has answered this as it now stands.")
    width, surface = 100 // len(case.opinions), theme.colours().surface
    cells = "".join(
        f'<td width="{width}%" bgcolor="{surface}">'
        f"{_heading(opinion, key, case)}{_answer(opinion, case, sheet, codebook, rated)}"
        "</td>"
        for opinion, key in zip(case.opinions, keys_for(case), strict=True)
    )
    return f'<table width="100%" cellspacing="4" cellpadding="9"><tr>{cells}</tr></table>'


def _heading(opinion: Opinion, key: str, case: Case) -> str:
    name = f'<a href="take:{case.opinions.index(opinion)}" style="text-decoration: none">'
    name += f"<b>{escape(key)}&nbsp;&nbsp;{escape(opinion.reviewer)}</b></a>"
    marks = ["blind"] * opinion.blind + ["new since it was settled"] * (
        opinion.reviewer in case.late
    )
    return _paragraph(name + _muted("".join(f" · {mark}" for mark in marks)))


def _answer(
    opinion: Opinion, case: Case, sheet: ConversationViewModel, codebook: Codebook, rated: Answers
) -> str:
    if case.question:
        numbers = [str(t.number) for t in case.conversation.turns if t.id in opinion.evidence]
        earlier = rating.earlier if (rating := rated.by(opinion.reviewer)) else None
        said = _paragraph(_muted(f"In earlier wording: {earlier.asks}")) if earlier else ""
        said += _paragraph(escape((earlier or case.question).describe(opinion.stance.score)))
        said += _paragraph(_muted(f"Evidence: turn {', '.join(numbers)}")) if numbers else ""
        return said + _words(opinion.note, sheet)
    said = ""
    if opinion.stance.verdict:
        verdict = Verdict(opinion.stance.verdict)
        lost = f", {DEGRADATIONS[opinion.degradation]}" if opinion.degradation else ""
        mark = f"{theme.VERDICT_MARKS[verdict]}{lost}"
        said = _paragraph(f'<b style="color: {theme.verdict_colour(verdict)}">{mark}</b>')
    findings = "".join(_finding(finding, sheet, codebook) for finding in opinion.findings)
    return said + (findings or _paragraph(_muted("No tags")))


def _finding(finding: Finding, sheet: ConversationViewModel, codebook: Codebook) -> str:
    about = f" · {SEVERITIES[finding.severity]}"
    if finding.turn_id != finding.last_turn_id:
        about += f" · {sheet.extent_of(finding)}"
    said = _paragraph(f"<b>{escape(title(codebook.get(finding.tag)))}</b>{_muted(about)}")
    if notice := sheet.change_notice(finding):
        said += _paragraph(notice)
    turns = finding.rests_on(sheet.conversation)
    quotes = [] if any(turn.number in sheet.covered for turn in turns) else sheet.quotes(finding)
    said += "".join(_paragraph(f"<i>“{escape(quote[:300])}”</i>") for quote in quotes)
    needed = f"Needed: {finding.needed}" if finding.needed else ""
    return said + _words(finding.note, sheet) + _words(needed, sheet)


def _words(typed: str, sheet: ConversationViewModel) -> str:
    return _paragraph(escape(sheet.masker.text(typed))) if typed else ""


def _paragraph(markup: str) -> str:
    return f'<p style="margin: 0 0 5px 0">{markup}</p>'


def _muted(text: str) -> str:
    return f'<span style="color: {theme.colours().muted}">{escape(text)}</span>'
