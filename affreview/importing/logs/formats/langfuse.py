"""Langfuse: exports of traces or observations, and the download of a single trace."""

from collections.abc import Set
from typing import Any

from affreview.importing.logs import ratings
from affreview.importing.logs.calls import payloads
from affreview.importing.logs.calls.call import Call, Kind
from affreview.importing.logs.lookup import decoded, get, objects, plain_keys, word
from affreview.importing.logs.pieces import Record, as_id, filled

_OF_A_TRACE = frozenset({"environment", "bookmarked", "release", "projectid", "htmlpath", "tags"})
_KINDS = {"generation": Kind.MODEL, **dict.fromkeys(("span", "agent", "chain", ""), Kind.STEP)}


def fits(keys: Set[str]) -> bool:
    return (
        "observations" in keys
        or "trace" in keys
        or _is_observation(keys)
        or _is_trace(keys)
        or _is_score(keys)
    )


def read(record: Record) -> list[Call] | None:
    value = record.value
    keys = plain_keys(value).keys()
    if _is_observation(keys):
        return [_span(record, value)] if str(get(value, "type")).isupper() else None
    if _is_score(keys):
        rating, rated = _scores({"scores": [value]}), as_id(get(value, "trace_id"))
        return (
            [Call(record, metadata=rating, trace=rated, kind=Kind.TOOL)] if rating and rated else []
        )
    trace = value if _is_trace(keys) else get(value, "trace")
    observations = objects(value, "observations") or objects(trace, "observations")
    calls = [_span(record, one) for one in observations if _is_observation(plain_keys(one).keys())]
    if isinstance(trace, dict) and _is_trace(plain_keys(trace).keys()):
        calls.insert(0, _span(record, trace))
    for call in calls[:1]:
        call.metadata |= _scores(value)
    return calls or None


def _is_trace(keys: Set[str]) -> bool:
    return keys >= {"id", "timestamp", "name", "sessionid"} and (
        keys >= {"input", "output"} or not _OF_A_TRACE.isdisjoint(keys)
    )


def _is_score(keys: Set[str]) -> bool:
    return keys >= {"traceid", "name", "value", "source"} and "input" not in keys


def _is_observation(keys: Set[str]) -> bool:
    has_payload = not keys.isdisjoint({"input", "output", "parentobservationid"})
    return keys >= {"id", "traceid", "type"} and has_payload


def _span(record: Record, value: dict[str, Any]) -> Call:
    """Convert an observation to a span, or a trace to the root span of its observations."""
    own_id, trace = as_id(get(value, "id")), as_id(get(value, "trace_id"))
    kind = _KINDS.get(word(value, "type"), Kind.TOOL)
    is_dialogue = kind is not Kind.TOOL
    extra = decoded(get(value, "metadata"))
    metadata = {
        "user_id": get(value, "user_id"),
        "model": get(value, "model", "provided_model_name"),
        "bot_version": get(value, "release", "version"),
        "environment": get(value, "environment"),
        "tags": None if trace else decoded(get(value, "tags")),
        "observation_id": own_id if kind is Kind.MODEL else None,
    }
    return Call(
        record,
        payloads.sent(get(value, "input")) if is_dialogue else [],
        payloads.received(get(value, "output")) if is_dialogue else [],
        time=get(value, "start_time", "timestamp"),
        end_time=get(value, "end_time"),
        id=own_id if trace else f"trace {own_id}",
        session=as_id(get(value, "session_id") or get(extra, "session_id", "thread_id")),
        metadata=filled(metadata) | _scores(value),
        trace=trace or own_id,
        parent=trace and (as_id(get(value, "parent_observation_id")) or f"trace {trace}"),
        name=get(value, "name"),
        kind=kind,
    )


def _scores(value: dict[str, Any]) -> dict[str, Any]:
    """Return the user's ratings from a list of scores or from columns, without evaluators'."""
    listed = [score for score in objects(value, "scores") if word(score, "source") != "eval"]
    pairs = [(get(score, "name"), get(score, "string_value", "value")) for score in listed]
    found = ratings.from_scores([*value.items(), *pairs])
    comments = (
        get(score, "comment")
        for score, pair in zip(listed, pairs, strict=True)
        if ratings.from_scores([pair])
    )
    return found | filled({"feedback_comment": next(filter(None, comments), None)})
