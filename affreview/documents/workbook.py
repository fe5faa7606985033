"""Rows as an Excel workbook, with nothing lost to Excel's limits.

Rows that do not fit a sheet go on to the next. Text that does not fit a cell ends in a pointer
to the "Long text" sheet, which holds all of it in parts. Control characters are stored as the
format's `_xHHHH_` escapes, which Excel turns back into the characters.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

SHEET_ROWS = 1_048_576
CELL_UNITS = 32_767  # UTF-16 code units
_PART_LENGTH = CELL_UNITS // 2 - 100  # fits with its pointer, even if each character takes two
_EXACT_BELOW = 10**15  # Excel keeps 15 digits of a number
_PROSE_COLUMN = re.compile(r"(.*_)?(text|note|quote|reasons|needed)")


def write_workbook(names: Sequence[str], rows: Iterable[Sequence[Any]], path: Path) -> int:
    """Write rows of text, numbers, booleans and UTC times, and return how many there were."""
    # The library spools sheets to disk. Log text stays out of the shared temporary folder.
    with TemporaryDirectory(prefix=".affreview-", dir=path.parent) as spool:
        options = {"constant_memory": True, "tmpdir": spool, "use_zip64": True}
        book = xlsxwriter.Workbook(path, options)
        try:
            count = _fill(book, names, rows)
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
        finally:
            for sheet in book.worksheets():
                sheet.row_data_fh.close()  # Windows cannot remove a file that is open
    return count


def _fill(book: xlsxwriter.Workbook, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    table = _Sheets(book, "Rows", names)
    long_text: _Sheets | None = None
    long_count = 0
    for row in rows:
        cells = list(row)
        for column, value in enumerate(row):
            if isinstance(value, str) and len(value.encode("utf-16-le")) > 2 * CELL_UNITS:
                long_text = long_text or _Sheets(book, "Long text", ["number", "part", "text"])
                long_count += 1
                for part, start in enumerate(range(0, len(value), _PART_LENGTH), 1):
                    long_text.append([long_count, part, value[start : start + _PART_LENGTH]])
                pointer = f"… [whole text: number {long_count} on the Long text sheet]"
                cells[column] = value[:_PART_LENGTH] + pointer
        table.append(cells)
    return table.count


class _Sheets:
    """One table, over as many sheets as it needs, each with the header."""

    def __init__(self, book: xlsxwriter.Workbook, title: str, names: Sequence[str]) -> None:
        self.count = 0
        self._book, self._title, self._names = book, title, names
        self._bold = book.add_format({"bold": True, "bottom": 1})
        self._time = book.add_format({"num_format": 'yyyy-mm-dd hh:mm:ss "UTC"'})
        # With the prefix, text stays text even after someone edits the cell.
        self._text = book.add_format({"quote_prefix": True})
        self._start_sheet(title)

    def append(self, cells: Sequence[Any]) -> None:
        full_sheets, row = divmod(self.count, SHEET_ROWS - 1)
        if full_sheets and not row:
            self._start_sheet(f"{self._title} {full_sheets + 1}")
        for column, value in enumerate(cells):
            if value is not None:
                self._write(row + 1, column, value)
        self.count += 1

    def _start_sheet(self, title: str) -> None:
        self._sheet = self._book.add_worksheet(title)
        self._sheet.freeze_panes(1, 0)
        for column, name in enumerate(self._names):
            width = 60 if _PROSE_COLUMN.fullmatch(name) else 24 if "time" in name else 17
            self._sheet.set_column(column, column, width)
            self._write_text(0, column, name, self._bold)

    def _write(self, row: int, column: int, value: Any) -> None:
        if isinstance(value, bool):
            self._sheet.write_boolean(row, column, value)
        elif isinstance(value, datetime) and value.year > 1900:  # Excel's calendar starts there
            self._sheet.write_datetime(row, column, value.replace(tzinfo=None), self._time)
        elif isinstance(value, float) or (isinstance(value, int) and abs(value) < _EXACT_BELOW):
            self._sheet.write_number(row, column, value)
        else:
            text = value.isoformat() if isinstance(value, datetime) else str(value)
            self._write_text(row, column, text, self._text)

    def _write_text(self, row: int, column: int, text: str, style: Any) -> None:
        self._sheet.write_string(row, column, text, style)
