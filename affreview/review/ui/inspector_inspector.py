"""The pane for the current turn: why it is here, and the verdicts and tags to give it."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtWidgets import QFrame, QGridLayout, QPushButton, QTextBrowser, QWidget

from affreview.records import Turn, Verdict
from affreview.review.ui.inspector import Explanation
from affreview.widgets import theme
from affreview.widgets.action_table import DIGITS
from affreview.widgets.actions import Actions
from affreview.widgets.context import CurrentTurn
from affreview.widgets.controls import Line, column, label, panel, row
from affreview.wording import extent
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.session import ReviewSession

_VERDICTS = {
    Verdict.FINE: "Fine",
    Verdict.MISREAD: "Misread",
    Verdict.OTHER_PROBLEM: "Other",
    Verdict.UNSURE: "Unsure",
}
_MORE = {
    "degradation": "How much was lost",
    "edit-finding": "Note and severity…",
    "rest-fine": "The rest is fine",
    "next-unread": "Next unread",
}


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
        grid.setRowMinimumHeight(5, 4)
        for index, (name, text) in enumerate(_MORE.items()):
            grid.addWidget(actions.button(name, text, "tag"), 6 + index // 2, index % 2)

        verdicts = row(*self.verdicts.values(), spacing=4)
        controls = column(label("Your verdict", "heading"), verdicts, grid, margin=12, spacing=8)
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
        sheet, turn, is_covered = current
        self.title.setText(extent(selected[0].number, selected[-1].number).capitalize())
        self.about.setHtml(Explanation(sheet, turn, session, is_covered, self._in_pack).html())
        self.escalate.rename(theme.ESCALATED if is_escalated else "Escalate")
        _light(self.escalate, is_escalated)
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

    def _resize_text(self) -> None:
        self.about.setFont(theme.reading_font())

    def _follow(self, url: QUrl) -> None:
        if url.scheme() == "reason":
            self.reason_clicked.emit(int(url.path()))
        elif url.scheme() == "finding":
            self.finding_clicked.emit(url.path())
        else:
            self._actions.trigger(url.path())


def _light(lamp: QPushButton, on: bool) -> None:
    if on or lamp.isCheckable():
        lamp.setCheckable(on)  # never otherwise, or a click would light it before anything is saved
        lamp.setChecked(on)
        lamp.update()
