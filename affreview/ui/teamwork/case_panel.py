"""One case: the conversation, the reviewers' answers side by side, and the adjudicator's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QFrame, QTextBrowser, QWidget

from affreview.errors import AffreviewError
from affreview.review import adjudication
from affreview.review.cases import Case
from affreview.review.session import Change
from affreview.review.sheet import Sheet
from affreview.ui import theme
from affreview.ui.review.transcript import Transcript
from affreview.ui.teamwork import opinions
from affreview.ui.teamwork.ruling_form import RulingForm
from affreview.ui.widgets import STRETCH, Line, button, column, label, panel, row, splitter

if TYPE_CHECKING:
    from affreview.ui.workspace_page import WorkspacePage

KEYS = {
    f"{opinions.LETTERS[0]} to {opinions.LETTERS[-1]}": "Take that reviewer's answer",
    "F, M, O": "Fine, misread, other problem",
    "L": "Step how much was lost",
    "1 to 9": "Tick a tag, or give a score; 0 where a question does not apply",
    "T, S": "Add a tag; step its severity",
    "N": "Write a note",
    "Enter": "Settle",
    "V": "Uncover the conversation",
    "PgUp, PgDown": "Scroll the conversation",
}


class CasePanel(QWidget):
    saved = Signal(Case)  # as it now stands

    def __init__(self, page: WorkspacePage) -> None:
        super().__init__()
        self._page = page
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
        self._form = RulingForm()
        self._form.picked.connect(lambda: self.home.setFocus())
        self._form.note.returnPressed.connect(self._settle)
        self._hint = Line("heading")
        self.problem = label(kind="problem", wrap=True)
        self._withdraw = button("Withdraw", self._take_back)
        settle = button("Enter  Settle", self._settle)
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

        self._keys: dict[str, Callable[[], object]] = {
            **self._form.keys(),
            **{key: partial(self._form.take, at) for at, key in enumerate(opinions.LETTERS)},
            **dict.fromkeys(("Return", "Enter"), self._settle),
            "V": self.transcript.toggle_cover,
            "PgDown": lambda: self.transcript.scroll_pages(0.8),
            "PgUp": lambda: self.transcript.scroll_pages(-0.8),
        }

    def listen(self, also_in: Sequence[QWidget], keys: Mapping[str, Callable[[], object]]) -> None:
        """Turn on the keys, with any that the panel's owner adds."""
        widgets = [self.transcript, self.opinions, *self._form.keyed, *also_in]
        for key, act in {**self._keys, **keys}.items():
            action = QAction(self, shortcut=QKeySequence(key), autoRepeat=False)
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            action.triggered.connect(lambda _=False, act=act: self.case and act())
            for widget in widgets:
                widget.addAction(action)

    def show_case(self, case: Case) -> None:
        page, before, self.case = self._page, self.case, case
        sheet = page.dressed(Sheet.load(page.database, case.conversation.row))
        page.privacy.opened(sheet.conversation, self.transcript)
        in_hand = [t for t in sheet.conversation.turns if case.turn and t.id == case.turn.id]
        self.transcript.show_turns(sheet, in_hand)
        about = adjudication.title(case)
        self._title.setText(f"{about[0].upper()}{about[1:]} · {sheet.label}")
        asks = case.question.asks if case.question else ""
        self.standing.setText(f"{asks} {opinions.standing(case)}".strip())
        self._show_opinions()
        letters = " or ".join(opinions.LETTERS[: len(case.opinions)])
        self._hint.setText("Your answer" + f" · {letters} takes a reviewer's" * bool(letters))
        self._withdraw.setVisible(bool(case.ruling))
        if case != before:  # a redraw must not take away a half-entered answer
            self.problem.clear()
            self._form.show_case(case, page.session.codebook, sheet.masker)

    def _show_opinions(self) -> None:
        if self.case and (sheet := self.transcript.sheet):
            book = self._page.session.codebook
            self.opinions.setHtml(opinions.side_by_side(self.case, sheet, book))

    def _follow(self, url: QUrl) -> None:
        self._form.take(int(url.path()))

    def _settle(self) -> None:
        self._save(
            lambda case: adjudication.settle(self._page.session, case, **self._form.answer())
        )

    def _take_back(self) -> None:
        self._save(partial(adjudication.withdraw, self._page.session))

    def _save(self, act: Callable[[Case], Change]) -> None:
        page = self._page
        assert self.case
        try:
            change = act(self.case)
        except AffreviewError as error:
            self.problem.setText(str(error))
            return
        page.say(f"Saved · {change.description}")
        page.review.refresh()
        page.work_saved.emit()
        self.home.setFocus()
        self.saved.emit(adjudication.afresh(page.session, self.case))
