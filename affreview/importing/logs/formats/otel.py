"""OpenTelemetry spans and log records, with the GenAI or the OpenInference attributes."""

from collections.abc import Iterator, Set
from typing import Any

from affreview.importing.logs.calls import payloads
from affreview.importing.logs.calls.call import Call, Kind, Utterance, speech
from affreview.importing.logs.columns import layout_of, name_list
from affreview.importing.logs.lookup import decoded, get, objects, word
from affreview.importing.logs.pieces import Record, as_id, filled
from affreview.records import Role

_COLUMN = "attributes."  # in a data frame


def attributes_of(holder: Any) -> dict[str, Any]:
    """Return a span's attributes by their dotted names."""
    if not isinstance(holder, dict):
        return {}
    written = decoded(get(holder, "attributes", "span_attributes", "tags", "fields"))
    found = dict(written) if isinstance(written, dict) else _pairs(written)
    columns = {name: value for name, value in holder.items() if name.startswith(_COLUMN)}
    return found | {name.removeprefix(_COLUMN): value for name, value in columns.items()}


def unwrapped(value: Any) -> Any:
    """Unwrap an OTLP value from the object that names its type."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((kind, inner),) = value.items()
    if kind in ("arrayValue", "array_value"):
        return [unwrapped(item) for item in objects(inner, "values")]
    if kind in ("kvlistValue", "kvlist_value"):
        return _pairs(get(inner, "values"))
    return inner if kind.endswith(("Value", "_value")) else value


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    """Nest dotted names, so that `a.0.b` becomes the `b` of the first item of `a`."""
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        *way, last = name.split(".", 20)
        branch = tree
        for step in way:
            inner = branch.get(step)
            branch[step] = branch = inner if isinstance(inner, _Branch) else _Branch(_object(inner))
        if not isinstance(branch.get(last), _Branch):
            branch[last] = value
    return {name: _with_lists(value) for name, value in tree.items()}


class _Branch(dict[str, Any]):
    """An object that was made from dotted names, and so may stand for a list."""


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _with_lists(value: Any) -> Any:
    if not isinstance(value, _Branch):
        return value
    if all(name.isdecimal() for name in value):
        return [_with_lists(value[name]) for name in sorted(value, key=lambda n: (len(n), n))]
    return {name: _with_lists(inner) for name, inner in value.items()}


def _pairs(written: Any) -> dict[str, Any]:
    pairs = written if isinstance(written, list) else []
    return {
        str(pair["key"]): unwrapped(pair.get("value"))
        for pair in pairs
        if isinstance(pair, dict) and "key" in pair
    }


_GROUPS = name_list("scopespans instrumentationlibraryspans scopelogs spans logrecords")
_DETAILS = ("attributes", "tags", "spanattributes", "spankind", "body")
_OF_A_LOG_RECORD = name_list("time_unix_nano observed_time_unix_nano event_name body")
_SPAN_IDS = name_list("span_id context.span_id contextspanid")
_TRACE_IDS = name_list("trace_id context.trace_id contexttraceid")

_INPUTS = name_list("""
    gen_ai.input.messages gen_ai.prompt input.value ai.prompt.messages ai.prompt
    traceloop.entity.input langfuse.observation.input langfuse.trace.input""")
_OUTPUTS = name_list("""
    gen_ai.output.messages gen_ai.completion output.value ai.response.text traceloop.entity.output
    langfuse.observation.output langfuse.trace.output""")
_SESSIONS = name_list("""
    gen_ai.conversation.id session.id langfuse.session.id metadata.session_id metadata.thread_id
    traceloop.association.properties.session_id""")
_METADATA = {
    "user_id": name_list("user.id enduser.id langfuse.user.id"),
    "model": name_list("gen_ai.response.model gen_ai.request.model llm.model_name ai.model.id"),
    "bot_version": name_list("gen_ai.agent.version service.version"),
    "environment": name_list("deployment.environment.name"),
}
_MODELS = frozenset(name_list("llm chat textcompletion generatecontent completion generation"))
_STEPS = frozenset(name_list("chain agent invokeagent invokeworkflow workflow task span unknown"))


def fits(keys: Set[str]) -> bool:
    has_ids = keys >= {"traceid", "spanid"} or "contexttraceid" in keys
    has_details = any(key.startswith(_DETAILS) for key in keys)
    is_message = "role" in keys or "messages" in keys or layout_of(tuple(keys)).is_exchange
    is_span = (has_ids or "context" in keys) and has_details and not is_message
    return is_span or not keys.isdisjoint(_GROUPS)


def read(record: Record) -> list[Call] | None:
    return [_call(record, span, resource) for span, resource in _spans(record.value, {})] or None


def _spans(value: dict[str, Any], resource: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    if groups := objects(value, *_GROUPS):
        resource = resource | attributes_of(get(value, "resource"))
        for group in groups:
            yield from _spans(group, resource)
    elif get(value, *_TRACE_IDS) and get(value, *_SPAN_IDS):
        yield value, resource | attributes_of(get(value, "resource"))


def _call(record: Record, span: dict[str, Any], resource: dict[str, Any]) -> Call:
    attributes = nested(resource | attributes_of(span))
    listed = objects(span, "events", "span_events", "logs")
    events = [(event, nested(attributes_of(event))) for event in listed]
    is_log = get(span, *_OF_A_LOG_RECORD) is not None
    if is_log:
        events.append((span, attributes))
    kind = Kind.MODEL if is_log else _kind(span, attributes)
    sent, received = ([], []) if kind is Kind.TOOL else _said(attributes, events)
    metadata = {name: get(attributes, *paths) for name, paths in _METADATA.items()}
    if kind is Kind.MODEL and len(replies := speech(received)) > 1:
        received = received[: received.index(replies[0]) + 1]
        metadata["alternatives"] = [reply.text for reply in replies[1:]]
    references = [get(one, "span_id") for one in objects(span, "references")]  # Jaeger's
    return Call(
        record,
        sent,
        received,
        time=get(span, "start_time_unix_nano", "start_time", "time_unix_nano", "timestamp"),
        end_time=get(span, "end_time_unix_nano", "end_time"),
        id=as_id(get(span, *_SPAN_IDS)),
        session=as_id(get(attributes, *_SESSIONS)),
        metadata=filled(metadata),
        trace=as_id(get(span, *_TRACE_IDS)),
        parent=as_id(
            get(span, "parent_span_id", "parent_id", "parent_span_context.span_id")
            or next(iter(references), None)
        ),
        name=get(span, "name", "operation_name"),
        kind=kind,
        is_fragment=is_log and not get(attributes, *_INPUTS),  # which would be all its messages
    )


def _kind(span: dict[str, Any], attributes: Any) -> Kind:
    named = word(
        attributes,
        *("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind"),
        *("llm.request.type", "langfuse.observation.type"),
    ) or word(span, "span_kind")
    if named in _MODELS:
        return Kind.MODEL
    if named and named not in _STEPS and named not in ("internal", "server", "client"):
        return Kind.TOOL
    has_model = get(attributes, "gen_ai.request.model", "gen_ai.system", "llm.input_messages")
    return Kind.MODEL if has_model and named not in _STEPS else Kind.STEP


def _said(
    attributes: Any, events: list[tuple[Any, Any]]
) -> tuple[list[Utterance], list[Utterance]]:
    sources = [attributes, *(details for _, details in events)]
    sent = payloads.sent(_inference_messages(attributes, "llm.input_messages"))
    received = payloads.received(_inference_messages(attributes, "llm.output_messages"))
    for source in sources:
        sent = sent or next(filter(None, (payloads.sent(get(source, p)) for p in _INPUTS)), [])
        outputs = (payloads.received(get(source, path)) for path in _OUTPUTS)
        received = received or next(filter(None, outputs), [])
    older_sent, older_received = _older_events(events)
    sent, received = sent or older_sent, received or older_received
    prompts = (get(source, "gen_ai.system_instructions") for source in sources)
    return payloads.system(next(filter(None, prompts), None) if sent else None) + sent, received


def _inference_messages(attributes: Any, path: str) -> list[dict[str, Any]]:
    messages = [get(nested(item), "message") or item for item in objects(attributes, path)]
    return [
        {
            "role": get(message, "role"),
            "content": get(message, "content")
            or [get(part, "message_content") for part in objects(message, "contents")],
            "tool_calls": [get(call, "tool_call") for call in objects(message, "tool_calls")],
        }
        for message in messages
    ]


def _older_events(events: list[tuple[Any, Any]]) -> tuple[list[Utterance], list[Utterance]]:
    """Read the older per-message events: `gen_ai.user.message` and so on, and `gen_ai.choice`."""
    sent, received = [], []
    for event, details in events:
        name = str(get(details, "event.name", "event") or get(event, "event_name", "name"))
        written = unwrapped(get(event, "body")) or get(details, "gen_ai.event.content")
        body = decoded(written or details)
        if name == "gen_ai.choice":
            reply = decoded(get(body, "message")) or body
            reply = {"role": Role.ASSISTANT, **reply} if isinstance(reply, dict) else reply
            received += payloads.received(reply)
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            content = get(body, "content") if isinstance(body, dict) else body
            parts = decoded(content)  # Strands writes a list of parts as a string
            message = {
                "role": name.split(".")[1],
                "content": parts if isinstance(parts, list) else content,
                "tool_calls": get(body, "tool_calls"),
            }
            sent += payloads.sent([message])
    return sent, received
