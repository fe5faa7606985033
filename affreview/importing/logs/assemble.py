"""Join a file's pieces into conversations, each handed on as soon as its last row is read."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise
from typing import Any

from affreview.importing.logs.assemble_ordering import Row, in_order, looks_orderly, orders_of
from affreview.importing.logs.columns import layout_of, with_usual_names
from affreview.importing.logs.entries import BadEntryError, EntryReader
from affreview.importing.logs.entries_survey import Survey
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.pieces import NEW_SESSION, Piece, Record, filled
from affreview.importing.logs.ratings import is_about_a_reply
from affreview.importing.logs.replies import need_unpacking, unpacked_messages
from affreview.importing.logs.trees import latest_branch, names_parents
from affreview.records import SPEAKERS, LoggedConversation, LoggedMessage, Notice, Role

# Conversations come out in the order they began, unless this many wait behind a long one.
_MOST_WAITING = 1000


class Assembler:
    """Builds conversations from pieces. It calls `survey` only if a record leaves
    something open.
    """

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
        for piece in self._joined(pieces):
            if isinstance(piece, Notice):
                yield piece
                continue
            for session in _sessions(piece) if NEW_SESSION in piece.entries else (piece,):
                conversation = self._conversation(session)
                yield from self._notices
                self._notices.clear()
                if conversation:
                    yield conversation

    def _joined(self, pieces: Iterable[Piece | Notice]) -> Iterator[Piece | Notice]:
        """Join the pieces of each conversation, and yield one piece for each."""
        waiting: OrderedDict[Hashable, Piece] = OrderedDict()
        complete: set[Hashable] = set()
        index = -1
        for piece in pieces:
            if isinstance(piece, Notice):
                yield piece
                continue
            index += 1
            if not piece.group and not waiting:
                yield piece
                continue
            key = piece.group or index
            if (first := waiting.setdefault(key, piece)) is not piece:
                first.extend(piece)
            if piece.group and not self._survey().ends_group(index):
                continue
            if len(waiting) > _MOST_WAITING:
                yield waiting.pop(key)
            else:
                complete.add(key)
            while waiting and (key := next(iter(waiting))) in complete:
                complete.remove(key)
                yield waiting.pop(key)
        yield from waiting.values()  # only where the file changed while it was being read

    def _take_survey(self) -> Survey:
        survey = self._read_survey()
        if self._given_order and (order := survey.date_order) != self._given_order:
            reason = f"The dates can only be in {order} order, so they were read that way."
            self._notices.append(Notice(None, reason, skipped=False))
        return survey

    def _conversation(self, piece: Piece) -> LoggedConversation | None:
        metadata = with_usual_names(filled(piece.fields))
        messages = self._reader.read_simple(piece.entries, 0, after_user=False)
        is_whole = len(messages) == len(piece.entries)
        if piece.rows or not is_whole or (piece.is_listed and _needs_arranging(messages)):
            rows, entries = self._rows(piece, messages)
            self._record = piece.record
            if rows and (piece.rows or piece.is_listed):
                rows = self._arranged(rows, entries, are_rows=bool(piece.rows))
            if rows and piece.rows:
                metadata |= _lift_constants(rows)
            messages = list(chain.from_iterable(rows))
        if need_unpacking(messages):
            self._record = piece.record
            messages = unpacked_messages(messages, self._tell)
        if not any(message.role in SPEAKERS for message in messages):
            if messages or piece.fields or piece.rows is None:
                reason = "The conversation has nothing said by a user or the bot."
                self._notices.append(piece.record.textless(reason))
            return None
        if metadata and not messages[-1].time and not any(message.time for message in messages):
            self._record = piece.record
            began = self._reader.time_of(dict(piece.fields), layout_of(tuple(piece.fields)))
            messages[0] = replace(messages[0], time=began)
        return LoggedConversation(piece.source_id, messages, metadata)

    def _arranged(self, rows: list[Row], entries: list[Any], *, are_rows: bool) -> list[Row]:
        def file_runs_backwards() -> bool:
            return are_rows and self._survey().runs_backwards()

        rows = in_order(rows, orders_of(entries), self._tell, file_runs_backwards)
        if not names_parents([row[-1] for row in rows[-3:]]):
            return rows
        branch = latest_branch(rows)
        if len(branch) < len(rows):
            self._tell(
                "Some conversations branch, the first of them here. The latest branch is imported, "
                "with the opening of each other one as an alternative."
            )
        return branch

    def _rows(self, piece: Piece, simple: list[LoggedMessage]) -> tuple[list[Row], list[Any]]:
        """Return each row's messages and its first entry. `simple` has the ones already read."""
        rows: list[Row] = []
        entries: list[Any] = []
        at, has_user, last = 0, False, None
        while at < len(piece.entries):
            new = [[message] for message in simple] or self._row(piece, at, has_user)
            record = piece.rows[at] if piece.rows else None
            if new and record and record is last:  # a row that a format made several entries of
                rows[-1] += new[0]
            elif new:
                rows += new
                entries += piece.entries[at : at + len(new)]
                last = record
            at += len(new) or 1
            has_user = has_user or any(one.role is Role.USER for row in new for one in row)
            simple = self._reader.read_simple(piece.entries, at, after_user=has_user)
        return rows, entries

    def _row(self, piece: Piece, at: int, after_user: bool) -> list[Row]:
        record = self._record = piece.rows[at] if piece.rows else piece.record
        try:
            row = self._reader.read(piece.entries[at], after_user)
        except BadEntryError as error:
            subject = "The row" if piece.rows else f"Message {at + 1} of the conversation"
            self._notices.append(record.notice(f"{subject} {error}.", error.kind))
            return []
        return [row] if row else []

    def _tell(self, reason: str) -> None:
        """Report something that was assumed, the first time only."""
        if reason not in self._told:
            self._told.add(reason)
            self._notices.append(self._record.notice(reason, skipped=False))


def _needs_arranging(messages: list[LoggedMessage]) -> bool:
    return not looks_orderly(messages) or names_parents(messages)


def _sessions(piece: Piece) -> Iterator[Piece]:
    """Split a piece at its session breaks. Sessions after the first get a numbered id."""
    breaks = [at for at, entry in enumerate(piece.entries) if entry is NEW_SESSION]
    stretches = pairwise([-1, *breaks, len(piece.entries)])
    sessions = [piece.entries[start + 1 : end] for start, end in stretches if start + 1 < end]
    for number, entries in enumerate(sessions or [[]], 1):
        is_later = number > 1 and piece.source_id
        name = f"{piece.source_id} ({number})" if is_later else piece.source_id
        yield replace(piece, source_id=name, entries=entries)


def _metadata(row: Row) -> Any:
    """Return the metadata of the row's last message that has any."""
    for message in reversed(row):
        if message.metadata:
            return message.metadata
    return {}


def _lift_constants(rows: list[Row]) -> dict[str, Any]:
    """Remove and return the metadata that is the same in all rows."""
    if not _metadata(rows[0]):
        return {}
    each = list(map(_metadata, rows))
    constant = dict(each[0])
    for metadata in each:
        if metadata != constant:
            constant = {key: value for key, value in constant.items() if metadata.get(key) == value}
    moved = [name for name in constant if len(rows) > 1 or not is_about_a_reply(name)]
    for metadata in each:
        for name in moved:
            del metadata[name]
    return constant
