"""Second review for the lead: packs, agreement and disagreements."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QStackedWidget, QWidget

from affreview.safety import rubric
from affreview.teamwork import adjudication, agreement
from affreview.teamwork.adjudication import WAITING, Case
from affreview.teamwork.agreement import Measure
from affreview.teamwork.packs import store
from affreview.teamwork.ui.pack_dialogs import AssignDialog
from affreview.teamwork.ui.pack_dialogs_opening import ask_for_returns
from affreview.teamwork.ui.view import Disagreements
from affreview.teamwork.ui.view_overview import Overview
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.context_feature import View
from affreview.widgets.controls import STRETCH, button, column, panel, row
from affreview.widgets.dialogs import present
from affreview.workspace import codebook
from affreview.workspace.filters import Filter


class _Found(NamedTuple):
    cases: list[Case]
    measures: list[Measure]


class SecondReviewView(View):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self.overview, self.disagreements = Overview(), Disagreements(context)
        self._stack = QStackedWidget()
        self._switches = {
            part: button(title, partial(self.show_part, part))
            for part, title in (
                (self.overview, "&Packs and agreement"),
                (self.disagreements, "&Disagreements"),
            )
        }
        for part, switch in self._switches.items():
            switch.setCheckable(True)
            self._stack.addWidget(part)
        bar = row(
            *self._switches.values(),
            STRETCH,
            button("&Assign…", lambda: present(AssignDialog(context))),
            button("&Merge returns…", partial(ask_for_returns, context)),
            button("E&xport…", self._export),
        )
        bar.setContentsMargins(12, 8, 12, 8)
        self.setLayout(column(panel(bar, "topbar"), self._stack, spacing=0))
        self.overview.blind_only.toggled.connect(self.refresh)
        self.disagreements.changed.connect(self._settled)
        self._bring_forward(self.overview)

    def show_part(self, part: QWidget) -> None:
        self._bring_forward(part)
        part.setFocus()

    def _bring_forward(self, part: QWidget) -> None:
        self._stack.setCurrentWidget(part)
        self.setFocusProxy(part)
        for each, switch in self._switches.items():
            switch.setChecked(each is part)

    def refresh(self) -> None:
        progress = partial(store.progress, self.database)
        self.background.run(progress, self.overview.show_packs, key="packs")
        gather = partial(self._gather, self.overview.blind_only.isChecked())
        self.background.run(gather, self._show, key="cases")

    def _gather(self, blind_only: bool) -> _Found:
        answered = list(adjudication.answered(self.database, Filter(), contestable=True))
        asked = codebook.load(self.database), rubric.load(self.database)
        return _Found(
            [case for case in answered if case.ruling or case.state in WAITING],
            agreement.measures(answered, *asked, blind_only=blind_only),
        )

    def _show(self, found: _Found) -> None:
        self.overview.show_measures(found.measures)
        self.disagreements.show_cases(found.cases)
        self._show_count()

    def _settled(self) -> None:
        self._show_count()
        if self.background.busy:  # what it is reading may be from before
            self.refresh()

    def _show_count(self) -> None:
        waiting = self.disagreements.waiting
        title = "&Disagreements" + f" ({waiting:,})" * bool(waiting)
        self._switches[self.disagreements].setText(title)

    def _export(self) -> None:
        is_overview = self._stack.currentWidget() is self.overview
        self.context.export("agreement" if is_overview else "adjudicated")
