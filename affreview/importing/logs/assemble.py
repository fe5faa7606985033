"""Joins a file's pieces into conversations, and puts their messages in order."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise
from typing import Any

from msgspec import structs

from affreview.importing.logs.columns import layout_of, with_usual_names
from affreview.importing.logs.entries import BadEntryError, EntryReader, Survey
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.pieces import NEW_SESSION, Piece, Record, as_number, filled
from affreview.importing.logs.ratings import is_about_a_reply
from affreview.importing.logs.replies import need_unpacking, unpacked_messages
from affreview.importing.logs.trees import latest_branch, names_parents
from affreview.records import SPEAKERS, LoggedConversation, LoggedMessage, Notice, Role

Row = list[LoggedMessage]
"""The messages that came of one row or list item. They stay together."""

_TURNED = "The messages are listed newest first, so they were turned round."
_SORTED = "Some messages were out of order, the first of them here, and were sorted by {}."
_BACKWARDS = (
    "Times run backwards in some conversations, the first of them here. The messages keep the "
    "file's order, in which the speakers take turns better."
)
_UNSURE_IDS = (
    "Ids are out of order in some conversations, the first of them here. They may be random, so "
    "the messages keep the file's order; if that is wrong, sort the file by id."
)
_REPEATED = "Messages that stand twice in the file, the first of them here, are imported once."


def looks_orderly(messages: list[LoggedMessage]) -> bool:
    """Return whether messages are already in order, which lets most lists skip the sorting."""
    times = [message.time for message in messages if message.time]
    if times != sorted(times):
        return False
    if not messages or not (last_id := messages[-1].source_id):
        return True
    is_distinct = len({message.source_id for message in messages}) == len(messages)
    return is_distinct and (bool(times) or not last_id.isdecimal())


def orders_of(entries: list[Any]) -> list[Any]:
    """Return each entry's sequence number. They are used only if every entry has one."""
    if entries and _order(entries[0]) is None:
        return [None] * len(entries)
    return list(map(_order, entries))


def _order(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry.order
    key = layout_of(tuple(entry)).order
    return entry[key] if key else None


def in_order(
    rows: list[Row],
    orders: list[Any],
    tell: Callable[[str], None],
    file_runs_backwards: Callable[[], bool],
) -> list[Row]:
    """Drop duplicate rows, and sort by number, else time, else id, else the file's order."""
    if len(rows) < 2:
        return rows
    if len({row[0].text for row in rows}) < len(rows):
        kept = _first_copies(rows, orders)
        if len(kept) < len(rows):
            tell(_REPEATED)
            rows, orders = [rows[at] for at in kept], [orders[at] for at in kept]
    if orders[0] is not None and (numbered := _by_number(rows, orders)):
        return numbered
    times = [time for row in rows if (time := row[0].time)]
    if times != sorted(times):
        return _by_time(rows, tell)
    if times and times[0] != times[-1]:
        return rows
    if (by_id := _by_id(rows, tell)) and by_id != rows:
        tell(_SORTED.format("their ids"))
        return by_id
    if times and _turn_taking(rows[::-1]) > _turn_taking(rows) and file_runs_backwards():
        tell(_TURNED)
        return rows[::-1]
    return rows


def _first_copies(rows: list[Row], orders: list[Any]) -> list[int]:
    """Return the indexes of the rows that are not duplicates.

    People do say "yes" twice, so a duplicate must also have the same id, number or second.
    """
    times = {row[0].time for row in rows}
    is_timed = len(times) > 1 and any(time and time.second + time.microsecond for time in times)
    ids = [
        (_id_of(row) or str(order or ""), row[0].role)
        for row, order in zip(rows, orders, strict=True)
    ]
    texts = [tuple(message.text for message in row) for row in rows]
    # An id that stands for several texts of one speaker is not a message's own.
    are_own = len(set(ids)) == len(set(zip(ids, texts, strict=True))) > 1
    first: dict[object, int] = {}
    for at, row in enumerate(rows):
        is_marked = (are_own and ids[at][0]) or (is_timed and row[0].time)
        first.setdefault(
            (ids[at], str(orders[at]), row[0].time, texts[at]) if is_marked else at, at
        )
    return list(first.values())


def _by_number(rows: list[Row], orders: list[Any]) -> list[Row] | None:
    orders = [one if isinstance(one, tuple) else as_number(one) for one in orders]
    places = {(order, row[0].role) for order, row in zip(orders, rows, strict=True)}
    if None in orders or len(places) < len(rows):
        return None
    pairs = list(zip(orders, rows, strict=True))
    forward, backward = (
        [row for _, row in sorted(listed, key=lambda pair: pair[0])]
        for listed in (pairs, pairs[::-1])
    )
    # A turn's two messages may share a number, and a file that counts down lists them so too.
    return max(forward, backward, key=_turn_taking) if orders[0] > orders[-1] else forward


def _by_time(rows: list[Row], tell: Callable[[str], None]) -> list[Row]:
    times = [time for row in rows if (time := row[0].time)]
    back = sum(later < earlier for earlier, later in pairwise(times))
    # One step back may be only the bot's clock running behind the user's.
    is_skew = back == 1 and rows[0][0].role is Role.USER and rows[-1][0].role is not Role.USER
    runs_down = times == sorted(times, reverse=True)
    if len(times) < len(rows):
        if runs_down and not is_skew:
            tell(_TURNED)
            return rows[::-1]
        tell(_BACKWARDS)
        return rows
    # Rows that share a time may be listed either way, whichever way the file runs.
    listings = (rows[::-1], rows) if runs_down else (rows,)
    candidates = [sorted(listed, key=lambda row: row[0].time or 0) for listed in listings]
    by_id = _by_id(rows, lambda _: None)
    best = by_id if by_id in candidates else max(candidates, key=_turn_taking)
    if (is_skew or not runs_down) and _turn_taking(best) < _turn_taking(rows):
        tell(_BACKWARDS)
        return rows
    tell(_TURNED if runs_down else _SORTED.format("time"))
    return best


def _by_id(rows: list[Row], tell: Callable[[str], None]) -> list[Row]:
    """Sort rows by id, or return [] unless the ids look like sequential numbers."""
    ids = []
    for row in rows:
        written = _id_of(row)
        if not written.isdecimal() or len(written) > 30:
            return []
        ids.append(int(written))
    if len(set(ids)) < len(ids):
        return []
    if ids == sorted(ids):
        return rows
    result = [rows[at] for at in sorted(range(len(rows)), key=ids.__getitem__)]
    gain = _turn_taking(result) - _turn_taking(rows)
    counts_down = len(ids) > 3 and ids == sorted(ids, reverse=True)
    is_dense = max(ids) - min(ids) < 3 * len(ids)
    if gain > 0 or counts_down or (gain == 0 and is_dense):
        return result
    if gain == 0:
        tell(_UNSURE_IDS)
    return []


def _id_of(row: Row) -> str:
    return row[-1].source_id or row[0].source_id or ""


def _turn_taking(rows: list[Row]) -> int:
    """Count the user's messages that are followed by a reply."""
    roles = [message.role for row in rows for message in row if message.role in SPEAKERS]
    return sum(first is Role.USER and second is not Role.USER for first, second in pairwise(roles))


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
        yield structs.replace(piece, source_id=name, entries=entries)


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
