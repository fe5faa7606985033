"""Zendesk: chats, a ticket's conversation log, and messaging."""

import re
from collections.abc import Set
from typing import Any

from affreview.importing.logs import ratings
from affreview.importing.logs.content import html_to_text
from affreview.importing.logs.lookup import get, objects, word
from affreview.importing.logs.pieces import Piece, Record, Said, as_id
from affreview.importing.logs.speakers import side_of
from affreview.records import Notice, Role

_ROLES = {
    **dict.fromkeys(("user", "enduser", "visitor"), Role.USER),
    **dict.fromkeys(("bot", "ai", "trigger"), Role.ASSISTANT),
    "agent": Role.AGENT,
    "system": Role.SYSTEM,
    "activity": Role.SYSTEM,
}
_BOT_SOURCES = ("ultimate", "zdanswerbot")
_ID_IN_LINK = re.compile(r"/(?:tickets|conversations)/(\w+)/")
_CHAT_SPEECH = ("chatmsg", "chatfile")


def fits(keys: Set[str]) -> bool:
    is_chat = "visitor" in keys and not keys.isdisjoint({"history", "message"})
    is_message = keys >= {"author", "content", "received"}
    return is_chat or is_message or "events" in keys or "messages" in keys


def read(record: Record) -> list[Piece | Notice] | None:
    value = record.value
    if isinstance(value.get("visitor"), dict):
        return _chat(record)
    events = value.get("messages") or value.get("events") or [value]
    if not isinstance(events, list) or not _is_event(events[0]):
        return None
    events = [event for event in events if isinstance(event, dict)]
    public = [event for event in events if get(event, "public", "metadata.public") is not False]
    said = [_event(one) for one in public if get(one, "content") and not get(one, "deleted")]
    is_alone = events[0] is value
    name = as_id(get(value, "conversation.id", "conversation_id", "ticket_id"))
    name = name or (None if is_alone else as_id(get(value, "id")))
    if not name and (link := _ID_IN_LINK.search(str(get(value, "links.next", "links.prev")))):
        name = link[1]  # a page of the API's answer says nowhere else whose it is
    user = next((get(one, "author") for one in events if _event(one).speaker is Role.USER), None)
    fields = {"user_id": get(user, "user_id", "zen:support:user_id")}
    note = record.textless("An internal note, which the user never saw, is left out.")
    group = ("zendesk", name) if is_alone else None
    return [
        *[note] * (len(events) - len(public)),
        Piece(record, name, said, fields, group, is_listed=True),
    ]


def _is_event(event: Any) -> bool:
    if not isinstance(event, dict) or not isinstance(event.get("author"), dict):
        return False
    is_dated = "received" in event or ("created_at" in event and "type" in event)
    return is_dated and "type" in event["author"]


def _event(event: dict[str, Any]) -> Said:
    subtypes = get(event, "author.subtypes")
    kinds = [str(one).lower() for one in subtypes] if isinstance(subtypes, list) else []
    author = word(event, "author.type")
    # Messaging calls both its bots and its people "business", unless a subtype says which.
    speaker = next((_ROLES[kind] for kind in (*kinds, author) if kind in _ROLES), author)
    if speaker is Role.SYSTEM and word(event, "source.type") in _BOT_SOURCES:
        speaker = Role.ASSISTANT
    text = get(event, "content.text", "content.text_fallback", "content.markdown_text")
    text = text or html_to_text(get(event, "content.body", "content.html_text"))
    content = text or get(event, "content")
    return Said(speaker, content, get(event, "received", "created_at"), get(event, "id"))


def _chat(record: Record) -> list[Piece | Notice] | None:
    chat = record.value
    history = objects(chat, "history")
    if word(chat, "type") == "offlinemsg":
        said = [Said(Role.USER, get(chat, "message"), get(chat, "timestamp"))]
    elif history and not any(word(event, "type").startswith("chat") for event in history):
        return None
    elif history or "history" in chat:
        said = [
            Said(
                _chat_speaker(event, chat),
                get(event, "msg") or {"type": "file"},
                get(event, "timestamp"),
                get(event, "msg_id"),
            )
            for event in history
            if word(event, "type") in _CHAT_SPEECH
        ]
    else:
        return None
    fields = {
        "user_id": get(chat, "visitor.id"),
        "feedback": ratings.thumb(get(chat, "rating")),
        "feedback_comment": get(chat, "comment"),
        "department": get(chat, "department_name"),
        "ticket_id": get(chat, "zendesk_ticket_id"),
        "tags": get(chat, "tags"),
    }
    return [Piece(record, as_id(get(chat, "id")), said, fields)]


def _chat_speaker(event: dict[str, Any], chat: dict[str, Any]) -> Role:
    name, nick = str(get(event, "name") or ""), str(get(event, "nick") or "")
    nicknamed = "trigger" if "trigger" in nick else nick.partition(":")[0]
    kind = word(event, "sender_type") or nicknamed
    agents = get(chat, "agent_names")
    role = _ROLES.get(kind)
    if role is None:
        # A visitor is called "Visitor 123" until they give their name.
        is_visitor = name == get(chat, "visitor.name") or side_of(name) is Role.USER
        is_agent = not isinstance(agents, list) or name in agents
        role = Role.USER if is_visitor else Role.AGENT if is_agent else Role.ASSISTANT
    return Role.ASSISTANT if role is Role.AGENT and side_of(name) is Role.ASSISTANT else role
