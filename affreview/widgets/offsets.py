"""Stored text as Qt shows it. Spans count code points, and Qt counts UTF-16 units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from affreview.masking.masker import Masked

# Each stands for exactly one character, so offsets hold. Qt would start a new block or frame at
# some of these, and the direction overrides could make a message read as what it does not say.
_SHOWN = {
    **dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), 0xFDD0, 0xFDD1, 0xFFFC], "\ufffd"),
    **dict.fromkeys([0x202D, 0x202E], "\ufffd"),
    ord("\t"): "\t",
    ord("\r"): "\u200b",
    ord("\n"): "\u2028",
    0x2029: "\u2028",
}


def shown(text: str) -> str:
    """The text as a single block, character for character."""
    return text.translate(_SHOWN)


def isolated(text: str) -> str:
    """Text that keeps its own direction, and leaves that of its neighbours alone."""
    return f"\u2068{text}\u2069"


class Piece(NamedTuple):
    """A stretch of a masked message, and where it was set in the document."""

    position: int
    offset: int
    text: str

    def position_of(self, offset: int) -> int:
        before = self.text[: max(offset - self.offset, 0)]
        return self.position + len(before.encode("utf-16-le")) // 2

    def offset_at(self, position: int) -> int:
        """A position between the halves of a pair counts as before it."""
        before = self.text.encode("utf-16-le")[: 2 * max(position - self.position, 0)]
        return self.offset + len(before.decode("utf-16-le", "ignore"))


@dataclass(frozen=True, slots=True)
class Body:
    """The way from a message's stored text, through masking and Markdown, to the document."""

    masked: Masked
    pieces: Sequence[Piece]

    def positions(self, start: int, end: int) -> list[tuple[int, int]]:
        """Where a stretch of the stored text is on show. Markup that was dropped leaves gaps."""
        start, end = self.masked.span_shown(start, end)
        found = ((piece.position_of(start), piece.position_of(end)) for piece in self.pieces)
        return [(first, last) for first, last in found if first < last]

    def offsets(self, start: int, end: int) -> tuple[int, int] | None:
        """The stretch of the stored text that is on show between two positions."""
        found = [(piece.offset_at(start), piece.offset_at(end)) for piece in self.pieces]
        found = [(first, last) for first, last in found if first < last]
        return self.masked.span_stored(found[0][0], found[-1][1]) if found else None
