"""A message's content as readable text, with speech kept apart from tool traffic."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from affreview.importing.logs.columns import name_list
from affreview.importing.logs.lookup import decoded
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
