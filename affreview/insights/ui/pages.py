"""The first page: the misread rate, the sample behind it, and the tags."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QProgressBar

from affreview.insights import rates_summary
from affreview.insights.charts import Charts
from affreview.insights.rates import Slice
from affreview.insights.ui.pages_page import Page, sentence, spin, tell
from affreview.review import sampling
from affreview.stats.chart import Chart
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, button, column, label, panel, row
from affreview.widgets.jobs_background import Background
from affreview.wording import counted
from affreview.workspace import inventory


class _Found(NamedTuple):
    whole: Slice
    charts: list[Chart]
    share: float
    not_scanned: int


class RatesPage(Page):
    TITLE = "Rates"

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self._whole: Slice | None = None
        self.figure = label(kind="display")
        self.headline = label(wrap=True)
        self._basis = label(kind="muted", wrap=True)
        self._counts = label(kind="muted", wrap=True)

        self.advice = label(wrap=True)
        self._progress = QProgressBar(textVisible=False)
        self._progress.setAccessibleName("Sampled turns reviewed")
        self.review = button("Review today's batch", self._review)
        self.size_wanted = spin("Turns to draw", 20, 100_000, sampling.DEFAULT_SIZE, " turns", 50)
        self.draw = button("Draw a sample", self._draw)
        self._drawing = panel(sentence(self.draw, "of", self.size_wanted))
        self.share = spin("Share of each batch", 0, 90, 0, "%", 5)
        self.margin = spin(
            "Wanted margin", 1, 20, round(100 * rates_summary.DEFAULT_MARGIN), " points"
        )
        self.margin.setPrefix("±")
        self.outlook = label(wrap=True)
        self.extend = button("", self._extend)

        self._sample = panel(
            column(
                label("The random sample", "heading"),
                self.advice,
                self._progress,
                self._drawing,
                row(self.review, STRETCH),
                sentence("Reviewed blind, as", self.share, "of each batch"),
                sentence("The margin you want", self.margin),
                self.outlook,
                row(self.extend, STRETCH),
            )
        )
        words = column(self.figure, self.headline, self._basis, self._counts)
        layout = row(
            column(words, self._sample, STRETCH, spacing=22),
            column(self.chart(), self.chart(), STRETCH, spacing=14),
            margin=20,
            spacing=32,
        )
        layout.setStretch(0, 2)
        layout.setStretch(1, 3)
        self.setLayout(layout)
        self._sample.hide()
        background.failed.connect(lambda: self._drawing.setEnabled(True))
        self.margin.valueChanged.connect(lambda: self._show_outlook())
        self.share.valueChanged.connect(
            lambda percent: self.save(partial(sampling.set_share, self.database, percent / 100))
        )

    def query(self) -> Callable[[Charts], _Found]:
        def find(charts: Charts) -> _Found:
            drawn = [charts.tag_rates()] * charts.as_rates + [charts.tag_counts()]
            waiting = inventory.overview(self.database).not_scanned
            return _Found(charts.survey.whole, drawn, sampling.share(self.database), waiting)

        return find

    def show_found(self, found: _Found) -> None:
        if not self._whole or self._whole.unsampled != found.whole.unsampled:
            self.size_wanted.setValue(sampling.usual_size(found.whole.unsampled))
        whole = self._whole = found.whole
        survey, rate = whole.survey, whole.misread
        self.figure.setText(
            f"{rates_summary.percent(rate.value)} misread" if rate else "No rate yet"
        )
        self._sample.show()
        self.show_charts(found.charts)
        self.headline.setText(f"{rates_summary.headline(whole)} {rates_summary.unread(whole)}")
        tell(self._basis, rates_summary.basis(whole))
        self._counts.setText(rates_summary.counts(whole))

        self.advice.setText(_advice(whole, found.not_scanned))
        self._progress.setVisible(bool(survey.drawn))
        self._progress.setRange(0, max(len(survey.drawn), 1))
        self._progress.setValue(len(survey.drawn) - survey.waiting)
        self._drawing.setVisible(whole.unsampled > 0)
        self._drawing.setEnabled(True)
        self.draw.setText("Sample the new replies" if survey.samples else "Draw a sample")
        self.review.setVisible(survey.waiting > 0)
        with QSignalBlocker(self.share):
            self.share.setValue(round(100 * found.share))
        self._show_outlook()

    @property
    def _more(self) -> int:
        """How many turns to draw for the wanted margin, beyond those that are waiting."""
        if not self._whole or not (survey := self._whole.survey).samples:
            return 0
        left = sum(sample.population for sample in survey.samples) - len(survey.drawn)
        needed = rates_summary.reviews_needed(self._whole, self.margin.value() / 100)
        if needed is not None and needed > survey.waiting:
            return min(needed - survey.waiting, left)
        return 0 if survey.waiting else min(sampling.SMALL_SIZE, left)

    def _show_outlook(self) -> None:
        if self._whole:
            self.outlook.setText(rates_summary.outlook(self._whole, self.margin.value() / 100))
        self.extend.setText(f"Draw {self._more:,} more")
        self.extend.setVisible(self._more > 0)

    def _draw(self) -> None:
        size = self.size_wanted.value()

        def draw() -> str:
            drawn = sampling.draw(self.database, size)
            return f"Drew {drawn.size:,} of {counted(drawn.population, 'turn')}"

        self.focus_released.emit()
        self._drawing.setEnabled(False)  # so that it is not drawn twice
        self.save(draw)

    def _extend(self) -> None:
        more = self._more
        self.save(lambda: f"Drew {counted(sampling.extend(self.database, more), 'more turn')}")

    def _review(self) -> None:
        self.context.commands.trigger("show-batch")


def _advice(whole: Slice, not_scanned: int) -> str:
    survey, said = whole.survey, []
    if survey.samples:
        done = len(survey.drawn) - survey.waiting
        said.append(f"{done:,} of {counted(len(survey.drawn), 'sampled turn')} reviewed.")
        said.append(rates_summary.ahead(survey))
        if whole.unsampled:
            said.append(
                f"No sample covers the {rates_summary.replies(whole.unsampled)} imported since."
            )
    else:
        said.append(
            "The queue shows the likeliest errors first, so it cannot say how common they are. "
            "A random sample can, with flagged and unflagged turns alike."
        )
    if whole.unsampled and not_scanned:
        said.append("Let the scan finish before you draw, since its scores narrow the interval.")
    return " ".join(filter(None, said))
