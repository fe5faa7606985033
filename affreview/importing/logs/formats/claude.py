"""Claude.ai's account export."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs import trees
from affreview.importing.logs.content import Content
from affreview.importing.logs.lookup import get, objects, word
from affreview.importing.logs.pieces import Piece, Record, Said, as_id
from affreview.records import Role

_ROLES = {"human": Role.USER, "assistant": Role.ASSISTANT}
_BLOCKS = ("text", "voicenote", "thinking", "tooluse", "toolresult")
_PARENT = "parent_message_uuid"


def fits(keys: Set[str]) -> bool:
    return keys >= {"chatmessages", "uuid"}


def read(record: Record) -> list[Piece]:
    value = record.value
    messages = objects(value, "chat_messages")
    nodes = {as_id(message.get("uuid")): message for message in messages}
    if len(nodes) == len(messages) > 1 and all(one.get(_PARENT) for one in messages[1:]):
        leaf = get(value, "current_leaf_message_uuid")
        said = trees.active_branch(nodes, leaf, _PARENT, _message)
    else:
        said = list(filter(None, map(_message, messages)))
    fields = {
        "title": get(value, "name"),
        "created_at": get(value, "created_at"),
        "user_id": get(value, "account.uuid"),
        "model": get(value, "model"),
    }
    return [Piece(record, as_id(get(value, "uuid")), said, fields)]


def _message(message: dict[str, Any]) -> Said | None:
    """Read a message, or return None for the empty ones that deleted conversations leave."""
    blocks: list[Any] = [one for one in objects(message, "content") if word(one, "type") in _BLOCKS]
    content = Content().add(blocks)
    if not content.speech and not content.tools_after:
        blocks.append(get(message, "text"))
    files = objects(message, "attachments") + objects(message, "files")
    names = [name for file in files if (name := get(file, "file_name"))]
    role = _ROLES.get(word(message, "sender"))
    if role is None or not (names or Content().add(blocks).as_said_by(role)):
        return None
    blocks += [{"type": "file"}] if names else []
    return Said(role, blocks, get(message, "created_at"), get(message, "uuid"), {"files": names})
