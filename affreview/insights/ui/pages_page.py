"""What the Insights view expects of its pages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QLabel, QSpinBox, QWidget

from affreview.insights.charts import Behind, Charts
from affreview.stats.chart import Chart
from affreview.widgets.charts import ChartView
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, label, number_field, row
from affreview.widgets.jobs_background import Background


class Page(QWidget):
    TITLE = ""
    narrowed = True  # whether the period applies to it
    countable = True  # whether it can show counts in place of rates

    reload_wanted = Signal()  # one of its controls has changed
    turns_wanted = Signal(Behind)
    focus_released = Signal()  # by a control that is about to be disabled

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__()
        self.context, self.database, self.background = context, context.database, background
        self.charts: list[ChartView] = []

    def query(self) -> Callable[[Charts], Any]:
        """Read the controls, and give what to work out off the window's thread."""
        raise NotImplementedError

    def show_found(self, found: Any) -> None:
        raise NotImplementedError

    def save(self, write: Callable[[], str | None]) -> None:
        """Change the workspace off the window's thread, and show what `write` says it did."""

        def done(said: str | None) -> None:
            if said:
                self.context.say(said)

        self.background.run(write, done)

    def chart(self) -> ChartView:
        made = ChartView()
        made.opened.connect(lambda mark: self.turns_wanted.emit(mark.opens))
        made.hide()
        self.charts.append(made)
        return made

    def grid(self, count: int) -> QGridLayout:
        """Room for charts, two abreast."""
        made = QGridLayout()
        made.setHorizontalSpacing(20)
        made.setVerticalSpacing(14)
        for index in range(count):
            made.addWidget(self.chart(), *divmod(index, 2))
            made.setColumnStretch(index % 2, 1)
        return made

    def show_charts(self, charts: Sequence[Chart]) -> None:
        """In the order in which their places were made. Places left over are hidden."""
        for index, place in enumerate(self.charts):
            if index < len(charts):
                place.show_chart(charts[index])
            place.setVisible(index < len(charts))


def spin(name: str, low: int, high: int, value: int, suffix: str = "", step: int = 1) -> QSpinBox:
    made = number_field(name, value, low, high)
    made.setSingleStep(step)
    made.setSuffix(suffix)
    made.setKeyboardTracking(False)
    return made


def sentence(*parts: str | QWidget) -> QBoxLayout:
    """Controls with words between them."""
    return row(*(label(part) if isinstance(part, str) else part for part in parts), STRETCH)


def tell(where: QLabel, text: str) -> None:
    where.setText(text)
    where.setVisible(bool(text))
