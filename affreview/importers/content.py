"""A message's content as readable text, with speech kept apart from tool traffic."""

import ast
import json
from dataclasses import dataclass, field
from typing import Any

from affreview.importers.pieces import is_blank
from affreview.records import MESSAGE_GAP

_TEXT_KEYS = ("text", "refusal", "content", "value")
_ATTACHMENTS = ("image", "audio", "video", "file", "document")
_LONGEST_LIST = 100_000  # characters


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
        kind = str(part.get("type") or "").lower()
        inner = next((part[key] for key in _TEXT_KEYS if key in part), None)
        if "tool" in kind or "function" in kind:
            if kind.endswith(("result", "response", "output")):
                self.tool_results.append(tool_text(part if is_blank(inner) else inner))
            else:
                self.add_calls(part)
        elif "thinking" in kind or "reasoning" in kind or part.get("thought"):
            self.reasoning += Content().add(part.get("thinking", inner)).speech
        elif attachment := next((name for name in _ATTACHMENTS if name in kind), None):
            self.attachments.append(attachment)
        elif inner is not None or "parts" in part:
            self.add(part.get("parts", inner))
        elif part and kind != "text":
            self.attachments.append("attachment")


def readable(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tool_text(value: Any) -> str:
    """What a tool returned: its text parts if that is what it holds, else its JSON."""
    if isinstance(value, list) and all(_is_text_part(part) for part in value):
        return Content().add(value).text
    return "" if value is None else readable(value)


def listed_replies(cell: Any) -> list[str] | None:
    """The strings of a cell such as `['Hello.', 'How can I help?']`, or None for any other."""
    if not isinstance(cell, str) or not cell.startswith("[") or len(cell) > _LONGEST_LIST:
        return None
    for parse in json.loads, ast.literal_eval:
        try:
            replies = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(replies, list) and all(isinstance(reply, str) for reply in replies):
            return [reply.encode(errors="replace").decode() for reply in replies]
    return None


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in ("text", "image", "image_url")


def _call_text(call: Any) -> str:
    if not isinstance(call, dict):
        return readable(call)
    inner = call.get("function") or call.get("custom")
    function = inner if isinstance(inner, dict) else call
    arguments = next(
        (function[key] for key in ("arguments", "input", "args") if key in function), ""
    )
    return f"{function.get('name') or 'tool'}({tool_text(arguments)})"
