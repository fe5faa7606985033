"""Stored text as Qt shows it. Spans count code points, and Qt counts UTF-16 units."""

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


def to_units(text: str, offset: int) -> int:
    return len(text[:offset].encode("utf-16-le")) // 2


def to_offset(text: str, units: int) -> int:
    """A position between the halves of a pair counts as before it."""
    return len(text.encode("utf-16-le")[: 2 * max(units, 0)].decode("utf-16-le", "ignore"))
