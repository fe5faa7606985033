"""Parses the times in logs to UTC. A time without a zone is taken to be UTC already."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from affreview.errors import LogError
from affreview.importing.logs.columns import Layout
from affreview.importing.logs.pieces import Fields, Record, is_blank

DateOrder = Literal["dmy", "mdy"]


class AmbiguousDatesError(LogError):
    """Nothing in the file tells whether its dates put the day or the month first."""


_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d\d?)([/. -]) ?(\d\d?)\2 ?(\d{4}|(?<! )\d\d)(?!\d)")
_NUMERIC = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4}),? (\d\d?):(\d\d)(?::(\d\d))?")
_CLOCK = re.compile(r"\s*\d\d?(:\d\d|\s*[ap]m)", re.IGNORECASE)
_NUMBER = re.compile(r"\d+([.,]\d+)?([eE]\+?\d+)?")
# The parser reads GMT+1 as POSIX does, an hour behind; browsers and people mean an hour ahead.
_ZONE_REMARKS = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$")
# Abbreviations that are not here, such as IST and CST, name more than one zone.
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10}

_WRAPPERS = ("$date", "$numberLong", "_seconds", "seconds")  # MongoDB's and Firestore's
_LETTERED_CLOCK = re.compile(r" ?@(\d\d?)h ?(\d\d?)m ?(\d\d?)s.*")  # as in 2026-03-14@09h00m00s

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SPREADSHEET_DAYS = (32_874, 73_051)  # 1990 to 2100
_FIRST_YEAR, _LAST_YEAR = 1990, 2099


def written_time(entry: Fields, layout: Layout) -> Any:
    """Return an entry's raw time, joined to its date if that has a column of its own."""
    time = entry[layout.time] if layout.time else None
    date = entry[layout.date] if layout.date else None
    if time is None or is_blank(time):
        return None if is_blank(date) else date
    if isinstance(date, str) and isinstance(time, str) and _CLOCK.match(time):
        return f"{date.removesuffix('T00:00:00')} {time}"
    return time


def quick_time(value: Any) -> datetime | None:
    """Parse ISO 8601 or Unix time quickly. Return None for other forms, which may be dates."""
    try:
        if type(value) is str and value[4:5] == "-":
            moment = datetime.fromisoformat(value)
            if moment.tzinfo is not UTC:
                moment = moment.astimezone(UTC) if moment.tzinfo else _with_zone(moment)
        elif type(value) in (int, float):
            moment = _from_number(value) if 1e9 < value < 1e10 or 1e12 < value < 1e13 else _EPOCH
        else:
            return None
    except (ValueError, ArithmeticError):
        return None
    return moment if _FIRST_YEAR <= moment.year <= _LAST_YEAR else None


def _with_zone(moment: datetime) -> datetime:
    return datetime.combine(moment, moment.time(), UTC)  # several times quicker than `replace`


def needs_order(value: Any) -> bool:
    return isinstance(value, str) and _YEAR_LAST.search(value[:80]) is not None


def parse_time(value: Any, order: DateOrder | None) -> datetime | None:
    """Parse a time in any known form, or return None if the value is not a date."""
    while isinstance(value, dict):
        value = next((value[key] for key in _WRAPPERS if key in value), None)
    try:
        if isinstance(value, str):
            moment = _from_text(value.strip(), order)
        elif type(value) in (int, float):
            moment = _from_text(str(value), order)
        else:
            return None
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError):
        return None
    return moment if _FIRST_YEAR <= moment.year <= _LAST_YEAR else None


def _from_text(text: str, order: DateOrder | None) -> datetime:
    is_compact_date = len(text) in (8, 12, 14) and text.isdigit() and text.startswith("20")
    if _NUMBER.fullmatch(text) and not is_compact_date:
        return _from_number(float(text.replace(",", ".")))
    if not text.isdigit():
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if order and (match := _NUMERIC.fullmatch(text)):  # the general parser is 20 times slower
        first, second, year, *clock = (int(part or 0) for part in match.groups())
        day, month = (first, second) if order == "dmy" else (second, first)
        if month <= 12:
            return datetime(year, month, day, clock[0], clock[1], clock[2])
    from dateutil import parser

    return parser.parse(
        _LETTERED_CLOCK.sub(r" \1:\2:\3", _ZONE_REMARKS.sub(" ", text[:80])),
        default=datetime.min,  # so that a missing year is refused, and not taken from today
        dayfirst=order == "dmy" and _YEAR_LAST.search(text[:80]) is not None,
        tzinfos=_zone_offset,
    )


def _from_number(number: float) -> datetime:
    if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for _ in ("ms", "µs", "ns"):
        if number >= 1e11:
            number /= 1000
    return _EPOCH + timedelta(seconds=number)


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _ZONE_HOURS:
        raise ValueError(name)
    return _ZONE_HOURS[name] * 3600


class DateEvidence:
    """What a file's dates show about the order of day and month."""

    def __init__(self) -> None:
        self._shown: set[DateOrder] = set()
        self._doubt: str | None = None

    def add(self, value: Any, record: Record) -> None:
        if not isinstance(value, str) or value[4:5] == "-" == value[7:8]:
            return
        match = _YEAR_LAST.search(value[:80])
        if not match:
            return
        first, second = int(match[1]), int(match[3])
        if first > 12 >= second:
            self._shown.add("dmy")
        elif second > 12 >= first:
            self._shown.add("mdy")
        elif 0 < first != second > 0 and first <= 12 and not self._doubt:
            sheet = f" of sheet “{record.sheet}”" if record.sheet else ""
            self._doubt = f"The date “{match[0]}” on line {record.line}{sheet}"

    def settle(self, given: DateOrder | None) -> DateOrder | None:
        """Return the date order. The file's evidence overrides `given`, which may be for
        a folder.
        """
        if len(self._shown) == 1:
            return next(iter(self._shown))
        if self._doubt and given is None:
            raise AmbiguousDatesError(
                f"{self._doubt} could have the day or the month first. "
                "Say which with --date-order dmy|mdy."
            )
        return given
