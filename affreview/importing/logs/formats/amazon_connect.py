"""Amazon Connect's chat transcripts, also as Contact Lens writes them."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs.lookup import get, objects, word
from affreview.importing.logs.pieces import Piece, Record, Said, as_id
from affreview.records import Role

_ROLES = {
    "customer": Role.USER,
    **dict.fromkeys(("agent", "supervisor"), Role.AGENT),
    **dict.fromkeys(("custombot", "system"), Role.ASSISTANT),
}
_INTERACTIVE_TEXT = ("data.content.title", "data.content.text", "action", "data.content.subtitle")


def fits(keys: Set[str]) -> bool:
    return "transcript" in keys or keys >= {"participantrole", "absolutetime", "type"}


def read(record: Record) -> list[Piece] | None:
    value = record.value
    is_item = get(value, "participant_role") is not None
    items = [value] if is_item else objects(value, "transcript")
    if not get(value, "participants") and not any(get(item, "participant_role") for item in items):
        return None
    if not any(get(item, "participant_role", "participant_id") for item in items) and items:
        return None
    roles = {
        as_id(get(one, "participant_id")): word(one, "participant_role")
        for one in objects(value, "participants")
    }
    said: list[Said] = []
    for item in items:
        if word(item, "type") in ("message", "attachment", ""):
            named = word(item, "participant_role") or roles.get(as_id(get(item, "participant_id")))
            speaker = _ROLES.get(named or word(item, "participant_id"), named or "")
            if word(item, "display_name") == "systemmessage" and not (is_item or _is_awaited(said)):
                speaker = Role.SYSTEM
            said.append(Said(speaker, _content(item), get(item, "absolute_time"), get(item, "id")))
    name = as_id(get(value, "contact_id", "customer_metadata.contact_id", "initial_contact_id"))
    customers = (key for key, role in roles.items() if role == "customer")
    fields = {"user_id": next(customers, None), "channel": get(value, "channel")}
    return [Piece(record, name, said, fields, ("connect", name) if is_item else None)]


def _is_awaited(said: list[Said]) -> bool:
    """Return whether a flow's message is a reply: the customer has spoken, and no agent has.

    At other times it is a notice, such as the length of the queue.
    """
    speakers = {one.speaker for one in said}
    return Role.USER in speakers and Role.AGENT not in speakers


def _content(item: dict[str, Any]) -> Any:
    content = get(item, "content")
    if "interactive" in word(item, "content_type"):
        return get(content, *_INTERACTIVE_TEXT) or content
    return content or (get(item, "attachments") and {"type": "file"})
