"""Normalises the message shapes of libraries and APIs to a role and its content."""

from typing import Any

from affreview.importing.logs.columns import layout_of
from affreview.importing.logs.lookup import decoded
from affreview.importing.logs.pieces import is_blank

_HOLDERS = ("message", "kwargs", "data", "payload")
_TOOL_ITEMS = ("_call", "_call_output", "_call_item", "_request", "_response", "_list_tools")


def flat_message(entry: dict[str, Any]) -> dict[str, Any]:
    """Flatten a nested message. A flat one, or anything else, is returned unchanged."""
    kind = entry.get("type")
    if isinstance(kind, str) and "role" not in entry:
        if kind == "reasoning":  # the Responses API's items have no role
            thought = entry.get("content") or entry.get("summary")
            return {"role": "system", "content": [{"type": kind, "content": thought}]}
        if kind.endswith(_TOOL_ITEMS) and not layout_of(tuple(entry)).text:
            return {"role": "assistant", "content": [{**entry, "type": f"tool_{kind}"}]}
        if kind == "constructor" and isinstance(name := entry.get("id"), list) and name:
            kind = str(name[-1]).removesuffix("Chunk").removesuffix("Message")
    for holder in _HOLDERS:
        inner = _held(entry, holder)
        if (
            isinstance(inner, dict)
            and ("content" in inner or (holder == "payload" and "text" in inner))
            and not layout_of(tuple(entry)).is_exchange
        ):
            outer = {} if holder == "kwargs" else entry
            beside = {name: value for name, value in outer.items() if name != holder}
            entry = beside | inner | ({"type": kind} if kind and "role" not in inner else {})
            break
    extra = entry.get("additional_kwargs")  # LangChain's, which may hold the only copy of a call
    if isinstance(extra, dict) and is_blank(entry.get("tool_calls")):
        calls = extra.get("tool_calls") or extra.get("function_call")
        entry = {**entry, "tool_calls": calls, "additional_kwargs": None} if calls else entry
    if "parts" in entry and not layout_of(tuple(entry)).speakers:
        return {"role": "user", **entry}  # Gemini's default
    return entry


def _held(entry: dict[str, Any], holder: str) -> Any:
    """Return a nested message, decoding a cell of JSON unless the row has its own speaker."""
    inner = entry.get(holder)
    if isinstance(inner, str) and inner.startswith("{") and not layout_of(tuple(entry)).has_text:
        inner = decoded(inner)
    if holder == "message" and isinstance(inner, dict) and "data" in inner:
        return flat_message(inner)
    return inner
