"""What a report or checklist says, apart from how it is laid out. Every string is untrusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal


class Shape(Enum):
    """What an export's function gives, and the formats that can be written from it."""

    DOCUMENT = (".pdf", ".html", ".md", ".xlsx")
    TABLE = (".csv", ".jsonl", ".parquet", ".xlsx")
    RECORDS = (".json", ".jsonl", ".yaml")
    TICKETS = (".csv",)


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: Literal[1, 2] = 1


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    tone: Literal["plain", "small", "boxed"] = "plain"


@dataclass(frozen=True, slots=True)
class Facts:
    """Labelled lines. With a caption, they are shown as a quotation from a conversation."""

    rows: Sequence[tuple[str, str]]
    caption: str = ""
    formatted: Sequence[int] = ()  # the rows whose text is Markdown, as a bot's replies are


@dataclass(frozen=True, slots=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | int]]
    wide: Sequence[int] = (0,)  # the columns that hold prose, and share the room that is left


@dataclass(frozen=True, slots=True)
class Check:
    done: bool
    text: str
    evidence: str = ""


@dataclass(frozen=True, slots=True)
class Figure:
    svg: str  # self-contained, but for its fonts
    caption: str  # also what is read aloud
    marks: Sequence[str] = ()  # what it shows, in words, for Markdown and XLSX, which cannot draw


Block = Heading | Paragraph | Facts | Table | Check | Figure


@dataclass(frozen=True, slots=True)
class Document:
    title: str
    subtitle: str
    blocks: Sequence[Block]
