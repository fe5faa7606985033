"""Parses one JSON value within the limits, and repairs what Python's loggers write wrongly."""

import json
import math
import re
from typing import Any

import msgspec

from affreview.importing.logs.pieces_limits import (
    MAX_DEPTH,
    MAX_PARTS,
    MAX_RECORD,
    TOO_DEEP,
    TOO_LARGE,
    TOO_MANY_DIGITS,
)

SYNTAX_HINT = "look for a missing or extra comma, quote or bracket."

_SURROGATE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)
_strict = msgspec.json.Decoder()


class OverLimitError(ValueError):
    """The value is refused, and the message says why."""


def _finite(number: str) -> float | None:
    """Parse a float. NaN and infinity, which Python writes but JSON lacks, become None."""
    value = float(number)
    return value if math.isfinite(value) else None


_lenient = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, strict=False)


def parse(text: str) -> Any:
    """Parse a JSON value. Raises JSONDecodeError or OverLimitError."""
    containers = _containers(text)
    try:
        value = _strict.decode(text)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        value, end = parse_from(text, len(text) - len(text.lstrip()))
        if text[end:].strip(", \n"):
            raise json.JSONDecodeError("Extra data", text, end) from None
        return value
    return _within_depth(value) if containers > MAX_DEPTH else value


def parse_flat_lines(block: str) -> list[Any] | None:
    """Parse many short lines at once. Return None unless all are objects within the limits."""
    lines = block.count("\n")
    if len(block) > MAX_RECORD or block.count("{") + block.count("[") >= lines + MAX_DEPTH:
        return None
    try:
        values: list[Any] = _strict.decode_lines(block)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return None
    return values if len(values) == lines and set(map(type, values)) == {dict} else None


def parse_from(text: str, start: int) -> tuple[Any, int]:
    """Parse the value at `start`, and return it with its end. Raises as `parse` does."""
    if len(text) - start > 2 * MAX_PARTS:
        _containers(text[start:])
    try:
        value, end = _lenient.raw_decode(text, start)
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise OverLimitError(TOO_MANY_DIGITS) from None
    except RecursionError:
        raise OverLimitError(TOO_DEEP) from None
    written = text[start:end]
    if _containers(written) > MAX_DEPTH:
        _within_depth(value)
    if ("\\ud" in written or "\\uD" in written) and (mended := _mend(written)) != written:
        value = _lenient.decode(mended)
    return value, end


def _mend(text: str) -> str:
    """Replace each escaped half of an emoji, which is left where a logger cut a text short."""
    return _SURROGATE.sub(lambda match: "\\ufffd" if match[1] else match[0], text)


def _containers(text: str) -> int:
    """Return an upper bound on the lists and objects, by counting brackets even in strings."""
    count = text.count("{") + text.count("[")
    if count > MAX_PARTS:
        raise OverLimitError(TOO_LARGE)
    return count


def _within_depth(value: Any) -> Any:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return value
    raise OverLimitError(TOO_DEEP)
