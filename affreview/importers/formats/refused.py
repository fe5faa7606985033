"""Formats that look enough like a chat to be misread as one, and are refused instead.

In a log of model calls each call repeats the history, and some were never shown to anyone. In
Amazon Connect's files "system" is the bot and "agent" a person.
"""

import re

from affreview.importers.pieces import Fields, Record
from affreview.records import Notice

_TRACE_KEYS = frozenset({"run_type", "parentObservationId", "parent_span_id", "parent_run_id"})
_RESULT_KEYS = frozenset({"choices", "generations", "messages"})
_ENCODED_MESSAGES = re.compile(r"""\s*"?[\[{].{0,200}?["'](role|messages)\\*["']\s*:""", re.DOTALL)
_FIX = "which cannot be read. Export each conversation as one “messages” list."


def read(record: Record) -> Notice | None:
    if not isinstance(record.value, dict):
        return None
    if _is_call(record.value):
        return record.notice(f"The record is a trace or a log of API calls, {_FIX}")
    if "Participants" in record.value and "Transcript" in record.value:
        return record.notice(f"The record is an Amazon Connect transcript, {_FIX}")
    return None


def _is_call(value: Fields) -> bool:
    if not _TRACE_KEYS.isdisjoint(value) or value.get("object") in ("chat.completion", "response"):
        return True
    for key in ("response", "output", "outputs"):
        result = value.get(key)
        if isinstance(result, dict) and not _RESULT_KEYS.isdisjoint(result):
            return True
    if "output" not in value:
        return False
    sent = value.get("input")
    if isinstance(sent, str):
        return _ENCODED_MESSAGES.match(sent) is not None
    return isinstance(sent, dict | list)
