"""XLSX workbooks. Cells become text, so that a sheet reads the same as the CSV saved from it."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time
from itertools import chain, islice
from typing import IO, Any

from affreview.errors import LogError
from affreview.importing.logs.files import tables_table
from affreview.importing.logs.files.archives import Source
from affreview.importing.logs.pieces import Record
from affreview.importing.logs.pieces_limits import MAX_RECORD, MAX_UNPACKED, TOO_LARGE
from affreview.records import Notice

_MOST_ROWS = 1_048_576
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits of a number


def records(source: Source) -> Iterator[Record | Notice]:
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
        rows = _rows(sheet, sheet.title if len(sheets) > 1 else None)
        head = list(islice(rows, tables_table.HEADER_SEARCH))
        header = tables_table.find_header([row.value for row in head])
        if header and sheet.sheet_state == "visible":
            yield from tables_table.records(header.cells, chain(head[header.first_row :], rows))
        elif head:
            why = "is hidden" if header else "holds no table"
            yield Notice(None, f"The sheet “{sheet.title}” {why}, so was not read.")


def _rows(sheet: Any, name: str | None) -> Iterator[Record]:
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
