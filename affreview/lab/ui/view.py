"""The Stress lab view: a study's runs, the job in progress, and results side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QFrame,
    QGridLayout,
    QListWidget,
    QListWidgetItem,
    QScrollArea,
    QStackedWidget,
    QTabBar,
    QTreeWidget,
    QTreeWidgetItem,
)

from affreview.jobs import JobContext, Progress
from affreview.lab import blind, labels, practice, results, service, store
from affreview.lab.plans import STUDIES, Plan, plan_of
from affreview.lab.results import INTERVALS, REMINDER, Comparison, Section
from affreview.lab.running import RUN_FIELD
from affreview.lab.store import Run, Study
from affreview.lab.ui.blind import CompareDialog, RateDialog
from affreview.lab.ui.intro import ABOUT, LAB, Intro, JobBar, JobProgress
from affreview.lab.ui.run_dialogs import DIALOGS, JudgeDialog, LabContext, ResumeDialog
from affreview.scanning.ui.downloads import Downloads
from affreview.stats.chart import Mark
from affreview.widgets.action_table import Scope
from affreview.widgets.charts import ChartView
from affreview.widgets.context import View, WorkspaceContext
from affreview.widgets.controls import (
    STRETCH,
    Part,
    button,
    column,
    label,
    panel,
    plain_list,
    plain_table,
    row,
    tooltip,
)
from affreview.widgets.dialogs import notify, present
from affreview.widgets.jobs import IMPORT, SCAN, Job, JobManager
from affreview.workspace.changes import Changes, Topic
from affreview.workspace.filters import Filter

_TICKED_AT_FIRST = 3


class RunList(QObject):
    """Fills a list with runs, and remembers their ticks."""

    ticks_changed = Signal()

    def __init__(self, shown_in: QListWidget) -> None:
        super().__init__(shown_in)
        self._list = shown_in
        self._runs: list[Run] = []  # as listed: the latest first
        self._ticks: dict[int, bool] = {}  # where the user has said, by the run's number
        self._list.itemChanged.connect(self._note_tick)

    @property
    def ticked(self) -> list[Run]:
        """Oldest first."""
        return [run for at, run in enumerate(self._runs) if self._is_ticked(at)][::-1]

    @property
    def selected(self) -> Run | None:
        return self._runs[self._list.currentRow()] if self._list.currentRow() >= 0 else None

    def show_runs(self, runs: Sequence[Run]) -> None:
        """`runs` are oldest first. A new one is selected."""
        is_same = [run.number for run in reversed(runs)] == [run.number for run in self._runs]
        selected = self._list.currentRow() if is_same else 0
        self._list.clear()
        self._runs = list(reversed(runs))
        for at, run in enumerate(self._runs):
            item = QListWidgetItem(f"{run.title}\n{run.done:,} of {run.total:,} done")
            item.setToolTip(tooltip(results.describe(run)))
            state = Qt.CheckState
            item.setCheckState(state.Checked if self._is_ticked(at) else state.Unchecked)
            self._list.addItem(item)
        self._list.setCurrentRow(selected)

    def _is_ticked(self, at: int) -> bool:
        return self._ticks.get(self._runs[at].number, at < _TICKED_AT_FIRST)

    def _note_tick(self, item: QListWidgetItem) -> None:
        run = self._runs[self._list.row(item)]
        self._ticks[run.number] = item.checkState() is Qt.CheckState.Checked
        self.ticks_changed.emit()


_WIDEST_HEADING = 200


class ResultsPane(QScrollArea):
    opened = Signal(Mark)
    rating_wanted = Signal()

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

    def show_progress(self, jobs: JobManager) -> None:
        self.charts, self.tables = {}, {}
        words = label("The results will appear here when the run ends or is stopped.", "muted")
        card = column(STRETCH, JobProgress(jobs), words, STRETCH, STRETCH)
        self.setWidget(panel(row(STRETCH, card, STRETCH)))

    def show_comparison(self, comparison: Comparison, waiting: int) -> None:
        """`waiting` is how many replies the reviewer has yet to rate."""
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
        notes = (label(note, "lead", wrap=True) for note in comparison.notes)
        head = column(*notes, label(f"{REMINDER} {INTERVALS}", "muted", wrap=True))
        if waiting:
            text = f"R&ate the replies ({waiting:,} waiting)"
            head.insertLayout(0, row(button(text, self.rating_wanted.emit, "primary"), STRETCH))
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


T = TypeVar("T")


class LabView(View):
    DIALOG_SCOPES = frozenset([Scope.BLIND])

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._runs: list[Run] = []  # of every study, oldest first
        self._tried: list[Plan] = []  # since the workspace was opened; a failed one leaves no run

        self.tabs = QTabBar(drawBase=False, expanding=False)
        self.tabs.setAccessibleName("Studies")
        for title in STUDIES.values():
            self.tabs.addTab(title)
        self.job_bar = JobBar(context.jobs)
        top = row(self.tabs, self.job_bar)
        top.setStretchFactor(self.job_bar, 1)
        top.setContentsMargins(12, 4, 12, 0)

        self._about = label(kind="muted", wrap=True)
        self._new = button("Ne&w run…", self._set_up)
        self.list = plain_list("Runs. Those that are ticked stand side by side")
        self._listed = RunList(self.list)
        self._by_hand = button("", self._open_deck)
        self._by_judge = button(
            "Rate with a j&udge…",
            lambda: present(JudgeDialog(self._for_dialogs, self._listed.ticked)),
        )
        self._read = button("&Open the selected run in Review", self._open_run)
        self._resume = button("Re&sume the selected run", self._resume_run)
        actions = self._by_hand, self._by_judge, self._read, self._resume
        heading = label("Runs: tick to compare", "heading")
        side = panel(column(self._about, self._new, heading, self.list, *actions, margin=12))
        side.setFixedWidth(300)
        self.results = ResultsPane()
        self.intro = Intro(Downloads.of(context.widget), self._set_up)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.intro)
        self._pages.addWidget(panel(row(side, self.results, spacing=0)))
        self.setLayout(column(top, self._pages, spacing=0))
        self.setFocusProxy(self.tabs)

        self.intro.practice_wanted.connect(lambda: self.start(practice.plan()))
        self.results.rating_wanted.connect(self._open_deck)
        self.tabs.currentChanged.connect(self.refresh)
        context.jobs.ended.connect(self._ended)
        self._listed.ticks_changed.connect(self._compare)
        self.list.currentRowChanged.connect(self._offer_actions)
        self.results.opened.connect(lambda mark: self._open_rows(mark.opens))
        self._list_runs()

    @property
    def study(self) -> Study:
        return list(STUDIES)[self.tabs.currentIndex()]

    @property
    def earlier(self) -> list[Plan]:
        """Of every study, the latest first."""
        return [*map(plan_of, self._runs), *self._tried][::-1]

    @property
    def _for_dialogs(self) -> LabContext:
        return LabContext(self.context, self.background, self.earlier, self.start, self.rate)

    def on_change(self, changes: Changes) -> None:
        super().on_change(changes)
        if changes.partial and Topic.LAB in changes.topics:
            self._load_runs()

    def refresh(self) -> None:
        self._list_runs()  # at once, so that the list is never another study's
        self._load_runs(then=self._compare)

    def start(self, plan: Plan) -> None:
        def work(job: JobContext) -> Progress:
            return Progress(service.outcome(self.database, service.start(self.database, plan, job)))

        self._tried.append(plan)
        self.context.say("")
        self._start_job(work, partial(self.context.jobs.set_outcome, lane=LAB))
        if not self.list.count():
            self.results.show_progress(self.context.jobs)

    def rate(self, runs: Sequence[Run], judge: str, anyway: bool) -> None:
        work = partial(service.rate, self.database, runs, judge, anyway=anyway)
        self._start_job(work, lambda lines: notify(self, "\n\n".join(lines)))

    def _set_up(self) -> None:
        present(DIALOGS[self.study](self._for_dialogs))

    def _start_job(self, work: Callable[[JobContext], T], then: Callable[[T], object]) -> None:
        self.context.jobs.set_outcome(Progress(""), LAB)
        self.context.jobs.start(LAB, "Starting the model", work, then, lane=LAB)
        self._offer_actions()

    def _ended(self, job: Job) -> None:
        if job.kind != LAB:
            return
        self.refresh()  # a run that failed at once has announced nothing
        if not (self.context.jobs.has(IMPORT) or self.context.jobs.has(SCAN)):
            self.context.scan_wanted.emit()

    def _load_runs(self, then: Callable[[], object] = lambda: None) -> None:
        def arrived(runs: list[Run]) -> None:
            self._runs = runs
            self._list_runs()
            then()

        self.background.run(partial(store.list_runs, self.database), arrived, key=(Run, then))

    def _list_runs(self) -> None:
        self._about.setText(ABOUT[self.study].method)
        self._listed.show_runs([run for run in self._runs if run.study is self.study])
        self._offer_actions()

    def _compare(self) -> None:
        self._offer_actions()
        if ticked := self._listed.ticked:
            compare = partial(results.side_by_side, self.database, ticked, self.context.masker)
            find_waiting = self._waiting_finder()
            self.background.run(
                lambda: (compare(), len(find_waiting())),
                lambda found: self.results.show_comparison(*found),
                key=ResultsPane,
            )
        else:
            self.background.forget(ResultsPane)
            self.results.show_empty("Tick a run to see its results." * bool(self.list.count()))

    def _offer_actions(self) -> None:
        study, is_idle = self.study, not self.context.jobs.has(LAB)
        run, has_ticks = self._listed.selected, bool(self._listed.ticked)
        takes_new_labels = study in (Study.REPLAY, Study.READING)
        self.intro.show_study(study)
        self._pages.setCurrentIndex(0 if is_idle and not run else 1)
        self._new.setEnabled(is_idle)
        self._by_hand.setText(
            "Rate the replies &blind…" if study is Study.LADDER else "Compare the replies &blind…"
        )
        self._by_hand.setVisible(study is not Study.PERSONAS)
        self._by_hand.setEnabled(has_ticks)
        self._by_judge.setVisible(study in (Study.LADDER, Study.PERSONAS))
        self._by_judge.setEnabled(is_idle and has_ticks)
        self._read.setVisible(study is not Study.READING)
        self._read.setEnabled(bool(run))
        self._resume.setEnabled(
            is_idle and run is not None and (run.done < run.total or takes_new_labels)
        )

    def _waiting_finder(self) -> Callable[[], Sequence[Any]]:
        """A query for what this reviewer has yet to rate or compare in the ticked runs."""
        find = blind.unrated if self.study is Study.LADDER else blind.uncompared
        return partial(find, self.database, self._listed.ticked, self.context.session.reviewer)

    def _open_deck(self) -> None:
        is_ladder = self.study is Study.LADDER
        deck: Callable[..., QDialog] = RateDialog if is_ladder else CompareDialog

        def arrived(waiting: Sequence[Any]) -> None:
            if waiting:
                dialog = deck(self.context, self.background, waiting)
                dialog.finished.connect(self.refresh)  # not sooner, or the results would tell
                present(dialog)
            else:
                self.context.refuse("Nothing in the ticked runs is waiting for you.")

        self.background.run(self._waiting_finder(), arrived, key=blind)

    def _open_run(self) -> None:
        if run := self._listed.selected:
            chosen = Filter(metadata=((RUN_FIELD, str(run.number)),))
            self.context.show_turns(chosen, f"Lab run {run.number}")

    def _open_rows(self, rows: Sequence[int]) -> None:
        def arrived(ids: Sequence[str]) -> None:
            chosen = Filter(turn_ids=tuple(ids), conversations=tuple(rows))
            self.context.show_turns(chosen, "From the stress lab")

        if rows:
            self.background.run(partial(labels.turn_ids, self.database, rows), arrived)
        else:
            self.context.refuse("There are no conversations behind that mark.")

    def _resume_run(self) -> None:
        if run := self._listed.selected:
            if warning := service.warning(self.database, plan := plan_of(run)):
                present(ResumeDialog(self._for_dialogs, plan, warning))
            else:
                self.start(plan)
