"""Runs side by side: their charts, and then their tables."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QGridLayout, QScrollArea, QTreeWidget, QTreeWidgetItem

from affreview.lab.results import INTERVALS, REMINDER, Comparison, Section
from affreview.stats.chart import Mark
from affreview.widgets.charts import ChartView
from affreview.widgets.controls import STRETCH, Part, column, label, panel, plain_table

_WIDEST_HEADING = 200


class ResultsPane(QScrollArea):
    opened = Signal(Mark)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Results")
        self.charts: dict[str, ChartView] = {}  # by title
        self.tables: dict[str, QTreeWidget] = {}  # by the topic's id

    def show_empty(self, text: str) -> None:
        self.charts, self.tables = {}, {}
        words = label(text, "muted", wrap=True)
        words.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setWidget(panel(column(words, margin=120)))

    def show_comparison(self, comparison: Comparison) -> None:
        self.charts, self.tables = {}, {}
        charts, tables = QGridLayout(), list[Part]()
        charts.setHorizontalSpacing(20)
        for at, chart in enumerate(c for each in comparison.sections for c in each.charts):
            made = self.charts[chart.title] = ChartView()
            made.show_chart(chart)
            made.opened.connect(self.opened)
            charts.addWidget(made, *divmod(at, 2))
            charts.setColumnStretch(at % 2, 1)
        for section in comparison.sections:
            topic = section.topic
            self.tables[topic.id] = _table(section, comparison.titles)
            words = label(topic.title, "heading"), label(topic.note, "muted", wrap=True)
            tables.append(column(*words, self.tables[topic.id], spacing=4))
        notes = (label(note, wrap=True) for note in comparison.notes)
        head = column(label(f"{REMINDER} {INTERVALS}", "muted", wrap=True), *notes, spacing=4)
        bar = self.verticalScrollBar()
        scrolled = bar.value()
        self.setWidget(panel(column(head, charts, *tables, STRETCH, margin=14, spacing=16)))
        bar.setValue(scrolled)


def _table(section: Section, runs: Sequence[str]) -> QTreeWidget:
    """As tall as its rows, so that only the pane scrolls."""
    rows = [
        ["" if at else by, *cells]
        for by, group in section.rows.items()
        for at, cells in enumerate(group)
    ]
    table = plain_table(section.topic.title, {})
    table.setHeaderLabels(["", section.topic.axes[1], *runs])
    table.addTopLevelItems([QTreeWidgetItem(cells) for cells in rows])
    table.setUniformRowHeights(True)
    table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    table.ensurePolished()
    table.header().setTextElideMode(Qt.TextElideMode.ElideMiddle)
    for at, cells in enumerate(zip(*rows, strict=True)):
        heading = min(table.header().sectionSizeHint(at), _WIDEST_HEADING)
        table.setColumnWidth(at, max(table.sizeHintForColumn(at), heading) + 16)
        table.setColumnHidden(at, not any(cells))
    height = len(rows) * table.sizeHintForRow(0)
    table.setFixedHeight(height + table.header().sizeHint().height() + 22)
    return table
