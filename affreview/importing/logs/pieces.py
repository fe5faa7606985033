"""What passes between the stages of an import, and the limits on how much is held at once."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import chain
from typing import Any, TypeVar

from msgspec import Struct

from affreview.errors import LogError
from affreview.records import Notice, NoticeKind

MAX_RECORD = 32_000_000  # characters
MAX_PARTS = 1_000_000  # in one record: its lists and objects, or a cell's lines
MAX_DEPTH = 300  # a message that holds its reply takes two levels
MAX_COLUMNS = 16_384
MAX_EXPANSION = 300  # times the size on disk
FREE_EXPANSION = 50_000_000  # bytes that a file of any size may unpack to
MAX_UNPACKED = 1_000_000_000  # bytes in a workbook or a Parquet row group, once unpacked
MAX_HELD = 300_000_000  # bytes of a workbook, Parquet file or zip that is inside an archive
MAX_ARCHIVES = 3  # one inside another

TOO_LARGE = (
    f"The record is longer than the limit of {MAX_RECORD:,} characters or {MAX_PARTS:,} "
    "parts. Export one conversation or message per line."
)
TOO_DEEP = f"The record is nested deeper than the limit of {MAX_DEPTH} levels."
TOO_WIDE = f"The row has more cells than the limit of {MAX_COLUMNS:,}."
TOO_MANY_DIGITS = "The record holds a number with thousands of digits."


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_EXPANSION, packed * MAX_EXPANSION):
        raise LogError(
            f"The file unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "If it is a real log, unpack it or export it without compression."
        )


_Item = TypeVar("_Item")
_PEEKED = 2_000_000  # characters

Fields = Mapping[str, Any]
"""A JSON object or a table row, as the source wrote it."""


class Record(Struct, array_like=True):
    """One JSON value or table row, and where it starts."""

    line: int
    value: Any
    sheet: str | None = None  # named only in a workbook that has several
    item: int | None = None  # its place in a list, where the line alone would not find it
    section: int | None = None  # shared by rows that the file marks off as one conversation
    file: str = ""  # how a notice names it, where several files are read as one

    def notice(
        self, reason: str, kind: NoticeKind = NoticeKind.OTHER, *, skipped: bool = True
    ) -> Notice:
        return Notice(self.line, self._where() + reason, skipped, kind)

    def unrecognised(self, reason: str) -> Notice:
        return self.notice(reason, NoticeKind.UNRECOGNISED)

    def textless(self, reason: str) -> Notice:
        return self.notice(reason, NoticeKind.TEXTLESS)

    def place(self) -> "Record":
        """Return a copy without the value, to keep for a later notice."""
        return Record(self.line, None, self.sheet, self.item, self.section, self.file)

    def _where(self) -> str:
        sheet = f"Sheet “{self.sheet}”: " if self.sheet else ""
        return self.file + sheet + (f"Item {self.item}: " if self.item else "")


class Said(Struct):
    """A message that a format has picked out of its record."""

    speaker: str  # a Role where the format settles it, and otherwise the name as written
    content: Any  # text, or content parts
    time: Any = None  # as written
    source_id: Any = None
    metadata: dict[str, Any] = {}
    order: Any = None  # a number as written or a tuple of numbers, where rows need sorting
    tool_calls: Sequence[str] = ()


class Piece(Struct):
    """A whole conversation or some rows of one, with speakers and times still as written."""

    record: Record
    source_id: str | None
    entries: list[Any]  # each is a Said, or should be the Fields of a message or an exchange
    fields: Fields = {}  # what the source says of the conversation
    group: Hashable = None  # shared by the pieces of one conversation
    rows: list[Record] | None = None  # for each entry, where each is a row that may need sorting
    is_listed: bool = False  # the entries are a list in the source's order, which may be any

    def extend(self, later: "Piece") -> None:
        self.entries += later.entries
        if self.rows is not None:
            self.rows += later.rows or [later.record] * len(later.entries)
        if later.fields:
            self.fields = {**self.fields, **filled(later.fields)}


class Break(Enum):
    NEW_SESSION = auto()


NEW_SESSION = Break.NEW_SESSION
"""An entry after which the same id names another conversation."""


def is_blank(value: Any) -> bool:
    if value:
        return isinstance(value, str) and value.isspace()
    return value is None or isinstance(value, (str, list, dict))


def filled(fields: Fields) -> dict[str, Any]:
    kept = {}
    for name, value in fields.items():
        if value is not None and not is_blank(value):
            kept[name] = value
    return kept


def first_filled(fields: Fields, names: Sequence[str]) -> str | None:
    """Return the first of these fields that has a value, or else the first of them."""
    return next((name for name in names if not is_blank(fields[name])), names[0] if names else None)


def as_id(value: Any) -> str | None:
    """Convert an id to text, or return None if the value is blank or cannot be an id."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict) and value.keys() == {"$oid"}:  # as MongoDB exports it
        return as_id(value["$oid"])
    return str(value) if type(value) in (int, float) else None


def as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def peek(items: Iterator[_Item], most: int) -> tuple[list[_Item], Iterator[_Item]]:
    """Return the first items, fewer if they are long, and an iterator over all of them."""
    head, size = [], 0
    for item in items:
        head.append(item)
        size += len(str(item))
        if len(head) == most or size > _PEEKED:
            break
    return head, chain(head[:], items)


def quoted_names(names: Sequence[str]) -> str:
    """Quote field names for a message. Long ones are left out, as they may be a user's words."""
    short = [f"“{name}”" for name in names if 0 < len(name) <= 30 and name.isprintable()]
    return ", ".join(short[:8]) + (", …" if len(short) > 8 else "") or "none"
