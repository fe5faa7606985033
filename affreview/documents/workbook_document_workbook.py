"""A document as an Excel workbook, with a sheet for each of its sections."""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import xlsxwriter

from affreview.documents.workbook import CELL_UNITS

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
            _fill(book.add_worksheet(name), [part for row in rows for part in _split(row)], styles)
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


def _fill(sheet: Any, rows: list[_Row], styles: dict[bool, Any]) -> None:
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
