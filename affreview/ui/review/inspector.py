"""The pane for the turn in hand: why it is here, and the verdicts and tags to give it."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtWidgets import QFrame, QGridLayout, QPushButton, QTextBrowser, QWidget

from affreview.records import Turn, Verdict
from affreview.review.codebook import title
from affreview.review.session import ReviewSession
from affreview.review.sheet import Sheet
from affreview.review.work import extent
from affreview.ui.commands import COMMANDS, DIGITS, Actions, key_of
from affreview.ui.review.explanation import explain
from affreview.ui.widgets import Line, button, caption, column, label, panel, row, tooltip

_VERDICTS = {
    Verdict.FINE: "Fine",
    Verdict.MISREAD: "Misread",
    Verdict.OTHER_PROBLEM: "Other",
    Verdict.UNSURE: "Unsure",
}


class Inspector(QWidget):
    reason_clicked = Signal(int)
    finding_clicked = Signal(str)

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self._actions = actions
        self.title = Line("title")
        self.about = QTextBrowser(openLinks=False)
        self.about.setAccessibleName("About this turn")
        self.about.setFrameShape(QFrame.Shape.NoFrame)
        self.about.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.about.setStyleSheet("QTextBrowser { background: transparent }")
        self.about.document().setDocumentMargin(0)
        self.about.anchorClicked.connect(self._follow)

        self.verdicts = {
            verdict: self._button(verdict.value, f"{key_of(verdict.value)}  {name}", "verdict")
            for verdict, name in _VERDICTS.items()
        }
        self.tags = {digit: self._button(f"digit-{digit}", "", "tag") for digit in DIGITS}
        self._degradation = self._button("degradation", "", "tag")
        grid = QGridLayout()
        grid.setSpacing(4)
        more = self._button("tag", f"{key_of('tag')}  All tags, with a note…", "tag")
        for index, each in enumerate([*self.tags.values(), more]):
            grid.addWidget(each, index % 5, index // 5)
        rest = self._button("rest-fine", f"{key_of('rest-fine')}  The rest is fine", "tag")
        onward = self._button("next-unread", "Enter  Next unread", "tag")
        self._degradation.setText(f"{key_of('degradation')}  How much was lost")
        note = self._button("edit-finding", f"{key_of('edit-finding')}  Note and severity…", "tag")
        grid.setRowMinimumHeight(5, 4)
        for index, each in enumerate((self._degradation, note, rest, onward)):
            grid.addWidget(each, 6 + index // 2, index % 2)

        controls = column(
            label("Your verdict", "heading"),
            row(*self.verdicts.values(), spacing=4),
            label("Tags", "heading"),
            grid,
            margin=12,
            spacing=6,
        )
        layout = column(column(self.title, self.about, margin=12), panel(controls, "controls"))
        layout.setSpacing(0)
        self.setLayout(layout)

    def show_codebook(self, session: ReviewSession) -> None:
        for digit, each in self.tags.items():
            tag = session.codebook.on_digit(digit)
            name = title(tag) if tag else "—"
            width = self.fontMetrics().horizontalAdvance("Overweighted emotion ")
            name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, width)
            each.setText(caption(f"{digit}  {name}"))
            each.setToolTip(tooltip(title(tag), tag.test, tag.example) if tag else "")
            each.setEnabled(tag is not None)

    def show_turns(
        self, sheet: Sheet, turn: Turn, in_hand: Sequence[Turn], session: ReviewSession
    ) -> None:
        self.title.setText(extent(in_hand[0].number, in_hand[-1].number).capitalize())
        self.about.setHtml(explain(sheet, turn, session.codebook, session.reviewer))
        own = sheet.work.answer(turn, session.reviewer)
        for verdict, each in self.verdicts.items():
            _light(each, own is not None and own.verdict is verdict)
        given = {
            session.codebook.get(finding.tag).digit
            for finding in sheet.findings_on(turn)
            if finding.reviewer == session.reviewer and finding.turn_id
        }
        for digit, each in self.tags.items():
            _light(each, digit in given)

    def _button(self, command: str, text: str, kind: str) -> QPushButton:
        made = button(text, partial(self._actions.trigger, command), kind)
        made.setToolTip(COMMANDS[command].title)
        # Each has a key, and a button with the focus would take Space from "Fine".
        made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return made

    def _follow(self, url: QUrl) -> None:
        if url.scheme() == "reason":
            self.reason_clicked.emit(int(url.path()))
        elif url.scheme() == "finding":
            self.finding_clicked.emit(url.path())
        else:
            self._actions.trigger(url.path())


def _light(lamp: QPushButton, on: bool) -> None:
    lamp.setCheckable(on)  # never otherwise, or a click would light it before anything is saved
    lamp.setChecked(on)
    lamp.update()
