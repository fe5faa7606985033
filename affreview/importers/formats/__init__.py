"""Find the pieces of conversation in a file's records.

A format whose records are whole conversations is a module with a `read` function, listed in
`_READERS`. Whatever none of them claims is tried as a wrapper around records, then as a row.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from affreview.importers.columns import name_list, plain
from affreview.importers.files.json_stream import IsListed
from affreview.importers.formats import chat, mapped, refused, rows
from affreview.importers.mapping import Mapping
from affreview.importers.pieces import Piece, Record
from affreview.records import Notice

_READERS: tuple[Callable[[Record], Piece | Notice | None], ...] = (refused.read, chat.read)

_WRAPPER_KEYS = name_list("""
    data items records rows results result value values logs log entries exchanges examples
    samples conversations chats sessions threads dialogues dialogs transcripts export
""")


def pieces(records: Iterable[Record | Notice], mapping: Mapping) -> Iterator[Piece | Notice]:
    sheet = None

    def sheet_of(item: Record | Notice) -> str | None:
        nonlocal sheet
        sheet = item.sheet if isinstance(item, Record) else sheet
        return sheet

    for _, of_sheet in groupby(records, sheet_of):
        if mapping.paths:
            yield from mapped.read(of_sheet, mapping)
        else:
            yield from rows.read(found for record in of_sheet for found in _claim(record))


def lister(mapping: Mapping) -> IsListed:
    """A mapping's paths start at the top of a document, so no wrapper is taken off for it."""
    return never_listed if mapping.paths else is_listed


def never_listed(key: str, item: Any) -> bool:
    return False


def is_listed(key: str, item: Any) -> bool:
    """Whether the list under `key`, of which `item` is one, is a wrapper's list of records."""
    if not isinstance(item, dict):
        return False
    if _read_whole(Record(0, item)):
        return True
    return plain(key) in _WRAPPER_KEYS and not chat.lists_messages(key) and rows.is_row(item)


def _read_whole(record: Record) -> Piece | Notice | None:
    for read in _READERS:
        if found := read(record):
            return found
    return None


def _claim(record: Record | Notice) -> Iterator[Piece | Record | Notice]:
    """Whole conversations as pieces; records that may be rows pass through."""
    if isinstance(record, Notice):
        yield record
    elif _is_flat(record.value):
        yield refused.read(record) or record
    elif found := _read_whole(record):
        yield found
    elif (inner := _unwrap(record.value)) is not None:
        for item, value in enumerate(inner, 1):
            yield from _claim(replace(record, value=value, item=item))
    else:
        yield record


def _is_flat(value: Any) -> bool:
    return isinstance(value, dict) and {list, dict}.isdisjoint(map(type, value.values()))


def _unwrap(value: Any) -> list[Any] | None:
    """The records in a list, in a wrapper around lists, or in an object keyed by their ids."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or rows.is_row(value):
        return None
    found = []
    for key, inner in value.items():
        if isinstance(inner, list):
            if chat.has_many_sessions(inner) or any(is_listed(key, item) for item in inner):
                found += inner
        elif isinstance(inner, dict) and plain(key) in _WRAPPER_KEYS:
            found += _unwrap(inner) or []
    return found or chat.keyed_by_id(value)
