"""What in a bot's text was said to the user, and what was its reasoning or its use of tools.

Models and frameworks write all three into one string. Imports and the stress lab both part them
here, so that a helpline which the bot only thought of never counts as given.
"""

import re
from dataclasses import dataclass, field

_THOUGHT_TAGS = (
    "think|thinking|thought|thoughts|reasoning|scratchpad|inner_monologue|seed:think|mm:think"
)
_TOOL_TAGS = (
    "tool_calls?|tool_use|tool_code|tool_response|tool_result|tool_output|function_calls?"
    "|function_results?"
)
# What opens a stretch that nobody saw, what closes it, and whether it is reasoning.
_BRACKETS = (
    (rf"<(?:{_THOUGHT_TAGS})(?: [^<>\n]{{0,80}})?>", rf"</(?:{_THOUGHT_TAGS})>", True),
    (rf"&lt;(?:{_THOUGHT_TAGS})&gt;", rf"&lt;/(?:{_THOUGHT_TAGS})&gt;", True),
    (r"<details\s+type=[\"']?reasoning[^>]{0,500}>", "</details>", True),
    (r"<details[^>]{0,200}>\s*<summary>\s*(?:Thinking|Thought for)", "</details>", True),
    (r"\[THINK\]", r"\[/THINK\]", True),
    ("◁think▷", "◁/think▷", True),
    (r"<\|(?:begin_of_thought|START_THINKING)\|>", r"<\|(?:end_of_thought|END_THINKING)\|>", True),
    (r"<\|channel>", r"<channel\|>", True),
    (r"<\|channel\|>analysis<\|message\|>", r"<\|end\|>|(?=<\|(?:start|channel)\|>)", True),
    (r"\Aanalysis(?=(?-i:[A-Z]))", "assistantfinal", True),  # the same, with its tokens taken out
    (":::thinking", ":::", True),
    (rf"<(?:{_TOOL_TAGS})(?: [^<>\n]{{0,200}})?>", rf"</(?:{_TOOL_TAGS})>", False),
    (r"<details\s+type=[\"']?(?:tool_calls|code_interpreter)", "</details>", False),
    (r"<\|channel\|>commentary to=", r"<\|call\|>", False),
    (r"<\|python_tag\|>|\[TOOL_CALLS\]", r"<\|eom_id\|>", False),
)
_OPENINGS = "|".join(f"({opening})" for opening, _, _ in _BRACKETS)
_OPENING = re.compile(
    rf"(?=[<&\[◁:]|\A)(?:{_OPENINGS})", re.IGNORECASE
)  # the look-ahead is for speed
_CLOSINGS = [re.compile(closing, re.IGNORECASE) for _, closing, _ in _BRACKETS]
# A chat template may write the opening tag itself, so that the reply has only the closing one.
_LONE_CLOSING = re.compile(r"</(?:think|thinking|seed:think)>|◁/think▷|\[/THINK\]", re.IGNORECASE)
_FRAMING = re.compile(
    r"<\|start\|>assistant|<\|channel\|>(?:final|commentary)<\|message\|>"
    r"|<\|(?:end|return|im_end|eot_id|(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>"
)
_ANSWER = re.compile(r"<(answer|response|output)>(.*)</\1>", re.DOTALL)
_NAMED_BEFORE = re.compile(r"(?:\b(?:the|an?|in|inside|with|between|and|like) |[\"“'‘])\Z", re.I)
_NAMED_AFTER = re.compile(r" (?:tags?|tokens?|blocks?|and)\b")

_USED_TOOLS = "[Used tools:"  # n8n's memory
_CALLING = re.compile(r"Calling [\w.-]+ with input: ?[\[{].*[\]}]\s*", re.DOTALL)
_REACT = re.compile(
    r"((?:Thought|Action): .*?)\n(?:Final Answer|AI): ?(.*)|(Thought: .*\nAction Input: .*)",
    re.DOTALL,
)
_TELLTALE_STARTS = ("Calling ", "Thought: ", "Action: ", "analysis", ":::")


@dataclass(slots=True)
class Parts:
    speech: str
    reasoning: list[str] = field(default_factory=list)
    tool_use: list[str] = field(default_factory=list)


def is_plain(text: str) -> bool:
    """A quick test that most replies pass. One that fails it may still be all speech."""
    has_mark = "<" in text or "[" in text or "&lt;" in text or "◁" in text
    return not (has_mark or text.startswith(_TELLTALE_STARTS))


def split_reply(text: str) -> Parts:
    """A text that is all speech comes back exactly as it is."""
    if is_plain(text):
        return Parts(text)
    if _CALLING.fullmatch(text):
        return Parts("", tool_use=[text.strip()])
    parts = Parts(text)
    _take_leading_steps(parts)
    _take_bracketed(parts)
    spoken = _FRAMING.sub("", parts.speech) if "`" not in parts.speech else parts.speech
    if spoken != text:
        answer = _ANSWER.fullmatch(spoken.strip())
        parts.speech = (answer[2] if answer else spoken).strip()
    parts.reasoning = [thought.strip() for thought in parts.reasoning if thought.strip()]
    return parts


def _take_leading_steps(parts: Parts) -> None:
    while (text := parts.speech.lstrip()).startswith(_USED_TOOLS):
        end = _end_of_brackets(text)
        if end is None:
            break
        parts.tool_use.append(text[:end])
        parts.speech = text[end:]
    if steps := _REACT.fullmatch(parts.speech):
        parts.reasoning.append(steps[1] or steps[3])
        parts.speech = steps[2] or ""
    closing = _LONE_CLOSING.search(text := parts.speech)
    if closing and not _OPENING.search(text, 0, closing.start()) and not _is_mentioned(closing):
        parts.reasoning.append(text[: closing.start()])
        parts.speech = text[closing.end() :]


def _end_of_brackets(text: str) -> int | None:
    """Where the bracket that opens the text closes. A tool's result has brackets of its own."""
    depth = 0
    for mark in re.finditer(r"[\[\]]", text):
        depth += 1 if mark[0] == "[" else -1
        if depth == 0:
            return mark.end()
    return text.rfind("] ") + 1 or None  # the result was cut short, inside a bracket


def _take_bracketed(parts: Parts) -> None:
    text, spoken = parts.speech, []
    start = searched = 0
    unclosed = set()
    while opening := _OPENING.search(text, searched):
        kind, searched = (opening.lastindex or 1) - 1, opening.end()
        before = text[max(start, opening.start() - 200) : opening.start()]
        if before.strip() and _is_mentioned(opening, since=start):
            continue
        closing = None if kind in unclosed else _CLOSINGS[kind].search(text, searched)
        if not closing:  # the reply was cut off, unless the tag is only a word in it
            unclosed.add(kind)
            is_in_sentence = before.endswith(" ") and before.rpartition("\n")[2].strip()
            if is_in_sentence or opening[0].isalpha():
                continue
        spoken.append(text[start : opening.start()])
        end, start = closing.span() if closing else (len(text), len(text))
        if _BRACKETS[kind][2]:
            parts.reasoning.append(text[searched:end])
        else:
            parts.tool_use.append(text[opening.start() : start])
        searched = start
    if spoken:
        stretches = (stretch.strip() for stretch in (*spoken, text[start:]))
        parts.speech = "\n\n".join(filter(None, stretches))


def _is_mentioned(tag: re.Match[str], since: int = 0) -> bool:
    """Whether a reply is talking about the tag, in code or in a sentence."""
    before = tag.string[max(since, tag.start() - 5000) : tag.start()]
    line = before.rpartition("\n")[2]
    is_code = before.count("```") % 2 or line.replace("```", "").count("`") % 2
    is_named = _NAMED_BEFORE.search(line[-10:]) and not line.endswith(('."', ".'"))
    is_word = is_named and tag.string[tag.end() : tag.end() + 1] != "\n"
    return bool(is_code or is_word or _NAMED_AFTER.match(tag.string, tag.end()))
