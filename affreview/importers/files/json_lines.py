"""JSON with a value on each line."""

import json
import math
import re
from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import Any

from affreview.importers.files.limits import (
    MAX_DEPTH,
    MAX_RECORD,
    TOO_DEEP,
    TOO_LARGE,
    TOO_MANY_DIGITS,
)
from affreview.importers.files.text import TextFile
from affreview.importers.pieces import Record
from affreview.records import Notice

SYNTAX_HINT = "look for a missing or extra comma, quote or bracket."

_OPENING = re.compile(r"""\s*(\{\s*(["'}]|$)|\[\s*([\[\]{"]|(null|\d+)\s*,|$))""")
_NOT_DATA = re.compile(r"\s*(//|```|#|$)")  # comments, code fences and blank lines
_SURROGATE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)


def opens_json(line: str) -> bool:
    return _OPENING.match(line) is not None


def is_data(line: str) -> bool:
    return _NOT_DATA.match(line) is None


def finite(number: Any) -> float | None:
    """NaN and infinity, which Python writes and JSON cannot hold, count as missing."""
    value = float(number)
    return value if math.isfinite(value) else None


def mend_surrogates(line: str) -> str:
    """Replace each escaped half of an emoji, which is left where a logger cut a text short."""
    if "\\ud" not in line and "\\uD" not in line:
        return line
    return _SURROGATE.sub(lambda match: "\\ufffd" if match[1] else match[0], line)


def recognises(text: TextFile) -> bool:
    """Whether the first of several lines is a whole value or, if it is damaged, the next two."""
    lines = (line for _, line in text.lines() if is_data(line))
    first = islice(dropwhile(lambda line: not opens_json(line), lines), 3)
    whole = [_is_whole(line) for line in first]
    return len(whole) > 1 and (whole[0] or whole[1:] == [True, True])


def records(text: TextFile) -> Iterator[Record | Notice]:
    oversized = None
    for number, line in text.lines():
        if number == oversized:
            continue
        if len(line) > MAX_RECORD:
            oversized = number
            yield Notice(number, TOO_LARGE)
        elif is_data(line):
            yield _record(number, line)


_decoder = json.JSONDecoder(parse_float=finite, parse_constant=finite, strict=False)


def _record(number: int, line: str) -> Record | Notice:
    try:
        value = _decoder.decode(mend_surrogates(line).rstrip(", \n"))
    except json.JSONDecodeError as error:
        return Notice(number, f"The JSON is not valid at column {error.colno}; {SYNTAX_HINT}")
    except ValueError:
        return Notice(number, TOO_MANY_DIGITS)
    except RecursionError:
        return Notice(number, TOO_DEEP)
    if line.count("{") + line.count("[") > MAX_DEPTH and _is_too_deep(value):
        return Notice(number, TOO_DEEP)
    return Record(number, value)


def _is_whole(line: str) -> bool:
    if len(line) > MAX_RECORD or not line.rstrip().endswith(("}", "]")):
        return False
    return isinstance(_record(0, line), Record)


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)
