"""Reads CSV and similar files. The separator is the one that gives the best header row."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice
from typing import NamedTuple

from affreview.importing.logs.files import tables_table
from affreview.importing.logs.files.text import TextFile
from affreview.importing.logs.pieces import Record
from affreview.importing.logs.pieces_limits import (
    MAX_COLUMNS,
    MAX_PARTS,
    MAX_RECORD,
    TOO_LARGE,
    TOO_WIDE,
)
from affreview.records import Notice

_SEPARATORS = ",\t;|"


class Dialect(NamedTuple):
    separator: str
    padded: bool  # a space follows each separator
    header: tables_table.Cells
    first_line: int  # of the rows below the header


def find_dialect(head: Sequence[str], *, named: bool) -> Dialect | None:
    """Detect the separator and header. With `named`, a table without a header is rejected."""
    csv.field_size_limit(MAX_RECORD)
    found = [rated for separator in _SEPARATORS if (rated := _rate(head, separator))]
    found = [rated for rated in found if any(rated[1].header) or not named]
    return max(found, key=lambda rated: rated[0])[1] if found else None


def records(text: TextFile, dialect: Dialect) -> Iterator[Record | Notice]:
    below_header = dropwhile(lambda pair: pair[0] < dialect.first_line, text.lines())
    width = tables_table.width(dialect.header) or len(dialect.header)
    return tables_table.records(
        dialect.header, _check_widths(_rows(_Lines(below_header), dialect), width)
    )


def _rate(head: Sequence[str], separator: str) -> tuple[tuple[int, ...], Dialect] | None:
    """Score the table that a separator gives. Unknown column names need rows of equal width."""
    reader = csv.reader((f"{line}\n" for line in head), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [1]
    for row in islice(reader, tables_table.HEADER_SEARCH):
        rows.append(row[:MAX_COLUMNS])
        starts.append(reader.line_num + 1)
    header = tables_table.find_header(rows)
    if header is None:
        return None
    width = len(header.cells)
    below = [len(row) for row in rows[header.first_row :] if row]
    is_even = below.count(width) >= max(1, (len(below) - 1) * 0.8)
    is_quoted = any(head[start - 1].startswith('"') for start in starts[:-1])
    if not header.recognised and not (is_even and (width > 1 or is_quoted)):
        return None
    top_line = head[starts[max(header.first_row - 1, 0)] - 1]
    padded = top_line.count(f"{separator} ") >= width - 1 > 0
    dialect = Dialect(separator, padded, header.cells, starts[header.first_row])
    return (header.recognised, any(header.cells), width), dialect


class _Lines:
    """Feeds the CSV reader, and can put lines back where an unclosed quote swallowed them."""

    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self._lines = lines
        self._put_back: deque[tuple[int, str]] = deque()
        self._row: list[tuple[int, str]] = []
        self._oversized = 0
        self._size = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        number, line = self._put_back.popleft() if self._put_back else next(self._lines)
        while number == self._oversized:
            number, line = next(self._lines)
        if len(line) > MAX_RECORD:
            self._oversized = number
        self._row.append((number, line))
        self._size += len(line)
        if self.is_too_large:
            raise csv.Error
        return line

    @property
    def is_too_large(self) -> bool:
        return self._size > MAX_RECORD or len(self._row) > MAX_PARTS

    def end_row(self, *, first_line_only: bool = False) -> tuple[int, str]:
        """Start on the next row, and return the first line of this one."""
        first, *rest = self._row
        if first_line_only:
            self._put_back.extendleft(reversed(rest))
        self._row, self._size = [], 0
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
            too_large = lines.is_too_large
            number, line = lines.end_row(first_line_only=True)
            yield Notice(number, TOO_LARGE) if too_large else _unquoted(number, line, dialect)
        else:
            yield Record(lines.end_row()[0], cells)


def _check_widths(rows: Iterator[Record | Notice], width: int) -> Iterator[Record | Notice]:
    any_short = False
    for row in rows:
        if isinstance(row, Notice) or len(row.value) == width:
            yield row
            continue
        if len(row.value) > MAX_COLUMNS:
            yield row.notice(TOO_WIDE)
            continue
        if tables_table.width(row.value) > width:
            yield row.notice(
                "The row has more cells than there are column names. "
                "Name every column, and put quotes round text that holds the separator."
            )
            continue
        if len(row.value) < width and tables_table.width(row.value):
            if not any_short:
                yield row.notice(
                    "Some rows, the first of them here, have fewer cells than there are column "
                    "names, and may have been cut short.",
                    skipped=False,
                )
            any_short = True
        yield row


def _unquoted(number: int, line: str, dialect: Dialect) -> Record | Notice:
    """Split a line without quote handling, for exports that never quote their cells."""
    cells = line.rstrip("\n").split(dialect.separator)
    if len(cells) == len(dialect.header) and all(cell.count('"') % 2 == 0 for cell in cells):
        return Record(number, cells)
    return Notice(number, "The row has a quote that is never closed, or is closed inside a cell.")
