"""Compares the groups of a field, or two periods, with an interval on each gap."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import NamedTuple

from dateutil import parser

from affreview.errors import ReviewError
from affreview.insights import breakdowns, rates, versions
from affreview.insights.charts import RATES_KEY, Charts, MarkTurns, Part
from affreview.insights.rates import NO_REPLIES, Slice, Survey
from affreview.masking.masker import Masker
from affreview.stats import rates as stats_rates
from affreview.stats.chart import Chart, Mark, Series, shortened
from affreview.stats.metrics import Estimate
from affreview.stats.rates import Rate
from affreview.wording import counted, name_meant
from affreview.workspace import inventory
from affreview.workspace.codebook import Tag
from affreview.workspace.database import Database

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
        return stats_rates.gap(self.before, self.after) if self.before and self.after else None

    @property
    def change(self) -> str | None:
        if not (gap := self.gap):
            return None
        return "rise" if gap.low > 0 else "fall" if gap.high < 0 else "unclear"

    def sentence(self, before: str, after: str, measure: str = "Misreads") -> str:
        if not (gap := self.gap):
            return f"There are too few labels to set {after} against {before}."
        says = {"rise": "clearly higher", "fall": "clearly lower", "unclear": "no clear difference"}
        found = f"{rates.points(gap)}, {says[str(self.change)]}"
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
        if 0 < total <= _MOST_GROUPS:
            survey.split_with_whole(by)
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
            behind = MarkTurns.labels(f"Sample: {part.name} and {baseline.name}", both)
            words = contrast.sentence(baseline.name, part.name)
            marks.append(Mark(part.label, value, low, high, words, behind))
        note = (
            "A gap is clear only where its line stays off zero, and among many groups one may do "
            "so by chance. Groups differ in their users too, so a gap shows no cause."
        )
        title = f"Gap in misread rate against {baseline.label}"
        return Chart(title, "points", [Series(RATES_KEY, marks)], "Percentage points", note=note)


_MOST_BOTS_IN_A_SOURCE = 8  # more names than this are hashes or code names of one bot's builds


def bots(survey: Survey, masker: Masker) -> list[Part]:
    """Split the replies by bot, largest first. Sources and versions' names tell bots apart."""
    by = versions.by_source_and(versions.by_version(survey.database))
    groups = {(*key, versions.bot_of(key[1])): turns for key, turns in survey.split(by).items()}
    names = Counter(source for source, _ in {(source, name) for source, _, name in groups})
    cells: dict[tuple[str, str | None], list[breakdowns.Cell]] = defaultdict(list)
    for (source, _, name), turns in groups.items():
        cells[source, name if 1 < names[source] <= _MOST_BOTS_IN_A_SOURCE else None] += turns.cells

    def part(source: str, name: str | None) -> Part:
        said = [masker.source(source)] if len(names) > 1 else []
        if name is not None:
            said.append(masker.field("bot_version", name) or "unnamed")
        label = shortened(", ".join(said), _LONGEST_NAME)
        return Part(label, label, (source, name), Slice(survey, cells[source, name]))

    return sorted((part(*key) for key in cells), key=lambda each: -each.turns.turns)


_MOST_VALUES, _MOST_LISTED = 10_000, 12
_LONGEST_DATE = 40
_TO = re.compile(r"\.{2,3}|[…–]|(?:^|\s)(?:to|-)(?:\s|$)", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"\d{4}")
_HOW = "A period is a day, a month or FROM..TO, such as 2026-11-01..2026-11-30."


class Side(NamedTuple):
    name: str  # as it was understood
    turns: Slice


class _Period(NamedTuple):
    first: date
    last: date

    def __str__(self) -> str:
        ends = ("" if end in (date.min, date.max) else str(end) for end in self)
        return "..".join(ends) if self.first != self.last else str(self.first)


def field_named(database: Database, typed: str) -> str:
    fields = inventory.metadata_fields(database)
    if found := name_meant(typed, fields):
        return found
    raise ReviewError(f"The logs have no field {typed!r}.{_there_are(fields)}")


def sides(survey: Survey, field: str, before: str, after: str) -> tuple[Side, Side]:
    """Resolve both sides. A field's value wins over a period, as a version may look like a date."""
    by = breakdowns.by_field(field)
    values, recorded = breakdowns.largest(
        survey.database, survey.scope, by, people=FEWEST_PEOPLE, limit=_MOST_VALUES
    )
    if not (recorded or survey.whole.turns):
        raise ReviewError(NO_REPLIES)
    old, new = name_meant(before, values), name_meant(after, values)
    if old is not None and new is not None:
        if old == new:
            raise ReviewError(f"Both sides are {old}. Name two different versions or periods.")
        found = survey.split(by, [old, new])
        return Side(old, found[old]), Side(new, found[new])
    first, second = _period(before), _period(after)
    if first and second:
        if first.first <= second.last and second.first <= first.last:
            raise ReviewError(f"{first} and {second} overlap. Each includes both its days.")
        return _during(survey, first), _during(survey, second)
    for typed, value, period in ((before, old, first), (after, new, second)):
        if not (recorded or period):
            raise ReviewError(
                f"{typed!r} is no period, and these logs record no version of the bot. "
                f"Name a field to compare with --by. {_HOW}"
            )
        if value is None and not period:
            raise ReviewError(
                f"{typed!r} does not name one {field} with {FEWEST_PEOPLE} or more users, or a "
                f"period.{_there_are(values)} {_HOW}"
            )
    raise ReviewError("Compare a period with a period, or a version with a version.")


def _there_are(names: list[str]) -> str:
    more = " and more" if len(names) > _MOST_LISTED else ""
    return f" There are: {', '.join(sorted(names[:_MOST_LISTED]))}{more}." if names else ""


def _period(text: str) -> _Period | None:
    ends = [end.strip() for end in _TO.split(text, 1)]
    if len(ends) == 1:
        return _days(ends[0])
    spans = [_days(end) if end else _Period(date.min, date.max) for end in ends]
    for end, span in zip(ends, spans, strict=True):
        if not span:
            raise ReviewError(f"{end!r} is not a date with its year, or does not exist. {_HOW}")
    first, last = filter(None, spans)
    if last.last < first.first:
        raise ReviewError(f"The period {text} ends before it begins.")
    return _Period(first.first, last.last)


def _days(text: str) -> _Period | None:
    """Parse a date, a month or a year as a period, or return None."""

    def read(default: date, *, day_first: bool = False) -> date:
        filled = datetime(default.year, default.month, default.day)
        return parser.parse(text, default=filled, dayfirst=day_first, ignoretz=True).date()

    if len(text) > _LONGEST_DATE:
        return None
    try:
        first, last = read(date.min), read(date.max)
        swapped = first if _YEAR_FIRST.match(text) else read(date.min, day_first=True)
    except (ValueError, ArithmeticError):
        return None
    if first.year != last.year:
        return None
    if swapped != first:
        raise ReviewError(f"{text} could be {first} or {swapped}. Write it in that form.")
    return _Period(first, last)


def _during(survey: Survey, period: _Period) -> Side:
    turns = survey.within(replace(survey.scope, since=period.first, until=period.last))
    if not turns.turns:
        span = breakdowns.time_span(survey.database, survey.scope)
        held = f"run from {span[0]:%Y-%m-%d} to {span[1]:%Y-%m-%d}" if span else "record no times"
        raise ReviewError(f"No reply falls in {period}. The logs {held}.")
    return Side(str(period), turns)


_DRAW = "Draw one with `affreview sample WORKSPACE --draw 400`, and review it."


@dataclass(frozen=True, slots=True)
class RegressionCheck:
    before: Side
    after: Side
    contrasts: dict[Tag | None, Contrast]  # the misread rate is under None
    watched: Tag | None

    @property
    def has_risen(self) -> bool:
        return self.contrasts[self.watched].change == "rise"

    @property
    def could_tell(self) -> bool:
        """Whether there are enough labels, from samples that cover most of both sides."""
        both = self.before.turns, self.after.turns
        mostly_covered = all(2 * side.uncovered <= side.turns for side in both)
        return mostly_covered and self.contrasts[self.watched].change is not None

    def conclusion(self) -> str:
        before, after, watched = self.before, self.after, self.watched
        measure = watched.name if watched else "Misreads"
        said = [self.contrasts[watched].sentence(before.name, after.name, measure)]
        said += filter(None, (rates.not_covered(*side) for side in (before, after)))
        if not self.could_tell:
            undrawn = before.turns.unsampled or after.turns.unsampled
            said.append(_DRAW if undrawn else "Review more of the sample.")
        return " ".join(said)


def check_regression(
    database: Database, before: str, after: str, *, by: str | None, tag: str | None
) -> RegressionCheck:
    """Compare two periods, or two values of the field `by`, which defaults to the version."""
    survey = Survey(database)
    watched = survey.codebook.named(tag) if tag else None
    field = field_named(database, by) if by else versions.version_field(database)
    first, second = sides(survey, field, before, after)
    old, new = first.turns, second.turns
    tags = dict.fromkeys(filter(None, [watched, *old.tags_seen, *new.tags_seen]))
    contrasts = {None: Contrast(old.misread, new.misread)} | {
        each: Contrast(old.tagged(each), new.tagged(each)) for each in tags
    }
    return RegressionCheck(first, second, contrasts, watched)
