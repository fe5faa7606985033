"""Messages that were logged as a machine passed them on: as JSON, as a stream or with markup.

Every format and mapping comes through here, and calls do so before their histories are compared.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from affreview import speech
from affreview.importers.calls import payloads
from affreview.importers.calls.call import Call, Utterance, last_index
from affreview.importers.content import Content
from affreview.importers.lookup import decoded, plain_keys
from affreview.importers.streams import STARTS, is_stream
from affreview.records import LoggedMessage, Role

_DATA_STARTS = ("{", "[", *STARTS)
_PART_TYPES = re.compile(
    r"(?:input_|output_)?(?:text|image|image_url|audio|file)|think(?:ing)?|reasoning|step-start"
    r"|tool[_-].*"
)
_REPLY_FIELDS = ("finalanswer", "answer", "reply", "response", "output", "message", "text")


def needs_unpacking(message: LoggedMessage) -> bool:
    """Quick, since it is asked of every message. True also of some that turn out to be plain."""
    text = message.text
    if message.role is Role.ASSISTANT:
        return text.startswith(_DATA_STARTS) or not speech.is_plain(text)
    return text.startswith("[{")


def unpacked_messages(
    messages: list[LoggedMessage], tell: Callable[[str], None]
) -> list[LoggedMessage]:
    """The same with reasoning moved to the metadata, and tool use to messages of its own."""
    result: list[LoggedMessage] = []
    wants_json = False  # a reply in JSON is then what the user saw
    for message in messages:
        if message.role is Role.USER:
            wants_json = "json" in message.text.lower()
        if not needs_unpacking(message) or (wants_json and message.text.startswith(("{", "["))):
            result.append(message)
            continue
        said, about = _unpacked(Utterance(message.role, message.text))
        if said == [(message.role, message.text)]:
            result.append(message)
            continue
        new = [LoggedMessage(role, text, message.time) for role, text in said]
        if new:
            main = last_index(said, message.role) or 0
            metadata = {**about, **message.metadata}
            new[main] = replace(new[main], source_id=message.source_id, metadata=metadata)
        else:
            tell("Some replies, the first of them here, hold only reasoning, and are left out.")
        result += new
    return result


def unpacked_call(item: Any) -> Any:
    """A call's payloads are decoded already, so only markup is left. Other items pass through."""
    if isinstance(item, Call):
        for said, about in (item.sent, {}), (item.received, item.metadata):
            if any(one.role is Role.ASSISTANT and not speech.is_plain(one.text) for one in said):
                said[:] = [new for one in said for new in _without_markup(one, about)]
    return item


def _unpacked(said: Utterance) -> tuple[list[Utterance], dict[str, Any]]:
    """What one logged text holds, and the metadata that comes out of it."""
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
    """None for any text that the speaker may have written so."""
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
