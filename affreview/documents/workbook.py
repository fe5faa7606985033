"""Rows and documents as Excel workbooks, with nothing lost to Excel's limits."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

# Rows as an Excel workbook, with nothing lost to Excel's limits.
#
# Rows that do not fit a sheet go on to the next. Text that does not fit a cell ends in a pointer to
# the "Long text" sheet, which holds all of it in parts. Control characters are stored as the
# format's `_xHHHH_` escapes, which Excel turns back into the characters.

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


_PART = CELL_UNITS // 2  # characters that fit a cell, even if each takes two units
_NARROWEST, _WIDEST = 12, 64


class _Row(NamedTuple):
    cells: list[str | int]
    bold: bool = False


def write_sheets(document: dict[str, Any], path: Path) -> None:
    sheets = [("Summary", [_Row([document["title"], document["subtitle"]], bold=True)])]
    for block in document["blocks"]:
        if block["kind"] == "heading" and block["level"] == 1:
            name = " ".join(re.findall(r"\w+", block["text"]))
            sheets.append((f"{len(sheets)} {name}"[:31], []))
        sheets[-1][1].extend([*_rows(block), _Row([])])

    content = BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        # With the prefix, text stays text even after someone edits the cell.
        look = {"text_wrap": True, "valign": "top", "align": "left", "quote_prefix": True}
        styles = {bold: book.add_format(look | {"bold": bold}) for bold in (False, True)}
        for name, rows in sheets:
            _fill_section(
                book.add_worksheet(name), [part for row in rows for part in _split(row)], styles
            )
    path.write_bytes(content.getvalue())


def _rows(block: dict[str, Any]) -> list[_Row]:
    match block["kind"]:
        case "heading":
            return [_Row([block["text"]], bold=True)]
        case "facts":
            caption = [_Row([block["caption"]], bold=True)] if block["caption"] else []
            return [*caption, *map(_Row, block["rows"])]
        case "table":
            return [_Row(block["header"], bold=True), *map(_Row, block["rows"])]
        case "check":
            return [_Row(["☑" if block["done"] else "☐", block["text"], block["evidence"]])]
        case "figure":
            return [_Row([text]) for text in (block["caption"], *block["marks"])]
    return [_Row([block["text"]])]


def _split(row: _Row) -> Iterator[_Row]:
    """Split a row whose text is too long for a cell over several rows."""
    longest = max((len(str(cell)) for cell in row.cells), default=0)
    for start in range(0, max(longest, 1), _PART):
        cells = [
            cell[start : start + _PART] if isinstance(cell, str) else "" if start else cell
            for cell in row.cells
        ]
        yield row._replace(cells=cells)


def _fill_section(sheet: Any, rows: list[_Row], styles: dict[bool, Any]) -> None:
    widths: dict[int, int] = {}
    for number, (cells, bold) in enumerate(rows):
        for column, cell in enumerate(cells):
            write = sheet.write_string if isinstance(cell, str) else sheet.write_number
            write(number, column, cell, styles[bold])
            room = _WIDEST // 2 if len(cells) == 1 else _WIDEST
            widths[column] = max(widths.get(column, _NARROWEST), min(len(str(cell)) + 2, room))
    for column, width in widths.items():
        sheet.set_column(column, column, width)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
