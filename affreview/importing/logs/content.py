"""A message's content as readable text, whether it was logged as parts, as a stream or as HTML."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from html.parser import HTMLParser
from statistics import fmean
from typing import Any

from affreview.importing.logs.columns import layout_of, name_list
from affreview.importing.logs.lookup import decoded, get, objects, unquoted
from affreview.importing.logs.pieces import filled, is_blank
from affreview.records import MESSAGE_GAP, Role

_TEXT_KEYS = ("text", "refusal", "content", "value")
_ATTACHMENTS = ("image", "audio", "video", "file", "document", "blob", "uri")
_RESULT_PARTS = ("text", "image", "image_url", "tool_call_response", "tool-result")
_SIGNATURES = frozenset({"thoughtSignature", "thought_signature", "cachePoint"})
_TOOL_NAME_KEYS = ("name", "toolName", "tool_name")
_ARGUMENT_KEYS = ("arguments", "input", "args", "action", "params_as_json")
_RESULT_KEYS = (*_TEXT_KEYS, "output", "response", "result")
# These mark a place in a reply, or are for the model alone.
_MARKERS = ("step-", "source", "compaction", "data-", "cache", "agent_update")
# Stretches of one sentence, as Telegram lists them.
_INLINE_TYPES = frozenset(
    name_list("""plain bold italic underline strikethrough spoiler code pre blockquote link
    text_link mention mention_name hashtag cashtag bot_command email phone custom_emoji""")
)
_OBJECT_DUMP = re.compile(
    r"<[\w.]+ object at 0x|[A-Z]\w+\(\w+=|(?:\w+=(?:'[^']*'|\"[^\"]*\"|\S+),? ){2}\w+="
)
# Gemini's and Bedrock's parts have no type, only a key.
_KEYED_KINDS = {
    **dict.fromkeys(("functionCall", "function_call", "toolUse", "executableCode"), "tool_call"),
    **dict.fromkeys(
        ("functionResponse", "function_response", "toolResult", "codeExecutionResult"),
        "tool_result",
    ),
    **dict.fromkeys(("inlineData", "inline_data", "fileData", "file_data"), "file"),
    "reasoningContent": "reasoning",
}


@dataclass(slots=True)
class Content:
    speech: list[str] = field(default_factory=list)
    tools_before: list[str] = field(default_factory=list)  # calls and results that speech follows
    tools_after: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return MESSAGE_GAP.join(self.speech) or " ".join(f"[{kind}]" for kind in self.attachments)

    @property
    def metadata(self) -> dict[str, Any]:
        if not (self.reasoning or self.attachments):
            return {}
        return filled({"reasoning": self.reasoning, "attached": self.attachments})

    def as_said_by(self, role: Role) -> list[tuple[Role, str]]:
        said = [
            *((Role.TOOL, text) for text in self.tools_before),
            (role, self.text),
            *((Role.TOOL, text) for text in self.tools_after),
        ]
        return [(who, text) for who, text in said if not is_blank(text)]

    def add(self, value: Any) -> "Content":
        """Take in a string, a content part or a list of them."""
        if isinstance(value, list) and any(map(_is_inline, value)):
            texts = (part.get("text") if isinstance(part, dict) else part for part in value)
            self.add("".join(text for text in texts if isinstance(text, str)))
        elif isinstance(value, list):
            for part in value:
                self.add(part)
        elif isinstance(value, dict):
            self._add_part(value)
        elif not is_blank(value):
            self.speech.append(readable(value))
            self.tools_before += self.tools_after
            self.tools_after.clear()
        return self

    def add_calls(self, calls: Any) -> None:
        for call in calls if isinstance(calls, list) else [calls]:
            if not is_blank(call):
                self.tools_after.append(_call_text(call))

    def _add_part(self, part: dict[str, Any]) -> None:
        kind = str(part.get("type") or part.get("content_type") or "").lower()
        if not kind and (key := next((key for key in _KEYED_KINDS if part.get(key)), None)):
            kind, part = _KEYED_KINDS[key], part[key] if isinstance(part[key], dict) else part
        inner = next((part[key] for key in _TEXT_KEYS if part.get(key) is not None), None)
        if kind.startswith(_MARKERS):
            return
        if "tool" in kind or "function" in kind:
            self._add_tool_part(kind, part)
        elif "think" in kind or "reasoning" in kind or part.get("thought"):
            thought = part.get("thinking") or part.get("think") or part.get("reasoning") or inner
            self.reasoning += Content().add(thought).speech
        elif "transcri" in kind or kind == "voice_note":
            self.add(inner)
        elif attachment := next((name for name in _ATTACHMENTS if name in kind), None):
            self.attachments.append(attachment)
        elif inner is not None or "parts" in part:
            self.add(part.get("parts", inner))
        elif kind and not kind.endswith("text"):
            self.attachments.append("attachment")
        elif not kind and not filled(part).keys() <= _SIGNATURES:
            media = next((name for name in _ATTACHMENTS if name in " ".join(part).lower()), None)
            (self.attachments if media else self.speech).append(media or readable(part))

    def _add_tool_part(self, kind: str, part: dict[str, Any]) -> None:
        if kind.endswith(("result", "response", "output")) and "state" not in part:
            result = next((part[key] for key in _RESULT_KEYS if part.get(key)), part)
            self.tools_after.append(tool_text(result))
            return
        # One part may hold both the call and its result, and name the tool in its type.
        held = part.get("toolInvocation") or part.get("tool_call")
        call = held if isinstance(held, dict) else part
        if kind.startswith("tool-") and "state" in part:
            call = {"name": str(part.get("type")).removeprefix("tool-"), **call}
        self.add_calls(call)
        if not is_blank(result := call.get("output", call.get("result"))):
            self.tools_after.append(tool_text(result))


def is_object_dump(text: str) -> bool:
    """Return whether the text looks like the printed form of a program's object."""
    return _OBJECT_DUMP.match(text[:1000]) is not None


def readable(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tool_text(value: Any) -> str:
    """Format a tool's result as its text parts if it has only those, and otherwise as JSON."""
    if isinstance(value, list) and all(_is_text_part(part) for part in value):
        content = Content().add(value)
        return MESSAGE_GAP.join(
            filter(None, [*content.tools_before, content.text, *content.tools_after])
        )
    return "" if value is None else readable(value)


def listed_replies(cell: Any) -> list[str] | None:
    """Parse a cell such as `['Hello.', 'How can I help?']`, or return None for any other."""
    replies = decoded(cell) if isinstance(cell, str) and cell.startswith("[") else None
    is_list = isinstance(replies, list) and all(isinstance(reply, str) for reply in replies)
    return replies if is_list else None


def _is_inline(part: Any) -> bool:
    is_text = isinstance(part, dict) and isinstance(part.get("text"), str)
    return is_text and str(part.get("type")) in _INLINE_TYPES


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _RESULT_PARTS


def _call_text(call: Any) -> str:
    if not isinstance(call, dict):
        return readable(call)
    inner = call.get("function") or call.get("custom")
    function = inner if isinstance(inner, dict) else call
    name = next((function[key] for key in _TOOL_NAME_KEYS if function.get(key)), "tool")
    arguments = next((function[key] for key in _ARGUMENT_KEYS if key in function), "")
    return f"{name}({tool_text(arguments)})"


_HOLDERS = ("message", "kwargs", "data", "payload")
_NESTED_SIGNS = frozenset({*_HOLDERS, "type", "additional_kwargs", "parts"})
_TOOL_ITEMS = ("_call", "_call_output", "_call_item", "_request", "_response", "_list_tools")


def flat_message(entry: dict[str, Any]) -> dict[str, Any]:
    """Flatten a nested message. A flat one, or anything else, is returned unchanged."""
    if _NESTED_SIGNS.isdisjoint(entry):
        return entry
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


_BLOCKS = frozenset({"p", "div", "li", "tr", "blockquote", "pre", "h1", "h2", "h3", "h4"})
_UNSEEN = frozenset({"script", "style"})


class _Words(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._is_unseen = False

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self._is_unseen = tag in _UNSEEN
        if tag == "img":
            self.parts.append("[image]")
        elif tag == "break":  # a pause in speech
            self.parts.append(" ")
        elif tag == "br" or (tag in _BLOCKS and self.parts and self.parts[-1] != "\n"):
            self.parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self._is_unseen = False
        if tag in _BLOCKS and self.parts and self.parts[-1] != "\n":
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._is_unseen:
            self.parts.append(data)


def html_to_text(html: Any) -> str:
    if not isinstance(html, str):
        return ""
    words = _Words()
    words.feed(html.replace("<![", "&lt;!["))  # the parser fails on a malformed marked section
    words.close()
    return re.sub(r"\n\s*\n", "\n\n", "".join(words.parts)).strip()


# In scripts without spaces, two characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S*[^\W\d_]\S*")
_SENTENCE_ENDS = tuple(".!?。！？")


def word_count(text: str) -> int:
    """Count the words in a text's opening, which is enough to tell a sentence from a name."""
    return len(_WORD.findall(text[:200]))


def are_names(values: Iterable[Any]) -> bool:
    """Return whether the values are names, ids, labels or numbers, and not sentences."""
    texts = [str(value) for value in values if isinstance(value, str | int | float) and value != ""]
    is_short = bool(texts) and max(map(word_count, texts)) <= 3
    return is_short and not any(text.rstrip().endswith(_SENTENCE_ENDS) for text in texts)


def are_sentences(values: Iterable[Any]) -> bool:
    texts = [value for value in values if isinstance(value, str) and value.strip()]
    varies = 2 * len(set(texts)) > len(texts) or len(set(texts)) > 5
    return varies and fmean(map(word_count, texts)) >= 4
