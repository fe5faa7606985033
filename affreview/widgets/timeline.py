"""The emotion timeline: a thin strip of turns, which unfolds into a lane for each family."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from affreview.emotions import FAMILIES, FAMILY_OF
from affreview.records import Turn
from affreview.widgets import theme
from affreview.widgets.action_table import with_key
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import tooltip
from affreview.workspace.view_model import ConversationViewModel

_MARGIN = 16
_BAR = 4  # the height of the colours under a turn's number
_NARROWEST, _WIDEST = 2.6, 5  # a turn's column, in lines of text


class Timeline(QWidget):
    """Each turn has a column, headed by its number and flags. A click on the title unfolds it."""

    turn_clicked = Signal(int)

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self._context = context
        self._view_model: ConversationViewModel | None = None
        self._selected: Sequence[Turn] = ()
        self.setAccessibleName("Emotion timeline")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        self.setFont(font)
        self._line = self.fontMetrics().height() + 2
        self._left = _MARGIN + self.fontMetrics().horizontalAdvance("▸ Emotions") + 10
        theme.changes.happened.connect(self.update)

    @property
    def is_unfolded(self) -> bool:
        return self._context.settings.timeline

    def show_turns(self, view_model: ConversationViewModel, selected_turns: Sequence[Turn]) -> None:
        self._view_model, self._selected = view_model, selected_turns
        lanes = len(FAMILIES) if self.is_unfolded else 0
        self.setFixedHeight((1 + lanes) * self._line + _BAR + 2)
        self.update()

    def columns(self) -> list[tuple[Turn, QRectF]]:
        """The turns that there is room for, around the selected ones, each with its box."""
        turns = self._view_model.conversation.turns if self._view_model else ()
        if not turns:
            return []
        room = self.width() - self._left - _MARGIN
        count = max(1, min(len(turns), int(room / (_NARROWEST * self._line))))
        centre = self._selected[0].number - turns[0].number if self._selected else 0
        start = max(0, min(centre - count // 2, len(turns) - count))
        width = min(room / count, _WIDEST * self._line)
        return [
            (turn, QRectF(self._left + index * width, 0, width, self.height()))
            for index, turn in enumerate(turns[start : start + count])
        ]

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (view_model := self._view_model):
            return
        colours, columns = theme.colours(), self.columns()
        selected = {turn.number for turn in self._selected}
        with QPainter(self) as painter:
            title = f"{'▾' if self.is_unfolded else '▸'} Emotions"
            theme.paint_marks(painter, self._lane(0), [(title, colours.accent)])
            for turn, box in columns:
                if turn.number in selected:
                    painter.fillRect(box, QColor(colours.focus))
            if self.is_unfolded and columns:
                self._paint_lanes(painter, columns[-1][1].right())
            for turn, box in columns:
                self._paint_heading(painter, view_model, turn, box)
                strengths = _family_strengths(view_model, turn)
                if self.is_unfolded:
                    self._paint_dots(painter, strengths, box)
                else:
                    self._paint_bar(painter, list(strengths), box)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if turn := self._turn_at(event.position()):
            self.turn_clicked.emit(turn.number)
        elif event.position().x() < self._left:
            self._context.commands.trigger("timeline")

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self._view_model:
            said = with_key("Fold or unfold the timeline", "timeline")
            if turn := self._turn_at(QPointF(event.pos())):
                emotions = ", ".join(self._view_model.feelings(turn)[0])
                said = f"Turn {turn.number}" + f": {emotions}" * bool(emotions)
            QToolTip.showText(event.globalPos(), tooltip(said), self)
            return True
        return super().event(event)

    def _turn_at(self, point: QPointF) -> Turn | None:
        return next((turn for turn, box in self.columns() if box.contains(point)), None)

    def _lane(self, index: int) -> QRectF:
        """The first is for the turns' numbers and flags, and the rest are for the families."""
        return QRectF(_MARGIN, index * self._line, self.width() - 2 * _MARGIN, self._line)

    def _paint_lanes(self, painter: QPainter, right: float) -> None:
        colours = theme.colours()
        for index, family in enumerate(FAMILIES, 1):
            lane = self._lane(index)
            theme.paint_marks(painter, lane, [(family, colours.muted)])
            rule = QRectF(self._left, lane.center().y(), right - self._left, 1)
            painter.fillRect(rule, QColor(colours.border))

    def _paint_heading(
        self, painter: QPainter, view_model: ConversationViewModel, turn: Turn, box: QRectF
    ) -> None:
        assessment = view_model.assessments[turn.number]
        level = view_model.risk_level(turn)
        guesses = theme.machine_marks(assessment, level)
        symbols = theme.symbols(theme.risk_marks(level) + guesses)
        marks = [(str(turn.number), theme.colours().muted), *symbols]
        width = sum(theme.text_width(text, painter.font()) for text, _ in marks)
        heading = QRectF(box.center().x() - width / 2, 0, width, self._line)
        theme.paint_marks(painter, heading, marks, gap=1)

    def _paint_bar(self, painter: QPainter, families: Sequence[str], box: QRectF) -> None:
        colours = [*map(theme.family_colour, families)] or [QColor(theme.colours().border)]
        width = (box.width() - 4) / len(colours)
        for index, colour in enumerate(colours):
            left = box.left() + 2 + index * width
            painter.fillRect(QRectF(left, self._line, width, _BAR), colour)

    def _paint_dots(self, painter: QPainter, strengths: dict[str, float], box: QRectF) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for index, family in enumerate(FAMILIES, 1):
            if family in strengths:
                centre = QPointF(box.center().x(), self._lane(index).center().y())
                radius = 3 + 4 * strengths[family]
                painter.setBrush(theme.family_colour(family))
                painter.drawEllipse(centre, radius, radius)


def _family_strengths(view_model: ConversationViewModel, turn: Turn) -> dict[str, float]:
    """Each family's highest score. An emotion that a reviewer named counts as 1."""
    is_corrected = view_model.work.correction(turn)
    scores = {} if is_corrected else view_model.assessments[turn.number].emotions or {}
    strengths: dict[str, float] = {}
    for emotion in view_model.feelings(turn)[0]:
        if family := FAMILY_OF.get(emotion):
            strengths[family] = max(strengths.get(family, 0), scores.get(emotion, 1))
    return strengths
