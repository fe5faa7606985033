"""The whole conversation, with the turns in hand picked out and words that can be quoted."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from PySide6.QtCore import QPoint, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QFrame, QTextEdit

from affreview.records import SPEAKERS, Role, Span, Turn
from affreview.review.sheet import Sheet
from affreview.ui import theme
from affreview.ui.review import marks
from affreview.ui.review.document import HEADER, MARGIN, PADDING, Bubble, compose, cursor_over

_SENTENCE = re.compile(r"\S[^.!?;。！？\n]*[.!?;。！？]*")


class Transcript(QTextEdit):
    turn_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False, tabChangesFocus=True)
        self.setAccessibleName("Conversation")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAcceptDrops(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        selectable = Qt.TextInteractionFlag
        self.setTextInteractionFlags(
            selectable.TextSelectableByMouse | selectable.TextSelectableByKeyboard
        )
        font = self.font()
        font.setPointSizeF(font.pointSizeF() + 1)
        self.setFont(font)
        self.searched = ""
        self._sheet: Sheet | None = None
        self._in_hand: Sequence[Turn] = ()
        self._bubbles: list[Bubble] = []
        self._unfolded: set[str] = set()
        self._kept: list[Span] = []

    def show_turns(self, sheet: Sheet, in_hand: Sequence[Turn]) -> None:
        before, self._sheet = self._sheet, sheet
        moved = [turn.id for turn in in_hand] != [turn.id for turn in self._in_hand]
        self._in_hand = in_hand
        if not before or before.conversation.row != sheet.conversation.row:
            self._unfolded.clear()
            self.drop_selection()
            self.recompose()
        elif (before.conversation, before.assessments) != (sheet.conversation, sheet.assessments):
            self.recompose()
        self._underline()
        if moved:
            self._reveal()
        self.viewport().update()

    def recompose(self) -> None:
        """Set the text again, keeping the scroll position and what is selected."""
        if not self._sheet:
            return
        selected, scrolled = self._selected(), self.verticalScrollBar().value()
        self.clear()
        self._bubbles = compose(self.document(), self._sheet, self._unfolded)
        self._select(selected)
        self._underline()
        self._extent(self._bubbles[-1])  # lays the text out, which gives the scroll bar its range
        self.verticalScrollBar().setValue(scrolled)

    def toggle_folds(self) -> None:
        folded = {b.message.id for b in self._bubbles if b.message.role not in SPEAKERS}
        self._unfolded = set() if self._unfolded else folded
        self.recompose()
        self._reveal()

    def scroll_pages(self, pages: float) -> None:
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + round(pages * bar.pageStep()))

    def spans(self) -> list[Span]:
        """The words that the next finding will quote."""
        return list(dict.fromkeys([*self._kept, *self._selected()]))

    def keep_selection(self) -> None:
        self._kept = self.spans()
        self._underline()

    def drop_selection(self) -> None:
        self._kept = []
        self._select([])
        self._underline()

    def step_selection(self, step: int) -> None:
        """Select the next or previous sentence of the turns in hand, marked phrases first."""
        if not self._sheet:
            return
        pieces = [
            span
            for turn in self._in_hand
            for span in (
                *(phrase.span for phrase in self._sheet.assessments[turn.number].phrases),
                *(
                    Span(message.id, *sentence.span())
                    for message in turn.messages
                    if message.role in SPEAKERS
                    for sentence in _SENTENCE.finditer(message.text)
                ),
            )
        ]
        pieces = list(dict.fromkeys(pieces))
        selected = self._selected()
        at = pieces.index(selected[0]) if selected and selected[0] in pieces else None
        self.point_at([pieces[min(step, 0) if at is None else (at + step) % len(pieces)]])

    def point_at(self, spans: Sequence[Span]) -> None:
        """Select the first of some spans, and keep the rest beside it."""
        self._kept += spans[1:]
        self._select(spans[:1])
        self._underline()
        self.ensureCursorVisible()
        self.setFocus()

    def _selected(self) -> list[Span]:
        start, end = self.textCursor().selectionStart(), self.textCursor().selectionEnd()
        if start == end:
            return []
        return [span for bubble in self._bubbles if (span := bubble.span(start, end))]

    def _select(self, spans: Sequence[Span]) -> None:
        cursors = self._cursors(spans)
        cursor = self.textCursor()
        cursor.clearSelection()
        if cursors:
            cursor = cursor_over(self.document(), cursors[0].anchor(), cursors[-1].position())
        scrolled = self.verticalScrollBar().value()
        self.setTextCursor(cursor)
        self.verticalScrollBar().setValue(scrolled)

    def _cursors(self, spans: Sequence[Span]) -> list[QTextCursor]:
        return [
            cursor_over(self.document(), *bubble.positions(span))
            for span in spans
            for bubble in self._bubbles
            if bubble.message.id == span.message_id and bubble.body is not None
        ]

    def _underline(self) -> None:
        """Mark what reviewers have quoted, what is kept for quoting, and what was searched for."""
        colours = theme.colours()
        quoted, kept, found = QTextCharFormat(), QTextCharFormat(), QTextCharFormat()
        quoted.setFontUnderline(True)
        quoted.setUnderlineColor(QColor(colours.accent))
        for filled, colour in ((kept, colours.accent), (found, colours.misread)):
            filled.setBackground(QColor(colour))
            filled.setForeground(QColor(colours.on_accent))
        findings = self._sheet.work.findings if self._sheet else ()
        matches = [
            Span(bubble.message.id, *match.span())
            for bubble in (self._bubbles if self.searched else ())
            for match in re.finditer(re.escape(self.searched), bubble.message.text, re.IGNORECASE)
        ]
        selections = []
        for spans, look in (
            ([span for finding in findings for span in finding.spans], quoted),
            (matches[:200], found),
            (self._kept, kept),
        ):
            for cursor in self._cursors(spans):
                selection = QTextEdit.ExtraSelection()
                selection.cursor, selection.format = cursor, look
                selections.append(selection)
        self.setExtraSelections(selections)

    def _extent(self, bubble: Bubble) -> tuple[float, float]:
        """A bubble's top and bottom in the document."""
        layout, find = self.document().documentLayout(), self.document().findBlock
        top = layout.blockBoundingRect(find(bubble.start)).top()
        return top - PADDING, layout.blockBoundingRect(find(bubble.end)).bottom() + PADDING

    def _band(self) -> tuple[float, float] | None:
        numbers = {turn.number for turn in self._in_hand}
        held = [bubble for bubble in self._bubbles if bubble.turn in numbers]
        if not held:
            return None
        return self._extent(held[0])[0] - HEADER, self._extent(held[-1])[1] + PADDING

    def _reveal(self) -> None:
        """Scroll to the turns in hand, with what surrounds them where there is room."""
        if band := self._band():
            top, bottom = band
            spare = max(0, self.viewport().height() - (bottom - top))
            self._extent(self._bubbles[-1])
            self.verticalScrollBar().setValue(round(top - spare * 0.4))

    def _bubble_index(self, point: QPoint) -> int:
        position = self.cursorForPosition(point).position()
        return max(0, bisect_right(self._bubbles, position, key=lambda b: b.start) - 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._reveal()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if not self._bubbles or event.button() != Qt.MouseButton.LeftButton:
            return
        bubble = self._bubbles[self._bubble_index(event.position().toPoint())]
        cursor = self.textCursor()
        if cursor.hasSelection():
            return  # words are often quoted from a neighbouring turn, so the focus stays
        on_heading = bubble.body is None or cursor.position() < bubble.body
        if bubble.message.role not in SPEAKERS and on_heading:
            self._unfolded ^= {bubble.message.id}
            self.recompose()
        elif bubble.turn is not None and bubble.turn not in (t.number for t in self._in_hand):
            scrolled = self.verticalScrollBar().value()
            self.turn_clicked.emit(bubble.turn)
            self.verticalScrollBar().setValue(scrolled)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._sheet:
            with QPainter(self.viewport()) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.translate(0, -self.verticalScrollBar().value())
                self._paint_behind(painter, self._sheet)
        super().paintEvent(event)

    def _paint_behind(self, painter: QPainter, sheet: Sheet) -> None:
        colours, width = theme.colours(), self.viewport().width()
        if band := self._band():
            top, bottom = band
            painter.fillRect(QRectF(0, top, width, bottom - top), QColor(colours.focus))
            painter.fillRect(QRectF(0, top, 4, bottom - top), QColor(colours.accent))
        font = QFont(self.font())
        font.setPointSizeF(font.pointSizeF() * 0.85)
        painter.setFont(font)
        first = self._bubble_index(QPoint(0, 0))
        last = self._bubble_index(QPoint(width, self.viewport().height()))
        for bubble in self._bubbles[max(0, first - 1) : last + 2]:
            top, bottom = self._extent(bubble)
            left, right = bubble.indents
            role = bubble.message.role
            painter.setPen(QColor(colours.border))
            painter.setBrush(
                QColor(colours.user_bubble if role is Role.USER else colours.bot_bubble)
            )
            box = QRectF(MARGIN + left, top, width - 2 * MARGIN - left - right, bottom - top)
            painter.drawRoundedRect(box, 9, 9)
            turn = None if bubble.turn is None else sheet.conversation.turn(bubble.turn)
            if turn and turn.messages[0].id == bubble.message.id:
                heading = QRectF(MARGIN + 2, top - HEADER + 4, width - 2 * MARGIN - 4, HEADER - 4)
                self._paint_heading(painter, heading, sheet, turn)

    def _paint_heading(self, painter: QPainter, box: QRectF, sheet: Sheet, turn: Turn) -> None:
        assessment = sheet.assessments[turn.number]
        time = next((message.time for message in turn.messages if message.time), None)
        title = f"Turn {turn.number}" + (f" · {time:%d %b %H:%M}" if time else "")
        found = marks.of_machine(assessment.status, assessment.flags)
        marks.paint(painter, box, [(title, theme.colours().muted), *found])
        marks.paint(painter, box, marks.of_verdict(sheet.work.verdict(turn)), right=True)
