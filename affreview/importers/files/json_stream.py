"""A JSON document of any size, read a record at a time and picked up again after a fault.

The items of a list of records are handed on as they end, so only one is ever held. A document
without such a list is one record.
"""

import re
from collections.abc import Callable, Generator, Iterator
from decimal import Decimal
from itertools import dropwhile
from typing import Any

import ijson

from affreview.importers.files.json_lines import (
    SYNTAX_HINT,
    finite,
    is_data,
    mend_surrogates,
    opens_json,
)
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

IsListed = Callable[[str, Any], bool]
"""Given a list's key and one of its items: is this a list of records?"""

_CHUNK = 1_000_000
_NOT_A_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity)')
_CUT_SHORT = "The file ends in the middle of its JSON, so it was probably cut short."


class _TooDeepError(Exception):
    pass


def records(text: TextFile, is_listed: IsListed) -> Iterator[Record | Notice]:
    document = _Document(is_listed)
    fault: Notice | None = None
    previous = 0
    for number, line in dropwhile(lambda pair: not opens_json(pair[1]), text.lines()):
        if number != previous and not is_data(line):
            continue
        previous = number
        if fault is None:
            fault = yield from document.read(number, line)
        if fault and document.resume(number, line):
            yield from document.take_records()
            yield fault
            fault = yield from document.read(number, line)
    if fault:
        fault = Notice(fault.line, f"{fault.reason} Nothing after it could be read.")
    elif document.is_open:
        fault = document.abandon_record(_CUT_SHORT)
    document.close()
    yield from document.take_records()
    if fault:
        yield fault


def _as_strict_json(line: str) -> str:
    """The streaming parser takes neither half an emoji nor the NaN that Python writes."""
    if "NaN" in line or "Infinity" in line:
        line = _NOT_A_NUMBER.sub(lambda match: "null" if match[1] else match[0], line)
    return mend_surrogates(line)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


class _Document:
    """Builds values from the parser's events. "The list" is the outermost list that is open."""

    def __init__(self, is_listed: IsListed) -> None:
        self._is_listed = is_listed
        self._ready: list[Record] = []
        self._open: list[Any] = []  # containers, outermost first
        self._key = ""
        self._list_depth = 0  # how many containers are open down to the list; 0 outside one
        self._list_key, self._list_line = "", 0
        self._items: list[Record] = []  # those that the list still holds
        self._item_count = 0
        self._item_indent: int | None = None
        self._streaming = False  # whether the list is known to hold records
        self._root: Record | None = None  # None once it has turned out to be a wrapper
        self._held = 0  # characters read since the last record
        self._number, self._line = 0, ""
        self._spent_line = 0  # reading this one again would repeat records, or a fault
        self._restart_parser()

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    def take_records(self) -> list[Record]:
        ready, self._ready = self._ready, []
        return ready

    def read(self, number: int, line: str) -> Generator[Record, None, Notice | None]:
        """Yield the records that end on this line, and return the fault on it, if any."""
        if number != self._number and len(line) <= MAX_RECORD:
            line = _as_strict_json(line)
        self._number, self._line = number, line
        for start in range(0, len(line), _CHUNK):
            reason = self._feed(line[start : start + _CHUNK])
            if self._ready:
                yield from self.take_records()
            if reason:
                return self.abandon_record(reason)
        return None

    def abandon_record(self, reason: str) -> Notice:
        """Drop the item of the list that is under way, and keep those before it."""
        if reason == TOO_LARGE and not self._streaming:
            line = self._root.line if self._root else self._number
            self._root, self._list_depth = None, 0
            return Notice(line, reason)
        if 0 < self._list_depth < len(self._open):
            del self._open[self._list_depth :]
            self._open[-1].pop()
            return self._items.pop().notice(reason)
        return Notice(self._number, reason)

    def resume(self, number: int, line: str) -> bool:
        """Get ready to read on from this line, if its indent shows that a record starts there."""
        if number == self._spent_line:
            return False
        first, indent = line.lstrip()[:1], _indent(line)
        items = self._item_indent if self._list_depth else None
        if (first == "{" and indent == items) or (first == "]" and indent < (items or 0)):
            self._restart_parser('{"":' * (self._list_depth - 1) + "[")
        elif first in ("{", "[") and indent == 0:
            self.close()
            self._restart_parser()
        else:
            return False
        self._spent_line, self._number, self._held = number, 0, 0
        return True

    def close(self) -> None:
        """End the document, whole or not."""
        if self._root and self._root.value:
            self._ready.append(self._root)
        self._open.clear()
        self._root, self._list_depth, self._held, self._streaming = None, 0, 0, False

    def _restart_parser(self, opening: str = "") -> None:
        self._events = ijson.sendable_list()
        self._parser = ijson.basic_parse_coro(self._events, multiple_values=True)
        self._parser.send(f" {opening}".encode())
        self._events.clear()

    def _feed(self, chunk: str) -> str | None:
        reason = None
        try:
            self._parser.send(chunk.encode())
        except (ijson.JSONError, ValueError, ArithmeticError):
            reason = f"The JSON is not valid at line {self._number}; {SYNTAX_HINT}"
        except SystemError:  # how ijson passes on Python's limit, with a half-made event
            self._events.pop()
            reason = TOO_MANY_DIGITS
        if self._events:
            self._spent_line = self._number
        self._held += len(chunk)
        try:
            for event, value in self._events:
                self._handle(event, value)
        except _TooDeepError:
            return TOO_DEEP
        self._events.clear()
        return reason or (TOO_LARGE if self._held > MAX_RECORD else None)

    def _handle(self, event: str, value: Any) -> None:
        if event == "map_key":
            self._key = value
        elif event in ("start_map", "start_array"):
            self._begin({} if event == "start_map" else [])
        elif event in ("end_map", "end_array"):
            self._open.pop()
            self._end()
        else:
            self._attach(finite(value) if isinstance(value, Decimal) else value)
            self._end()

    def _begin(self, container: Any) -> None:
        if len(self._open) == MAX_DEPTH:
            raise _TooDeepError
        self._attach(container)
        self._open.append(container)
        if isinstance(container, list) and not self._list_depth:
            self._list_depth = len(self._open)
            self._list_key, self._list_line = self._key, self._number
            self._items, self._item_count, self._item_indent = [], 0, None
            self._streaming = self._list_depth == 1

    def _attach(self, value: Any) -> None:
        if not self._open:
            self._root = Record(self._number, value)
        elif isinstance(parent := self._open[-1], dict):
            parent[self._key] = value
        else:
            parent.append(value)
            if len(self._open) == self._list_depth:
                self._begin_item(value)

    def _begin_item(self, value: Any) -> None:
        self._item_count += 1
        if self._number == self._list_line:
            self._items.append(Record(self._number, value, item=self._item_count))
            return
        self._items.append(Record(self._number, value))
        if self._item_indent is None and self._line.lstrip().startswith("{"):
            self._item_indent = _indent(self._line)

    def _end(self) -> None:
        depth = len(self._open)
        if depth == 0:
            self.close()
        elif depth < self._list_depth:
            self._list_depth, self._streaming = 0, False
        elif depth == self._list_depth and (self._streaming or self._holds_records()):
            self._ready += self._items
            self._items.clear()
            self._open[-1].clear()
            self._root, self._held, self._streaming = None, 0, True

    def _holds_records(self) -> bool:
        """A document that is itself a record keeps its lists, whatever they look like."""
        is_listed = self._is_listed(self._list_key, self._items[-1].value)
        return is_listed and not self._is_listed("", self._open[0])
