"""Reads CSV, its relatives and XLSX as records, from the row of column names down."""

import csv
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import date, time
from itertools import chain, islice, repeat
from typing import IO, Any, NamedTuple

from affreview.errors import LogError
from affreview.importing.logs.columns import layout_of
from affreview.importing.logs.files.archives import Source
from affreview.importing.logs.files.text import TextFile, split_lines
from affreview.importing.logs.labels import opens_with_speaker
from affreview.importing.logs.pieces import (
    MAX_COLUMNS,
    MAX_PARTS,
    MAX_RECORD,
    MAX_UNPACKED,
    TOO_LARGE,
    TOO_WIDE,
    Record,
)
from affreview.records import Notice

HEADER_SEARCH = 50  # rows

Cells = Sequence[str]

_NOT_A_NAME = re.compile(r"[\d\W]+$|[\[{]|.{60}|.*[.!?]$", re.DOTALL)


class Header(NamedTuple):
    recognised: int  # how many of the names are usual ones
    first_row: int  # the index of the row below it
    cells: Cells  # blank where the table has no names


def find_header(rows: Sequence[Cells]) -> Header | None:
    """Find the row with the most known column names or, failing that, the first full row.

    The first row that would do is not enough: a row of group names can stand above the real one.
    """
    rows = rows[:HEADER_SEARCH]
    layouts = [layout_of(_names(row)) for row in rows]
    known = [
        Header(layout.recognised, at + 1, rows[at])
        for at, layout in enumerate(layouts)
        if layout.has_text and not _is_mostly_numbers(rows[at])
    ]
    return max(known, key=lambda header: header.recognised) if known else _unknown_header(rows)


def _is_mostly_numbers(row: Cells) -> bool:
    """Return whether half the cells are numbers, which marks data even beside known names."""
    filled = [cell.strip() for cell in row if cell.strip()]
    return 2 * sum(cell.isdecimal() for cell in filled) >= len(filled) > 0


def _unknown_header(rows: Sequence[Cells]) -> Header | None:
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if max(counts, default=0) == 0 or sum(map(bool, counts)) < 2:
        return None
    at = next(at for at, count in enumerate(counts) if count > max(counts) * 2 / 3)
    first, below = rows[at], [row for row in rows[at + 1 :] if row != rows[at]]
    is_data = [
        bool(_NOT_A_NAME.match(cell) or any(cell in row[column : column + 1] for row in below))
        for column, cell in enumerate(first)
        if cell.strip()
    ]
    if sum(is_data) * 3 >= len(is_data) or any(map(opens_with_speaker, first)):
        return Header(0, at, [""] * len(first))
    return Header(0, at + 1, first)


def records_of_rows(header: Cells, rows: Iterable[Record | Notice]) -> Iterator[Record | Notice]:
    """Give the cells of each row below the header their names."""
    names = _names(header)
    for row in rows:
        if isinstance(row, Notice):
            yield row
        elif (cells := row.value) != header:
            if len(cells) != len(names) or not cells[-1].strip():  # unlike nearly every row
                if not (filled := row_width(cells)):
                    continue
                if filled > len(names):
                    names = _names([*header, *[""] * (filled - len(header))])
                cells = chain(cells, repeat(""))
            row.value = dict(zip(names, cells))  # noqa: B905 (a keyword makes each call slow)
            yield row


def row_width(cells: Cells) -> int:
    """Count the cells up to the last one that is filled."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def _names(header: Cells) -> tuple[str, ...]:
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(header, 1):
        name = cell.strip() or f"column {number}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return tuple(names)


_SEPARATORS = ",\t;|"


class Dialect(NamedTuple):
    separator: str
    padded: bool  # a space follows each separator
    header: Cells
    first_line: int  # of the rows below the header


def find_dialect(head: Sequence[str], *, named: bool) -> Dialect | None:
    """Detect the separator and header. With `named`, a table without a header is rejected."""
    csv.field_size_limit(MAX_RECORD)
    found = [rated for separator in _SEPARATORS if (rated := _rate(head, separator))]
    found = [rated for rated in found if any(rated[1].header) or not named]
    return max(found, key=lambda rated: rated[0])[1] if found else None


def read_delimited(text: TextFile, dialect: Dialect) -> Iterator[Record | Notice]:
    width = row_width(dialect.header) or len(dialect.header)
    rows = _delimited_rows(_Lines(text, dialect.first_line), dialect)
    return records_of_rows(dialect.header, _check_widths(rows, width))


def _rate(head: Sequence[str], separator: str) -> tuple[tuple[int, ...], Dialect] | None:
    """Score the table that a separator gives. Unknown column names need rows of equal width."""
    reader = csv.reader((f"{line}\n" for line in head), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [1]
    for row in islice(reader, HEADER_SEARCH):
        rows.append(row[:MAX_COLUMNS])
        starts.append(reader.line_num + 1)
    header = find_header(rows)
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
    """Feeds the CSV reader a block of lines at a time.

    The lines of the row in hand are kept, to go back to if an unclosed quote swallowed them.
    """

    def __init__(self, text: TextFile, row_start: int) -> None:
        self.row_start = row_start  # the number of the first line of the row in hand
        self._blocks = text.blocks(whole_lines=True)
        self._held: list[str] = []
        self._first = 1  # the number of the first line that is held
        self.may_be_too_large = False

    def from_row_start(self) -> Iterator[str]:
        return chain.from_iterable(self._stretches())

    def _stretches(self) -> Iterator[Iterable[str]]:
        yield map(self._held.__getitem__, range(self.row_start - self._first, len(self._held)))
        for number, block in self._blocks:
            end = self._first + len(self._held)
            passed = min(self.row_start, end) - self._first
            del self._held[:passed]
            self._first += passed
            # A line over the limit comes in parts that share its number, and the first will do.
            self._held += split_lines(block)[end - number :]
            self.may_be_too_large = _is_too_large(self._held)
            if self.is_too_large(end):
                raise csv.Error
            yield self._held[max(self.row_start, end) - self._first :]

    def first_of_row(self) -> str:
        return self._held[self.row_start - self._first]

    def is_too_large(self, end: int) -> bool:
        """Return whether the row in hand is over the limits, up to the line before `end`."""
        return _is_too_large(self._held[self.row_start - self._first : end - self._first])


def _is_too_large(lines: list[str]) -> bool:
    return len(lines) > MAX_PARTS or sum(map(len, lines)) > MAX_RECORD


def _delimited_rows(lines: _Lines, dialect: Dialect) -> Iterator[Record | Notice]:
    while True:
        start = lines.row_start
        reader = csv.reader(
            lines.from_row_start(),
            delimiter=dialect.separator,
            skipinitialspace=dialect.padded,
            strict=True,
        )
        with suppress(csv.Error):
            for cells in reader:
                end = start + reader.line_num
                if lines.may_be_too_large and lines.is_too_large(end):
                    break
                yield Record(lines.row_start, cells)
                lines.row_start = end
            else:
                return
        if lines.is_too_large(start + reader.line_num):
            yield Notice(lines.row_start, TOO_LARGE)
        else:
            yield _unquoted(lines.row_start, lines.first_of_row(), dialect)
        lines.row_start += 1


def _check_widths(rows: Iterator[Record | Notice], width: int) -> Iterator[Record | Notice]:
    any_short = False
    for row in rows:
        if isinstance(row, Notice) or len(row.value) == width:
            yield row
            continue
        if len(row.value) > MAX_COLUMNS:
            yield row.notice(TOO_WIDE)
            continue
        if row_width(row.value) > width:
            yield row.notice(
                "The row has more cells than there are column names. "
                "Name every column, and put quotes round text that holds the separator."
            )
            continue
        if len(row.value) < width and row_width(row.value):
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


_MOST_ROWS = 1_048_576
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits of a number


def read_workbook(source: Source) -> Iterator[Record | Notice]:
    import openpyxl

    # It warns of styles and validation rules that it would drop on saving, and nothing is saved.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    try:
        with source.open_to_seek() as file:
            _check_size(file)
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                yield from _sheets(book.worksheets)
    except LogError:
        raise
    except Exception as error:  # damage shows as a fault of zip, zlib, XML, a key or a value
        raise LogError("The workbook is damaged or cut short. Save or export it again.") from error


def _check_size(file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    if sum(part.file_size for part in parts) > MAX_UNPACKED:
        raise LogError(
            f"The workbook unpacks to more than the limit of {MAX_UNPACKED:,} bytes. "
            "Save it as CSV."
        )


def _sheets(sheets: list[Any]) -> Iterator[Record | Notice]:
    for sheet in sheets:
        rows = _sheet_rows(sheet, sheet.title if len(sheets) > 1 else None)
        head = list(islice(rows, HEADER_SEARCH))
        header = find_header([row.value for row in head])
        if header and sheet.sheet_state == "visible":
            yield from records_of_rows(header.cells, chain(head[header.first_row :], rows))
        elif head:
            why = "is hidden" if header else "holds no table"
            yield Notice(None, f"The sheet “{sheet.title}” {why}, so was not read.")


def _sheet_rows(sheet: Any, name: str | None) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the sheet short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_as_text(value) for value in values]
        if number > _MOST_ROWS:
            raise LogError(f"A sheet has more rows than the limit of {_MOST_ROWS:,}.")
        if sum(map(len, cells)) > MAX_RECORD:
            raise LogError(f"Row {number}: {TOO_LARGE}")
        if any(cells):
            yield Record(number, cells, name)


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return _unescaped(value) if "_x00" in value else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float) and abs(value) >= _EXACT_BELOW:
        return f"{value:.15E}"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _unescaped(text: str) -> str:
    """Decode XLSX's escapes for control characters, such as `_x000D_` for a carriage return."""
    from openpyxl.utils.escape import unescape

    return unescape(text).replace("\r\n", "\n").encode(errors="replace").decode()
