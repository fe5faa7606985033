"""The lead's pages: conversations to audit, second review and the trail."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QStackedWidget, QTabBar

from affreview.exports.catalogue import PERIOD_REPORT
from affreview.records import Place
from affreview.ui.audit.desk import Desk
from affreview.ui.feature import View
from affreview.ui.privacy.trail_view import TrailView
from affreview.ui.teamwork.view import SecondReviewView
from affreview.ui.widgets import Line, button, column, panel, row

if TYPE_CHECKING:
    from affreview.ui.workspace_page import WorkspacePage

_PAGES: dict[str, Callable[[WorkspacePage], View]] = {
    "Inbox and conversations": Desk,
    "Second review": SecondReviewView,
    "Trail": TrailView,
}


class AuditView(View):
    def __init__(self, page: WorkspacePage) -> None:
        super().__init__(page)
        page.auditing.view = self
        self.desk = Desk(page)
        self._pages: dict[int, View] = {0: self.desk}
        self._stack = QStackedWidget()
        self._stack.addWidget(self.desk)
        self.tabs = QTabBar(drawBase=False)
        self.tabs.setAccessibleName("Audit pages")
        for title in _PAGES:
            self.tabs.addTab(title)
        self.tabs.currentChanged.connect(self._turn_to)

        reminder = Line("muted")
        reminder.setText("Review after the fact: not live crisis monitoring.")
        top = row(
            self.tabs,
            reminder,
            button("Rules…", page.auditing.edit_rules, "link"),
            button("Rubric…", page.auditing.edit_rubric, "link"),
            button("Deployment checklist…", lambda: page.exporting.ask("deployment"), "link"),
            button("Safety report…", lambda: page.exporting.ask(PERIOD_REPORT), "link"),
        )
        top.setStretchFactor(reminder, 1)
        top.setContentsMargins(6, 0, 8, 0)
        bar = panel(top, "topbar")
        layout = column(bar, self._stack, spacing=0)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)
        if page.in_pack:
            bar.hide()
        self.setFocusProxy(self.desk)

    @property
    def front(self) -> View:
        return self._pages[self.tabs.currentIndex()]

    @property
    def busy(self) -> bool:
        return any(page.busy for page in self._pages.values())

    def open(self, place: Place) -> None:
        self.tabs.setCurrentIndex(0)
        self.desk.open(place)
        self.desk.setFocus()

    def refresh(self) -> None:
        self.front.refresh()

    def finish(self) -> None:
        for page in self._pages.values():
            page.finish()
        super().finish()

    def _turn_to(self, index: int) -> None:
        if index not in self._pages:
            self._pages[index] = list(_PAGES.values())[index](self.page)
            self._stack.addWidget(self._pages[index])
        self._stack.setCurrentWidget(self.front)
        self.setFocusProxy(self.front)
        self.refresh()
