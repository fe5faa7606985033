"""Intercom's conversations, from its API or as a warehouse's table of their parts."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs.content import html_to_text
from affreview.importing.logs.lookup import get, objects, word
from affreview.importing.logs.pieces import Piece, Record, Said, as_id
from affreview.importing.logs.speakers import truth_of
from affreview.importing.logs.times import parse_time
from affreview.records import Notice, Role

_ROLES = {
    **dict.fromkeys(("user", "lead", "contact", "visitor"), Role.USER),
    **dict.fromkeys(("admin", "team"), Role.AGENT),
    "bot": Role.ASSISTANT,
}
_NOTE = "An internal note, which the user never saw, is left out."
_INCOMPLETE = (
    "Intercom left out some of the conversation's parts. Its lists have none, and a single "
    "conversation has only the latest 500."
)


def fits(keys: Set[str]) -> bool:
    is_listed = keys >= {"type", "source", "createdat", "id"}
    is_row = keys >= {"parttype", "body", "conversationid", "authortype"}
    return is_listed or is_row or "conversationparts" in keys or "conversationmessage" in keys


def read(record: Record) -> list[Piece | Notice] | None:
    value = record.value
    if get(value, "part_type") and get(value, "conversation_id"):
        return _row(record)
    opening = get(value, "source", "conversation_message")
    parts = objects(value, "conversation_parts.conversation_parts", "conversation_parts")
    if not get(opening, "author") and not (parts and get(value, "id")):
        return None
    if isinstance(opening, dict) and get(opening, "author"):
        opening = {"created_at": get(value, "created_at"), **opening}
    said = list(filter(None, map(_message, [opening, *parts])))
    customers = objects(value, "contacts.contacts", "customers") or [get(value, "user")]
    fields = {
        "title": get(value, "title") or html_to_text(get(opening, "subject")),
        "user_id": get(customers[0], "id"),
        "csat": get(value, "conversation_rating.rating", "ai_agent.rating"),
        "feedback_comment": get(value, "conversation_rating.remark", "ai_agent.rating_remark"),
        "tags": [get(tag, "name") for tag in objects(value, "tags.tags")],
    }
    notices = [record.textless(_NOTE) for part in parts if _is_note(part)]
    total = get(value, "conversation_parts.total_count")
    if "conversation_parts" not in value or (isinstance(total, int) and total > len(parts)):
        notices.append(record.notice(_INCOMPLETE, skipped=False))
    return [*notices, Piece(record, as_id(get(value, "id")), said, fields)]


def _row(record: Record) -> list[Piece | Notice]:
    if _is_note(record.value):
        return [record.textless(_NOTE)]
    said = _message(record.value)
    if said is None:
        return [record.textless("The row is an event without any text.")]
    if moment := parse_time(said.time, None):  # a warehouse keeps no order
        said.order = moment.timestamp(), record.line
    name = as_id(get(record.value, "conversation_id"))
    return [Piece(record, name, [said], {}, ("intercom", name), [record])]


def _is_note(part: dict[str, Any]) -> bool:
    return word(part, "part_type").startswith("note")


def _message(part: Any) -> Said | None:
    file = {"type": "file"} if objects(part, "attachments") else None
    content = html_to_text(get(part, "body")) or file
    if not content or _is_note(part):
        return None
    author = word(part, "author.type", "author_type")
    is_ai = any(truth_of(get(part, f"author.{flag}")) for flag in ("from_ai_agent", "is_ai_answer"))
    speaker = Role.ASSISTANT if is_ai else _ROLES.get(author, author)
    metadata = {"author": get(part, "author.name") if speaker is not Role.USER else None}
    return Said(speaker, content, get(part, "created_at"), get(part, "id"), metadata)
