"""The lead's tab, which holds the views of three features."""

from functools import partial
from pkgutil import resolve_name

from PySide6.QtWidgets import QStackedWidget, QTabBar

from affreview.exporting.catalogue import PERIOD_REPORT
from affreview.records import TurnRef
from affreview.safety.ui.view import AuditView
from affreview.widgets.context import View, WorkspaceContext
from affreview.widgets.controls import Line, button, column, panel, row
from affreview.workspace.changes import Topic

_VIEWS = {
    "Inbox and conversations": "affreview.safety.ui.view:AuditView",
    "Second review": "affreview.teamwork.ui.view:SecondReviewView",
    "Who did what": "affreview.privacy.ui.trail_view:TrailView",
}
"""Each is imported when first shown."""


class AuditPage(View):
    TOPICS = Topic.NOTHING  # each of its views follows changes by itself

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self.conversations = AuditView(context)
        self._views: dict[int, View] = {0: self.conversations}
        self._stack = QStackedWidget()
        self._stack.addWidget(self.conversations)
        self.tabs = QTabBar(drawBase=False)
        self.tabs.setAccessibleName("Audit pages")
        for title in _VIEWS:
            self.tabs.addTab(title)
        self.tabs.currentChanged.connect(self._show_tab)

        reminder = Line("muted")
        reminder.setText("Review after the fact: not live crisis monitoring.")
        top = row(
            self.tabs,
            reminder,
            button("Rules…", partial(context.commands.trigger, "rules"), "link"),
            button("Rubric…", partial(context.commands.trigger, "rubric"), "link"),
            button("Deployment checklist…", partial(context.export, "deployment"), "link"),
            button("Safety report…", partial(context.export, PERIOD_REPORT), "link"),
        )
        top.setStretchFactor(reminder, 1)
        top.setContentsMargins(6, 0, 8, 0)
        bar = panel(top, "topbar")
        layout = column(bar, self._stack, spacing=0)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)
        if context.in_pack:
            bar.hide()
        self.setFocusProxy(self.conversations)

    @property
    def front(self) -> View:
        return self._views[self.tabs.currentIndex()]

    def show_place(self, place: TurnRef) -> None:
        self.tabs.setCurrentIndex(0)
        self.conversations.show_place(place)

    def refresh(self) -> None:
        self.front.refresh()

    def _show_tab(self, index: int) -> None:
        if index not in self._views:
            self._views[index] = resolve_name(list(_VIEWS.values())[index])(self.context)
            self._stack.addWidget(self._views[index])
        self._stack.setCurrentWidget(self.front)
        self.setFocusProxy(self.front)
        self.refresh()
