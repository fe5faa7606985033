"""One case: the conversation, the reviewers' answers side by side, and the adjudicator's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from html import escape

from PySide6.QtCore import QUrl, Signal
from PySide6.QtWidgets import QDialog, QFrame, QTextBrowser, QWidget

from affreview.errors import AffreviewError
from affreview.records import DEGRADATIONS, SEVERITIES, TurnRef, Verdict
from affreview.safety import rubric
from affreview.safety.rubric import Answers
from affreview.teamwork import adjudication
from affreview.teamwork.adjudication import WAITING, Case, Opinion, State
from affreview.teamwork.ui.ruling_form import RulingForm
from affreview.widgets import theme
from affreview.widgets.action_table import REVIEWERS, Handlers, key_of
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Line, button, column, label, panel, row, splitter
from affreview.widgets.dialogs import present
from affreview.widgets.transcript import Transcript
from affreview.workspace import conversations
from affreview.workspace.changes import Topic
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.event_types import Finding
from affreview.workspace.session import Change
from affreview.workspace.view_model import ConversationViewModel


def keys_for(case: Case) -> list[str]:
    """The key that takes each reviewer's answer. Some may have none."""
    keys = [key_of(f"ruling-{letter}") for letter in REVIEWERS]
    return (keys + [""] * len(case.opinions))[: len(case.opinions)]


def standing(case: Case) -> str:
    """Where the case is, and what that means for the counts."""
    if case.risk and case.state in WAITING:
        return f"Until you settle it, the graver answer stands: {case.risk.describe()}."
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
    case: Case, view_model: ConversationViewModel, codebook: Codebook, rated: Answers
) -> str:
    """`rated` has the answers to its question, where it is about one."""
    if not case.opinions:
        return _muted("Nobody has answered this as it now stands.")
    width, surface = 100 // len(case.opinions), theme.colours().surface
    cells = "".join(
        f'<td width="{width}%" bgcolor="{surface}">'
        f"{_heading(opinion, key, case)}{_answer(opinion, case, view_model, codebook, rated)}"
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
    opinion: Opinion,
    case: Case,
    view_model: ConversationViewModel,
    codebook: Codebook,
    rated: Answers,
) -> str:
    if opinion.risk:
        return _paragraph(f"<b>{opinion.risk.describe().capitalize()}</b>")
    if case.question:
        numbers = [str(t.number) for t in case.conversation.turns if t.id in opinion.evidence]
        earlier = rating.earlier if (rating := rated.by(opinion.reviewer)) else None
        said = _paragraph(_muted(f"In earlier wording: {earlier.asks}")) if earlier else ""
        said += _paragraph(escape((earlier or case.question).describe(opinion.stance.score)))
        said += _paragraph(_muted(f"Evidence: turn {', '.join(numbers)}")) if numbers else ""
        return said + _words(opinion.note, view_model)
    said = ""
    if opinion.stance.verdict:
        verdict = Verdict(opinion.stance.verdict)
        lost = f", {DEGRADATIONS[opinion.degradation]}" if opinion.degradation else ""
        mark = f"{theme.VERDICT_MARKS[verdict]}{lost}"
        said = _paragraph(f'<b style="color: {theme.verdict_colour(verdict)}">{mark}</b>')
    findings = "".join(_finding(finding, view_model, codebook) for finding in opinion.findings)
    return said + (findings or _paragraph(_muted("No tags")))


def _finding(finding: Finding, view_model: ConversationViewModel, codebook: Codebook) -> str:
    about = f" · {SEVERITIES[finding.severity]}"
    if finding.turn_id != finding.last_turn_id:
        about += f" · {view_model.extent_of(finding)}"
    said = _paragraph(f"<b>{escape(title(codebook.get(finding.tag)))}</b>{_muted(about)}")
    if notice := view_model.change_notice(finding):
        said += _paragraph(notice)
    turns = finding.rests_on(view_model.conversation)
    quotes = (
        []
        if any(turn.number in view_model.covered for turn in turns)
        else view_model.quotes(finding)
    )
    said += "".join(_paragraph(f"<i>“{escape(quote[:300])}”</i>") for quote in quotes)
    needed = f"Needed: {finding.needed}" if finding.needed else ""
    return said + _words(finding.note, view_model) + _words(needed, view_model)


def _words(typed: str, view_model: ConversationViewModel) -> str:
    return _paragraph(escape(view_model.masker.text(typed))) if typed else ""


def _paragraph(markup: str) -> str:
    return f'<p style="margin: 0 0 5px 0">{markup}</p>'


def _muted(text: str) -> str:
    return f'<span style="color: {theme.colours().muted}">{escape(text)}</span>'


class CasePanel(QWidget):
    saved = Signal(Case)  # as it now stands

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self._context = context
        self.case: Case | None = None
        self.transcript = Transcript()
        self.home: QWidget = self.transcript  # where the focus rests between cases
        self._title = Line("title")
        self.standing = label(kind="muted", wrap=True)
        self.opinions = QTextBrowser(openLinks=False)
        self.opinions.setAccessibleName("The reviewers' answers")
        self.opinions.setFrameShape(QFrame.Shape.NoFrame)
        self.opinions.setStyleSheet("QTextBrowser { background: transparent }")
        self.opinions.document().setDocumentMargin(0)
        self.opinions.anchorClicked.connect(self._follow)
        theme.changes.happened.connect(self._show_opinions)
        self._form = RulingForm(context.commands)
        self._form.picked.connect(lambda: self.home.setFocus())
        self._form.note.returnPressed.connect(self._settle)
        self._hint = Line("heading")
        self.problem = label(kind="problem", wrap=True)
        self._withdraw = button("Withdraw", self._take_back)
        settle = context.commands.button("ruling-settle", "Settle")
        settle.setDefault(True)
        self.buttons = row(self.problem, STRETCH, self._withdraw, settle)
        self.buttons.setStretchFactor(self.problem, 100)

        parts = self._title, self.standing, self.opinions, self._hint, self._form, self.buttons
        beside = column(*parts, margin=12, spacing=6)
        beside.setStretchFactor(self.opinions, 1)
        beside.setStretchFactor(self._form, 1)
        halves = splitter(self.transcript, panel(beside), stretched=0)
        halves.setStretchFactor(1, 1)
        halves.setSizes([4500, 5500])
        self.setLayout(column(halves))

    def listen(self, also_in: Sequence[QWidget], added: Handlers) -> None:
        """Turn on the commands, with any that the panel's owner adds."""
        handlers: Handlers = {
            **added,
            **self._form.handlers(),
            **{letter: partial(self._form.take, at) for at, letter in enumerate(REVIEWERS)},
            "settle": self._settle,
            "uncover": self.transcript.toggle_cover,
            "scroll-down": partial(self.transcript.scroll_pages, 0.8),
            "scroll-up": partial(self.transcript.scroll_pages, -0.8),
        }
        named = {f"ruling-{name}": act for name, act in handlers.items()}
        widgets = self.transcript, self.opinions, *self._form.keyed, *also_in
        self._context.commands.bind(self, named, *widgets)

    def show_case(self, case: Case) -> None:
        context, before, self.case = self._context, self.case, case
        view_model = context.prepare_with_flags(
            ConversationViewModel.load(context.database, case.conversation.row)
        )
        context.conversation_drawn.emit(view_model.conversation.key, self.transcript)
        selected = [t for t in view_model.conversation.turns if case.turn and t.id == case.turn.id]
        self.transcript.show_turns(view_model, selected)
        about = adjudication.title(case)
        self._title.setText(f"{about[0].upper()}{about[1:]} · {view_model.label}")
        asks = case.question.asks if case.question else ""
        self.standing.setText(f"{asks} {standing(case)}".strip())
        self._show_opinions()
        letters = " or ".join(filter(None, keys_for(case)))
        self._hint.setText("Your answer" + f" · {letters} takes a reviewer's" * bool(letters))
        self._withdraw.setVisible(bool(case.ruling))
        if case != before:  # a redraw must not take away a half-entered answer
            self.problem.clear()
            self._form.show_case(case, context.session.codebook, view_model.masker)

    def _show_opinions(self) -> None:
        if self.case and (view_model := self.transcript.view_model):
            context, rated = self._context, rubric.Answers()
            if question := self.case.question:
                rated = rubric.answers(context.database, view_model.conversation.key)[question.id]
            shown = side_by_side(self.case, view_model, context.session.codebook, rated)
            self.opinions.setHtml(shown)

    def _follow(self, url: QUrl) -> None:
        self._form.take(int(url.path()))

    def _settle(self) -> None:
        self._save(
            lambda case: adjudication.settle(self._context.session, case, **self._form.answer())
        )

    def _take_back(self) -> None:
        self._save(partial(adjudication.withdraw, self._context.session))

    def _save(self, act: Callable[[Case], Change]) -> None:
        context = self._context
        assert self.case
        try:
            change = act(self.case)
        except AffreviewError as error:
            self.problem.setText(str(error))
            return
        context.say(f"Saved · {change.description}")
        self.home.setFocus()
        self.saved.emit(adjudication.afresh(context.session, self.case))


def ask_to_settle(context: WorkspaceContext, place: TurnRef) -> None:
    [conversation] = conversations.load(context.database, [place.conversation])
    turn = conversation.turn(place.turn) or conversation.turns[-1]
    dialog, panel = QDialog(context.widget), CasePanel(context)
    dialog.setWindowTitle("Settle this turn")
    dialog.setLayout(column(panel))
    dialog.resize(1060, 620)
    panel.buttons.insertWidget(panel.buttons.count() - 1, button("Cancel", dialog.reject))
    panel.listen([], {})
    panel.saved.connect(dialog.accept)
    dialog.accepted.connect(lambda: context.announce(Topic.REVIEW))  # to the view behind it
    panel.show_case(adjudication.most_pressing(context.session, conversation, turn))
    present(dialog)
    panel.home.setFocus()
