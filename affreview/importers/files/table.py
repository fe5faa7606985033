"""Rows of cells as records, from the row of column names down."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

from affreview.importers.columns import layout_of
from affreview.importers.pieces import Record, quoted_names
from affreview.records import Notice

HEADER_SEARCH = 50  # rows

Cells = Sequence[str]


def find_header(rows: Sequence[Cells]) -> tuple[int, int] | None:
    """How many names are recognised in the row that has most, and that row's index.

    The first row that would do is not enough: a row of group names can stand above the real one.
    """
    layouts = [layout_of(_names(row)) for row in rows[:HEADER_SEARCH]]
    found = [(layout.recognised, at) for at, layout in enumerate(layouts) if layout.has_text]
    return max(found, key=lambda pair: pair[0], default=None)


def no_header(rows: Sequence[Cells]) -> str:
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows[:HEADER_SEARCH]]
    return (
        "No row of known column names was found. A table needs a speaker and a text column, such "
        "as “role” and “text”, or a pair such as “question” and “answer”. "
        f"Names found: {quoted_names(max(filled, key=len, default=[]))}."
    )


def records(header: Cells, rows: Iterable[Record | Notice]) -> Iterator[Record | Notice]:
    """Give the cells of each row below the header their names."""
    names = _names(header)
    for row in rows:
        if isinstance(row, Notice):
            yield row
        elif row.value != header and width(row.value):
            if width(row.value) > len(names):
                names = _names([*header, *[""] * (len(row.value) - len(header))])
            cells = chain(row.value, repeat(""))
            yield Record(row.line, dict(zip(names, cells, strict=False)), row.sheet)


def width(cells: Cells) -> int:
    """How many cells there are up to the last that is filled."""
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
