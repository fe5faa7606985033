"""Extracts the utterances from a call's input or output, in the shapes that libraries use."""

import re
from functools import lru_cache
from typing import Any

from affreview.importing.logs import content
from affreview.importing.logs.calls.call import (
    ASSISTANT,
    SYSTEM,
    TOOL,
    USER,
    Utterance,
    as_utterance,
    has,
    last_speaker,
    speech,
)
from affreview.importing.logs.columns import layout_of, name_list
from affreview.importing.logs.content import Content, flat_message, tool_text
from affreview.importing.logs.labels import Labels
from affreview.importing.logs.lookup import decoded, each, get, objects, unquoted
from affreview.importing.logs.pieces import first_filled
from affreview.importing.logs.speakers import SERVICE, side_of, speaker_of
from affreview.records import Role

_SYSTEM = name_list("""
    system instructions system_instruction config.system_instruction system_prompt""")
_HISTORY = ("chat_history", "history", "conversation_history", "previous_messages")
_QUESTION = name_list("""
    new_message user_message user_input user_query user_prompt input_text question query message
    prompt prompts text content q""")
_ENVELOPES = name_list("""
    request request_body req proxy_server_request input_body_json body payload inputs kwargs args
    data""")
_SENT = ("messages", "contents", "input", *_ENVELOPES[:5], *_QUESTION, *_ENVELOPES[5:])
_MAY_BE_ENCODED = frozenset({"messages", "contents", *_ENVELOPES[:5]})
_RECEIVED = name_list("""
    choices candidates generations messages output output_text final_output final_answer answer
    response reply completion assistant_message bot_response generation message text content result
    outputs output_body_json body return_values data""")
_ALTERNATIVES = ("choices", "candidates", "generations")
_NOT_SPEECH = re.compile(
    "(^id|_id|Id|ID)$|(?i:error|exception|status|type|model|context|document|url|path|instruction"
    "|system|reason|name)"
)
_TUPLE_ROLES = name_list("system human user ai assistant tool")  # as in ("human", "Hi")
_DEEPEST = 8

_STRUCTURED = re.compile(
    r"""\s*(?:"\s*[\[{]\s*\\|[\[{].{0,2000}?["'](?:role|messages|contents|choices|candidates)"""
    r"""\\*["']\s*:|\[\s*\{.{0,2000}?["'](?:human|ai)["'])""",
    re.DOTALL,
)
_FLATTENED = re.compile(r"(?:system|System|Human): .*\n(?:user|Human|AI): |Human: ", re.DOTALL)
_FLATTENED_LABELS = Labels(frozenset())


def is_structured(value: Any) -> bool:
    """Return whether a string is an encoded payload, and not JSON that a person typed."""
    return isinstance(value, str) and _STRUCTURED.match(value) is not None


def sent(payload: Any) -> list[Utterance]:
    return _whole(payload, USER)


def in_request(envelope: dict[str, Any]) -> list[Utterance]:
    """Like `sent`, for a record that has other fields beside those of the request."""
    return _request(envelope, 0)


def received(payload: Any) -> list[Utterance]:
    if isinstance(payload, str) and content.is_stream(text := _text_in(payload)):
        joined = content.joined_text(content.chunks_of(text), is_logged=True)
        is_known = joined or '"tool_' in text or '"function_call"' in text
        return _read_text(joined if is_known else text, ASSISTANT)
    return [one for one in _whole(payload, ASSISTANT) if one.role is not SYSTEM]


def _text_in(payload: str) -> str:
    return str(unquoted(payload)) if payload.startswith('"') else payload


def alternatives(payload: Any) -> list[str]:
    """Return the replies after the first, where several were requested."""
    others = objects(payload, *_ALTERNATIVES)[1:]
    return [one.text for other in others for one in speech(_read(other, ASSISTANT, 1))]


def system(content: Any) -> list[Utterance]:
    text = Content().add(unquoted(content)).text
    return [Utterance(SYSTEM, text)] if text else []


def _whole(payload: Any, role: Role) -> list[Utterance]:
    value = unquoted(payload)
    if isinstance(value, str) and role is USER and _FLATTENED.match(value):
        value = [[line.speaker, line.text] for line in _FLATTENED_LABELS.split(value)]
    said = _read(value, role, 0)
    if said or not isinstance(value, dict):
        return said
    # In an app's own shape, the words are the only text or the only text of several words.
    texts = [
        text
        for name, text in value.items()
        if isinstance(text, str) and not _NOT_SPEECH.search(name)
        if len(value) == 1 or (" " in text.strip() and not text[:1].isdigit())
    ]
    return _read_text(texts[0], role) if len(texts) == 1 and "role" not in value else []


def _read(value: Any, role: Role, depth: int) -> list[Utterance]:
    """Read the utterances in a value. Text that names no speaker gets `role`."""
    if isinstance(value, str):
        value = decoded(value) if is_structured(value) else value
        if isinstance(value, str):
            return _read_text(value, role)
    if depth > _DEEPEST or not value:
        return []
    if isinstance(value, list):
        return _list(value, role, depth)
    if not isinstance(value, dict):
        return [] if depth else [Utterance(role, str(value))]
    name, text = value.get("role"), value.get("content")
    if len(value) == 2 and type(name) is str and type(text) is str:  # by far the commonest
        return _read_text(text, _role_of(name) or TOOL)
    said = _message(value, role)
    if said is not None:
        return said
    return _request(value, depth) if role is USER else _response(value, depth)


def _request(value: dict[str, Any], depth: int) -> list[Utterance]:
    said = _first(value, _SENT, USER, depth)
    if last_speaker(said) not in (None, USER) and get(value, "messages"):
        said += _first(value, _QUESTION[:8], USER, depth)
    if said and (history := _first(value, _HISTORY, USER, depth, lists_only=True)):
        said = history if history[-len(said) :] == said else history + said
    prompt = get(value, *_SYSTEM) if said and not has(said, SYSTEM) else None
    return system(prompt) + said if prompt else said


def _response(value: dict[str, Any], depth: int) -> list[Utterance]:
    for _, options in each(value, _ALTERNATIVES):
        if isinstance(options, list):
            first = options[0]
            first = first[0] if isinstance(first, list) and first else first
            return _first(first, ("message", "delta", "content", "text"), ASSISTANT, depth)
    return _first(value, _RECEIVED, ASSISTANT, depth)


def _first(
    value: Any, names: tuple[str, ...], role: Role, depth: int, *, lists_only: bool = False
) -> list[Utterance]:
    for name, inner in each(value, names):
        if name == "args" and isinstance(inner, list):  # of a decorated function
            inner = next((one for one in reversed(inner) if _read(one, role, depth + 1)), None)
        if lists_only or name in _MAY_BE_ENCODED:
            inner = decoded(inner)
        is_wanted = inner is not None and (isinstance(inner, list) or not lists_only)
        if is_wanted and (said := _read(inner, role, depth + 1)):
            return said
    return []


def _list(items: list[Any], role: Role, depth: int) -> list[Utterance]:
    if len(items) == 2 and all(isinstance(item, str) for item in items) and depth:
        if items[0].lower() in _TUPLE_ROLES:
            return _read_text(items[1], _role_of(items[0]) or role)
        if role is USER:  # a question and its answer, in a history
            return _read_text(items[0], role) + _read_text(items[1], ASSISTANT)
    if (streamed := content.joined_text(items)) is not None:
        return _read_text(streamed, ASSISTANT)
    if len(items) > 1 and get(items[0], "finish_reason") and get(items[0], "message"):
        items = items[:1]  # a bare list of choices
    if all(map(_is_part, items)):
        return [Utterance(*pair) for pair in Content().add(items).as_said_by(role)]
    said = []
    for item in items:
        said += _read(item, role, depth + 1)
    return said


def _is_part(item: Any) -> bool:
    if not isinstance(item, dict) or "role" in item or "parts" in item:
        return False
    kind = item.get("type")
    return (
        item.keys() <= {"text", "thought", "inline_data", "inlineData"}
        if kind is None
        else isinstance(kind, str) and not _role_of(kind) and flat_message(item) is item
    )


def _message(value: dict[str, Any], default: Role) -> list[Utterance] | None:
    """Read a message or an exchange, or return None if the object is neither."""
    flat = flat_message({"role": default, **value} if "parts" in value else value)
    layout = layout_of(tuple(flat))
    if layout.reply and not layout.reply_is_sure:
        question, reply = flat[layout.questions[0]], flat[layout.reply]
        return _read_text(question, USER) + _read_text(reply, ASSISTANT)
    if not layout.has_text or layout.is_exchange:
        return None
    # A speaker that is not known, such as one agent among several, is not taken for speech.
    role = _role_of(speaker_of(flat, layout)[1]) or (TOOL if value.get("role") else None)
    if role is None:
        return None
    written = flat[key] if (key := first_filled(flat, layout.texts)) else None
    content = Content().add(tool_text(written) if role is TOOL else written)
    if layout.refusal and not content.speech:
        content.add(flat[layout.refusal])
    for key in layout.calls:
        content.add_calls(flat[key])
    return [Utterance(*pair) for pair in content.as_said_by(role)]


def _read_text(text: Any, role: Role) -> list[Utterance]:
    is_text = isinstance(text, str) and text and not text.isspace()
    return [as_utterance((role, text))] if is_text else []


@lru_cache(maxsize=256)
def _role_of(name: str) -> Role | None:
    side = side_of(name)
    return ASSISTANT if side == SERVICE else Role(side) if side else None
