"""Join a file's pieces into conversations, each handed on as soon as its last row is read."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, pairwise
from typing import Any

from affreview.importers.columns import layout_of, with_usual_names
from affreview.importers.entries import (
    NO_TEXT,
    NOTE,
    BadEntryError,
    EntryReader,
    UnknownSpeakerError,
)
from affreview.importers.mapping import Mapping
from affreview.importers.pieces import NEW_SESSION, Piece, Record, Said, as_number, filled
from affreview.importers.survey import Survey
from affreview.records import SPEAKERS, LoggedConversation, LoggedMessage, Notice, Role

# Conversations come out in the order they began, unless this many wait behind a long one.
_MOST_WAITING = 1000

_Row = list[LoggedMessage]


@dataclass(slots=True)
class _Draft:
    record: Record
    source_id: str | None
    fields: dict[str, Any]
    rows: list[_Row]
    orders: list[Any] | None  # what numbers each row; None where the source's order is sure
    breaks: list[int] = field(default_factory=list)  # the rows that start a new session
    has_user: bool = False
    is_complete: bool = False


class Assembler:
    """Where records are whole conversations that leave nothing open, `survey` is never called."""

    def __init__(self, mapping: Mapping, survey: Callable[[], Survey]) -> None:
        self._given_order = mapping.date_order
        self._read_survey = survey
        self._survey = cache(self._take_survey)
        self._reader = EntryReader(mapping, self._survey, self._tell)
        self._record = Record(0, None)  # the one that a notice would be about
        self._notices: list[Notice] = []
        self._told: set[str] = set()

    def conversations(
        self, pieces: Iterable[Piece | Notice]
    ) -> Iterator[LoggedConversation | Notice]:
        drafts: OrderedDict[Hashable, _Draft] = OrderedDict()
        index = -1
        for piece in pieces:
            if isinstance(piece, Notice):
                yield piece
                continue
            index += 1
            key = piece.group or index
            draft = drafts.get(key)
            if draft is None:
                orders: list[Any] | None = None if piece.rows is None else []
                draft = drafts[key] = _Draft(piece.record.place(), piece.source_id, {}, [], orders)
            self._add(draft, piece)
            if not piece.group or self._survey().ends_group(index):
                draft.is_complete = True
                if len(drafts) > _MOST_WAITING:
                    yield from self._finish(drafts.pop(key))
                while drafts and next(iter(drafts.values())).is_complete:
                    yield from self._finish(drafts.popitem(last=False)[1])
            if self._notices:
                yield from self._take_notices()
        for draft in drafts.values():  # only where the file changed while it was being read
            yield from self._finish(draft)

    def _take_survey(self) -> Survey:
        survey = self._read_survey()
        if self._given_order and (order := survey.date_order) != self._given_order:
            reason = f"The dates can only be in {order} order, so they were read that way."
            self._notices.append(Notice(None, reason, skipped=False))
        return survey

    def _add(self, draft: _Draft, piece: Piece) -> None:
        if piece.fields:
            draft.fields |= filled(piece.fields)
        self._record = piece.record
        read, records, orders = self._reader.read, piece.rows, draft.orders
        for at, entry in enumerate(piece.entries):
            if records:
                self._record = records[at]
            try:
                row = read(entry, draft.has_user)
            except BadEntryError as error:
                if entry is NEW_SESSION:
                    draft.breaks.append(len(draft.rows))
                    continue
                self._skip("The row" if records else f"Message {at + 1} of the conversation", error)
                continue
            if row:
                draft.rows.append(row)
                if orders is not None:
                    orders.append(entry.order if isinstance(entry, Said) else _order(row))
                if not draft.has_user:
                    draft.has_user = any(message.role is Role.USER for message in row)

    def _skip(self, subject: str, error: BadEntryError) -> None:
        notice: Callable[[str], Notice] = self._record.notice
        if isinstance(error, UnknownSpeakerError):
            notice = self._record.unrecognised
        elif str(error) in (NO_TEXT, NOTE):
            notice = self._record.textless
        self._notices.append(notice(f"{subject} {error}."))

    def _finish(self, draft: _Draft) -> Iterator[LoggedConversation | Notice]:
        if draft.breaks and draft.rows:
            edges = sorted({0, *draft.breaks, len(draft.rows)})
            for number, (start, end) in enumerate(pairwise(edges), 1):
                name = f"{draft.source_id} ({number})" if number > 1 else draft.source_id
                part = replace(
                    draft, source_id=draft.source_id and name, rows=draft.rows[start:end], breaks=[]
                )
                yield from self._finish(part)
            return
        self._record, rows = draft.record, draft.rows
        metadata = with_usual_names(draft.fields)
        if draft.orders:
            rows = self._in_order(rows, draft.orders)
            metadata |= _lift_constants(rows)
        messages = list(chain.from_iterable(rows))
        is_spoken = any(message.role in SPEAKERS for message in messages)
        if is_spoken and draft.fields and not any(message.time for message in messages):
            began = self._reader.time_of(dict(draft.fields), layout_of(tuple(draft.fields)))
            messages[0] = replace(messages[0], time=began)
        if self._notices:
            yield from self._take_notices()
        if is_spoken:
            yield LoggedConversation(draft.source_id, messages, metadata)
        elif messages or draft.fields or draft.orders is None:
            yield draft.record.textless("The conversation has nothing said by a user or the bot.")

    def _in_order(self, rows: list[_Row], orders: list[Any]) -> list[_Row]:
        """The source's order, unless it lists the newest first or numbers the rows otherwise."""
        times = [time for row in rows if (time := row[0].time)]
        is_numbered = orders[0] is not None
        if is_numbered:
            orders = [one if isinstance(one, tuple) else as_number(one) for one in orders]
            places = {(order, row[0].role) for order, row in zip(orders, rows, strict=True)}
            is_numbered = None not in orders and len(places) == len(rows)
        if times != sorted(times):
            back = sum(later < earlier for earlier, later in pairwise(times))
            # One step back may be only the bot's clock running behind the user's.
            is_skew = back == 1 and rows[0][0].role is Role.USER is not rows[-1][0].role
            if not is_skew and len(times) == len(rows) and times == sorted(times)[::-1]:
                self._tell("The rows list the newest message first, so they were turned round.")
                rows, orders = rows[::-1], orders[::-1]
            elif not is_numbered:
                self._tell(
                    "Times run backwards in some conversations, the first of them here. The rows "
                    "keep the file's order; if that is wrong, sort the file by time."
                )
        if not is_numbered:
            return rows
        return [row for _, row in sorted(zip(orders, rows, strict=True), key=lambda pair: pair[0])]

    def _tell(self, reason: str) -> None:
        """Report something that was assumed, the first time only."""
        if reason not in self._told:
            self._told.add(reason)
            self._notices.append(self._record.notice(reason, skipped=False))

    def _take_notices(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        return notices


def _metadata(row: _Row) -> Any:
    """One message of a row has it all."""
    for message in row:
        if message.metadata:
            return message.metadata
    return {}


def _order(row: _Row) -> Any:
    metadata = _metadata(row)
    key = layout_of(tuple(metadata)).order if metadata else None
    return metadata[key] if key else None


def _lift_constants(rows: list[_Row]) -> dict[str, Any]:
    """Take from the rows the metadata that is the same in all of them."""
    if not _metadata(rows[0]):
        return {}
    each = list(map(_metadata, rows))
    constant = dict(each[0])
    for metadata in each:
        if metadata != constant:
            constant = {key: value for key, value in constant.items() if metadata.get(key) == value}
    for metadata in each:
        for name in constant:
            del metadata[name]
    return constant
