"""The Insights view: its pages, the period that they cover, and the way back to the turns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import cache, partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QStackedWidget, QTabBar

from affreview.insights import breakdowns, rates
from affreview.insights.charts import Charts, MarkTurns
from affreview.insights.rates import Slice, Survey
from affreview.insights.ui.pages import (
    GroupsPage,
    ModelsPage,
    Page,
    PatternsPage,
    RatesPage,
    StressPage,
)
from affreview.insights.ui.problems_page import ProblemsPage
from affreview.widgets.context import View, WorkspaceContext
from affreview.widgets.controls import Choice, Line, button, column, label, row
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter

_PAGES = RatesPage, StressPage, PatternsPage, GroupsPage, ModelsPage, ProblemsPage


class InsightsView(View):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._survey: Callable[[], Survey] = partial(Survey, self.database)
        self._scope = Filter()
        self._opening = context.jobs.new_queue()  # so that a click does not wait for a page
        self.tabs = QTabBar(drawBase=False, expanding=False)
        self.tabs.setAccessibleName("Insights pages")
        self._status = Line("muted")
        self.showing = Choice("Rates or counts", [("Rates", True), ("Counts", False)])
        periods = [(f"The logs' last {days} days", days) for days in (7, 30, 90)]
        self.period = Choice("Period", [("All the logs", None), *periods])
        self.period.setMinimumContentsLength(17)
        report = button("Report…", lambda: context.export("report", self._scope))
        top = row(self.tabs, self._status, self.showing, self.period, report)
        top.setStretchFactor(self._status, 1)
        top.setContentsMargins(12, 4, 12, 0)
        self._stack = QStackedWidget()
        self.background.failed.connect(lambda: self._status.setText(""))
        self._empty = label(rates.NO_REPLIES, "muted")
        self._empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._empty.hide()
        layout = column(top, self._stack, self._empty, spacing=0)
        layout.setStretchFactor(self._empty, 1)
        self.setLayout(layout)

        self.pages: list[Page] = [kind(context, self.background) for kind in _PAGES]
        for each in self.pages:
            each.reload_wanted.connect(self.reload)
            each.turns_wanted.connect(self._open)
            each.focus_released.connect(self.tabs.setFocus)
            self.tabs.addTab(each.TITLE)
            scrolled = QScrollArea(widgetResizable=True)
            scrolled.setFrameShape(QFrame.Shape.NoFrame)
            scrolled.setFocusPolicy(self.focusPolicy())  # none, so Tab goes straight to the page
            scrolled.setWidget(each)
            self._stack.addWidget(scrolled)
        self.setFocusProxy(self.tabs)
        self.showing.hide()
        self.tabs.currentChanged.connect(self._turn_to)
        self.showing.activated.connect(lambda: self.reload())
        self.period.activated.connect(lambda: self.refresh())

    @property
    def front(self) -> Page:
        return self.pages[self.tabs.currentIndex()]

    def own_keys(self) -> Mapping[str, str]:
        return {
            "Left, Right": "On the tabs, another page",
            "Arrows": "On a chart, another mark",
            "Return": "Open the turns behind a mark, a finding's turn or a problem",
            "Alt+P, Alt+A, Alt+T": "Make findings a problem, add them to one, or take them out",
            "Alt+D, Alt+O": "Edit the problem, or its detector",
            "Alt+S": "Read the problem's likely recurrences",
        }

    def refresh(self) -> None:
        self._survey = cache(partial(_survey, self.database, self.period.value))
        self.reload()

    def reload(self) -> None:
        """Work out the page in front again, from the sample as it was last read."""
        front, survey, wants_rates = self.front, self._survey, self.showing.value
        query = front.query()

        def work() -> tuple[Slice, Any]:
            whole = survey().whole
            return whole, query(Charts(survey(), as_rates=bool(whole.misread) and wants_rates))

        def arrived(result: tuple[Slice, Any]) -> None:
            whole, found = result
            self._scope, has_rates = whole.survey.scope, bool(whole.misread)
            self._stack.setVisible(whole.turns > 0)
            self._empty.setVisible(not whole.turns)
            self.showing.setVisible(has_rates and front.countable)
            unrated = front.countable and whole.turns and not has_rates
            self._status.setText("Counts only, until a sample has been reviewed" if unrated else "")
            front.show_found(found)

        self._status.setText("Working it out…")
        self.background.run(work, arrived, key=self)

    def _open(self, behind: MarkTurns) -> None:
        def arrived(turn_ids: Sequence[str]) -> None:
            if turn_ids:
                self.context.show_turns(Filter(turn_ids=tuple(turn_ids)), behind.title)
            else:
                self.context.say("There are no turns behind that mark yet.")

        self._opening.run(behind.turn_ids, arrived, key=MarkTurns)

    def _turn_to(self, index: int) -> None:
        self._stack.setCurrentIndex(index)
        self.period.setVisible(self.front.narrowed)
        self.reload()


def _survey(database: Database, last_days: int | None) -> Survey:
    span = breakdowns.time_span(database, Filter()) if last_days else None
    since = span[1].date() - timedelta(last_days - 1) if span and last_days else None
    return Survey(database, Filter(since=since))
