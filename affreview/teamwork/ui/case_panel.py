"""One case: the conversation, the reviewers' answers side by side, and the adjudicator's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QUrl, Signal
from PySide6.QtWidgets import QFrame, QTextBrowser, QWidget

from affreview.errors import AffreviewError
from affreview.safety import rubric
from affreview.teamwork import adjudication_adjudication
from affreview.teamwork.adjudication import Case
from affreview.teamwork.ui import case_panel_opinions
from affreview.teamwork.ui.ruling_form import RulingForm
from affreview.widgets import theme
from affreview.widgets.action_table import REVIEWERS, Handlers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Line, button, column, label, panel, row, splitter
from affreview.widgets.transcript_transcript import Transcript
from affreview.workspace.session import Change
from affreview.workspace.view_model import ConversationViewModel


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
        sheet = context.prepare_with_flags(
            ConversationViewModel.load(context.database, case.conversation.row)
        )
        context.conversation_drawn.emit(sheet.conversation.key, self.transcript)
        selected = [t for t in sheet.conversation.turns if case.turn and t.id == case.turn.id]
        self.transcript.show_turns(sheet, selected)
        about = adjudication_adjudication.title(case)
        self._title.setText(f"{about[0].upper()}{about[1:]} · {sheet.label}")
        asks = case.question.asks if case.question else ""
        self.standing.setText(f"{asks} {case_panel_opinions.standing(case)}".strip())
        self._show_opinions()
        letters = " or ".join(filter(None, case_panel_opinions.keys_for(case)))
        self._hint.setText("Your answer" + f" · {letters} takes a reviewer's" * bool(letters))
        self._withdraw.setVisible(bool(case.ruling))
        if case != before:  # a redraw must not take away a half-entered answer
            self.problem.clear()
            self._form.show_case(case, context.session.codebook, sheet.masker)

    def _show_opinions(self) -> None:
        if self.case and (sheet := self.transcript.sheet):
            context, rated = self._context, rubric.Answers()
            if question := self.case.question:
                rated = rubric.answers(context.database, sheet.conversation.key)[question.id]
            shown = case_panel_opinions.side_by_side(
                self.case, sheet, context.session.codebook, rated
            )
            self.opinions.setHtml(shown)

    def _follow(self, url: QUrl) -> None:
        self._form.take(int(url.path()))

    def _settle(self) -> None:
        self._save(
            lambda case: adjudication_adjudication.settle(
                self._context.session, case, **self._form.answer()
            )
        )

    def _take_back(self) -> None:
        self._save(partial(adjudication_adjudication.withdraw, self._context.session))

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
        self.saved.emit(adjudication_adjudication.afresh(context.session, self.case))
