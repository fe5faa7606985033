"""JSON with a value on each line."""

import json
import re
from collections.abc import Iterator
from itertools import count, dropwhile, islice

from affreview.importing.logs.files.text import TextFile, numbered_lines
from affreview.importing.logs.lookup_json_values import (
    SYNTAX_HINT,
    OverLimitError,
    parse,
    parse_flat_lines,
)
from affreview.importing.logs.pieces import Record
from affreview.importing.logs.pieces_limits import MAX_RECORD, TOO_LARGE
from affreview.records import Notice

_OPENING = re.compile(r"""\s*(\{\s*(["'}]|$)|\[\s*([\[\]{"]|(null|\d+)\s*,|$))""")
_NOT_DATA = re.compile(r"\s*(//|```|#|$)")  # comments, code fences and blank lines


def opens_json(line: str) -> bool:
    return _OPENING.match(line) is not None


def recognises(text: TextFile) -> bool:
    """Return whether this is JSON Lines: the first line is a whole value, or the next two are."""
    lines = (line for _, line in text.lines() if not _NOT_DATA.match(line))
    first = list(islice(dropwhile(lambda line: not opens_json(line), lines), 3))
    if len(first) < 2:
        return False
    return _is_whole(first[0]) or (len(first) == 3 and all(map(_is_whole, first[1:])))


def records(text: TextFile) -> Iterator[Record | Notice]:
    oversized = None
    for first, block in text.blocks(whole_lines=True):
        if first != oversized and (values := parse_flat_lines(block)):
            yield from map(Record, count(first), values)
            continue
        for number, line in numbered_lines(first, block):
            if number == oversized:
                continue
            if len(line) > MAX_RECORD:
                oversized = number
                yield Notice(number, TOO_LARGE)
            elif line.startswith("{") or not _NOT_DATA.match(line):
                yield _record(number, line)


def _record(number: int, line: str) -> Record | Notice:
    try:
        return Record(number, parse(line))
    except json.JSONDecodeError as error:
        column = min(error.pos + 1, len(line))
        return Notice(number, f"The JSON is not valid at column {column}; {SYNTAX_HINT}")
    except OverLimitError as error:
        return Notice(number, str(error))


def _is_whole(line: str) -> bool:
    if len(line) > MAX_RECORD or not line.rstrip().endswith(("}", "]")):
        return False
    return isinstance(_record(0, line), Record)
