"""Parses the two sides of `compare`: values of a field, or periods."""

import re
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from dateutil import parser

from affreview.errors import ReviewError
from affreview.insights import breakdowns
from affreview.insights.comparison_comparison import FEWEST_PEOPLE
from affreview.insights.rates import Slice, Survey
from affreview.insights.rates_summary import NO_REPLIES
from affreview.wording_spelling import meant
from affreview.workspace import inventory
from affreview.workspace.database import Database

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
    if found := meant(typed, fields):
        return found
    raise ReviewError(f"The logs have no field {typed!r}.{_there_are(fields)}")


def sides(survey: Survey, field: str, before: str, after: str) -> tuple[Side, Side]:
    """Resolve both sides. A field's value wins over a period, as a version may look like a date."""
    if not survey.whole.turns:
        raise ReviewError(NO_REPLIES)
    by = breakdowns.by_field(field)
    values, recorded = breakdowns.largest(
        survey.database, survey.scope, by, people=FEWEST_PEOPLE, limit=_MOST_VALUES
    )
    old, new = meant(before, values), meant(after, values)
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
