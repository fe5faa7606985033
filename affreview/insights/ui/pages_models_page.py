"""How far each model can be trusted, and what the review time at hand buys."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from affreview.insights import trust_model_scores
from affreview.insights.charts import Behind, Charts
from affreview.insights.trust import Plan, Trust
from affreview.insights.trust_model_scores import SCREENER, Model
from affreview.insights.ui.pages_page import Page, sentence, spin
from affreview.review import batch
from affreview.stats.chart import Chart
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Choice, button, column, label, row
from affreview.widgets.jobs_background import Background


class _Found(NamedTuple):
    models: list[Model]
    words: str
    charts: list[Chart]
    plan: Plan


class ModelsPage(Page):
    TITLE = "Models"
    countable = False

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self._behind: Behind | None = None
        self.model = Choice("Model", [(SCREENER.name, SCREENER)])
        self.model.setMinimumContentsLength(24)
        self.words = label(wrap=True)
        self.minutes = spin("Review time available", 5, 6_000, 60, " min", 15)
        self.plan = label(wrap=True)
        self.read = button("List these turns", self._list)
        parts = (
            column(sentence("How far to trust", self.model, "on misreads"), self.words),
            self.grid(2),
            column(
                label("A threshold for the time you have", "heading"),
                sentence("Time for review", self.minutes),
                self.plan,
                row(self.read, STRETCH),
            ),
        )
        self.setLayout(column(*parts, STRETCH, margin=20, spacing=20))
        self.model.activated.connect(lambda: self.reload_wanted.emit())
        self.minutes.valueChanged.connect(lambda: self.reload_wanted.emit())

    def query(self) -> Callable[[Charts], _Found]:
        model, minutes = self.model.value, self.minutes.value()
        reviewer = self.context.session.reviewer

        def find(charts: Charts) -> _Found:
            trust = Trust(charts.survey, model)
            drawn = [c for c in (trust.by_threshold(), trust.calibration()) if c.has_values]
            words = trust.sentence()
            if not drawn:
                words += " Draw a sample on the Rates page, and review it in today's batch."
            plan = trust.plan(minutes, batch.pace(self.database, reviewer))
            return _Found(trust_model_scores.models(self.database), words, drawn, plan)

        return find

    def show_found(self, found: _Found) -> None:
        self.model.offer((model.name, model) for model in found.models)
        self.words.setText(found.words)
        self.show_charts(found.charts)
        self.plan.setText(found.plan.words)
        self._behind = found.plan.behind
        self.read.setVisible(self._behind is not None)

    def _list(self) -> None:
        if self._behind:
            self.turns_wanted.emit(self._behind)
