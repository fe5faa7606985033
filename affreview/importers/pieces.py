"""What passes between the stages of an import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from affreview.records import Notice

Fields = Mapping[str, Any]
"""A JSON object or a table row, as the source wrote it."""


@dataclass(slots=True)
class Record:
    """One JSON value or table row, and where it starts."""

    line: int
    value: Any
    sheet: str | None = None  # named only in a workbook that has several
    item: int | None = None  # its place in a list, where the line alone would not find it

    def notice(self, reason: str, *, skipped: bool = True) -> Notice:
        where = f"Sheet “{self.sheet}”: " if self.sheet else ""
        where += f"Item {self.item}: " if self.item else ""
        return Notice(self.line, where + reason, skipped)


@dataclass(slots=True)
class Piece:
    """A whole conversation or a row of one, with its speakers and times still as written."""

    record: Record
    source_id: str | None
    entries: Sequence[Any]  # each should be the Fields of a message or an exchange
    fields: Fields = field(default_factory=dict)  # what the source says of the conversation
    group: tuple[str | None, str | None] | None = None  # shared by the rows of one conversation
    is_row: bool = False


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, list | dict) and not value)


def as_id(value: Any) -> str | None:
    """An id as text, or None where the value is blank or cannot be an id."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if type(value) in (int, float) else None


def quoted_names(names: Sequence[str]) -> str:
    """Field names for a message. Long ones are left out, since they may be somebody's words."""
    short = [f"“{name}”" for name in names if 0 < len(name) <= 30 and name.isprintable()]
    return ", ".join(short[:8]) + (", …" if len(short) > 8 else "") or "none"
