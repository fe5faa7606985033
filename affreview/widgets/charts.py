"""Live charts. A click opens what is behind a mark, and so do the arrow keys and Return."""

import html
from itertools import pairwise
from math import cos, radians, sin

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QBrush,
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QTransform,
)
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from affreview.stats.chart import Chart, Mark
from affreview.widgets import theme
from affreview.widgets.controls import STRETCH, Line, column, label, panel

_SYMBOLS = (24, 0), (4, 45), (3, 0), (4, 0), (3, 180)  # corners, and the angle of the first
_FILLED, _HOLLOW = "●■▲◆▼", "○□△◇▽"
_HATCHED = Qt.BrushStyle.BDiagPattern
_AROUND = Qt.AlignmentFlag.AlignCenter
_TO_THE_LEFT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_TO_THE_RIGHT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Up: -1, Qt.Key.Key_Right: 1, Qt.Key.Key_Down: 1}
_OPENS = Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space
_HINT = "Click a mark to open it, or use the arrow keys and Return."


class ChartView(QWidget):
    """A chart with its title and key. A selected mark's description replaces the key."""

    opened = Signal(Mark)

    def __init__(self) -> None:
        super().__init__()
        self.plot = _Plot()
        self._title = label(kind="heading", wrap=True)
        self._key = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.reading = Line()
        # They share a place that keeps its size, or a mark would slip from under the pointer.
        shared = QGridLayout()
        shared.setContentsMargins(0, 0, 0, 0)
        for part in (self._key, self.reading):
            policy = part.sizePolicy()
            policy.setRetainSizeWhenHidden(True)
            part.setSizePolicy(policy)
            shared.addWidget(part, 0, 0)
        self._top = panel(shared)
        self.note = label(kind="muted", wrap=True)
        layout = column(self._title, self._top, self.plot, self.note, STRETCH, spacing=4)
        layout.setStretchFactor(self.plot, 100)
        self.setLayout(layout)
        self.setFocusProxy(self.plot)
        self.plot.opened.connect(self.opened)
        self.plot.pointed.connect(self._read_out)

    def show_chart(self, chart: Chart) -> None:
        self._title.setText(chart.title)
        self._key.setText(" &nbsp; ".join(_key(chart, at) for at in range(len(chart.series))))
        self.note.setText(chart.note)
        self.note.setVisible(bool(chart.note))
        for part in (self._top, self.plot):
            part.setVisible(bool(chart.labels))
        self.plot.draw(chart)

    def _read_out(self, words: str) -> None:
        self.reading.setText(words)
        self.reading.setVisible(bool(words))
        self._key.setVisible(not words)


def _ink(chart: Chart, index: int) -> str:
    colours = theme.colours()
    inks = colours.accent, colours.fine, colours.mixed, colours.risk, colours.text
    return chart.ink(index, inks, colours.muted, colours.surface)


def _key(chart: Chart, index: int) -> str:
    series = chart.series[index]
    shape = 1 if chart.kind == "bars" else index % len(_SYMBOLS)
    sign = (_HOLLOW if series.machine else _FILLED)[shape]
    return f'<font color="{_ink(chart, index)}">{sign}</font>&nbsp;{html.escape(series.name)}'


def _symbol(index: int) -> QPolygonF:
    """A series' symbol, around the origin."""
    corners, first = _SYMBOLS[index % len(_SYMBOLS)]
    radius = 5 if corners > 4 else 6
    angles = (radians(first + 360 * corner / corners) for corner in range(corners))
    return QPolygonF([QPointF(radius * sin(angle), -radius * cos(angle)) for angle in angles])


def _write(
    painter: QPainter, point: QPointF, text: str, alignment: Qt.AlignmentFlag = _AROUND
) -> None:
    unclipped = alignment.value | Qt.TextFlag.TextDontClip.value
    painter.drawText(QRectF(point, QSizeF(0.1, 0.1)), unclipped, text)


class _Plot(QWidget):
    """Spots are given as a place along the labels and a value, whichever way the chart lies."""

    opened = Signal(Mark)
    pointed = Signal(str)

    def __init__(self) -> None:
        super().__init__(mouseTracking=True)
        self._chart = Chart("", "curve", ())
        self.marks: list[tuple[float, Mark]] = []  # with their places along the labels, in order
        self._at = 0
        self._is_pointing = False
        self._left = 0  # the room for the left axis
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    @property
    def _is_upright(self) -> bool:
        return self._chart.kind == "curve"

    @property
    def _titles(self) -> tuple[str, str]:
        """Of the left axis and of the bottom one."""
        titles = self._chart.value_title, self._chart.label_title
        return titles if self._is_upright else titles[::-1]

    def draw(self, chart: Chart) -> None:
        self._chart = chart
        self.setAccessibleName(chart.title)
        self.setAccessibleDescription(_HINT)
        placed = (each for index in range(len(chart.series)) for each in chart.placed(index))
        self.marks = sorted(placed, key=lambda each: each[0])
        line, count = self.fontMetrics().height(), len(chart.labels)
        written = [text for _, text in (chart.ticks() if self._is_upright else chart.label_ticks())]
        widest = max(map(self.fontMetrics().horizontalAdvance, written), default=0)
        self._left = widest + 22 + (line + 8) * bool(self._titles[0])
        rows = count * max(1.15, 0.55 * len(chart.series)) + 3.5
        self.setMinimumHeight(round(line * (10 if self._is_upright else rows)))
        self.setMaximumHeight(round(line * (16 if self._is_upright else rows + 0.9 * count)))
        self.updateGeometry()
        self._point_at(min(self._at, len(self.marks) - 1) if self.hasFocus() else None)

    def sizeHint(self) -> QSize:
        """Rows are kept close, so that a page of them need not scroll."""
        return QSize(600, self.maximumHeight() if self._is_upright else self.minimumHeight())

    def position_of(self, index: int) -> QPointF:
        """Where one of `marks` is in the widget."""
        at, mark = self.marks[index]
        return self._scale().map(QPointF(at, mark.value or 0))

    def _frame(self) -> QRectF:
        """What is left for the marks, inside the axes."""
        below = 12 + (self.fontMetrics().height() + 4) * (1 + bool(self._titles[1]))
        return QRectF(self.rect()).adjusted(self._left, 10, -22, -below)

    def _scale(self) -> QTransform:
        """Maps spots to the widget's points."""
        frame, (low, high) = self._frame(), self._chart.extent
        low, high = low - (high - low) * 0.05, high + (high - low) * 0.05
        count = max(len(self._chart.labels), 1)
        if self._is_upright:
            step, unit = frame.width() / count, frame.height() / (high - low)
            return QTransform(step, 0, 0, -unit, frame.left() + step / 2, frame.top() + high * unit)
        step, unit = frame.height() / count, frame.width() / (high - low)
        return QTransform(0, step, unit, 0, frame.left() - low * unit, frame.top() + step / 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        scale, colours = self._scale(), theme.colours()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.surface))
            self._paint_axes(painter, scale)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index in range(len(self._chart.series)):
                self._paint_series(painter, scale, index)
            if self._is_pointing:
                painter.setPen(QPen(QColor(colours.text), 2))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawEllipse(self.position_of(self._at), 11, 11)

    def _paint_axes(self, painter: QPainter, scale: QTransform) -> None:
        chart, colours, frame = self._chart, theme.colours(), self._frame()
        line = self.fontMetrics().height()

        def tick(spot: QPointF, text: str, *, is_left: bool) -> None:
            point = scale.map(spot)
            if is_left:
                _write(painter, QPointF(frame.left() - 8, point.y()), text, _TO_THE_LEFT)
            else:
                _write(painter, QPointF(point.x(), frame.bottom() + 6 + line / 2), text)

        for value, text in chart.ticks():
            painter.setPen(QColor(colours.disabled if value == 0 else colours.border))
            painter.drawLine(scale.map(QLineF(-0.5, value, len(chart.labels) - 0.5, value)))
            painter.setPen(QColor(colours.muted))
            tick(QPointF(0, value), text, is_left=self._is_upright)
        painter.setPen(QColor(colours.text))
        for at, text in chart.label_ticks():
            tick(QPointF(at, 0), text, is_left=not self._is_upright)
        left, bottom = self._titles
        painter.setPen(QColor(colours.muted))
        _write(painter, QPointF(frame.center().x(), self.height() - 6 - line / 2), bottom)
        painter.rotate(-90)
        _write(painter, QPointF(-frame.center().y(), 8 + line / 2), left)
        painter.rotate(90)

    def _paint_series(self, painter: QPainter, scale: QTransform, index: int) -> None:
        chart, colours = self._chart, theme.colours()
        machine, placed = chart.series[index].machine, chart.placed(index)
        ink = QColor(_ink(chart, index))
        style = Qt.PenStyle.DashLine if machine else Qt.PenStyle.SolidLine
        painter.setPen(QPen(ink, 1, style))
        for (at, mark), (next_at, later) in pairwise(placed if chart.kind == "curve" else ()):
            if mark.value is not None and later.value is not None:
                painter.drawLine(scale.map(QLineF(at, mark.value, next_at, later.value)))
        for at, mark in placed:
            if mark.low is not None and mark.high is not None:
                painter.setPen(QPen(ink, 2, style))
                painter.drawLine(scale.map(QLineF(at, mark.low, at, mark.high)))
            point = scale.map(QPointF(at, mark.value or 0))
            if mark.value is None:
                painter.setPen(QColor(colours.muted))
                if self._is_upright:
                    _write(painter, point - QPointF(0, 10), chart.unknown_sign)
                else:
                    _write(painter, point + QPointF(4, 0), chart.unknown_sign, _TO_THE_RIGHT)
            elif chart.kind != "bars":
                painter.setPen(QPen(ink, 1.5))
                painter.setBrush(QColor(colours.surface) if machine else ink)
                painter.drawPolygon(_symbol(index).translated(point))
            elif mark.value:
                painter.setPen(ink if machine else QColor(_ink(chart, 0)))  # for a pale shade
                painter.setBrush(QBrush(ink, _HATCHED if machine else Qt.BrushStyle.SolidPattern))
                width = 0.85 * chart.thickness
                painter.drawRect(scale.mapRect(QRectF(at - width / 2, 0, width, mark.value)))

    def _nearest(self, event: QMouseEvent) -> int | None:
        """The whole row or column of a mark counts as the mark. A bar of no length is none."""
        along = self._scale().inverted()[0].map(event.position()).x()
        near = [
            (abs(at - along), index)
            for index, (at, mark) in enumerate(self.marks)
            if round(at) == round(along) and (mark.value or self._chart.kind != "bars")
        ]
        return min(near)[1] if near else None

    def _point_at(self, index: int | None) -> None:
        self._is_pointing = index is not None and bool(self.marks)
        self.update()
        if not self._is_pointing:
            self.pointed.emit("")
            return
        self._at = max(index or 0, 0)
        _, mark = self.marks[self._at]
        self.setAccessibleDescription(mark.words or mark.label)
        self.pointed.emit(mark.words or mark.label)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (index := self._nearest(event)) is not None:
            self._point_at(index)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() is Qt.MouseButton.LeftButton and self._nearest(event) is not None:
            self.mouseMoveEvent(event)
            self.opened.emit(self.marks[self._at][1])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.marks and event.key() in _STEPS:
            self._point_at((self._at + _STEPS[Qt.Key(event.key())]) % len(self.marks))
        elif self.marks and event.key() in _OPENS:
            self.opened.emit(self.marks[self._at][1])
        else:
            event.ignore()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._point_at(min(self._at, len(self.marks) - 1))

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._point_at(None)

    def leaveEvent(self, event: QEvent) -> None:
        if not self.hasFocus():
            self._point_at(None)
