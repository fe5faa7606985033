"""The pages that split misreads up: by stress, by feeling, position and time, and by group."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker

from affreview.insights import breakdowns_stress, problems_problems, rates_summary
from affreview.insights.charts import Charts
from affreview.insights.comparison_comparison import Comparison, Contrast
from affreview.insights.ui.pages_page import Page, sentence, spin, tell
from affreview.records import STRESS_LEVELS
from affreview.stats.chart import Chart, shortened
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Choice, column, label, panel, row
from affreview.widgets.jobs_background import Background
from affreview.workspace import inventory


class _Stress(NamedTuple):
    threshold: breakdowns_stress.Threshold
    words: str
    charts: list[Chart]


class StressPage(Page):
    TITLE = "Collapse"

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self.turns = spin("Stressed turns in a stress conversation", 1, 99, 1)
        self.level = spin("Stress level of those turns", 1, max(STRESS_LEVELS), 1)
        self.words = label(wrap=True)
        levels = "\n".join(f"{level}  {words}" for level, words in STRESS_LEVELS.items())
        side = column(
            column(
                label("A stress conversation", "heading"),
                sentence("has", self.turns, "or more turns"),
                sentence("at stress level", self.level, "or above."),
                self.words,
            ),
            self.chart(),
            column(
                label("Stress levels, as the screener reads the user", "heading", wrap=True),
                label(levels, "muted", wrap=True),
            ),
            STRETCH,
            spacing=20,
        )
        layout = row(side, column(self.grid(4), STRETCH), margin=20, spacing=28)
        layout.setStretch(0, 3)
        layout.setStretch(1, 7)
        self.setLayout(layout)
        for control in (self.turns, self.level):
            control.valueChanged.connect(lambda: self._save())

    def query(self) -> Callable[[Charts], _Stress]:
        def find(charts: Charts) -> _Stress:
            split, (normal, stressed) = charts.normal_and_stress()
            counts = breakdowns_stress.counts(self.database)
            words = (
                f"Conversations in all the logs: {counts.normal:,} normal "
                f"({counts.normal_reviewed:,} reviewed), {counts.stress:,} stress "
                f"({counts.stress_reviewed:,} reviewed)"
            )
            words += f", {counts.unknown:,} not screened." if counts.unknown else "."
            if charts.as_rates:
                contrast = Contrast(normal.turns.misread, stressed.turns.misread)
                words += f"\n{contrast.sentence('normal', 'stress')}"
            return _Stress(
                breakdowns_stress.threshold(self.database), words, [split, *charts.collapse()]
            )

        return find

    def show_found(self, found: _Stress) -> None:
        if not self.background.busy:  # or it would take back a change that is still being saved
            with QSignalBlocker(self.turns), QSignalBlocker(self.level):
                self.turns.setValue(found.threshold.turns)
                self.level.setValue(found.threshold.level)
        self.words.setText(found.words)
        self.show_charts(found.charts)

    def _save(self) -> None:
        wanted = breakdowns_stress.Threshold(self.level.value(), self.turns.value())
        self.save(partial(breakdowns_stress.set_threshold, self.database, wanted))


class PatternsPage(Page):
    TITLE = "Patterns"

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self.setLayout(column(self.grid(4), STRETCH, margin=20))

    def query(self) -> Callable[[Charts], list[Chart]]:
        return lambda of: [of.feelings(), of.positions(), of.missed_feelings(), of.trend()]

    def show_found(self, found: list[Chart]) -> None:
        self.show_charts(found)


class _Groups(NamedTuple):
    fields: list[str]
    comparison: Comparison
    baseline: str | None
    charts: list[Chart]


class GroupsPage(Page):
    TITLE = "Compare"

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self.field = Choice("Field to compare by")
        self.baseline = Choice("Group to compare against")
        for choice in (self.field, self.baseline):
            choice.setMinimumContentsLength(18)
            choice.activated.connect(lambda: self.reload_wanted.emit())
        self._against = panel(sentence("against", self.baseline))
        self.words = label(wrap=True)
        note = "Groups come from what the logs record. Nothing is inferred about anyone's health."
        parts = sentence("Compare by", self.field, self._against), label(note, "muted", wrap=True)
        self.setLayout(column(*parts, self.grid(2), self.words, STRETCH, margin=20, spacing=12))

    def query(self) -> Callable[[Charts], _Groups]:
        field, against, masker = self.field.value, self.baseline.value, self.context.masker

        def find(charts: Charts) -> _Groups:
            fields = inventory.metadata_fields(self.database)
            usual = (field, problems_problems.version_field(self.database))
            chosen = next((name for name in usual if name in fields), "source")
            comparison = Comparison.of(charts, chosen, masker)
            baseline = next((p for p in comparison.parts if p.key == against), comparison.largest)
            rated = sum(bool(part.turns.misread) for part in comparison.parts)
            if not (baseline and charts.as_rates and rated > 1):
                return _Groups(fields, comparison, None, [comparison.chart()])
            drawn = [comparison.chart(), comparison.gaps(baseline)]
            return _Groups(fields, comparison, baseline.key, drawn)

        return find

    def show_found(self, found: _Groups) -> None:
        masker = self.context.masker  # a field can be named after a person or an id
        shown = (next(iter(masker.metadata({name: None}))) for name in found.fields)
        self.field.offer(zip(map(shortened, shown), found.fields, strict=True))
        self.field.value = found.comparison.field
        self.baseline.offer((part.label, part.key) for part in found.comparison.parts)
        self.baseline.value = found.baseline
        self._against.setVisible(found.baseline is not None)
        self.show_charts(found.charts)
        gaps = [mark for chart in found.charts[1:] for mark in chart.series[0].marks]
        said = [mark.words for mark in gaps if mark.value is not None]
        rated = (part for part in found.comparison.parts if said and part.turns.misread)
        caveats = [rates_summary.not_covered(part.name, part.turns) for part in rated]
        tell(self.words, "\n".join(filter(None, said + caveats)))
