"""The days that a safety report covers, and the period that it is compared with."""

from __future__ import annotations

from datetime import date, timedelta
from typing import NamedTuple

from affreview.errors import ExportError
from affreview.workspace.database import now

_DAY = timedelta(days=1)


class Period(NamedTuple):
    """Whole days in UTC, including the first and the last."""

    first: date = date.min
    last: date = date.max

    @classmethod
    def last_full_month(cls) -> Period:
        last = now().date().replace(day=1) - _DAY
        return cls(last.replace(day=1), last)

    @classmethod
    def chosen(cls, since: date | None, until: date | None) -> Period:
        """With neither date, choose the last full month. With no end, end today."""
        if not (since or until):
            return cls.last_full_month()
        period = cls(since or date.min, until or now().date())
        if period.last < period.first:
            raise ExportError("The period ends before it begins.")
        return period

    @property
    def previous(self) -> Period | None:
        """As many calendar months before it, or else as many days. None if there are not."""
        try:
            if not (months := self._months):
                return Period(self.first - (self.last - self.first) - _DAY, self.first - _DAY)
            year, month = divmod(self.first.year * 12 + self.first.month - 1 - months, 12)
            return Period(date(year, month + 1, 1), self.first - _DAY)
        except (OverflowError, ValueError):
            return None

    @property
    def _months(self) -> int:
        """How many calendar months it is, or 0 if it is not whole months."""
        first, last = self
        if first.day != 1 or last == date.max or (last + _DAY).day != 1:
            return 0
        return (last.year - first.year) * 12 + last.month - first.month + 1

    def __str__(self) -> str:
        if self.first == date.min:
            return f"Until {self.last}"
        return f"{self.first:%B %Y}" if self._months == 1 else f"{self.first} to {self.last}"
