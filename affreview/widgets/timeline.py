"""The emotion timeline: a lane for each family, and a dot where a turn has that feeling."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent

from affreview.emotions import FAMILIES, FAMILY_OF
from affreview.records import Flag, Turn
from affreview.widgets import theme
from affreview.workspace.view_model import ConversationViewModel

_LANES = {family: lane for lane, family in enumerate(FAMILIES, 1)}
_FLAG_LANE = 0
_FLAG_SYMBOLS = {Flag.RISK: "t1", Flag.MISREAD: "o", Flag.MIXED: "d"}
_TURNS_IN_VIEW = 24


class Timeline(pg.PlotWidget):  # type: ignore[misc]
    turn_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self._numbers: list[int] = []
        self._drawn: list[_Dot] = []
        self._shown: tuple[ConversationViewModel, Sequence[Turn]] | None = None
        self.setAccessibleName("Emotion timeline")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAcceptDrops(False)
        self.setAntialiasing(True)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.85)
        self.setFixedHeight((len(_LANES) + 2) * self.fontMetrics().height() + 6)

        plot = self.getPlotItem()
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.invertY()
        plot.setYRange(-0.6, len(_LANES) + 0.6, padding=0)
        plot.setContentsMargins(6, 0, 16, 0)
        for side in ("left", "bottom"):
            plot.getAxis(side).setStyle(tickFont=font, tickLength=0, hideOverlappingLabels=False)
        lanes = [(_FLAG_LANE, "flags"), *((lane, family) for family, lane in _LANES.items())]
        plot.getAxis("left").setTicks([lanes])
        plot.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("confusion") + 6)
        self._band = pg.LinearRegionItem(movable=False, pen=pg.mkPen(None))
        self._rules = pg.PlotCurveItem(connect="pairs")
        self._dots = pg.ScatterPlotItem()
        for item in (self._band, self._rules, self._dots):
            plot.addItem(item)
        theme.changes.happened.connect(self._restyle)
        self._restyle()

    def _restyle(self) -> None:
        colours = theme.colours()
        self.setBackground(colours.surface)
        self._band.setBrush(colours.focus)
        self._rules.setPen(colours.border)
        for side in ("left", "bottom"):
            axis = self.getPlotItem().getAxis(side)
            axis.setPen(None)
            axis.setTickPen(colours.surface)  # one of no length is still a dot on a dense screen
            axis.setTextPen(colours.muted)
        if self._shown:
            self.show_turns(*self._shown)

    def show_turns(self, view_model: ConversationViewModel, selected_turns: Sequence[Turn]) -> None:
        self._shown, turns = (view_model, selected_turns), view_model.conversation.turns
        self._band.setVisible(bool(selected_turns))
        selected_turns = selected_turns or turns[:1]
        centre = selected_turns[0].number - turns[0].number
        start = max(0, min(centre - _TURNS_IN_VIEW // 2, len(turns) - _TURNS_IN_VIEW))
        visible = turns[start : start + _TURNS_IN_VIEW]
        self._band.setRegion((selected_turns[0].number - 0.5, selected_turns[-1].number + 0.5))
        dots = [dot for turn in visible for dot in _dots(view_model, turn)]
        if dots != self._drawn:
            self._drawn = dots
            self._dots.setData(
                [
                    {"pos": (d.x, d.y), "size": d.size, "symbol": d.symbol}
                    | _ink(d.colour, d.filled)
                    for d in dots
                ]
            )
        if (numbers := [turn.number for turn in visible]) == self._numbers:
            return
        self._numbers = numbers
        left, right = self._numbers[0] - 0.5, self._numbers[-1] + 0.5
        lanes = list(_LANES.values())
        self._rules.setData([left, right] * len(lanes), sorted(lanes * 2), connect="pairs")
        self.getPlotItem().getAxis("bottom").setTicks([[(n, str(n)) for n in self._numbers]])
        self.getPlotItem().setXRange(left, right, padding=0)
        self.getViewBox().updateMatrix()  # left until it paints, that would make it paint twice

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        x = self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint())).x()
        if self._numbers:
            self.turn_clicked.emit(min(self._numbers, key=lambda number: abs(number - x)))


class _Dot(NamedTuple):
    x: float
    y: int
    size: int
    colour: str
    symbol: str = "o"
    filled: bool = True


@cache
def _ink(colour: str, filled: bool) -> dict[str, Any]:
    """The same objects each time, since pyqtgraph draws a symbol afresh for each new brush."""
    fill, line = (colour, None) if filled else (None, colour)
    return {"brush": pg.mkBrush(fill), "pen": pg.mkPen(line)}


def _dots(view_model: ConversationViewModel, turn: Turn) -> Iterator[_Dot]:
    assessment = view_model.assessments[turn.number]
    scores = {} if view_model.work.correction(turn) else assessment.emotions or {}
    strength: dict[str, float] = {}
    for emotion in view_model.feelings(turn)[0]:
        if family := FAMILY_OF.get(emotion):
            strength[family] = max(strength.get(family, 0), scores.get(emotion, 1))
    for family, score in strength.items():
        colour = theme.family_colour(family).name()
        yield _Dot(turn.number, _LANES[family], round(6 + 8 * score), colour)
    flags = [flag for flag in Flag if flag in assessment.flags]
    for index, flag in enumerate(flags):
        x = turn.number + 0.25 * (index - (len(flags) - 1) / 2)
        yield _Dot(x, _FLAG_LANE, 10, theme.flag_colour(flag), _FLAG_SYMBOLS[flag])
    if assessment.status in theme.STATUS_MARKS and not flags:
        yield _Dot(turn.number, _FLAG_LANE, 9, theme.colours().muted, filled=False)
