"""Assigns rows to conversations by their id field."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

from affreview.importing.logs.pieces import Record, as_id, is_blank
from affreview.records import Notice

_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


Place = tuple[str | None, Hashable]
"""A conversation's id, and the group of its rows, which is None for a row that stands alone."""


def fills_down(written_ids: Sequence[Any]) -> bool:
    """Return whether the ids look like merged cells: each appears once, followed by blanks."""
    given = [found for found in map(as_id, written_ids) if found]
    return bool(given) and len(set(given)) == len(given) <= len(written_ids) * 2 / 3


class Sessions:
    def __init__(self, sample_ids: Sequence[Any] | None) -> None:
        """Start from a sample of ids, or from None if no field names the conversation."""
        self._has_ids = sample_ids is not None
        self._fills_down = fills_down(sample_ids or [])
        self._last: Place | None = None
        self._told: set[str] = set()
        self.notices: list[Notice] = []

    def place(self, record: Record, written_id: Any, *, stands_alone: bool) -> Place | None:
        """Return a row's conversation, or None to skip it. With `stands_alone`, it needs no id."""
        source_id = as_id(written_id.get("id") if isinstance(written_id, dict) else written_id)
        if source_id or record.section is not None:
            if source_id and "E+" in source_id and _ROUNDED.fullmatch(source_id):
                self.tell(
                    record,
                    "A spreadsheet has rounded the conversation ids, so different conversations "
                    "may have been joined. Export the ids as text.",
                )
            self._last = source_id, (record.sheet, record.section, source_id)
            return self._last
        if not is_blank(written_id):
            self.notices.append(
                record.notice("The conversation's id is neither text nor a number.")
            )
            return None
        if self._fills_down and self._last:
            self.tell(record, "Rows without a conversation id continue the one above.")
            return self._last
        if stands_alone:
            if self._has_ids:
                self.tell(record, "Each row without a conversation id stands alone.")
            return None, None
        if self._has_ids:
            self.notices.append(record.notice("The row has no conversation id."))
            return None
        self.tell(record, "No column names the conversation, so all rows are read as one.")
        return None, (record.sheet, None, None)

    def tell(self, record: Record, reason: str) -> None:
        if reason not in self._told:
            self._told.add(reason)
            self.notices.append(record.notice(reason, skipped=False))

    def take_notices(self) -> list[Notice]:
        notices, self.notices = self.notices, []
        return notices
