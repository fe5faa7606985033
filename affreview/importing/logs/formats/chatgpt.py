"""ChatGPT's account export."""

import re
from collections.abc import Iterable, Set
from dataclasses import replace
from typing import Any

from affreview.importing.logs import ratings, trees
from affreview.importing.logs.lookup import get, word
from affreview.importing.logs.pieces import Piece, Record, Said, as_id, is_blank
from affreview.records import LoggedConversation, Notice, Role

FEEDBACK_FILE = "message_feedback.json"

_CITATION = re.compile("\ue200[^\ue201]{0,2000}\ue201|[\ue203\ue204\ue206]")
_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT, "system": Role.SYSTEM, "tool": Role.TOOL}
_SPEECH = ("text", "multimodaltext")
_CONTEXT = ("user_profile", "user_instructions", "model_set_context")


def fits(keys: Set[str]) -> bool:
    return "mapping" in keys


def read(record: Record) -> list[Piece] | None:
    value = record.value
    nodes = get(value, "mapping")
    if not isinstance(nodes, dict) or not any(
        isinstance(n, dict) and "message" in n for n in nodes.values()
    ):
        return None
    said = trees.active_branch(nodes, get(value, "current_node"), "parent", _message)
    models = [one.metadata["model"] for one in said if one.metadata.get("model")]
    fields = {
        "title": get(value, "title"),
        "created_at": get(value, "create_time"),
        "model": models[-1] if models else get(value, "default_model_slug"),
        "bot_version": get(value, "gizmo_id"),
    }
    return [Piece(record, as_id(get(value, "conversation_id", "id")), said, fields)]


def _message(node: dict[str, Any]) -> Said | None:
    message = get(node, "message")
    role = _ROLES.get(word(message, "author.role"))
    content, kind = get(message, "content"), word(message, "content.content_type")
    if kind.endswith("editablecontext"):  # custom instructions and memories
        return Said(Role.SYSTEM, [get(content, name) for name in _CONTEXT])
    is_hidden = get(message, "metadata.is_visually_hidden_from_conversation")
    if role is None or is_hidden or get(message, "metadata.is_thinking_preamble_message"):
        return None
    if role is not Role.SYSTEM and word(message, "recipient") not in ("all", ""):
        role = Role.TOOL
    parts = get(content, "parts", "text", "result")
    parts = [_cleaned(part) for part in parts] if isinstance(parts, list) else [_cleaned(parts)]
    if all(map(is_blank, parts)):
        return None
    if role is Role.TOOL or (kind not in _SPEECH and role is Role.ASSISTANT):
        role, parts = Role.TOOL, "\n\n".join(part for part in parts if isinstance(part, str))
    metadata = {"model": get(message, "metadata.model_slug") if role is Role.ASSISTANT else None}
    return Said(role, parts, get(message, "create_time") or None, get(message, "id"), metadata)


def _cleaned(part: Any) -> Any:
    return _CITATION.sub("", part) if isinstance(part, str) else part


def feedback(records: Iterable[Record | Notice]) -> dict[str | None, str]:
    """Return the thumbs in an export's FEEDBACK_FILE, by message id."""
    values = [record.value for record in records if isinstance(record, Record)]
    found = {
        as_id(get(one, "message_id", "id")): ratings.thumb(get(one, "rating")) for one in values
    }
    return {key: thumb for key, thumb in found.items() if key and thumb}


def with_feedback(chat: LoggedConversation, thumbs: dict[str | None, str]) -> LoggedConversation:
    messages = [
        replace(one, metadata={**one.metadata, "feedback": thumbs[one.source_id]})
        if one.source_id in thumbs
        else one
        for one in chat.messages
    ]
    return replace(chat, messages=messages)
