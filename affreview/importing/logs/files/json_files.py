"""Reads JSON Lines, and JSON documents of any size, a record at a time and on past faults."""

import json
import re
from collections.abc import Callable, Iterator
from copy import copy
from itertools import count, dropwhile, islice
from typing import Any

from affreview.importing.logs.files.text import TextFile, numbered_lines
from affreview.importing.logs.lookup import (
    SYNTAX_HINT,
    OverLimitError,
    parse_from,
    parse_json,
    parse_lines,
)
from affreview.importing.logs.pieces import MAX_PARTS, MAX_RECORD, TOO_LARGE, Record
from affreview.records import Notice

_OPENING = re.compile(r"""\s*(\{\s*(["'}]|$)|\[\s*([\[\]{"]|(null|\d+)\s*,|$))""")
_NOT_DATA = re.compile(r"\s*(//|```|#|$)")  # comments, code fences and blank lines


def opens_json(line: str) -> bool:
    return _OPENING.match(line) is not None


def is_json_lines(text: TextFile) -> bool:
    """Return whether this is JSON Lines: the first line is a whole value, or the next two are."""
    lines = (line for _, line in text.lines() if not _NOT_DATA.match(line))
    first = list(islice(dropwhile(lambda line: not opens_json(line), lines), 3))
    if len(first) < 2:
        return False
    return _is_whole(first[0]) or (len(first) == 3 and all(map(_is_whole, first[1:])))


def read_json_lines(text: TextFile) -> Iterator[Record | Notice]:
    oversized = None
    for first, block in text.blocks(whole_lines=True):
        if first != oversized and (values := parse_lines(block)):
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
        return Record(number, parse_json(line))
    except json.JSONDecodeError as error:
        column = min(error.pos + 1, len(line))
        return Notice(number, f"The JSON is not valid at column {column}; {SYNTAX_HINT}")
    except OverLimitError as error:
        return Notice(number, str(error))


def _is_whole(line: str) -> bool:
    if len(line) > MAX_RECORD or not line.rstrip().endswith(("}", "]")):
        return False
    return isinstance(_record(0, line), Record)


# Streams the records of a JSON document of any size, and resumes after a syntax error.
#
# Only the outer objects and lists are walked here. Each item of a list goes to the JSON parser
# whole, and those of a list of records are handed on at once. A document without such a list is one
# record.

IsListed = Callable[[str, Any], bool]
"""Given a list's key and one of its items: is this a list of records?"""

_DEEPEST_WRAPPER = 5
_ITEMS_TRIED = 20  # before a list is taken not to hold records
_PORTION = 4_000_000  # characters of an unknown list that are handed on together
_GAP = re.compile(r"(?:[\s,\ufeff]+|(?://|```|#)[^\n]*\n?)*+")
_DOCUMENT_START = re.compile(r"\n\ufeff?(?=[\[{])")
_FIRST_DOCUMENT = re.compile(r"(?:^|\n)[ \t]*(?=[\[{]\s*[\[\]{}\"'n\d])")
_CUT_SHORT = "The file ends in the middle of its JSON, so it was probably cut short."


class _FaultError(Exception):
    """Reading cannot go on from here, and the message says why."""


def read_json_document(text: TextFile, is_listed: IsListed) -> Iterator[Record | Notice]:
    cursor = _Cursor(block for _, block in text.blocks(whole_lines=False))
    cursor.skip_to(_FIRST_DOCUMENT)
    while cursor.peek():
        yield from _Document(cursor, is_listed).read()


class _Cursor:
    """A place in the text, with only what lies just ahead of it in memory."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0
        self._dropped = 0
        self._read_more()

    @property
    def offset(self) -> int:
        return self._dropped + self._at

    @property
    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def indent(self) -> str | None:
        """Return the indentation before the cursor, or None if other text precedes it on
        its line.
        """
        _, newline, before = self._text[max(self._at - 200, 0) : self._at].rpartition("\n")
        return before if newline and not before.strip() else None

    def peek(self) -> str:
        """Skip spaces, commas and comments, and return the next character, or "" at the end."""
        while True:
            gap = _GAP.match(self._text, self._at)
            end = gap.end() if gap else self._at
            if end + 2 >= len(self._text):  # the gap may go on in the next block
                self._at = max(self._at, self._text.rfind("\n", 0, end))
                if end - self._at < MAX_RECORD and self._read_more():
                    continue
                end = _GAP.match(self._text, self._at).end()  # type: ignore[union-attr]
            self._at = end
            return self._text[end : end + 1]

    def step(self) -> None:
        self._at += 1

    def value(self) -> Any:
        while True:
            try:
                value, end = parse_from(self._text, self._at)
            except OverLimitError as error:
                raise _FaultError(str(error)) from None
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and error.pos < len(self._text) - 9:
                    raise self.invalid(error.pos) from None
                if len(self._text) - self._at > MAX_RECORD:
                    raise _FaultError(TOO_LARGE) from None
                position = error.pos - self._at
                if not self._read_more():
                    is_cut = (
                        "Unterminated" in error.msg or "\n" not in self._text[error.pos :].strip()
                    )
                    raise (
                        _FaultError(_CUT_SHORT) if is_cut else self.invalid(self._at + position)
                    ) from None
                continue
            if end - self._at > MAX_RECORD:
                raise _FaultError(TOO_LARGE)
            # A number at the end of a block may have more digits in the next.
            if end < len(self._text) - 9 or not self._read_more():
                self._at = end
                return value

    def invalid(self, position: int = 0) -> _FaultError:
        if self._at >= len(self._text):
            return _FaultError(_CUT_SHORT)
        line = self.line + self._text.count("\n", self._at, position)
        return _FaultError(f"The JSON is not valid at line {line}; {SYNTAX_HINT}")

    def skip_to(self, pattern: re.Pattern[str]) -> bool:
        """Move to the end of the next match, or of the text."""
        while not (match := pattern.search(self._text, self._at)):
            self._at = max(self._at, len(self._text) - 200)
            if not self._read_more():
                self._at = len(self._text)
                return False
        self._at = match.end()
        return True

    def _read_more(self) -> bool:
        """At least double the text ahead, so that a long record is parsed only a few times."""
        ahead = len(self._text) - self._at
        blocks, wanted = [], min(ahead, MAX_RECORD + 1 - ahead)
        for block in self._blocks:
            blocks.append(block)
            if (wanted := wanted - len(block)) <= 0:
                break
        if blocks:
            drop = max(self._at - 200, 0)  # `indent` looks back
            self._line, self._counted = self.line, self._at - drop
            self._text = "".join([self._text[drop:], *blocks])
            self._at, self._dropped = self._at - drop, self._dropped + drop
        return bool(blocks)


class _Document:
    def __init__(self, cursor: _Cursor, is_listed: IsListed) -> None:
        self._cursor, self._is_listed = cursor, is_listed
        self._root = Record(cursor.line, {})
        self._held_from = cursor.offset
        self._parts = 0  # walked here since then
        self._is_wrapper = False  # of records, which have been handed on
        self._is_record = False  # so it keeps its lists, whatever they look like

    def read(self) -> Iterator[Record | Notice]:
        fault = None
        try:
            if self._cursor.peek() == "[":
                yield from self._items()
            elif self._cursor.peek() == "{":
                yield from self._object(self._root.value, ())
            else:
                raise self._cursor.invalid()
        except _FaultError as error:
            reason = str(error)
            is_too_large = reason == TOO_LARGE
            fault = Notice(self._root.line if is_too_large else self._cursor.line, reason)
            if not self._cursor.skip_to(_DOCUMENT_START) and reason != _CUT_SHORT:
                fault = Notice(fault.line, f"{reason} Nothing after it could be read.")
            self._is_wrapper |= is_too_large or not any(
                isinstance(value, (list, dict)) and value for value in self._root.value.values()
            )
        if not self._is_wrapper and self._root.value:
            yield self._root
        if fault:
            yield fault

    def _object(self, target: dict[str, Any], path: tuple[str, ...]) -> Iterator[Record | Notice]:
        cursor = self._cursor
        cursor.step()
        while (mark := cursor.peek()) != "}":
            key = cursor.value() if mark == '"' else None
            if key is None or cursor.peek() != ":":
                raise cursor.invalid()
            cursor.step()
            if (mark := cursor.peek()) == "[":
                target[key] = []
                yield from self._list(target[key], (*path, key))
            elif mark == "{" and len(path) < _DEEPEST_WRAPPER:
                target[key] = {}
                yield from self._object(target[key], (*path, key))
            else:
                target[key] = cursor.value()
            self._check_size()
        cursor.step()

    def _list(self, target: list[Any], path: tuple[str, ...]) -> Iterator[Record | Notice]:
        items = self._items()
        first: list[Record] = []
        for item in items:
            if isinstance(item, Notice):
                yield item
                continue
            target.append(item.value)
            if len(first) < _ITEMS_TRIED:
                first.append(item)
                if self._is_listed(path[-1], item.value) and not self._is_one_record():
                    self._is_wrapper = True
                    target.clear()
                    yield from first
                    for later in items:
                        self._held_from = self._cursor.offset
                        yield later
            if self._cursor.offset - self._held_from > _PORTION and not self._is_one_record():
                yield Record(self._root.line, _copy_along(self._root.value, path))
                self._held_from, self._parts = self._cursor.offset, 0
                target.clear()
            self._check_size()

    def _items(self) -> Iterator[Record | Notice]:
        cursor = self._cursor
        first_line, indent, count = cursor.line, None, 0
        cursor.step()
        while cursor.peek() != "]":
            count += 1
            record = Record(cursor.line, None, item=count if cursor.line == first_line else None)
            indent = cursor.indent() if indent is None else indent
            try:
                record.value = cursor.value()
            except _FaultError as error:
                if indent is None or str(error) == _CUT_SHORT:
                    raise
                # The next item starts a line as the first did, and the list ends further left.
                closing = max(len(indent) - 1, 0)
                if not cursor.skip_to(re.compile(rf"\n({indent}(?={{)|\s{{0,{closing}}}(?=]))")):
                    raise _FaultError(str(error)) from None
                self._held_from = cursor.offset
                yield record.notice(str(error))
            else:
                yield record
        cursor.step()

    def _is_one_record(self) -> bool:
        self._is_record = self._is_record or self._is_listed("", self._root.value)
        return self._is_record

    def _check_size(self) -> None:
        self._parts += 1
        if self._cursor.offset - self._held_from > MAX_RECORD or self._parts > MAX_PARTS:
            raise _FaultError(TOO_LARGE)


def _copy_along(value: Any, path: tuple[str, ...]) -> Any:
    """Copy a list and the containers on the path to it."""
    return value | {path[0]: _copy_along(value[path[0]], path[1:])} if path else copy(value)
