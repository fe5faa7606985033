"""Rows, of a table or of flat JSON, that each hold a message, an exchange or labelled text."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

from affreview.importing.logs.columns import layout_of, name_list, plain
from affreview.importing.logs.content import are_names, are_sentences
from affreview.importing.logs.formats.chat import lists_messages
from affreview.importing.logs.formats.sessions import Sessions, fills_down
from affreview.importing.logs.labels import LabelledCells, holds_labels
from affreview.importing.logs.lookup import why_undecodable
from affreview.importing.logs.pieces import (
    Fields,
    Piece,
    Record,
    as_id,
    is_blank,
    peek,
    quoted_names,
)
from affreview.importing.logs.speakers import side_of, speaker_of
from affreview.records import Notice, Role

_SAMPLE = 200  # records that a table's habits are judged on
_PATIENCE = 5000  # records in no known format, before a file that has nothing else is given up
_NOBODY = name_list("anonymous anon guest unknown default none null na user 0")
_LONGEST_RUN = 1000  # rows in one piece


def read(found: Iterator[Any]) -> Iterator[Any]:
    """Give each row to its conversation. Whatever is not a Record passes through."""
    is_first = True
    for item in found:
        if isinstance(item, Record):
            yield from _from_first_row(chain([item], found), is_first)
            return
        is_first = is_first and isinstance(item, Notice)
        yield item


def is_row(value: Fields) -> bool:
    """Return whether a record is a row, by its speaker too: other records can share its names."""
    layout = layout_of(tuple(value))
    return layout.is_exchange or (layout.has_text and bool(side_of(speaker_of(value, layout)[1])))


def _from_first_row(found: Iterator[Any], is_first: bool) -> Iterator[Any]:
    head, items = peek(found, _SAMPLE)
    sample = [one.value for one in head if isinstance(one, Record) and isinstance(one.value, dict)]
    if not any(map(is_row, sample)) and (column := _labelled_column(sample)):
        yield from _labelled(items, sample, column)
        return
    sample = [row for row in sample if layout_of(tuple(row)).has_text]
    if is_first and not sample:
        head, items = peek(items, _PATIENCE)
        if not any(map(_is_readable, head)) and (head[0].sheet or len(head) > _SAMPLE):
            reason = _not_a_row(head[0].value)
            yield head[0].unrecognised(f"{reason} The records after it are no better known.")
            return
    if names := _columns_of_names(sample):
        sample = [_renamed(row, names) for row in sample]
        items = (_with_renamed(item, names) for item in items)
    yield from _Table(sample).read(items)


def _columns_of_names(sample: Sequence[Fields]) -> set[str]:
    """Find columns such as `bot` that are named like speech but hold only a name."""
    found: set[str] = set()
    for side in range(2) if sample else ():
        before = _speech_column(_renamed(sample[0], found), side)
        after = _speech_column(_renamed(sample[0], found | {before or ""}), side)
        if before and after:
            first, second = ([row.get(name) for row in sample] for name in (before, after))
            if are_names(first) and are_sentences(second):
                found.add(before)
    return found


def _speech_column(row: Fields, side: int) -> str | None:
    layout = layout_of(tuple(row))
    if layout.is_exchange:
        return (layout.questions[0], layout.reply)[side]
    return layout.text if layout.has_text and not side else None


def _renamed(row: Fields, names: set[str]) -> dict[str, Any]:
    return {f"{name} label" if name in names else name: value for name, value in row.items()}


def _with_renamed(item: Any, names: set[str]) -> Any:
    if isinstance(item, Record) and isinstance(item.value, dict):
        item.value = _renamed(item.value, names)
    return item


def _is_readable(item: Any) -> bool:
    if isinstance(item, Record):
        return isinstance(item.value, dict) and layout_of(tuple(item.value)).has_text
    return not isinstance(item, Notice)


class _Table:
    def __init__(self, sample: Sequence[Fields]) -> None:
        self._has_sessions = any(layout_of(tuple(row)).session for row in sample)
        self._stand_in = None if self._has_sessions else _stand_in_session(sample)
        ids = [row.get(self._session_key(row) or "") for row in sample]
        has_ids = self._has_sessions or self._stand_in or fills_down(ids)
        self._sessions = Sessions(ids if has_ids else None)
        self._blank_row = dict.fromkeys(sample[0]) if sample else {}

    def read(self, items: Iterator[Any]) -> Iterator[Any]:
        """Read rows, joining consecutive ones of a conversation into one piece."""
        sessions = self._sessions
        piece, rows = None, list[Record]()
        for record in items:
            if not isinstance(record, Record):
                yield record
                continue
            row = record.value
            layout = layout_of(tuple(row) if isinstance(row, dict) else ())
            if not layout.has_text:
                # JSON writers leave out empty fields, such as the reply that never came.
                if not (isinstance(row, dict) and row and row.keys() <= self._blank_row.keys()):
                    yield record.unrecognised(_not_a_row(row))
                    continue
                row = self._blank_row | row
                layout = layout_of(tuple(row))
            key = layout.session or self._session_key(row)
            written_id = row.pop(key) if key else None
            if not (piece and written_id and written_id == piece.source_id and not record.section):
                if key and key == self._stand_in:
                    sessions.tell(record, f"Rows are joined into conversations by “{key}”.")
                place = sessions.place(record, written_id, stands_alone=layout.is_exchange)
                if sessions.notices:
                    yield from sessions.take_notices()
                if place is None:
                    continue
                source_id, group = place
                if not (piece and group and piece.group == group):
                    if piece:
                        yield piece
                    rows = []
                    fields = {key: source_id} if key and key in layout.person_ids else {}
                    piece = Piece(record, source_id, [], fields, group, rows)
            piece.entries.append(row)
            rows.append(record)
            if len(rows) == _LONGEST_RUN:
                yield piece
                piece = None
        if piece:
            yield piece

    def _session_key(self, row: Fields) -> str | None:
        layout = layout_of(tuple(row))
        if self._has_sessions or layout.session:
            return layout.session
        if self._stand_in in row:
            return self._stand_in
        return layout.own_id if layout.is_exchange else None


def _stand_in_session(sample: Sequence[Fields]) -> str | None:
    """Find an `id` or user id that names the conversation: replies repeat it or leave it blank."""
    messages = [row for row in sample if not layout_of(tuple(row)).is_exchange]
    if not messages:
        return _person_column(sample) if sample else None
    layout = layout_of(tuple(messages[0]))
    pairs = [(a, b) for a, b in pairwise(messages) if _is_user(a) and not _is_user(b)]
    for key in filter(None, (layout.own_id, *layout.person_ids)):
        if any(as_id(a.get(key)) and a.get(key) == b.get(key) for a, b in pairs):
            return key
        ids = [row.get(key) for row in messages]
        if as_id(ids[0]) and fills_down(ids):
            return key
    return None


def _person_column(exchanges: Sequence[Fields]) -> str | None:
    """Find the user id that groups exchanges into conversations, unless an `id` does that."""
    layout = layout_of(tuple(exchanges[0]))
    own_ids = [row.get(layout.own_id or "") for row in exchanges]
    if _repeats(own_ids) or fills_down(own_ids):
        return None
    for key in layout.person_ids:
        people = [as_id(row.get(key)) for row in exchanges]
        is_shared = any(plain(person) in _NOBODY for person in people if person)
        if any(people) and not is_shared and (not layout.own_id or _repeats(people)):
            return key
    return None


def _repeats(values: Sequence[Any]) -> bool:
    ids = [found for found in map(as_id, values) if found]
    return len(set(ids)) < len(ids)


def _is_user(row: Fields) -> bool:
    return side_of(speaker_of(row, layout_of(tuple(row)))[1]) is Role.USER


def _labelled_column(sample: Sequence[Fields]) -> str | None:
    """Return the column that holds the most text with speaker labels, if there is one."""
    names = dict.fromkeys(name for row in sample for name in row)
    cells = {name: [row.get(name) for row in sample] for name in names}
    found = [name for name in names if holds_labels(cells[name])]
    return max(found, key=lambda name: len(str(cells[name])), default=None)


def _labelled(items: Iterator[Any], sample: Sequence[Fields], column: str) -> Iterator[Any]:
    cells = LabelledCells.of([str(row.get(column) or "") for row in sample])

    def as_message(row: Fields) -> dict[str, Any]:
        (said,) = cells.said(str(row.get(column) or ""))
        message = {"role": said.speaker, "content": said.content}
        time = {"timestamp": said.time} if said.time else {}
        return {name: value for name, value in row.items() if name != column} | time | message

    if cells.are_transcripts:
        for item in items:
            yield _transcript(item, column, cells) if isinstance(item, Record) else item
        return
    table = _Table([as_message(row) for row in sample])
    yield from table.read(
        Record(item.line, as_message(item.value), item.sheet, item.item)
        if isinstance(item, Record) and isinstance(item.value, dict)
        else item
        for item in items
    )


def _transcript(record: Record, column: str, cells: LabelledCells) -> Piece | Notice:
    if not isinstance(record.value, dict) or not isinstance(record.value.get(column), str):
        return record.unrecognised(_not_a_row(record.value))
    fields = dict(record.value)
    said = cells.said(fields.pop(column))
    layout = layout_of(tuple(fields))
    key = layout.session or layout.own_id
    return Piece(record, as_id(fields.pop(key)) if key else None, said, fields)


def _not_a_row(value: Any) -> str:
    if not isinstance(value, dict):
        return "The record is not a JSON object."
    for key, inner in value.items():
        if reason := why_undecodable(key, inner):
            return reason
        if lists_messages(key) and is_blank(inner):
            return "The conversation has no messages."
        if lists_messages(key) and not isinstance(inner, dict):
            return f"“{key}” is not a list of messages that each have a speaker and a text."
    return (
        "The record is in no known format. It needs a “messages” list, a speaker with a text, or "
        f"a question with an answer. Its fields: {quoted_names(list(value))}."
    )
