"""Compares rates between the values of a metadata field, with an interval on each difference."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from affreview.insights import breakdowns, rates_summary
from affreview.insights.charts import RATES_KEY, Behind, Charts, Part
from affreview.masking.masker import Masker
from affreview.stats import rates
from affreview.stats.chart import Chart, Mark, Series, shortened
from affreview.stats.metrics_metrics import Estimate
from affreview.stats.rates import Rate
from affreview.wording import counted

FEWEST_PEOPLE = 5
"""A smaller group is hidden, since its figures would be about somebody in particular."""

_MOST_GROUPS = 12
_LONGEST_NAME = 80


class Contrast(NamedTuple):
    """One rate, measured in two groups."""

    before: Rate | None
    after: Rate | None

    @property
    def gap(self) -> Estimate | None:
        return rates.gap(self.before, self.after) if self.before and self.after else None

    @property
    def change(self) -> str | None:
        if not (gap := self.gap):
            return None
        return "rise" if gap.low > 0 else "fall" if gap.high < 0 else "unclear"

    def sentence(self, before: str, after: str, measure: str = "Misreads") -> str:
        if not (gap := self.gap):
            return f"There are too few labels to set {after} against {before}."
        says = {"rise": "clearly higher", "fall": "clearly lower", "unclear": "no clear difference"}
        found = f"{rates_summary.points(gap)}, {says[str(self.change)]}"
        return f"{measure} in {after} against {before}: {found}."


@dataclass(frozen=True)
class Comparison:
    """The groups of one field of the logs. No group is ever inferred from what people wrote."""

    charts: Charts
    field: str
    parts: list[Part]  # in the order of their names
    hidden: int  # groups that are too small, or beyond the largest few

    @classmethod
    def of(cls, charts: Charts, field: str, masker: Masker) -> Comparison:
        survey, by = charts.survey, breakdowns.by_field(field)
        values, total = breakdowns.largest(
            survey.database, survey.scope, by, people=FEWEST_PEOPLE, limit=_MOST_GROUPS
        )
        parts, seen = [], Counter[str]()
        for value, turns in (survey.split(by, values) if values else {}).items():
            name = shortened(str(masker.field(field, value)), _LONGEST_NAME) or "(empty)"
            label = shortened(name)
            seen.update({name, label})  # masking or shortening can make two values look alike
            label, name = (text + f" {seen[text]}" * (seen[text] > 1) for text in (label, name))
            parts.append(Part(label, name, value, turns))
        return cls(charts, field, parts, total - len(parts))

    @property
    def largest(self) -> Part | None:
        return max(self.parts, key=lambda part: (part.turns.labels, part.turns.turns), default=None)

    @property
    def left_out(self) -> str:
        if not self.hidden:
            return "" if self.parts else f"No reply has the field {self.field}."
        return (
            f"{counted(self.hidden, 'group')} not shown: each needs {FEWEST_PEOPLE} different "
            f"users, and only the largest {_MOST_GROUPS} are given."
        )

    def chart(self) -> Chart:
        chart = self.charts.chart(f"by {self.field}", breakdowns.by_field(self.field), self.parts)
        return replace(chart, note=f"{chart.note if self.parts else ''} {self.left_out}".strip())

    def gaps(self, baseline: Part) -> Chart:
        marks = []
        for part in (part for part in self.parts if part is not baseline):
            contrast = Contrast(baseline.turns.misread, part.turns.misread)
            value, low, high = [100 * end for end in contrast.gap or ()] or (None, None, None)
            both = *baseline.turns.reached, *part.turns.reached
            behind = Behind.labels(f"Sample: {part.name} and {baseline.name}", both)
            words = contrast.sentence(baseline.name, part.name)
            marks.append(Mark(part.label, value, low, high, words, behind))
        note = (
            "A gap is clear only where its line stays off zero, and among many groups one may do "
            "so by chance. Groups differ in their users too, so a gap shows no cause."
        )
        title = f"Gap in misread rate against {baseline.label}"
        return Chart(title, "points", [Series(RATES_KEY, marks)], "Percentage points", note=note)
