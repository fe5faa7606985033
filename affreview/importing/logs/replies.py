"""Unpacks messages that were logged in raw form: as JSON, as a stream or with markup.

Every format and mapping comes through here, and calls do so before their histories are compared.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from affreview import speech
from affreview.importing.logs.calls import call, payloads
from affreview.importing.logs.calls.call import ASSISTANT, Call, Utterance, last_index
from affreview.importing.logs.columns import name_list, plain
from affreview.importing.logs.content import STARTS, Content, is_stream
from affreview.importing.logs.lookup import decoded, get, plain_keys
from affreview.records import SPEAKERS, LoggedMessage, Role

_DATA_STARTS = ("{", "[", *STARTS)
_DATA_INITIALS = frozenset(start[0] for start in _DATA_STARTS)
_PART_TYPES = re.compile(
    r"(?:input_|output_)?(?:text|image|image_url|audio|file)|think(?:ing)?|reasoning|step-start"
    r"|tool[_-].*"
)
_KIND_FIELDS = frozenset(name_list("type Type kind message_type messageType content_type channel"))
_THOUGHT_KINDS = frozenset(name_list("reasoning thinking thought think analysis reasoningmessage"))
_UNSPOKEN_KINDS = _THOUGHT_KINDS | frozenset(
    name_list("""tool toolcall toolcalls tooluse toolresult toolresponse tooloutput functioncall
    functionresult functionresponse functioncalloutput""")
)
_REPLY_FIELDS = ("finalanswer", "answer", "reply", "response", "output", "message", "text")


def need_unpacking(messages: Iterable[LoggedMessage]) -> bool:
    """Return whether any message may need unpacking. This is fast, but has false positives."""
    assistant, is_plain = Role.ASSISTANT, speech.is_plain
    for message in messages:
        text = message.text
        if message.role is assistant:
            if not is_plain(text) or (text[:1] in _DATA_INITIALS and text.startswith(_DATA_STARTS)):
                return True
        elif text[:1] in "[#" and text.startswith(("[{", "### Task:")):
            return True
        metadata = message.metadata
        if metadata and not _KIND_FIELDS.isdisjoint(metadata) and _unspoken_kind(message):
            return True
    return False


def unpacked_messages(
    messages: list[LoggedMessage], tell: Callable[[str], None]
) -> list[LoggedMessage]:
    """Return the messages with reasoning moved to metadata, and tool use to its own messages."""
    result: list[LoggedMessage] = []
    thoughts: list[str] = []  # that wait for the reply which they led to
    wants_json = False  # a reply in JSON is then what the user saw
    has_json_replies = any(one.role is Role.ASSISTANT and one.text[:1] == "{" for one in messages)
    for message in _without_chores(messages, tell):
        if message.role is Role.USER:
            wants_json, thoughts = "json" in message.text.lower(), []
            message = _bare_question(message) if has_json_replies else message
        if not (thoughts or need_unpacking([message])):
            result.append(message)
            continue
        is_as_asked = wants_json and message.text.startswith(("{", "["))
        said, about = [Utterance(message.role, message.text)], dict[str, Any]()
        if kind := _unspoken_kind(message):
            is_thought = kind in _THOUGHT_KINDS
            said = [] if is_thought else [Utterance(Role.TOOL, message.text)]
            about["reasoning"] = [message.text] * is_thought
        elif need_unpacking([message]) and not is_as_asked:
            said, about = _unpacked(said[0])
        if isinstance(about.get("reasoning"), list):
            thoughts += about.pop("reasoning")
        if not (said or kind):
            tell("Some replies, the first of them here, hold only reasoning, and are left out.")
        if thoughts and any(one.role is Role.ASSISTANT for one in said):
            about["reasoning"], thoughts = thoughts, []
        main = last_index(said, message.role) or 0
        result += (
            LoggedMessage(*one, message.time, message.source_id, {**about, **message.metadata})
            if at == main
            else LoggedMessage(*one, message.time)
            for at, one in enumerate(said)
        )
    return result


def _unspoken_kind(message: LoggedMessage) -> str | None:
    """Return a message's kind if a field marks it as reasoning or tool use, and not speech."""
    if message.role in SPEAKERS:
        for name in _KIND_FIELDS:
            if type(kind := message.metadata.get(name)) is str and plain(kind) in _UNSPOKEN_KINDS:
                is_thought = plain(kind) in _THOUGHT_KINDS
                return None if is_thought and message.role is not Role.ASSISTANT else plain(kind)
    return None


def _without_chores(
    messages: list[LoggedMessage], tell: Callable[[str], None]
) -> Iterator[LoggedMessage]:
    is_chore = False
    for message, following in pairwise([*messages, messages[-1]]):
        if message.role is Role.USER:
            is_chore = call.is_prompt_for_one(message.text, following.text)
            if is_chore:
                tell(call.LEFT_OUT)
        if not is_chore:
            yield message
        is_chore = is_chore and message.role is Role.USER


def _bare_question(message: LoggedMessage) -> LoggedMessage:
    """Unwrap a user's message such as `{"text": "Hi"}`, in a log whose replies are JSON too."""
    value = decoded(message.text)
    if isinstance(value, dict) and value.keys() <= {"type", "role", "text", "content", "message"}:
        text = get(value, "text", "content", "message")
        return replace(message, text=text) if isinstance(text, str) else message
    return message


def unpacked_call(item: Any) -> Any:
    """Remove markup from a call's replies, which are decoded already. Other items pass through."""
    if isinstance(item, Call):
        for said, about in (item.sent, {}), (item.received, item.metadata):
            if not all(map(speech.is_plain, [text for role, text in said if role is ASSISTANT])):
                said[:] = [new for one in said for new in _without_markup(one, about)]
    return item


def _unpacked(said: Utterance) -> tuple[list[Utterance], dict[str, Any]]:
    """Return the utterances in one logged text, and the metadata extracted from it."""
    about: dict[str, Any] = {}
    inner = _decoded(said, about) if said.role is not Role.TOOL else None
    return [new for one in inner or [said] for new in _without_markup(one, about)], about


def _without_markup(said: Utterance, about: dict[str, Any]) -> list[Utterance]:
    if said.role is not Role.ASSISTANT:
        return [said]
    parts = speech.split_reply(said.text)
    if parts.reasoning:
        earlier = about.get("reasoning")
        about["reasoning"] = (earlier if isinstance(earlier, list) else []) + parts.reasoning
    tools = [Utterance(Role.TOOL, text) for text in parts.tool_use]
    return [*tools, Utterance(said.role, parts.speech)] if parts.speech else tools


def _decoded(said: Utterance, about: dict[str, Any]) -> list[Utterance] | None:
    """Decode a structured message, or return None if the speaker may have written it so."""
    value = decoded(said.text)
    if isinstance(value, list) and value and all(map(_is_part, value)):
        content = Content().add(value)
        about |= content.metadata
        return [Utterance(*pair) for pair in content.as_said_by(said.role)]
    if said.role is not Role.ASSISTANT:
        return None
    if is_stream(said.text) or (value is not said.text and payloads.is_structured(said.text)):
        received = payloads.received(said.text)
        asked = last_index(received, Role.USER)  # an agent's whole state repeats its input
        return received if asked is None else received[asked + 1 :]
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict):
        keys = plain_keys(value)
        names = (keys[name] for name in (*_REPLY_FIELDS, "content") if name in keys)
        if name := next((one for one in names if isinstance(value[one], str)), None):
            about |= {other: inner for other, inner in value.items() if other != name}
            return [Utterance(said.role, value[name])] if value[name].strip() else None
    return None


def _is_part(item: Any) -> bool:
    return isinstance(item, dict) and _PART_TYPES.fullmatch(str(item.get("type"))) is not None
