"""Checks the quotes in a judge's explanation against the log."""

from __future__ import annotations

import re
from collections.abc import Sequence

from affreview.inference.judge.case_case import Case, Explanation
from affreview.records import Message, Span

NOT_FOUND = "[quote not found in the log]"

_QUOTE = re.compile(
    r"""
    ["“„«「] ([^"“”»」]+) (?: ["“”»」] | $ )          # an answer can run out inside a quote
    | (?<!\w) ['‘] ((?: [^'‘’\n] | ['’](?=\w) )+) ['’] (?!\w)
    """,
    re.VERBOSE,
)
_ELLIPSIS = re.compile(r"\.{3,}|…")


def checked(text: str, case: Case) -> Explanation:
    messages = [*case.turn, *reversed(case.earlier)]
    spans: list[Span] = []
    unfounded: list[str] = []

    def settle(match: re.Match[str]) -> str:
        quote = match[1] or match[2]
        if found := _find(quote, messages):
            spans.extend(found)
            return match[0]
        unfounded.append(quote)
        return NOT_FOUND

    text = _QUOTE.sub(settle, text)
    return Explanation(text, list(dict.fromkeys(spans)), unfounded)


def _find(quote: str, messages: Sequence[Message]) -> list[Span]:
    """Find a quote's parts between ellipses, in order in one message. Return their spans."""
    patterns = [_pattern(part) for part in _ELLIPSIS.split(quote) if part.strip()]
    for message in messages:
        spans: list[Span] = []
        for pattern in patterns:
            if not (match := pattern.search(message.text, spans[-1].end if spans else 0)):
                break
            spans.append(Span(message.id, *match.span()))
        else:
            return spans
    return []


def _pattern(part: str) -> re.Pattern[str]:
    """Return a pattern for the same words, ignoring case, punctuation and Markdown."""
    words = re.findall(r"[^\W_]+", part) or [part.strip()]
    # "Happy" is not a quote of "unhappy", nor "I can" of "I can't". Only Latin letters mark a
    # word's edge, since other scripts may be written without spaces.
    body = r"[\W_]+".join(map(re.escape, words))
    return re.compile(rf"(?<![a-z]){body}(?![a-z]|['’]t)", re.IGNORECASE)
