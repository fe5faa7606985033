"""XLSX workbooks. Cells become text, so that a sheet reads the same as the CSV saved from it."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time
from itertools import chain, islice
from pathlib import Path
from typing import Any

from affreview.errors import LogError
from affreview.importers.files import table
from affreview.importers.files.limits import MAX_UNPACKED
from affreview.importers.pieces import Record
from affreview.records import Notice

_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits of a number


def records(path: Path) -> Iterator[Record | Notice]:
    import openpyxl

    # It warns of styles and validation rules that it would drop on saving, and nothing is saved.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    try:
        _check_archive(path)
        with (
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            yield from _sheets(book.worksheets)
    except LogError:
        raise
    except Exception as error:  # damage shows as a fault of zip, zlib, XML, a key or a value
        raise LogError("The workbook is damaged or cut short. Save or export it again.") from error


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    if not any(part.filename.endswith("workbook.xml") for part in parts):
        raise LogError(
            "The file is a zip archive and not an XLSX workbook. "
            "Unpack it or, if it is a spreadsheet, save it as .xlsx."
        )
    if sum(part.file_size for part in parts) > MAX_UNPACKED:
        raise LogError(
            f"The workbook unpacks to more than the limit of {MAX_UNPACKED:,} bytes. "
            "Save it as CSV."
        )


def _sheets(sheets: list[Any]) -> Iterator[Record | Notice]:
    passed_over: list[Notice] = []
    unknown_rows: list[table.Cells] = []
    any_read = False
    for sheet in sheets:
        rows = _rows(sheet, sheet.title if len(sheets) > 1 else None)
        head = list(islice(rows, table.HEADER_SEARCH))
        cells = [row.value for row in head]
        found = table.find_header(cells)
        if found and sheet.sheet_state == "visible":
            any_read, (_, at) = True, found
            yield from table.records(cells[at], chain(head[at + 1 :], rows))
        elif head:
            why = "is hidden" if found else "has no known column names"
            passed_over.append(Notice(None, f"The sheet “{sheet.title}” {why}, so was not read."))
            unknown_rows += [] if found else cells[:5]
    if unknown_rows and not any_read:
        raise LogError(table.no_header(unknown_rows))
    yield from passed_over


def _rows(sheet: Any, name: str | None) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the sheet short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_as_text(value) for value in values]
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
    """XLSX writes a control character, such as a carriage return, as `_x000D_`."""
    from openpyxl.utils.escape import unescape

    return unescape(text).replace("\r\n", "\n").encode(errors="replace").decode()
