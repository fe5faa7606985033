"""Open WebUI's export of chats."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs import ratings, trees
from affreview.importing.logs.calls import payloads
from affreview.importing.logs.content import Content
from affreview.importing.logs.lookup import get, word
from affreview.importing.logs.pieces import Piece, Record, Said, as_id
from affreview.records import Role
from affreview.speech import split_reply

_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT, "system": Role.SYSTEM}


def fits(keys: Set[str]) -> bool:
    return "history" in keys or "chat" in keys


def read(record: Record) -> list[Piece] | None:
    value = record.value
    chat = value if "history" in value else get(value, "chat")
    nodes = get(chat, "history.messages")
    if not isinstance(nodes, dict):
        return None
    said = trees.active_branch(nodes, get(chat, "history.currentId"), "parentId", _message)
    models = [one.metadata["model"] for one in said if one.metadata.get("model")]
    fields = {
        "title": get(value, "title", "chat.title"),
        "created_at": get(value, "created_at", "timestamp"),
        "user_id": get(value, "user_id"),
        "model": models[-1] if models else None,
        "tags": get(value, "meta.tags"),
    }
    prompt = Said(Role.SYSTEM, get(chat, "params.system", "system"))
    return [Piece(record, as_id(get(value, "id", "chat.id")), [prompt, *said], fields)]


def _message(message: dict[str, Any]) -> Said | None:
    role, content = _ROLES.get(word(message, "role")), get(message, "content")
    if role is Role.ASSISTANT:
        if not split_reply(Content().add(content).text).speech:
            replies = payloads.received(get(message, "output"))
            content = [one.text for one in replies if one.role is role] or content
    elif not content and get(message, "files"):
        content = {"type": "file"}
    rating = get(message, "annotation.rating")
    metadata = {
        "model": get(message, "model"),
        "feedback": ratings.thumb(rating) if rating else None,
        "feedback_comment": get(message, "annotation.comment", "annotation.reason"),
    }
    time, own_id = get(message, "timestamp"), get(message, "id")
    return Said(role, content, time, own_id, metadata) if role else None
