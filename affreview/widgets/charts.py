"""Live charts. A click opens what is behind a mark, and so do the arrow keys and Return."""

import html
from collections.abc import Sequence
from itertools import pairwise

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from affreview.stats.chart import Chart, Mark
from affreview.widgets import theme
from affreview.widgets.controls import STRETCH, Line, column, label, panel

_SYMBOLS = "o", "s", "t1", "d", "t"
_FILLED, _HOLLOW = "●■▲◆▼", "○□△◇▽"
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
        """Draw it in the theme's present colours."""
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


class _Plot(pg.PlotWidget):  # type: ignore[misc]
    opened = Signal(Mark)
    pointed = Signal(str)

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self._chart = Chart("", "curve", ())
        self.marks: list[tuple[float, Mark]] = []  # with their places along the labels, in order
        self._at = 0
        self._ring = pg.ScatterPlotItem(size=22, brush=None)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAcceptDrops(False)
        self.setAntialiasing(True)
        plot = self.getPlotItem()
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.setContentsMargins(8, 10, 22, 4)

    def draw(self, chart: Chart) -> None:
        self._chart = chart
        colours = theme.colours()
        self.setAccessibleName(chart.title)
        self.setAccessibleDescription(_HINT)
        self.setBackground(colours.surface)
        self.getPlotItem().clear()
        self._draw_axes()
        for index in range(len(chart.series)):
            self._draw_series(index, _ink(chart, index))
        placed = (each for index in range(len(chart.series)) for each in chart.placed(index))
        self.marks = sorted(placed, key=lambda each: each[0])
        self._ring.setPen(colours.text, width=2)
        self.addItem(self._ring)
        self._point_at(min(self._at, len(self.marks) - 1) if self.hasFocus() else None)

    def _draw_axes(self) -> None:
        chart, plot, colours = self._chart, self.getPlotItem(), theme.colours()
        upright, count = chart.kind == "curve", len(chart.labels)
        sides = ("bottom", "left") if upright else ("left", "bottom")
        labels, values = (plot.getAxis(side) for side in sides)
        labels.setTicks([chart.label_ticks()])
        values.setTicks([chart.ticks()])
        for axis, title in ((labels, chart.label_title), (values, chart.value_title)):
            axis.setPen(None)
            axis.setTextPen(colours.text if axis is labels else colours.muted)
            axis.setStyle(tickLength=0, hideOverlappingLabels=False, tickTextOffset=6)
            axis.enableAutoSIPrefix(False)
            # pyqtgraph takes a title for markup.
            axis.setLabel(html.escape(title), color=colours.muted)
            axis.showLabel(bool(title))
        written = [text for _, text in (chart.ticks() if upright else chart.label_ticks())]
        line = self.fontMetrics().height()
        widest = max(map(self.fontMetrics().horizontalAdvance, written), default=0)
        titled = chart.value_title if upright else chart.label_title
        plot.getAxis("left").setWidth(widest + 14 + (line + 8 if titled else 0))

        low, high = chart.extent
        margin = (high - low) * 0.05
        along, across = (-0.5, max(count, 1) - 0.5), (low - margin, high + margin)
        plot.invertY(not upright)
        x_range, y_range = (along, across) if upright else (across, along)
        plot.setRange(xRange=x_range, yRange=y_range, padding=0)
        for value, _ in chart.ticks():
            pen = pg.mkPen(colours.disabled if value == 0 else colours.border)
            self._line([(end, value) for end in along], pen)
        rows = count * max(1.15, 0.55 * len(chart.series)) + 3.5
        self.setMinimumHeight(round(line * (10 if upright else rows)))
        self.setMaximumHeight(round(line * (16 if upright else rows + 0.9 * count)))

    def _draw_series(self, index: int, colour: str) -> None:
        chart = self._chart
        machine, placed = chart.series[index].machine, chart.placed(index)
        style = Qt.PenStyle.DashLine if machine else Qt.PenStyle.SolidLine
        known = [(at, mark.value) for at, mark in placed if mark.value is not None]
        for at, mark in placed:
            if mark.low is not None and mark.high is not None:
                whisker = pg.mkPen(colour, width=2, style=style)
                self._line([(at, mark.low), (at, mark.high)], whisker)
            if mark.value is None:
                self._draw_unknown(at)
        if not known:
            return
        if chart.kind == "bars":
            pattern = Qt.BrushStyle.BDiagPattern if machine else Qt.BrushStyle.SolidPattern
            brush = QBrush(QColor(colour), pattern)
            if bars := [(at, value) for at, value in known if value]:
                places, values = zip(*bars, strict=True)
                size = {"y": places, "width": values, "height": 0.85 * chart.thickness}
                pen = pg.mkPen(colour if machine else _ink(chart, 0))  # a pale shade needs an edge
                self.addItem(pg.BarGraphItem(x0=0, brush=brush, pen=pen, **size))
            return
        if chart.kind == "curve":
            for (at, mark), (next_at, later) in pairwise(placed):
                if mark.value is not None and later.value is not None:
                    step = (at, mark.value), (next_at, later.value)
                    self._line(step, pg.mkPen(colour, width=1, style=style))
        fill = theme.colours().surface if machine else colour
        symbol, pen = _SYMBOLS[index % len(_SYMBOLS)], pg.mkPen(colour, width=1.5)
        spots = [self._xy(*spot) for spot in known]
        self.addItem(pg.ScatterPlotItem(pos=spots, size=10, symbol=symbol, brush=fill, pen=pen))

    def _draw_unknown(self, at: float) -> None:
        anchor = (0.5, 1) if self._chart.kind == "curve" else (0, 0.5)
        text = pg.TextItem(self._chart.unknown_sign, theme.colours().muted, anchor=anchor)
        text.setPos(*self._xy(at, 0))
        self.addItem(text)

    def _line(self, spots: Sequence[tuple[float, float]], pen: QPen) -> None:
        xs, ys = zip(*(self._xy(*spot) for spot in spots), strict=True)
        self.addItem(pg.PlotCurveItem(list(xs), list(ys), pen=pen, antialias=True))

    def _xy(self, at: float, value: float) -> tuple[float, float]:
        return (at, value) if self._chart.kind == "curve" else (value, at)

    def position_of(self, index: int) -> QPointF:
        """Where one of `marks` is in the widget."""
        at, mark = self.marks[index]
        spot = self.getViewBox().mapViewToScene(QPointF(*self._xy(at, mark.value or 0)))
        return QPointF(self.mapFromScene(spot))

    def _nearest(self, event: QMouseEvent) -> int | None:
        """The whole row or column of a mark counts as the mark. A bar of no length is none."""
        spot = self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint()))
        along = spot.x() if self._chart.kind == "curve" else spot.y()
        near = [
            (abs(at - along), index)
            for index, (at, mark) in enumerate(self.marks)
            if round(at) == round(along) and (mark.value or self._chart.kind != "bars")
        ]
        return min(near)[1] if near else None

    def _point_at(self, index: int | None) -> None:
        if index is None or not self.marks:
            self._ring.setData(pos=[])
            self.pointed.emit("")
            return
        self._at = max(index, 0)
        at, mark = self.marks[self._at]
        self._ring.setData(pos=[self._xy(at, mark.value or 0)])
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

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # so that the page scrolls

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
