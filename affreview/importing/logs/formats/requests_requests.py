"""Requests to a model's API and its responses: bare, in an app's own log, or from LiteLLM."""

import re
from collections.abc import Set
from typing import Any

from affreview.importing.logs import ratings
from affreview.importing.logs.calls import payloads
from affreview.importing.logs.calls.call_call import Call, last_index, speech
from affreview.importing.logs.columns import layout_of, name_list, plain, with_usual_names
from affreview.importing.logs.content import Content
from affreview.importing.logs.formats import requests
from affreview.importing.logs.formats.requests import HOLDERS, REQUEST_IDS, RESPONSES
from affreview.importing.logs.lookup import decoded, each, get, plain_keys
from affreview.importing.logs.pieces import Fields, Record, as_id, filled
from affreview.importing.logs.times import written_time
from affreview.importing.logs.trees import is_root
from affreview.records import Role

# Where a session's or a user's id may be, beside the record itself.
_PLACES = name_list("""
    metadata request request.metadata request.body request.body.metadata body body.metadata data
    request.headers headers response response.metadata metadata.requester_metadata
    metadata.spend_logs_metadata context request_properties properties""")
_SESSIONS = name_list("""
    conversation.id conversation_id session_id session.id thread_id chat_id litellm_session_id
    x_session_id x_conversation_id helicone_session_id conversation""")
_USERS = name_list(
    "end_user user_id request_user_id safety_identifier user user.id user_api_key_end_user_id"
)
_NOT_METADATA = frozenset(
    [
        *(*requests.REQUESTS, *RESPONSES, *requests.RESPONSE_LISTS, *requests.HISTORIES),
        *name_list("id messages contents content metadata system instructions role type object"),
        *name_list("user enduser endtime responsecreatedat tools text"),
    ]
)
_OF_LITELLM = ("calltype", "proxyserverrequest")
_SECRET = re.compile("apikey|authorization|headers|secret")
_LONGEST_KEPT = 200  # characters of a field that becomes metadata


def fits(keys: Set[str]) -> bool:
    return requests.may_be_call(frozenset(keys))


def read(record: Record) -> list[Call] | None:
    if is_root(record.value.get("prompt")) or not requests.is_call(record.value):
        return None
    call = as_call(record)
    is_surely_one = get(record.value, "request_id", "call_type") or requests.is_response(
        record.value
    )
    return [call] if call.sent or call.received or is_surely_one else None


def as_call(record: Record) -> Call:
    value = record.value
    layout = layout_of(tuple(value))
    response = _response(value)
    asked = {name: inner for name, inner in value.items() if inner is not response}
    if layout.reply and all(isinstance(value[name], str | None) for name in layout.questions):
        asked["user_message"] = Content().add([asked.pop(n, None) for n in layout.questions]).text
    sent = [] if response is value and "role" in value else payloads.in_request(asked)
    sent = sent or payloads.sent(get(value, "input", "inputs"))
    is_answered = any(one.role is Role.ASSISTANT for one in speech(sent)[-1:])
    received = (
        [] if is_answered and isinstance(decoded(response), str) else payloads.received(response)
    )
    if is_answered and not received and sent[-1].role is Role.ASSISTANT:  # logged after the reply
        asked_at = last_index(sent, Role.USER)
        if asked_at is not None:
            sent, received = sent[: asked_at + 1], sent[asked_at + 1 :]
    response = decoded(get(response, "body") or response)
    places = [value, *(decoded(inner) for _, inner in each(value, tuple(_PLACES)))]
    session = _anywhere(places, *_SESSIONS) or value.get(layout.session)
    return Call(
        record,
        sent,
        received,
        time=written_time(value, layout) or get(response, "created", "created_at", "create_time"),
        end_time=get(value, "end_time", "response_created_at", "response_timestamp"),
        id=as_id(get(value, *REQUEST_IDS, "id", "request.id")),
        session=as_id(session),
        metadata=_metadata(value, response, places),
        response_id=as_id(get(response, "id", "response_id")),
        previous_response_id=as_id(_anywhere(places, "previous_response_id")),
        session_may_be_made_up=not plain_keys(value).keys().isdisjoint(_OF_LITELLM),
    )


def _response(value: Fields) -> Any:
    if requests.is_response(value):
        return value
    held = (inner for _, inner in each(value, HOLDERS) if requests.is_response(decoded(inner)))
    reply = layout_of(tuple(value)).reply
    return next(held, None) or get(value, *RESPONSES) or (value[reply] if reply else None)


def _anywhere(places: list[Any], *paths: str) -> Any:
    found = (inner for place in places for _, inner in each(place, paths))
    return next((one for one in found if as_id(one)), None)


def _metadata(value: Fields, response: Any, places: list[Any]) -> dict[str, Any]:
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
        "model": get(response, "model", "model_version") or _anywhere(places, "model"),
        "user_id": _anywhere(places, *_USERS),
        "previous_response_id": _anywhere(places, "previous_response_id"),
        "tags": decoded(get(value, "request_tags")),
        "alternatives": payloads.alternatives(response),
        "blocked": get(response, "prompt_feedback.block_reason"),
    }
    return with_usual_names(kept) | ratings.from_scores(kept.items()) | filled(usual)
