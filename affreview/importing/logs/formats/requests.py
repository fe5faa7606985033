"""Requests to a model's API and its responses: bare, in an app's own log, or from LiteLLM."""

import re
from collections.abc import Sequence, Set
from functools import lru_cache
from typing import Any

from affreview.importing.logs import ratings
from affreview.importing.logs.calls import payloads
from affreview.importing.logs.calls.call import (
    ASSISTANT,
    USER,
    Call,
    Utterance,
    last_index,
    last_speaker,
)
from affreview.importing.logs.columns import (
    SURE_REPLY,
    Layout,
    layout_of,
    name_list,
    plain,
    with_usual_names,
)
from affreview.importing.logs.content import Content
from affreview.importing.logs.lookup import Picker, decoded, each, get, objects, plain_keys, word
from affreview.importing.logs.pieces import Fields, Record, as_id, filled, is_blank
from affreview.importing.logs.times import written_time
from affreview.importing.logs.trees import is_root

# Decides whether a record is one call to a model, or a whole stored conversation.
#
# Often the record tells. Where it does not, the file's first records do: they show history being
# sent again, or have the same fields as a record that plainly is a call.

HOLDERS = ("body", "payload", "data")  # of a request or of a response
REQUESTS = (*name_list("request requestbody req proxyserverrequest input inputs prompt"), *HOLDERS)
RESPONSES = (*name_list("response responsebody res output outputs result"), *SURE_REPLY)
RESPONSE_LISTS = ("choices", "candidates", "generations")
HISTORIES = ("chathistory", "history", "conversationhistory")
REQUEST_IDS = name_list("requestid customid callid reqid litellmcallid")

_SETTINGS = name_list("temperature maxtokens maxcompletiontokens topp stream toolchoice")
_ANTHROPIC_RESPONSE = frozenset(name_list("type role content model usage stopreason"))
_API_MESSAGE = frozenset(
    name_list("role content name tool_calls tool_call_id function_call refusal")
)
_API_ROLES = name_list("system developer user assistant tool function")
_OF_A_CALL = frozenset({*RESPONSES, *RESPONSE_LISTS, *REQUEST_IDS})
_OF_A_RESPONSE = frozenset({"object", "promptfeedback", *RESPONSE_LISTS})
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
    keys = plain_keys(value).keys()
    if keys >= _ANTHROPIC_RESPONSE:
        return word(value, "type") == "message" and not layout_of(tuple(value)).session
    if keys.isdisjoint(_OF_A_RESPONSE):
        return False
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


# Where a session's or a user's id may be, beside the record itself.
_PLACES = name_list("""
    metadata request request.metadata request.body request.body.metadata body body.metadata data
    request.headers headers response response.metadata metadata.requester_metadata
    metadata.spend_logs_metadata context request_properties properties""")
_IN_ANY_PLACE = Picker(
    session=name_list("""
        conversation.id conversation_id session_id session.id thread_id chat_id litellm_session_id
        x_session_id x_conversation_id helicone_session_id conversation"""),
    user_id=name_list("""
        end_user user_id request_user_id safety_identifier user user.id
        user_api_key_end_user_id"""),
    previous=("previous_response_id",),
    model=("model",),
)
_IN_THE_RECORD = Picker(
    id=(*REQUEST_IDS, "id", "request.id"),
    end_time=("end_time", "response_created_at", "response_timestamp"),
    response=RESPONSES,
    metadata=("metadata",),
    call_type=("call_type",),
    tags=("request_tags",),
)
_IN_THE_RESPONSE = Picker(
    id=("id", "response_id"),
    time=("created", "created_at", "create_time"),
    model=("model", "model_version"),
    blocked=("prompt_feedback.block_reason",),
)
_NOT_METADATA = frozenset(
    [
        *(*REQUESTS, *RESPONSES, *RESPONSE_LISTS, *HISTORIES),
        *name_list("id messages contents content metadata system instructions role type object"),
        *name_list("user enduser endtime responsecreatedat tools text"),
    ]
)
_OF_LITELLM = ("calltype", "proxyserverrequest")
_SECRET = re.compile("apikey|authorization|headers|secret")
_LONGEST_KEPT = 200  # characters of a field that becomes metadata


def fits(keys: Set[str]) -> bool:
    return may_be_call(frozenset(keys))


def read(record: Record) -> list[Call] | None:
    if is_root(record.value.get("prompt")) or not is_call(record.value):
        return None
    call = as_call(record)
    is_surely_one = get(record.value, "request_id", "call_type") or is_response(record.value)
    return [call] if call.sent or call.received or is_surely_one else None


def as_call(record: Record) -> Call:
    value = record.value
    layout, own = layout_of(tuple(value)), _IN_THE_RECORD.pick(value)
    response = _whole_response(value) or own.get("response") or value.get(layout.reply)
    sent, received = _utterances(value, layout, response)
    response = decoded(get(response, "body") or response)
    answer, ids = _IN_THE_RESPONSE.pick(response), _IN_ANY_PLACE.pick(value, as_id)
    for _, place in each(value, _PLACES):
        ids = _IN_ANY_PLACE.pick(decoded(place), as_id) | ids
    usual = {
        "model": answer.get("model") or ids.get("model"),
        "user_id": ids.get("user_id"),
        "previous_response_id": ids.get("previous"),
        "tags": decoded(own.get("tags")),
        "alternatives": payloads.alternatives(response),
        "blocked": answer.get("blocked"),
    }
    return Call(
        record,
        sent,
        received,
        time=written_time(value, layout) or answer.get("time"),
        end_time=own.get("end_time"),
        id=as_id(own.get("id")),
        session=as_id(ids.get("session") or value.get(layout.session)),
        metadata=_other_metadata(value, own) | filled(usual),
        response_id=as_id(answer.get("id")),
        previous_response_id=as_id(ids.get("previous")),
        session_may_be_made_up=not plain_keys(value).keys().isdisjoint(_OF_LITELLM),
    )


def _utterances(
    value: dict[str, Any], layout: Layout, response: Any
) -> tuple[list[Utterance], list[Utterance]]:
    """Return what a call sent and what it received."""
    asked = {name: inner for name, inner in value.items() if inner is not response}
    if _has_question(value, layout):
        asked["user_message"] = Content().add([asked.pop(n, None) for n in layout.questions]).text
    sent = [] if response is value and "role" in value else payloads.in_request(asked)
    sent = sent or payloads.sent(get(value, "input", "inputs"))
    is_answered = last_speaker(sent) is ASSISTANT
    received = (
        [] if is_answered and isinstance(decoded(response), str) else payloads.received(response)
    )
    if is_answered and not received and sent[-1].role is ASSISTANT:  # logged after the reply
        asked_at = last_index(sent, USER)
        if asked_at is not None:
            return sent[: asked_at + 1], sent[asked_at + 1 :]
    return sent, received


def _has_question(value: Fields, layout: Layout) -> bool:
    """Return whether a field holds the user's words. In an API's request, `user` is their id."""
    if not layout.reply:
        return False
    keys = plain_keys(value).keys()
    is_request = "messages" in keys and not keys.isdisjoint(_OF_A_REQUEST)
    if is_request and plain(layout.questions[0]) == "user":
        return False
    return all(isinstance(value[name], str | None) for name in layout.questions)


def _whole_response(value: Fields) -> Any:
    """Return an API's response, if the record is one or holds one under a general name."""
    if is_response(value):
        return value
    return next((inner for _, inner in each(value, HOLDERS) if is_response(decoded(inner))), None)


def _other_metadata(value: Fields, own: Fields) -> dict[str, Any]:
    """Return the short fields that have no other use, and the user's ratings among them."""
    extra = decoded(own.get("metadata"))
    fields = {**extra, **value} if isinstance(extra, dict) else value
    if own.get("call_type"):  # the rest of LiteLLM's hundred fields is bookkeeping
        fields = {name: get(value, name) for name in ("trace_id", "status", "error_str")}
    kept = {
        name: inner
        for name in _metadata_names(tuple(value), tuple(fields))
        if not is_blank(inner := fields[name]) and len(str(inner)) <= _LONGEST_KEPT
    }
    return with_usual_names(kept) | ratings.from_scores(kept.items())


@lru_cache(maxsize=256)
def _metadata_names(of_record: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    """Return those of the names that have no other use in the record, and hold no secret."""
    layout = layout_of(of_record)
    taken = {layout.session, layout.time, layout.date, layout.reply, *layout.questions}
    free = (name for name in names if name not in taken and plain(name) not in _NOT_METADATA)
    return [name for name in free if not _SECRET.search(plain(name))]
