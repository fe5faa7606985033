"""Second review for the lead: packs, agreement and disagreements."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QStackedWidget, QTreeWidget, QTreeWidgetItem, QWidget

from affreview.safety import rubric
from affreview.stats.agreement import FEWEST_CONVERSATIONS, Figure
from affreview.teamwork import adjudication, agreement
from affreview.teamwork.adjudication import WAITING, Case, State
from affreview.teamwork.agreement import About, Measure
from affreview.teamwork.packs import store
from affreview.teamwork.packs.store import Progress
from affreview.teamwork.ui.case_panel import CasePanel
from affreview.teamwork.ui.pack_dialogs import AssignDialog, ask_for_returns
from affreview.widgets.context import View, WorkspaceContext
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    button,
    column,
    label,
    panel,
    plain_table,
    row,
    tick_box,
)
from affreview.widgets.dialogs import present
from affreview.wording import counted
from affreview.workspace import codebook
from affreview.workspace.filters import Filter

_ABOUT = {
    About.VERDICT: ("Verdict", "turn"),
    About.RISK: ("Risk level", "turn"),
    About.TAG: ("Tag", "turn"),
    About.CONVERSATION_TAG: ("Conversation tag", "conversation"),
    About.RUBRIC: ("Rubric", "conversation"),
}
_NO_PACKS = (
    "No packs have been given out. Choose Assign to share a sample of conversations among "
    "colleagues. They need the app and the passphrase, and no model."
)
_NO_OVERLAP = (
    "No turn has answers from two people yet. Assign some conversations to more than one "
    "colleague, and merge the packs when they come back."
)
_HOW_TO_READ = (
    "Krippendorff's alpha is 1 for full agreement and 0 for chance, and has no value where every "
    "answer is the same. A rare tag has high agreement just by being left off, so read its alpha. "
    f"An interval needs {FEWEST_CONVERSATIONS} conversations. Settling changes none of this."
)


def _figure(figure: Figure, form: str) -> str:
    if figure.value is None:
        return "not defined"
    if figure.low is None or figure.high is None:
        return form.format(figure.value)
    return f"{form.format(figure.value)}  ({form.format(figure.low)} to {form.format(figure.high)})"


def _pack_line(pack: Progress) -> list[str]:
    state = "○ Not back yet"
    if pack.returned_at:
        mark = "✓ Back" if pack.answered >= pack.turns else "◐ Back in part"
        state = f"{mark}, {pack.returned_at.astimezone():%d %b %H:%M}"
    return [
        pack.reviewer,
        f"{pack.assigned_at.astimezone():%d %b %Y}",
        f"{pack.conversations:,}",
        "Masked" if pack.masked else "Not masked",
        f"{pack.answered:,} of {pack.turns:,}",
        state,
    ]


def _measure_line(measure: Measure) -> list[str]:
    (about, noun), found = _ABOUT[measure.about], measure.agreement
    compared = counted(found.items, noun)
    if noun == "turn":
        compared += f" in {counted(found.conversations, 'conversation')}"
    given = f"{measure.given_by_all:,} of {measure.given_by_any:,}" if measure.given_by_any else ""
    name = "" if measure.about in (About.VERDICT, About.RISK) else f": {measure.name}"
    figures = _figure(found.percent, "{:.0f}%"), _figure(found.alpha, "{:.2f}")
    return [about + name, compared, f"{found.answers:,}", *figures, given]


class Overview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.packs = plain_table(
            "Packs",
            {
                "Reviewer": 220,
                "Assigned": 140,
                "Conversations": 140,
                "Text": 140,
                "Turns answered": 160,
                "Status": 100,
            },
        )
        self.measures = plain_table(
            "Agreement",
            {
                "What": 330,
                "Compared": 240,
                "Answers": 90,
                "Agreement (95% interval)": 200,
                "Alpha (95% interval)": 190,
                "Unanimous, where given": 100,
            },
        )
        self.blind_only = tick_box("Only answers given &blind", ticked=False)
        self._no_packs = label(_NO_PACKS, "muted", wrap=True)
        self._reading = label(kind="muted", wrap=True)
        layout = column(
            label("Packs", "heading"),
            self._no_packs,
            self.packs,
            row(label("Agreement", "heading"), STRETCH, self.blind_only),
            self._reading,
            self.measures,
            margin=12,
        )
        layout.setStretchFactor(self.packs, 1)
        layout.setStretchFactor(self.measures, 3)
        self.setLayout(layout)
        self.setFocusProxy(self.measures)

    def show_packs(self, packs: Sequence[Progress]) -> None:
        _fill(self.packs, [_pack_line(pack) for pack in packs])
        self.packs.setVisible(bool(packs))
        self._no_packs.setVisible(not packs)

    def show_measures(self, measures: Sequence[Measure]) -> None:
        _fill(self.measures, [_measure_line(measure) for measure in measures])
        self._reading.setText(_HOW_TO_READ if measures else _NO_OVERLAP)


def _fill(table: QTreeWidget, lines: Sequence[Sequence[str]]) -> None:
    table.clear()
    table.addTopLevelItems([QTreeWidgetItem(line) for line in lines])


_MARKS = {
    State.DISPUTED: "≠ Differ",
    State.UNSURE: "? Unsure",
    State.REOPENED: "↻ Reopened",
    State.SETTLED: "✓ Settled",
}
_NONE_WAITING = (
    "Nothing waits to be settled.\n"
    "Turns and rubric questions appear here when reviewers differ on them, or are unsure."
)
_NONE_SETTLED = "Nothing has been settled yet. Choose “To settle” to see what waits."


class Disagreements(QWidget):
    changed = Signal()

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self._context = context
        self._cases: dict[str, Case] = {}  # by subject
        self._listed: list[str] = []
        self.which = Choice("Show", [("To settle", WAITING), ("Settled", {State.SETTLED})])
        self.which.currentIndexChanged.connect(self._list)
        self.table = plain_table("Cases", {"Status": 104, "What": 100})
        self.table.setUniformRowHeights(True)
        self.table.currentItemChanged.connect(self._show_current)
        self.panel = CasePanel(context)
        self.panel.home = self.table
        steps = {"next": partial(self._step, 1), "previous": partial(self._step, -1)}
        self.panel.listen([self.table], steps)
        self.panel.saved.connect(self._saved)
        self._empty = label(kind="muted", wrap=True)
        self._empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack = QStackedWidget()
        self._stack.addWidget(self._empty)
        self._stack.addWidget(self.panel)
        side = panel(column(self.which, self.table, margin=12))
        side.setFixedWidth(310)
        self.setLayout(row(side, self._stack, spacing=0))
        self.setFocusProxy(self.table)

    @property
    def waiting(self) -> int:
        return sum(case.state in WAITING for case in self._cases.values())

    def show_cases(self, cases: Sequence[Case]) -> None:
        self._cases = {case.subject: case for case in cases}
        self._list()

    def _list(self) -> None:
        shown = self.panel.case and self.panel.case.subject
        wanted = self.which.value
        self._listed = [subject for subject, case in self._cases.items() if case.state in wanted]
        self.table.blockSignals(True)
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem(self._line(each)) for each in self._listed])
        self.table.blockSignals(False)
        self._empty.setText(_NONE_WAITING if wanted is WAITING else _NONE_SETTLED)
        if self._listed:
            self._go_to(self._listed.index(shown) if shown in self._listed else 0)
        else:
            self._show_current()

    def _line(self, subject: str) -> list[str]:
        case = self._cases[subject]
        what = f"Turn {case.turn.number}" if case.turn else "Whole"
        what = case.question.title if case.question else what
        what = f"▲ Risk, {what.lower()}" if case.risk else what
        conversation = self._context.masker.pseudonym(case.conversation.label)
        return [_MARKS.get(case.state, "= Agreed"), f"{what} · {conversation}"]

    @property
    def _at(self) -> int:
        return self.table.currentIndex().row()

    def _go_to(self, index: int) -> None:
        self.table.setCurrentIndex(self.table.model().index(index, 0))

    def _step(self, by: int) -> None:
        self._go_to(min(max(self._at + by, 0), len(self._listed) - 1))

    def _show_current(self) -> None:
        if self._at < 0:
            self.panel.case = None
            self._stack.setCurrentWidget(self._empty)
        else:
            self._stack.setCurrentWidget(self.panel)
            self.panel.show_case(self._cases[self._listed[self._at]])

    def _saved(self, case: Case) -> None:
        """Its line stays until the list is drawn again, so that K goes back to it."""
        self._cases[case.subject] = case
        if item := self.table.currentItem():
            item.setText(0, self._line(case.subject)[0])
        onward = [*range(self._at, len(self._listed)), *range(self._at)]
        waiting = (at for at in onward if self._cases[self._listed[at]].state in WAITING)
        if (following := next(waiting, self._at)) != self._at:
            self._go_to(following)
        else:
            self._show_current()
        self.changed.emit()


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
            button("&Merge returned packs…", partial(ask_for_returns, context)),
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
        listed = [case for case in answered if case.ruling or case.state in WAITING]
        return _Found(
            sorted(listed, key=lambda case: not case.risk),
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
