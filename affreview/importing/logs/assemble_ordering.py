"""Sorts a conversation's messages and drops duplicates, whatever order the source used."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from affreview.importing.logs.columns import layout_of
from affreview.importing.logs.pieces import as_number
from affreview.records import SPEAKERS, LoggedMessage, Role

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
    """Return whether messages are already in order, which lets most lists skip this module."""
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
