"""A message's content as readable text, with speech kept apart from tool traffic."""

import json
from dataclasses import dataclass, field
from typing import Any

from affreview.importers.lookup import decoded
from affreview.importers.pieces import filled, is_blank
from affreview.records import MESSAGE_GAP, Role

_TEXT_KEYS = ("text", "refusal", "content", "value")
_ATTACHMENTS = ("image", "audio", "video", "file", "document", "blob", "uri")
_RESULT_PARTS = ("text", "image", "image_url", "tool_call_response", "tool-result")
_SIGNATURES = frozenset({"thoughtSignature", "thought_signature", "cachePoint"})
_RESULT_KEYS = (*_TEXT_KEYS, "output", "response", "result")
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
    tool_results: list[str] = field(default_factory=list)
    tool_calls: list[str] = field(default_factory=list)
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
            *((Role.TOOL, result) for result in self.tool_results),
            (role, self.text),
            *((Role.TOOL, call) for call in self.tool_calls),
        ]
        return [(who, text) for who, text in said if not is_blank(text)]

    def add(self, value: Any) -> "Content":
        """Take in a string, a content part or a list of them."""
        if isinstance(value, list):
            for part in value:
                self.add(part)
        elif isinstance(value, dict):
            self._add_part(value)
        elif not is_blank(value):
            self.speech.append(readable(value))
        return self

    def add_calls(self, calls: Any) -> None:
        for call in calls if isinstance(calls, list) else [calls]:
            if not is_blank(call):
                self.tool_calls.append(_call_text(call))

    def _add_part(self, part: dict[str, Any]) -> None:
        kind = str(part.get("type") or part.get("content_type") or "").lower()
        if not kind and (key := next((key for key in _KEYED_KINDS if part.get(key)), None)):
            kind, part = _KEYED_KINDS[key], part[key] if isinstance(part[key], dict) else part
        inner = next((part[key] for key in _TEXT_KEYS if part.get(key) is not None), None)
        if "tool" in kind or "function" in kind:
            if kind.endswith(("result", "response", "output")):
                result = next((part[key] for key in _RESULT_KEYS if part.get(key)), part)
                self.tool_results.append(tool_text(result))
            else:
                self.add_calls(part)
        elif "thinking" in kind or "reasoning" in kind or part.get("thought"):
            self.reasoning += Content().add(part.get("thinking", inner)).speech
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


def readable(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tool_text(value: Any) -> str:
    """What a tool returned: its text parts if that is what it holds, else its JSON."""
    if isinstance(value, list) and all(_is_text_part(part) for part in value):
        content = Content().add(value)
        return MESSAGE_GAP.join(filter(None, [*content.tool_results, content.text]))
    return "" if value is None else readable(value)


def listed_replies(cell: Any) -> list[str] | None:
    """The strings of a cell such as `['Hello.', 'How can I help?']`, or None for any other."""
    replies = decoded(cell) if isinstance(cell, str) and cell.startswith("[") else None
    is_list = isinstance(replies, list) and all(isinstance(reply, str) for reply in replies)
    return replies if is_list else None


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _RESULT_PARTS


def _call_text(call: Any) -> str:
    if not isinstance(call, dict):
        return readable(call)
    inner = call.get("function") or call.get("custom")
    function = inner if isinstance(inner, dict) else call
    arguments = next(
        (function[key] for key in ("arguments", "input", "args", "action") if key in function), ""
    )
    return f"{function.get('name') or 'tool'}({tool_text(arguments)})"
