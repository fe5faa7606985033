"""Requests to a model's API and its responses: bare, in an app's own log, or from LiteLLM."""

import re
from collections.abc import Set
from typing import Any

from affreview.importers import ratings
from affreview.importers.calls import payloads
from affreview.importers.calls.call import Call
from affreview.importers.columns import layout_of, name_list, plain, with_usual_names
from affreview.importers.lookup import decoded, each, get, objects, plain_keys, word
from affreview.importers.pieces import Fields, Record, as_id, filled
from affreview.importers.times import written_time

_REQUESTS = name_list("request requestbody req body payload proxyserverrequest input inputs")
_RESPONSES = name_list("response responsebody res output outputs completion result reply answer")
_PAYLOADS = (*_REQUESTS, *_RESPONSES)
_HISTORIES = frozenset(name_list("chathistory history conversationhistory"))
_SETTINGS = frozenset(
    name_list("temperature maxtokens maxcompletiontokens maxoutputtokens topp stream toolchoice")
)
_REQUEST_IDS = name_list("requestid customid callid reqid litellmcallid")
_ANTHROPIC_RESPONSE = frozenset(name_list("type role content model usage stopreason"))
_RESPONSE_KEYS = frozenset(name_list("choices candidates generations promptfeedback"))
_OF_A_CALL = frozenset({*_RESPONSES, *_RESPONSE_KEYS, *_REQUEST_IDS})
_API_MESSAGE = frozenset(
    name_list("role content name tool_calls tool_call_id function_call refusal")
)
_OWN_ID_OF_A_CALL = re.compile(r"(req|request|call|chatcmpl|resp)[-_]")

_HOLDERS = name_list("""
    metadata request request.metadata request.body request.body.metadata body body.metadata
    request.headers headers response response.metadata metadata.requester_metadata
    metadata.spend_logs_metadata""")
_SESSIONS = name_list("""
    conversation.id conversation_id session_id thread_id chat_id litellm_session_id x_session_id
    x_conversation_id helicone_session_id""")
_USERS = name_list("end_user user_id safety_identifier user user.id user_api_key_end_user_id")
_NOT_METADATA = frozenset(
    {*_PAYLOADS, *_RESPONSE_KEYS, *_HISTORIES, *name_list("id messages contents content metadata")}
    | {*name_list("system instructions role type object user enduser endtime tools text")}
)
_SECRET = re.compile("apikey|authorization|headers|secret")
_LONGEST_KEPT = 200  # characters of a field that becomes metadata


def fits(keys: Set[str]) -> bool:
    signs = {"model", "timestamp", "time", "createdat", *_SETTINGS, *_REQUEST_IDS, *_RESPONSES}
    return (
        not keys.isdisjoint({*_REQUESTS, *_RESPONSES, *_RESPONSE_KEYS, "contents"})
        or ("messages" in keys and not keys.isdisjoint(signs))
        or keys >= _ANTHROPIC_RESPONSE
        or not keys.isdisjoint(_HISTORIES)
    )


def read(record: Record) -> list[Call] | None:
    value = record.value
    keys = plain_keys(value)
    if not _is_call(value, keys):
        return None
    layout = layout_of(tuple(value))
    is_response = bool(objects(value, *_RESPONSE_KEYS)) or keys.keys() >= _ANTHROPIC_RESPONSE
    is_response = is_response or "promptfeedback" in keys
    response = value if is_response else get(value, *_RESPONSES, *filter(None, [layout.reply]))
    asked = {name: inner for name, inner in value.items() if inner is not response}
    if layout.reply and not get(value, "messages"):
        asked["user_message"] = value[layout.questions[0]]
    sent = [] if keys.keys() >= _ANTHROPIC_RESPONSE else payloads.in_request(asked)
    if not sent and (request := get(value, "input", "inputs")):
        sent = payloads.sent(request)
    received = payloads.received(response)
    is_gateway = "requestid" in keys or "calltype" in keys
    if not (sent or received or is_gateway or is_response):
        return None
    if get(value, "object") == "response":
        response = value
    response = decoded(get(response, "body") or response)
    holders = [value, *(decoded(inner) for _, inner in each(value, tuple(_HOLDERS)))]
    call = Call(
        record,
        sent,
        received,
        time=written_time(value, layout) or get(response, "created", "created_at", "create_time"),
        end_time=get(value, "end_time"),
        id=as_id(get(value, *_REQUEST_IDS, "id", "request.id")),
        session=_session(value, holders),
        metadata=_metadata(value, response, holders),
        response_id=as_id(get(response, "id", "response_id")),
        previous_response_id=as_id(_anywhere(holders, "previous_response_id")),
        session_may_be_made_up="calltype" in keys or "proxyserverrequest" in keys,
    )
    return [call]


def _is_call(value: Fields, keys: dict[str, str]) -> bool:
    """Not so for a chat that is stored whole, or for a question and answer in plain text."""
    if "messages" in keys:
        if _OF_A_CALL.isdisjoint(keys):
            return _is_bare_request(value, keys)
        return _is_request(decoded(value[keys["messages"]])) or _is_payload(
            "", get(value, "response")
        )
    layout = layout_of(tuple(value))
    if not _RESPONSE_KEYS.isdisjoint(keys) and not layout.is_exchange:
        return bool(objects(value, *_RESPONSE_KEYS) or get(value, "prompt_feedback"))
    if keys.keys() >= _ANTHROPIC_RESPONSE:
        return word(value, "type") == "message" and not layout.session
    if "contents" in keys:
        return isinstance(get(value, "contents"), list) or "model" in keys
    if layout.reply and layout.reply_is_sure and not _HISTORIES.isdisjoint(keys):
        return isinstance(decoded(get(value, *_HISTORIES)) or [], list)
    if "input" in keys and not layout.reply and ("model" in keys or "previousresponseid" in keys):
        return True
    if layout.has_text and not layout.is_exchange:
        return False
    return any(_is_payload(name, value[keys[name]]) for name in _PAYLOADS if name in keys)


def _is_payload(name: str, payload: Any) -> bool:
    if isinstance(payload, str):
        return payloads.is_structured(payload)
    if isinstance(payload, list):
        return any(isinstance(item, (dict, list)) for item in payload)
    if name in ("body", "payload") and get(payload, "messages"):  # may hold a chat stored whole
        return _is_bare_request(payload, plain_keys(payload))
    return isinstance(payload, dict)


def _is_request(messages: Any) -> bool:
    """Whether these hold nothing, such as a time or a rating, that only a stored chat would."""
    return not isinstance(messages, list) or all(
        isinstance(one, dict) and one.keys() <= _API_MESSAGE for one in messages
    )


def _is_bare_request(value: Fields, keys: dict[str, str]) -> bool:
    messages = value[keys["messages"]]
    if not isinstance(messages, list) or not messages or not isinstance(messages[-1], dict):
        return False
    if messages[-1].get("role") not in ("user", "tool", "function") or not _is_request(messages):
        return False
    own_id = as_id(get(value, "id"))
    return not own_id or not _SETTINGS.isdisjoint(keys) or bool(_OWN_ID_OF_A_CALL.match(own_id))


def _anywhere(holders: list[Any], *paths: str) -> Any:
    found = (inner for holder in holders for _, inner in each(holder, paths))
    return next((one for one in found if as_id(one)), None)


def _session(value: Fields, holders: list[Any]) -> str | None:
    key = layout_of(tuple(value)).session
    written = _anywhere(holders, *_SESSIONS, "conversation") or (value[key] if key else None)
    return as_id(written)


def _metadata(value: Fields, response: Any, holders: list[Any]) -> dict[str, Any]:
    layout = layout_of(tuple(value))
    taken = {layout.session, layout.time, layout.date, layout.reply, *layout.questions}
    extra = decoded(get(value, "metadata"))
    fields = {**(extra if isinstance(extra, dict) else {}), **value}
    if get(value, "call_type"):  # the rest of LiteLLM's hundred fields is bookkeeping
        fields = {name: get(value, name) for name in ("trace_id", "status", "error_str")}
    kept = {
        name: inner
        for name, inner in filled(fields).items()
        if name not in taken and plain(name) not in _NOT_METADATA
        if len(str(inner)) <= _LONGEST_KEPT and not _SECRET.search(plain(name))
    }
    usual = {
        "model": get(response, "model", "model_version") or _anywhere(holders, "model"),
        "user_id": _anywhere(holders, *_USERS),
        "tags": decoded(get(value, "request_tags")),
        "alternatives": payloads.alternatives(response),
        "blocked": get(response, "prompt_feedback.block_reason"),
    }
    return with_usual_names(kept) | ratings.from_scores(kept.items()) | filled(usual)
