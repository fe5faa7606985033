"""A conversation drawn as bubbles. Of a long one, only the stretch around the reader is set."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from PySide6.QtCore import QPoint, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QTextEdit

from affreview.records import SPEAKERS, Role, Turn
from affreview.widgets import theme, theme_marks
from affreview.widgets.typesetting import MARGIN, PADDING, SMALL, Bubble, compose, header_height
from affreview.workspace.view_model import ConversationViewModel

_REACH = 80  # messages that are set on either side of the reader
_SLACK = 12  # how near the end of those the reader may come


class Bubbles(QTextEdit):
    cover_changed = Signal()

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
        self.sheet: ConversationViewModel | None = None
        self.selected_turns: Sequence[Turn] = ()
        self.bubbles: list[Bubble] = []
        self.escalated: Collection[str] = ()  # turns, by id
        self._stretch = range(0)
        self._unfolded: set[str] = set()
        self._uncovered = False
        self._reveal_due = False  # it was asked for while there was nothing on screen to scroll
        self._scrolled = QTimer(self, singleShot=True, interval=0)
        self._scrolled.timeout.connect(self._read_on)
        self.verticalScrollBar().valueChanged.connect(lambda: self._scrolled.start())
        self.verticalScrollBar().sliderReleased.connect(self._scrolled.start)
        theme.changes.happened.connect(self._restyle)
        self.setFont(theme.reading_font(larger=1))

    def shows(self, sheet: ConversationViewModel) -> bool:
        """Whether it has this conversation already, in any state."""
        return bool(self.sheet and self.sheet.conversation.key == sheet.conversation.key)

    def show_turns(self, sheet: ConversationViewModel, selected_turns: Sequence[Turn]) -> None:
        moved = [turn.id for turn in selected_turns] != [turn.id for turn in self.selected_turns]
        stale = not self.sheet or _content(self.sheet) != _content(sheet)
        if not self.shows(sheet):
            self._unfolded, self._uncovered, self._stretch, moved = set(), False, range(0), True
        self.sheet, self.selected_turns = sheet, selected_turns
        first = selected_turns[0].messages[0] if selected_turns else sheet.conversation.messages[0]
        if (moved and self._centre_on(first.id)) or stale:
            self.recompose()
        if moved:
            self.reveal()
        self.viewport().update()

    def recompose(self) -> None:
        """Set the text again, and keep the reader's place."""
        if sheet := self.sheet:
            if len(sheet.conversation.messages) <= 2 * _REACH:
                self._stretch = range(2 * _REACH)
            with self.held_still():
                self.clear()
                dressed = replace(sheet, covered=frozenset()) if self._uncovered else sheet
                self.bubbles = compose(self.document(), dressed, self._stretch, self._unfolded)

    def reveal(self) -> None:
        """Scroll to the selected turns, with what surrounds them where there is room."""
        self._reveal_due |= not self.isVisible()
        if self.selected_turns:
            self.bring_in(self.selected_turns[0].messages[0].id)
        if band := self._band():
            top, bottom = band
            spare = max(0, self.viewport().height() - (bottom - top))
            self._extent(self.bubbles[-1])
            self.verticalScrollBar().setValue(round(top - spare * 0.4))

    def bring_in(self, message_id: str) -> None:
        if self._centre_on(message_id):
            self.recompose()

    def covers(self, turn: Turn) -> bool:
        return bool(self.sheet and turn.number in self.sheet.covered and not self._uncovered)

    def toggle_cover(self) -> None:
        self._uncovered = not self._uncovered
        self.recompose()
        self.reveal()
        self.cover_changed.emit()

    def toggle_fold(self, message_id: str) -> None:
        self._unfolded ^= {message_id}
        self.recompose()

    def toggle_folds(self) -> None:
        messages = self.sheet.conversation.messages if self.sheet else ()
        folded = {message.id for message in messages if message.role not in SPEAKERS}
        self._unfolded = set() if self._unfolded else folded
        self.recompose()
        self.reveal()

    def scroll_pages(self, pages: float) -> None:
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + round(pages * bar.pageStep()))

    def index_at(self, point: QPoint) -> int:
        position = self.cursorForPosition(point).position()
        return max(0, bisect_right(self.bubbles, position, key=lambda b: b.start) - 1)

    @contextmanager
    def held_still(self) -> Iterator[None]:
        """Keep the message at the top where it is, whatever happens to the text around it."""
        bar, before = self.verticalScrollBar(), self.bubbles
        scrolled = bar.value()
        top = before[self.index_at(QPoint(0, 0))] if before else None
        was_at = self._extent(top)[0] if top else 0
        yield
        if self.bubbles is not before:
            self._extent(self.bubbles[-1])  # lays the text out, which gives the bar its range
            same = (b for b in self.bubbles if top and b.message.id == top.message.id)
            scrolled += next((round(self._extent(bubble)[0] - was_at) for bubble in same), 0)
        bar.setValue(scrolled)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.reveal()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)  # which the first time scrolls to the cursor, at the end
        if self._reveal_due:
            self._reveal_due = False
            self.reveal()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.sheet:
            with QPainter(self.viewport()) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.translate(0, -self.verticalScrollBar().value())
                self._paint_behind(painter, self.sheet)
        super().paintEvent(event)

    def _restyle(self) -> None:
        self.setFont(theme.reading_font(larger=1))
        self.recompose()
        self.reveal()

    def _centre_on(self, message_id: str) -> bool:
        """Choose a stretch with room around this message. False where it has that already."""
        messages = self.sheet.conversation.messages if self.sheet else ()
        at = next((at for at, message in enumerate(messages) if message.id == message_id), 0)
        near = max(at - _SLACK, 0), min(at + _SLACK, len(messages) - 1)
        if all(index in self._stretch for index in near):
            return False
        start = max(0, min(at - _REACH, len(messages) - 2 * _REACH))
        self._stretch = range(start, start + 2 * _REACH)
        return True

    def _read_on(self) -> None:
        bar = self.verticalScrollBar()
        above, below = bar.value(), bar.maximum() - bar.value()
        if min(above, below) < bar.pageStep() and self.bubbles and not bar.isSliderDown():
            self.bring_in(self.bubbles[0 if above < below else -1].message.id)

    def _extent(self, bubble: Bubble) -> tuple[float, float]:
        """A bubble's top and bottom in the document."""
        layout, find = self.document().documentLayout(), self.document().findBlock
        top = layout.blockBoundingRect(find(bubble.start)).top()
        return top - PADDING, layout.blockBoundingRect(find(bubble.end)).bottom() + PADDING

    def _band(self) -> tuple[float, float] | None:
        numbers = {turn.number for turn in self.selected_turns}
        held = [bubble for bubble in self.bubbles if bubble.turn and bubble.turn.number in numbers]
        if not held:
            return None
        top = self._extent(held[0])[0] - header_height(self.document())
        return top, self._extent(held[-1])[1] + PADDING

    def _paint_behind(self, painter: QPainter, sheet: ConversationViewModel) -> None:
        colours, width = theme.colours(), self.viewport().width()
        if band := self._band():
            top, bottom = band
            painter.fillRect(QRectF(0, top, width, bottom - top), QColor(colours.focus))
            painter.fillRect(QRectF(0, top, 4, bottom - top), QColor(colours.accent))
        font = QFont(self.font())
        font.setPointSizeF(font.pointSizeF() * SMALL)
        painter.setFont(font)
        header = header_height(self.document()) - 4
        first = self.index_at(QPoint(0, 0))
        last = self.index_at(QPoint(width, self.viewport().height()))
        for bubble in self.bubbles[max(0, first - 1) : last + 2]:
            top, bottom = self._extent(bubble)
            left, right = bubble.indents
            by_user = bubble.message.role is Role.USER
            painter.setPen(QColor(colours.border))
            painter.setBrush(QColor(colours.user_bubble if by_user else colours.bot_bubble))
            box = QRectF(MARGIN + left, top, width - 2 * MARGIN - left - right, bottom - top)
            painter.drawRoundedRect(box, 9, 9)
            if bubble.turn and bubble.turn.messages[0].id == bubble.message.id:
                heading = QRectF(MARGIN + 2, top - header, width - 2 * MARGIN - 4, header)
                self._paint_heading(painter, heading, sheet, bubble.turn)

    def _paint_heading(
        self, painter: QPainter, box: QRectF, sheet: ConversationViewModel, turn: Turn
    ) -> None:
        assessment, colours = sheet.assessments[turn.number], theme.colours()
        time = next((message.time for message in turn.messages if message.time), None)
        title = f"Turn {turn.number}" + (f" · {time:%d %b %H:%M}" if time else "")
        found = [] if sheet.blind else theme_marks.of_machine(assessment.status, assessment.flags)
        human = [(theme.ESCALATED, colours.risk)] * (turn.id in self.escalated)
        theme_marks.paint(painter, box, [(title, colours.muted), *found])
        theme_marks.paint(
            painter, box, human + theme_marks.of_verdict(sheet.verdict(turn)), right=True
        )


def _content(sheet: ConversationViewModel) -> tuple[object, ...]:
    """All that goes into the document's text."""
    return sheet.conversation, sheet.assessments, sheet.masker, sheet.covered, sheet.markdown
