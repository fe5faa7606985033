"""Find the pieces of conversation in a file's records.

A format is a module in `_FORMATS` with two functions. `fits` says from a record's field names, in
plain form, whether it is worth a look. `read` gives the record's pieces, calls and notices, or None
if it is not of that format after all; it must leave the record as it was. Whatever no format claims
is tried as a wrapper around records, then as a row.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

from affreview.importing.logs import calls, replies
from affreview.importing.logs.calls.call import Call
from affreview.importing.logs.columns import layout_of, name_list, plain
from affreview.importing.logs.content import flat_message
from affreview.importing.logs.files.json_files import IsListed
from affreview.importing.logs.formats import (
    ai_studio,
    amazon_connect,
    bot_framework,
    chat,
    chatgpt,
    claude,
    described,
    dialogflow,
    intercom,
    langfuse,
    langsmith,
    mapped,
    open_webui,
    otel,
    rasa,
    requests,
    rows,
    zendesk,
)
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.pieces import Piece, Record, peek
from affreview.records import Notice

Found = Piece | Call | Notice


class Format(Protocol):
    def fits(self, keys: Set[str]) -> bool: ...
    def read(self, record: Record) -> Sequence[Found] | None: ...


# The two general ones come last, since they would misread some of the others.
_FORMATS: tuple[Format, ...] = (
    *(chatgpt, claude, open_webui, ai_studio),
    *(langfuse, langsmith, otel),
    *(rasa, dialogflow, amazon_connect, bot_framework, intercom, zendesk),
    *(described, requests, chat),
)

_SAMPLE = 200  # records
_WRAPPER_KEYS = name_list("""
    data items records rows results result value values logs log entries exchanges examples
    samples conversations chats sessions threads dialogues dialogs transcripts export item
""")


def pieces(
    records: Iterator[Record | Notice], mapping: Mapping, scratch: Path | None
) -> Iterator[Piece | Notice]:
    for sheet in _sheets(records):
        if mapping.paths:
            yield from mapped.read(sheet, mapping)
        else:
            head, in_sheet = peek(sheet, _SAMPLE)
            values = [one.value for one in head if isinstance(one, Record)]
            shapes = requests.shapes_of_calls([one for one in values if isinstance(one, dict)])
            found = rows.read(_claimed(in_sheet, shapes))
            yield from calls.join(map(replies.unpacked_call, found), scratch)


def _sheets(records: Iterator[Record | Notice]) -> Iterable[Iterator[Record | Notice]]:
    head, records = peek(records, 1)
    if head and isinstance(head[0], Record) and head[0].sheet is None:
        return [records]
    sheet = None

    def sheet_of(item: Record | Notice) -> str | None:
        nonlocal sheet
        sheet = item.sheet if isinstance(item, Record) else sheet
        return sheet

    return (of_sheet for _, of_sheet in groupby(records, sheet_of))


def lister(mapping: Mapping) -> IsListed:
    """Return the function that recognises a wrapper's list of records.

    A mapping's paths start at the top of a document, so with a mapping nothing is unwrapped.
    """
    return never_listed if mapping.paths else _is_listed


def never_listed(key: str, item: Any) -> bool:
    return False


def _is_listed(key: str, item: Any) -> bool:
    """Return whether the list under `key`, which holds `item`, is a list of records."""
    if not isinstance(item, dict):
        return False
    if _read(Record(0, item), _formats_for(tuple(item))) is not None:
        return True
    return plain(key) in _WRAPPER_KEYS and not chat.lists_messages(key) and rows.is_row(item)


@lru_cache(maxsize=256)
def _formats_for(names: tuple[str, ...]) -> tuple[Format, ...]:
    keys = frozenset(map(plain, names))
    return tuple(one for one in _FORMATS if one.fits(keys))


def _read(record: Record, formats: tuple[Format, ...]) -> Sequence[Found] | None:
    for one in formats:
        if (found := one.read(record)) is not None:
            return found
    return None


def _claimed(
    records: Iterable[Record | Notice], call_shapes: Set[tuple[str, ...]]
) -> Iterator[Found | Record]:
    """Read each record with the format that claims it. Records that may be rows pass through."""
    of_rows = None  # names that only a row can have
    for record in records:
        if isinstance(record, Notice):
            yield record
            continue
        value = record.value
        names = tuple(value) if isinstance(value, dict) else ()
        if names == of_rows:
            yield record
            continue
        formats = (chat,) if isinstance(value, list) else _formats_for(names)
        if call_shapes and names in call_shapes:
            formats = tuple(one for one in formats if one not in (requests, chat))
            yield from _read(record, formats) or [requests.as_call(record)]
        elif formats and (found := _read(record, formats)) is not None:
            yield from found
        elif (layout := layout_of(names)).has_text and layout.session:
            of_rows = of_rows if formats else names
            yield record
        elif (inner := _unwrap(value)) is not None:
            section = record.line if chat.lists_one_conversation(inner) else None
            items = (
                Record(record.line, one, record.sheet, at, section)
                for at, one in enumerate(inner, 1)
            )
            yield from _claimed(items, call_shapes)
        else:
            record.value = flat_message(value) if names else value
            yield record


def _unwrap(value: Any) -> list[Any] | None:
    """Return the records in a list, in a wrapper around lists, or in an object keyed by id."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or {list, dict}.isdisjoint(map(type, value.values())):
        return None
    if rows.is_row(value):
        return None
    found = []
    for key, inner in value.items():
        if isinstance(inner, list):
            if chat.has_many_sessions(inner) or any(_is_listed(key, item) for item in inner):
                found += inner
        elif isinstance(inner, dict) and plain(key) in _WRAPPER_KEYS:
            found += [inner] if _is_listed("", inner) else _unwrap(inner) or []
    return found or chat.keyed_by_id(value)
