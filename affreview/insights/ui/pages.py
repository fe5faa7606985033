"""The pages of charts: the misread rate, its breakdowns, and trust in the models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QLabel, QProgressBar, QSpinBox, QWidget

from affreview.insights import breakdowns, detector_trends, rates, versions
from affreview.insights import trust as insights_trust
from affreview.insights.charts import Charts, MarkTurns, Part
from affreview.insights.comparison import Comparison, Contrast, bots
from affreview.insights.rates import Slice
from affreview.insights.trust import SCREENER, Model, Plan, Trust
from affreview.records import STRESS_LEVELS
from affreview.review import batch, sampling
from affreview.stats.chart import Chart, shortened
from affreview.widgets.charts import ChartView
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    button,
    column,
    label,
    number_field,
    panel,
    row,
)
from affreview.widgets.jobs import Background
from affreview.wording import counted
from affreview.workspace import inventory


class Page(QWidget):
    TITLE = ""
    narrowed = True  # whether the period applies to it
    countable = True  # whether it can show counts in place of rates

    reload_wanted = Signal()  # one of its controls has changed
    turns_wanted = Signal(MarkTurns)
    focus_released = Signal()  # by a control that is about to be disabled

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__()
        self.context, self.database, self.background = context, context.database, background
        self.charts: list[ChartView] = []

    def query(self) -> Callable[[Charts], Any]:
        """Read the controls, and give what to work out off the window's thread."""
        raise NotImplementedError

    def show_found(self, found: Any) -> None:
        raise NotImplementedError

    def save(self, write: Callable[[], str | None]) -> None:
        """Change the workspace off the window's thread, and show what `write` says it did."""

        def done(said: str | None) -> None:
            if said:
                self.context.say(said)

        self.background.run(write, done)

    def chart(self) -> ChartView:
        made = ChartView()
        made.opened.connect(lambda mark: self.turns_wanted.emit(mark.opens))
        made.hide()
        self.charts.append(made)
        return made

    def grid(self, count: int) -> QGridLayout:
        """Room for charts, two abreast."""
        made = QGridLayout()
        made.setHorizontalSpacing(20)
        made.setVerticalSpacing(14)
        for index in range(count):
            made.addWidget(self.chart(), *divmod(index, 2))
            made.setColumnStretch(index % 2, 1)
        return made

    def show_charts(self, charts: Sequence[Chart]) -> None:
        """In the order in which their places were made. Places left over are hidden."""
        for index, place in enumerate(self.charts):
            if index < len(charts):
                place.show_chart(charts[index])
            place.setVisible(index < len(charts))


def spin(name: str, low: int, high: int, value: int, suffix: str = "", step: int = 1) -> QSpinBox:
    made = number_field(name, value, low, high)
    made.setSingleStep(step)
    made.setSuffix(suffix)
    made.setKeyboardTracking(False)
    return made


def sentence(*parts: str | QWidget) -> QBoxLayout:
    """Controls with words between them."""
    return row(*(label(part) if isinstance(part, str) else part for part in parts), STRETCH)


def tell(where: QLabel, text: str) -> None:
    where.setText(text)
    where.setVisible(bool(text))


class _RatesResult(NamedTuple):
    whole: Slice
    charts: list[Chart]
    share: float
    not_scanned: int
    bots: list[Part]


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
        self.margin = spin("Wanted margin", 1, 20, round(100 * rates.DEFAULT_MARGIN), " points")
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
                sentence("Fill", self.share, "of each batch from it"),
                sentence("Measure the rate to within", self.margin),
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

    def query(self) -> Callable[[Charts], _RatesResult]:
        masker = self.context.masker

        def find(charts: Charts) -> _RatesResult:
            drawn = [charts.tag_rates()] * charts.as_rates + [charts.tag_counts()]
            waiting = inventory.overview(self.database).not_scanned
            whole, share = charts.survey.whole, sampling.share(self.database)
            by_bot = bots(charts.survey, masker) if whole.misread else []
            return _RatesResult(whole, drawn, share, waiting, by_bot)

        return find

    def show_found(self, found: _RatesResult) -> None:
        if not self._whole or self._whole.unsampled != found.whole.unsampled:
            self.size_wanted.setValue(sampling.usual_size(found.whole.unsampled))
        whole = self._whole = found.whole
        survey, rate = whole.survey, whole.misread
        each = [bot.turns.misread for bot in found.bots] if len(found.bots) > 1 else [rate]
        values = sorted(its.value for its in each if its)
        ends = dict.fromkeys(map(rates.percent, values[:1] + values[-1:]))
        by_bot = ", by bot" * (len(each) > 1)
        self.figure.setText(f"{' to '.join(ends)} misread{by_bot}" if ends else "No rate yet")
        self._sample.show()
        self.show_charts(found.charts)
        headline = rates.headline(whole, [(bot.name, bot.turns) for bot in found.bots])
        self.headline.setText(f"{headline}\n{rates.unread(whole)}".strip())
        tell(self._basis, rates.basis(whole))
        self._counts.setText(rates.counts(whole))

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
        needed = rates.reviews_needed(self._whole, self.margin.value() / 100)
        if needed is not None and needed > survey.waiting:
            return min(needed - survey.waiting, left)
        return 0 if survey.waiting else min(sampling.SMALL_SIZE, left)

    def _show_outlook(self) -> None:
        if self._whole:
            self.outlook.setText(rates.outlook(self._whole, self.margin.value() / 100))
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
        said.append(rates.ahead(survey))
        if whole.unsampled:
            said.append(f"No sample covers the {rates.replies(whole.unsampled)} imported since.")
    else:
        said.append(
            "The queue shows the likeliest errors first, so it cannot say how common they are. "
            "A random sample can, with flagged and unflagged turns alike."
        )
    if whole.unsampled and not_scanned:
        said.append("Let the scan finish before you draw, since its scores narrow the interval.")
    return " ".join(filter(None, said))


class _Stress(NamedTuple):
    threshold: breakdowns.Threshold
    words: str
    charts: list[Chart]


class StressPage(Page):
    TITLE = "Under stress"

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self.turns = spin("Stressed turns in a stress conversation", 1, 99, 1)
        self.level = spin("Stress level of those turns", 1, max(STRESS_LEVELS), 1)
        self.words = label(wrap=True)
        levels = "\n".join(f"{level}  {words}" for level, words in STRESS_LEVELS.items())
        side = column(
            column(
                label("Does the bot do worse on hard messages?", "heading", wrap=True),
                label("Count it as a stress conversation"),
                sentence("if it has", self.turns, "or more turns"),
                sentence("at stress level", self.level, "or above."),
                self.words,
            ),
            self.chart(),
            column(
                label("Stress is how hard a message is to read", "heading", wrap=True),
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
            counts = breakdowns.stress_counts(self.database)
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
                breakdowns.stress_threshold(self.database), words, [split, *charts.collapse()]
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
        wanted = breakdowns.Threshold(self.level.value(), self.turns.value())
        self.save(partial(breakdowns.set_stress_threshold, self.database, wanted))


class PatternsPage(Page):
    TITLE = "Patterns"

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self.setLayout(column(self.grid(5), STRETCH, margin=20))

    def query(self) -> Callable[[Charts], list[Chart]]:
        def find(of: Charts) -> list[Chart]:
            detected = filter(None, [detector_trends.chart(self.database, of.survey.scope)])
            return [*detected, of.feelings(), of.positions(), of.missed_feelings(), of.trend()]

        return find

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
            usual = (field, versions.version_field(self.database))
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
        caveats = [rates.not_covered(part.name, part.turns) for part in rated]
        tell(self.words, "\n".join(filter(None, said + caveats)))


class _TrustResult(NamedTuple):
    models: list[Model]
    words: str
    charts: list[Chart]
    plan: Plan


class ModelsPage(Page):
    TITLE = "Accuracy of flags"
    countable = False

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__(context, background)
        self._behind: MarkTurns | None = None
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
                label("What to read in the time you have", "heading"),
                sentence("Time for review", self.minutes),
                self.plan,
                row(self.read, STRETCH),
            ),
        )
        self.setLayout(column(*parts, STRETCH, margin=20, spacing=20))
        self.model.activated.connect(lambda: self.reload_wanted.emit())
        self.minutes.valueChanged.connect(lambda: self.reload_wanted.emit())

    def query(self) -> Callable[[Charts], _TrustResult]:
        model, minutes = self.model.value, self.minutes.value()
        reviewer = self.context.session.reviewer

        def find(charts: Charts) -> _TrustResult:
            trust = Trust(charts.survey, model)
            drawn = [c for c in (trust.by_threshold(), trust.calibration()) if c.has_values]
            words = trust.sentence()
            if not drawn:
                words += " Draw a sample on the Rates page, and review it in today's batch."
            plan = trust.plan(minutes, batch.pace(self.database, reviewer))
            return _TrustResult(insights_trust.models(self.database), words, drawn, plan)

        return find

    def show_found(self, found: _TrustResult) -> None:
        self.model.offer((model.name, model) for model in found.models)
        self.words.setText(found.words)
        self.show_charts(found.charts)
        self.plan.setText(found.plan.words)
        self._behind = found.plan.behind
        self.read.setVisible(self._behind is not None)

    def _list(self) -> None:
        if self._behind:
            self.turns_wanted.emit(self._behind)
