"""Finds a table's header row, and turns the rows below it into records."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from affreview.importing.logs.columns import layout_of
from affreview.importing.logs.labels import opens_with_speaker
from affreview.importing.logs.pieces import Record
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


def records(header: Cells, rows: Iterable[Record | Notice]) -> Iterator[Record | Notice]:
    """Give the cells of each row below the header their names."""
    names = _names(header)
    for row in rows:
        if isinstance(row, Notice):
            yield row
        elif row.value != header and (filled := width(row.value)):
            if filled > len(names):
                names = _names([*header, *[""] * (filled - len(header))])
            row.value = dict(zip(names, chain(row.value, repeat("")), strict=False))
            yield row


def width(cells: Cells) -> int:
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
