"""Reassembles a reply that was logged as streamed fragments."""

import re
from typing import Any

from affreview.importing.logs.lookup import decoded, get, objects, unquoted

STARTS = ("data:", "event:", '0:"', "f:{")
"""How a logged stream opens, unless it is lines of JSON."""

_EVENTS = re.compile(r"\s*(?:(?:event:|id:|:)[^\n]*\n\s*){0,5}data: ?\{")
_NUMBERED = re.compile(r'0:".*"(?:\n|\Z)|f:\{"messageId"')  # the Vercel AI SDK's, up to version 4
_OLLAMA = re.compile(r'\{"model":.*"done": ?false\}\s*\n\{')
_OWN_EVENTS = (None, "message", "agent_message", "token", "text", "content", "chunk", "delta")
_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta", "text-delta")


def is_stream(text: str) -> bool:
    return bool(_EVENTS.match(text) or _NUMBERED.match(text) or _OLLAMA.match(text))


def chunks_of(text: str) -> list[Any]:
    lines = text.strip().split("\n")
    if _NUMBERED.match(text):
        texts = (unquoted(line[2:].strip()) for line in lines if line.startswith("0:"))
        return [{"delta": {"text": text}} for text in texts]
    found = (decoded(line.removeprefix("data:").strip()) for line in lines)
    return [chunk for chunk in found if isinstance(chunk, dict)]


def joined_text(chunks: list[Any], *, is_logged: bool = False) -> str | None:
    """Join the text of streamed fragments, or return None if the items are not fragments.

    Reasoning and tool calls are left out. `is_logged` says that the items are known to come from a
    stream.
    """
    fragments = [
        fragment
        for chunk in chunks
        if isinstance(chunk, dict) and "role" not in chunk
        for fragment in _fragments(chunk, is_logged)
    ]
    return "".join(one for one in fragments if isinstance(one, str)) if fragments else None


def _fragments(chunk: dict[str, Any], is_logged: bool) -> list[Any]:
    if chunk.get("type") in _TEXT_EVENTS:
        return [chunk.get("delta", chunk.get("textDelta"))]
    if "done" in chunk and "model" in chunk:
        message = chunk.get("message")
        return [message.get("content") if isinstance(message, dict) else chunk.get("response")]
    choice = next(iter(objects(chunk, "choices", "candidates")), chunk)
    delta = choice.get("delta") or get(chunk, "content_block_delta.delta")
    if isinstance(delta, dict):
        return [delta.get("content", delta.get("text"))]
    if choice is chunk:  # an app's own events have the words in a field, and little else
        is_event = is_logged and chunk.get("event", chunk.get("type")) in _OWN_EVENTS
        return [get(chunk, "answer", "token", "content", "text", "delta")] if is_event else []
    parts = objects(choice, "content.parts")
    return [part.get("text") for part in parts if not part.get("thought")]
