"""CSV and its relatives. The separator is the one that makes a row of known column names."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from affreview.importers.files import table
from affreview.importers.files.limits import MAX_RECORD, TOO_LARGE
from affreview.importers.files.text import TextFile
from affreview.importers.pieces import Record
from affreview.records import Notice

_SEPARATORS = ",\t;|"


class Dialect(NamedTuple):
    separator: str
    padded: bool  # a space follows each separator
    header: table.Cells
    header_line: int


def find_dialect(head: Sequence[str]) -> Dialect | None:
    best, most = None, 0
    for separator in _SEPARATORS:
        rows = _head_rows(head, separator)
        recognised, at = table.find_header(rows) or (0, 0)
        if recognised > most:
            padded = head[at].count(f"{separator} ") >= len(rows[at]) - 1
            best, most = Dialect(separator, padded, rows[at], at + 1), recognised
    return best


def likely_rows(head: Sequence[str]) -> list[table.Cells]:
    """The first row as the likeliest separator splits it, to show what was not recognised."""
    first = [next(line for line in head if line.strip())]
    return max((_head_rows(first, mark) for mark in _SEPARATORS), key=lambda rows: len(rows[0]))


def records(text: TextFile, dialect: Dialect) -> Iterator[Record | Notice]:
    below_header = dropwhile(lambda pair: pair[0] <= dialect.header_line, text.lines())
    rows = _check_widths(_rows(_Lines(below_header), dialect), table.width(dialect.header))
    return table.records(dialect.header, rows)


def _head_rows(head: Sequence[str], separator: str) -> list[table.Cells]:
    csv.field_size_limit(MAX_RECORD)
    return [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        for line in head[: table.HEADER_SEARCH]
    ]


class _Lines:
    """Feeds the CSV reader, and can put lines back where an unclosed quote swallowed them."""

    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self._lines = lines
        self._put_back: deque[tuple[int, str]] = deque()
        self._row: list[tuple[int, str]] = []
        self._oversized = 0
        self.size = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        number, line = self._put_back.popleft() if self._put_back else next(self._lines)
        while number == self._oversized:
            number, line = next(self._lines)
        if len(line) > MAX_RECORD:
            self._oversized = number
        self._row.append((number, line))
        self.size += len(line)
        if self.size > MAX_RECORD:
            raise csv.Error
        return line

    def end_row(self, *, first_line_only: bool = False) -> tuple[int, str]:
        """Start on the next row, and return the first line of this one."""
        first, *rest = self._row
        if first_line_only:
            self._put_back.extendleft(reversed(rest))
        self._row, self.size = [], 0
        return first


def _rows(lines: _Lines, dialect: Dialect) -> Iterator[Record | Notice]:
    reader = csv.reader(
        lines, delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True
    )
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            too_large = lines.size > MAX_RECORD
            number, line = lines.end_row(first_line_only=True)
            yield Notice(number, TOO_LARGE) if too_large else _unquoted(number, line, dialect)
        else:
            yield Record(lines.end_row()[0], cells)


def _check_widths(rows: Iterator[Record | Notice], width: int) -> Iterator[Record | Notice]:
    any_short = False
    for row in rows:
        if isinstance(row, Record) and table.width(row.value) > width:
            yield row.notice(
                "The row has more cells than there are column names. "
                "Name every column, and put quotes round text that holds the separator."
            )
            continue
        if isinstance(row, Record) and len(row.value) < width and table.width(row.value):
            if not any_short:
                yield row.notice(
                    "Some rows, the first of them here, have fewer cells than there are column "
                    "names, and may have been cut short.",
                    skipped=False,
                )
            any_short = True
        yield row


def _unquoted(number: int, line: str, dialect: Dialect) -> Record | Notice:
    """Some exports never quote, so a message that opens with a quotation looks like a fault."""
    cells = line.rstrip("\n").split(dialect.separator)
    if len(cells) == len(dialect.header) and all(cell.count('"') % 2 == 0 for cell in cells):
        return Record(number, cells)
    return Notice(number, "The row has a quote that is never closed, or is closed inside a cell.")
