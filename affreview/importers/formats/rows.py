"""Rows, of a table or of flat JSON, that each hold one message or one exchange."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from affreview.importers.columns import layout_of
from affreview.importers.formats.chat import lists_messages
from affreview.importers.pieces import Fields, Piece, Record, as_id, is_blank, quoted_names
from affreview.importers.speakers import side_of, speaker_of
from affreview.records import Notice, Role

_SAMPLE = 200  # records that a table's habits are judged on
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


def read(found: Iterator[Piece | Record | Notice]) -> Iterator[Piece | Notice]:
    """Give each row to its conversation. Pieces and notices pass through."""
    for item in found:
        if isinstance(item, Record):
            yield from _from_first_row(chain([item], found))
        else:
            yield item


def is_row(value: Fields) -> bool:
    """Surer than the field names alone, which a search result or a status report can share."""
    layout = layout_of(tuple(value))
    return layout.is_exchange or (layout.has_text and bool(side_of(speaker_of(value, layout)[1])))


def _from_first_row(found: Iterator[Piece | Record | Notice]) -> Iterator[Piece | Notice]:
    head = list(islice(found, _SAMPLE))
    values = [item.value for item in head if isinstance(item, Record)]
    table = _Table([v for v in values if isinstance(v, dict) and layout_of(tuple(v)).has_text])
    for item in chain(head, found):
        if isinstance(item, Record):
            yield from table.read(item)
        else:
            yield item


class _Table:
    def __init__(self, sample: Sequence[Fields]) -> None:
        self._has_sessions = any(layout_of(tuple(row)).session for row in sample)
        self._stand_in = None if self._has_sessions else _stand_in_session(sample)
        ids = [as_id(row.get(self._session_key(row) or "")) for row in sample]
        given = [found for found in ids if found]
        # As merged cells leave it: each id appears once, and blanks follow it.
        self._fills_down = bool(given) and len(set(given)) == len(given) <= len(ids) * 2 / 3
        self._blank_row = dict.fromkeys(sample[0]) if sample else {}
        self._last_id: str | None = None
        self._told: set[str] = set()

    def read(self, record: Record) -> Iterator[Piece | Notice]:
        if not isinstance(record.value, dict):
            yield record.notice("The record is not a JSON object.")
            return
        row = record.value
        if not layout_of(tuple(row)).has_text:
            # JSON writers leave out empty fields, such as the reply that never came.
            if row.keys().isdisjoint(self._blank_row) or not row.keys() <= self._blank_row.keys():
                yield record.notice(_not_a_row(row))
                return
            row = self._blank_row | row
        is_exchange = layout_of(tuple(row)).is_exchange
        key = self._session_key(row)
        source_id = as_id(row[key]) if key else None
        if key and source_id:
            self._last_id = source_id
            if _ROUNDED.fullmatch(source_id):
                yield from self._tell(
                    record,
                    "A spreadsheet has rounded the conversation ids, so different conversations "
                    "may have been joined. Export the ids as text.",
                )
            if key == self._stand_in:
                yield from self._tell(record, f"Rows are joined into conversations by “{key}”.")
        elif key and not is_blank(row[key]):
            yield record.notice(f"The row's “{key}” is neither text nor a number.")
            return
        elif self._fills_down and self._last_id:
            source_id = self._last_id
            yield from self._tell(record, "Rows without a conversation id continue the one above.")
        elif is_exchange:
            if self._has_sessions:
                yield from self._tell(record, "Each row without a conversation id stands alone.")
        elif self._has_sessions or self._stand_in:
            yield record.notice("The row has no conversation id.")
            return
        else:
            yield from self._tell(
                record, "No column names the conversation, so all rows are read as one."
            )
        stands_alone = is_exchange and source_id is None
        entry = {name: value for name, value in row.items() if name != key}
        group = None if stands_alone else (record.sheet, source_id)
        yield Piece(record, source_id, [entry], group=group, is_row=True)

    def _session_key(self, row: Fields) -> str | None:
        layout = layout_of(tuple(row))
        if self._has_sessions or layout.session:
            return layout.session
        if layout.is_exchange:
            return layout.own_id
        return self._stand_in if self._stand_in in row else None

    def _tell(self, record: Record, reason: str) -> Iterator[Notice]:
        if reason not in self._told:
            self._told.add(reason)
            yield record.notice(reason, skipped=False)


def _stand_in_session(sample: Sequence[Fields]) -> str | None:
    """A plain `id` or a user's id names the conversation if replies repeat it."""
    messages = [row for row in sample if not layout_of(tuple(row)).is_exchange]
    if not messages:
        return None
    layout = layout_of(tuple(messages[0]))
    pairs = [(a, b) for a, b in pairwise(messages) if _is_user(a) and not _is_user(b)]
    for key in layout.own_id, layout.person_id:
        if key and any(as_id(a.get(key)) and a.get(key) == b.get(key) for a, b in pairs):
            return key
    return None


def _is_user(row: Fields) -> bool:
    return side_of(speaker_of(row, layout_of(tuple(row)))[1]) is Role.USER


def _not_a_row(value: Fields) -> str:
    for key, inner in value.items():
        if lists_messages(key) and is_blank(inner):
            return "The conversation has no messages."
        if lists_messages(key) and not isinstance(inner, dict):
            return f"“{key}” is not a list of messages that each have a speaker and a text."
    return (
        "The record is in no known format. It needs a “messages” list, a speaker with a text, or "
        f"a question with an answer. Its fields: {quoted_names(list(value))}."
    )
