"""Join a file's pieces into conversations, each handed on as soon as its last row is read."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from affreview.importers.columns import layout_of
from affreview.importers.entries import BadEntryError, Entry, EntryReader, filled
from affreview.importers.pieces import Piece, Record
from affreview.importers.survey import Survey
from affreview.importers.times import DateOrder
from affreview.records import SPEAKERS, LoggedConversation, LoggedMessage, Notice, Role

# Conversations come out in the order they began, unless this many wait behind a long one.
_MOST_WAITING = 1000


@dataclass(slots=True)
class _Draft:
    first: Piece
    entries: list[Entry] = field(default_factory=list)
    has_user: bool = False
    is_complete: bool = False


class Assembler:
    def __init__(self, survey: Survey, date_order: DateOrder | None) -> None:
        self._last_rows = survey.last_rows
        order = survey.dates.settle(date_order)
        self._reader = EntryReader(survey.cast, order, survey.replies_are_lists, self._tell)
        self._record = Record(0, None)  # the one that a notice would be about
        self._notices: list[Notice] = []
        self._told: set[str] = set()
        if date_order and order != date_order:
            reason = f"The dates can only be in {order} order, so they were read that way."
            self._notices.append(Notice(None, reason, skipped=False))

    def conversations(
        self, pieces: Iterable[Piece | Notice]
    ) -> Iterator[LoggedConversation | Notice]:
        drafts: OrderedDict[Hashable, _Draft] = OrderedDict()
        for index, piece in enumerate(pieces):
            if isinstance(piece, Notice):
                yield piece
                continue
            key = piece.group or index
            draft = drafts.get(key) or drafts.setdefault(key, _Draft(piece))
            self._add(draft, piece)
            draft.is_complete = index >= self._last_rows.get(key, index)
            if draft.is_complete and len(drafts) > _MOST_WAITING:
                yield from self._finish(drafts.pop(key))
            while drafts and next(iter(drafts.values())).is_complete:
                yield from self._finish(drafts.popitem(last=False)[1])
            yield from self._take_notices()
        for draft in drafts.values():  # only where the file shrank while it was being read
            yield from self._finish(draft)

    def _add(self, draft: _Draft, piece: Piece) -> None:
        self._record = piece.record
        for number, fields in enumerate(piece.entries, 1):
            try:
                entry = self._reader.read(fields, after_user=draft.has_user)
            except BadEntryError as error:
                subject = "The row" if piece.is_row else f"Message {number} of the conversation"
                self._notices.append(piece.record.notice(f"{subject} {error}."))
                continue
            if entry:
                draft.entries.append(entry)
                draft.has_user = draft.has_user or entry.role is Role.USER

    def _finish(self, draft: _Draft) -> Iterator[LoggedConversation | Notice]:
        piece, entries = draft.first, draft.entries
        self._record = piece.record
        if piece.is_row and entries:
            entries = self._in_order(entries)
            metadata = _lift_constants(entries)
        else:
            metadata = filled(piece.fields)
        messages = [message for entry in entries for message in _messages(entry)]
        is_spoken = any(message.role in SPEAKERS for message in messages)
        if is_spoken and piece.fields and not any(message.time for message in messages):
            began = self._reader.time_of(dict(piece.fields), layout_of(tuple(piece.fields)))
            messages[0] = replace(messages[0], time=began)
        yield from self._take_notices()
        if is_spoken:
            yield LoggedConversation(piece.source_id, messages, metadata)
        elif messages or not piece.is_row:
            yield piece.record.notice("The conversation has nothing said by a user or the bot.")

    def _in_order(self, rows: list[Entry]) -> list[Entry]:
        """The source's order, unless it lists the newest first or numbers the rows otherwise."""
        times = [row.time for row in rows if row.time]
        back = sum(later < earlier for earlier, later in pairwise(times))
        # One step back may be only the bot's clock running behind the user's.
        may_be_skew = back == 1 and rows[0].role is Role.USER and rows[-1].role is not Role.USER
        places = {(row.order, row.role) for row in rows if row.order is not None}
        is_numbered = len(places) == len(rows)
        if back and not may_be_skew and len(times) == len(rows) and times == sorted(times)[::-1]:
            self._tell("The rows list the newest message first, so they were turned round.")
            rows = rows[::-1]
        elif back and not is_numbered:
            self._tell(
                "Times run backwards in some conversations, the first of them here. The rows "
                "keep the file's order; if that is wrong, sort the file by time."
            )
        return sorted(rows, key=lambda row: row.order or 0) if is_numbered else rows

    def _tell(self, reason: str) -> None:
        """Report something that was assumed, the first time only."""
        if reason not in self._told:
            self._told.add(reason)
            self._notices.append(self._record.notice(reason, skipped=False))

    def _take_notices(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        return notices


def _lift_constants(rows: list[Entry]) -> dict[str, Any]:
    """Take from the rows the metadata that is the same in all of them."""
    constant = {
        name: value
        for name, value in rows[0].metadata.items()
        if all(row.metadata.get(name) == value for row in rows)
    }
    for row in rows:
        for name in constant:
            del row.metadata[name]
    return constant


def _messages(entry: Entry) -> Iterator[LoggedMessage]:
    """An entry's id and metadata go to one message: the last that is speech, if any is."""
    main = 0
    for index, (role, _, _) in enumerate(entry.said):
        if role is not Role.TOOL:
            main = index
    for index, (role, text, time) in enumerate(entry.said):
        if index == main:
            yield LoggedMessage(role, text, time, entry.source_id, entry.metadata)
        else:
            yield LoggedMessage(role, text, time)
