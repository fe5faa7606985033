"""The order of a conversation whose messages are rows, which a source may have sorted any way."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from affreview.importers.columns import layout_of
from affreview.importers.pieces import as_number
from affreview.records import LoggedMessage, Role

Row = list[LoggedMessage]


def orders_of(entries: list[Any]) -> list[Any]:
    """What numbers each entry. Numbers are of use only if all have one."""
    if entries and _order(entries[0]) is None:
        return [None] * len(entries)
    return list(map(_order, entries))


def _order(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry.order
    key = layout_of(tuple(entry)).order
    return entry[key] if key else None


def in_order(rows: list[Row], orders: list[Any], tell: Callable[[str], None]) -> list[Row]:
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
        is_skew = back == 1 and rows[0][0].role is Role.USER and rows[-1][0].role is not Role.USER
        if not is_skew and len(times) == len(rows) and times == sorted(times)[::-1]:
            tell("The rows list the newest message first, so they were turned round.")
            rows, orders = rows[::-1], orders[::-1]
        elif not is_numbered:
            tell(
                "Times run backwards in some conversations, the first of them here. The rows "
                "keep the file's order; if that is wrong, sort the file by time."
            )
    if not is_numbered:
        return rows
    return [row for _, row in sorted(zip(orders, rows, strict=True), key=lambda pair: pair[0])]
