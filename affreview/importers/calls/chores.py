"""Calls that an app makes for itself, such as for a chat's title. Nobody said or saw them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from affreview.importers.calls.call import Call, has, last_index, speech
from affreview.importers.columns import plain
from affreview.importers.lookup import decoded
from affreview.records import Role

_PRODUCTS = "title|tags|followups?|followupquestions|suggestedquestions"
_NAME = re.compile(
    rf"(?:gen|generate|create)(?:chat|conversation|thread)?(?:{_PRODUCTS})"
    rf"|(?:chat|conversation|thread)?(?:{_PRODUCTS})(?:generation|generator|gen|run|chain)"
    r"|(?:chat|conversation|thread)title"
)
_ASKS = re.compile(
    r"\b(?:generate|write|create|give|provide|suggest|summari[sz]e|come up with)\b[^\n]{0,120}?"
    r"(?:\b(?:title|tags|follow-up questions)\b[^\n]{0,120}?\b(?:chat|conversation|first message)"
    r"|\b(?:chat|conversation)\b[^\n]{0,80}?\btitle)",
    re.IGNORECASE,
)
_QUOTES_THE_CHAT = re.compile(
    r"<chat_history>|^(?:#+ Chat History|user|human|assistant|ai) ?:", re.IGNORECASE | re.MULTILINE
)
_RESULT_FIELDS = frozenset({"title", "tags", "follow_ups", "queries"})
_LONGEST_INSTRUCTION = 600  # characters of a system prompt that asks for nothing else
_LEFT_OUT = (
    "Calls that only make a chat's title, tags or suggestions are left out, the first of them here."
)


def left_out(found: Iterable[Any]) -> Iterator[Any]:
    """Whatever is not such a call passes through."""
    is_told = False
    for item in found:
        if not (isinstance(item, Call) and _is_chore(item)):
            yield item
        elif not is_told:
            is_told = True
            yield item.record.notice(_LEFT_OUT, skipped=False)


def _is_chore(call: Call) -> bool:
    """A user may ask for a title too, so the words alone are never enough."""
    if call.name and _NAME.fullmatch(plain(str(call.name))):
        return True
    asked = last_index(call.sent, Role.USER)
    if asked is None:
        return False
    prompt, first = call.sent[asked].text, call.sent[0]
    is_instructed = first.role is Role.SYSTEM and len(first.text) < _LONGEST_INSTRUCTION
    if is_instructed and "itle" in first.text and _ASKS.search(first.text):
        return True
    if prompt.startswith("### Task:") and "### Chat History" in prompt:  # all of Open WebUI's
        return True
    if not ("itle" in prompt or "tags" in prompt or "ollow-up" in prompt):
        return False
    if not _ASKS.search(prompt[:2000]) and not _ASKS.search(prompt[-1000:]):
        return False
    result = decoded(next((one.text for one in speech(call.received)), None))
    is_data = isinstance(result, dict) and result.keys() <= _RESULT_FIELDS
    is_quoted = not has(call.sent, Role.ASSISTANT) and _QUOTES_THE_CHAT.search(prompt)
    return bool(is_data or is_quoted)
