"""Decides whether a record is one call to a model, or a whole stored conversation.

Often the record tells. Where it does not, the file's first records do: they show history being
sent again, or have the same fields as a record that plainly is a call.
"""

import re
from collections.abc import Sequence
from typing import Any

from affreview.importing.logs.calls import payloads
from affreview.importing.logs.columns import SURE_REPLY, layout_of, name_list
from affreview.importing.logs.lookup import decoded, get, objects, plain_keys, word
from affreview.importing.logs.pieces import Fields, as_id

HOLDERS = ("body", "payload", "data")  # of a request or of a response
REQUESTS = (*name_list("request requestbody req proxyserverrequest input inputs prompt"), *HOLDERS)
RESPONSES = (*name_list("response responsebody res output outputs result"), *SURE_REPLY)
RESPONSE_LISTS = ("choices", "candidates", "generations")
HISTORIES = ("chathistory", "history", "conversationhistory")
REQUEST_IDS = tuple(name_list("requestid customid callid reqid litellmcallid"))

_SETTINGS = name_list("temperature maxtokens maxcompletiontokens topp stream toolchoice")
_ANTHROPIC_RESPONSE = frozenset(name_list("type role content model usage stopreason"))
_API_MESSAGE = frozenset(
    name_list("role content name tool_calls tool_call_id function_call refusal")
)
_API_ROLES = name_list("system developer user assistant tool function")
_OF_A_CALL = frozenset({*RESPONSES, *RESPONSE_LISTS, *REQUEST_IDS})
_OF_A_REQUEST = frozenset({"model", *_SETTINGS})
_ID_OF_A_CALL = re.compile(r"(req|request|call|chatcmpl|resp)[-_]")
_LONGEST_STEP = 10  # messages that one call may add
_PAYLOADS = frozenset({*REQUESTS, *RESPONSES})


def may_be_call(keys: frozenset[str]) -> bool:
    if "messages" in keys:
        return not keys.isdisjoint(_OF_A_CALL | _OF_A_REQUEST)
    signs = {*_PAYLOADS, *RESPONSE_LISTS, *HISTORIES, "contents", "promptfeedback"}
    return keys >= _ANTHROPIC_RESPONSE or not keys.isdisjoint(signs)


def is_response(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if plain_keys(value).keys() >= _ANTHROPIC_RESPONSE:
        return word(value, "type") == "message" and not layout_of(tuple(value)).session
    is_whole = word(value, "object") in ("response", "chatcompletion")
    return bool(is_whole or objects(value, *RESPONSE_LISTS) or get(value, "prompt_feedback"))


def is_call(value: Fields) -> bool:
    keys = plain_keys(value)
    if "messages" in keys:
        return _is_call_with_messages(value, keys)
    layout = layout_of(tuple(value))
    if is_response(value) and not (layout.is_exchange and "object" not in keys):
        return True
    if "contents" in keys:
        return isinstance(get(value, "contents"), list) or "model" in keys
    if layout.reply and layout.reply_is_sure and not keys.keys().isdisjoint(HISTORIES):
        return isinstance(decoded(get(value, *HISTORIES)) or [], list)
    if "input" in keys and not layout.reply and ("model" in keys or "previousresponseid" in keys):
        return True
    for name in keys.keys() & HOLDERS:
        inner = decoded(value[keys[name]])
        if get(value, *REQUEST_IDS) and get(inner, "messages"):
            return True
        if isinstance(inner, dict) and may_be_call(frozenset(plain_keys(inner))) and is_call(inner):
            return True
    if layout.has_text and not layout.is_exchange:
        return False
    return any(_is_payload(value[keys[name]]) for name in keys.keys() & _PAYLOADS - {*HOLDERS})


def shapes_of_calls(sample: Sequence[Fields]) -> set[tuple[str, ...]]:
    """Return the sets of field names that mark a record as a call in this file."""
    chats = [
        value for value in sample if _is_api_list(value.get("messages")) and value.get("messages")
    ]
    shapes = {tuple(value) for value in chats} if _resend(chats) else set()
    exchanges = (value for value in sample if layout_of(tuple(value)).is_exchange)
    return shapes | {tuple(value) for value in exchanges if is_call(value)}


def _is_call_with_messages(value: Fields, keys: dict[str, str]) -> bool:
    messages = decoded(value[keys["messages"]])
    last = messages[-1] if isinstance(messages, list) and messages else None
    awaits = not isinstance(last, dict) or last.get("role") in ("user", "tool", "function")
    if not _OF_A_CALL.isdisjoint(keys):
        if is_response(value) or _is_payload(get(value, "response", "output", "result")):
            return True
        has_reply = not keys.keys().isdisjoint(_OF_A_CALL - {"result"})  # which may be an outcome
        is_request = (awaits and has_reply) or bool(get(value, *REQUEST_IDS))
        return is_request and (not isinstance(messages, list) or _is_api_list(messages))
    if not (awaits and last and _is_api_list(messages)):
        return False
    layout = layout_of(tuple(value))
    name = as_id(value.get(layout.session or layout.own_id or ""))
    return not name or bool(keys.keys() & _SETTINGS or _ID_OF_A_CALL.match(name))


def _is_api_list(messages: Any) -> bool:
    """Return whether these are plain API messages, without times or a human agent."""
    return isinstance(messages, list) and all(
        isinstance(one, dict) and one.keys() <= _API_MESSAGE and one.get("role") in _API_ROLES
        for one in messages
    )


def _is_payload(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, (dict, list)) for item in value)
    return isinstance(value, dict) or payloads.is_structured(value)


def _resend(chats: Sequence[Fields]) -> bool:
    """Return whether many chats extend an earlier one. Two finished chats can do so by chance."""
    said = {}
    for chat in chats:
        layout = layout_of(tuple(chat))
        name = as_id(chat.get(layout.session or layout.own_id or ""))
        said[name, *map(str, chat["messages"])] = chat["messages"][-1].get("role") == "user"
    earlier = {
        key: next(
            (key[:end] for end in range(len(key) - 1, 1, -1)[:_LONGEST_STEP] if key[:end] in said),
            None,
        )
        for key in said
    }
    carried = {key: start for key, start in earlier.items() if start}
    is_sure = any(
        key[0] or start in carried or (said[key] and said[start]) for key, start in carried.items()
    )
    return is_sure and len(carried) >= len(chats) / 4
