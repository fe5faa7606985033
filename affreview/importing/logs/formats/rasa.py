"""Rasa's trackers, and their events as rows of its SQL store or from its event broker."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs.lookup import decoded, get, objects, word
from affreview.importing.logs.pieces import NEW_SESSION, Piece, Record, Said, as_id
from affreview.records import Role

_ROLES = {"user": Role.USER, "bot": Role.ASSISTANT, "agent": Role.AGENT}
_OF_A_TRACKER = frozenset({"senderid", "latestmessage", "slots", "conversationid"})
_REMINDER = "EXTERNAL: "  # logged as the user's, though a timer or a program sent it


def fits(keys: Set[str]) -> bool:
    is_tracker = "events" in keys and not _OF_A_TRACKER.isdisjoint(keys)
    is_row = keys >= {"senderid", "typename", "data"} or keys >= {"senderid", "event", "timestamp"}
    return is_tracker or is_row


def read(record: Record) -> list[Piece] | None:
    value = record.value
    sender = as_id(get(value, "sender_id", "conversation_id"))
    is_tracker = "events" in value
    events = objects(value, "events") if is_tracker else [value]
    if get(value, "type_name"):
        events = [decoded(get(value, "data"))]
    if not all(word(event, "event") for event in events):
        return None
    if not is_tracker and word(events[0], "event") in _ROLES and "text" not in events[0]:
        return None
    versions = (get(event, "metadata.model_id", "metadata.model_name") for event in events)
    fields = {"user_id": sender, "bot_version": next(filter(None, versions), None)}
    entries = list(filter(None, map(_entry, events)))
    return [Piece(record, sender, entries, fields, None if is_tracker else ("rasa", sender))]


def _entry(event: dict[str, Any]) -> object:
    kind, text = word(event, "event"), get(event, "text")
    if kind == "sessionstarted":
        return NEW_SESSION
    if kind not in _ROLES or str(text).startswith(_REMINDER):
        return None
    shown = {"type": "image" if get(event, "data.image") else "card"}
    content = text or get(event, "data.custom.text") or (shown if kind == "bot" else None)
    metadata = {
        "intent": get(event, "parse_data.intent.name"),
        "action": get(event, "metadata.utter_action"),
        "buttons": [get(button, "title") for button in objects(event, "data.buttons")],
    }
    return Said(_ROLES[kind], content, get(event, "timestamp"), get(event, "message_id"), metadata)
