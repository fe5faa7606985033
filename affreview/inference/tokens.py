"""Cutting a message into the stretches that the screener reads. Offsets are code points."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby

Range = tuple[int, int]

PIECE_CHARS = 320
"""About as long as the texts the screener was trained on."""

_SENTENCE_GAP = re.compile(
    r"(?<=[.!?…؟।۔])\s+|(?<=[.!?…][\"”')])\s+|(?<=[a-z][.!?])(?=[A-Z])|\n"
    r"|(?<=[。！？])(?![。！？」）])"
)
# A second feeling usually arrives after a contrast, or after "and" with a new subject.
_CLAUSE_GAP = re.compile(
    r"(?<=[;—–])|(?<=\s-)\s|(?<=\.\.\.)(?=\w)"
    r"|\s(?=(?:but|yet|although|though|however|except|whereas|even though|and yet)\s)"
    r"|\s(?=and (?:i|i['’]?m|it['’]?s|also|now|then|still|honestly|part of me|at the same)\b)"
    r"|(?<=,)\s(?=(?:and|which|i|i['’]?m)\b)",
    re.IGNORECASE,
)
_SHORTEST_CLAUSE = 10
_UP_TO_A_PIECE = re.compile(rf"\S.{{0,{PIECE_CHARS - 1}}}(?<=\S)(?!\S)|\S{{{PIECE_CHARS}}}", re.S)
_MARKUP = re.compile(
    r"^[ \t]{0,8}(?:#{1,6}|[-*+•>]|\d{1,3}[.)])[ \t]+|^```.*|[*`|]+|_{2,}|-{3,}"
    r"|(?<=\])\([^()\s]{1,500}\)",
    re.MULTILINE,
)


def sentences(text: str) -> list[Range]:
    """Every sentence or line. One that runs on is cut at a space into piece-sized parts."""
    return [
        part.span()
        for start, end in _between(_SENTENCE_GAP, text, 0, len(text))
        for part in _UP_TO_A_PIECE.finditer(text, start, end)
    ]


def pieces(text: str) -> list[Range]:
    """The whole text, in runs of sentences that each fit the model."""
    found: list[Range] = []
    for start, end in sentences(text):
        if found and end - found[-1][0] <= PIECE_CHARS:
            start = found.pop()[0]
        found.append((start, end))
    return found


def clauses(text: str) -> list[Range]:
    """The whole text, in stretches short enough to hold one feeling each."""
    found: list[Range] = []
    for sentence in sentences(text):
        parts: list[Range] = []
        for start, end in _between(_CLAUSE_GAP, text, *sentence):
            if parts and min(end - start, parts[-1][1] - parts[-1][0]) < _SHORTEST_CLAUSE:
                start = parts.pop()[0]
            parts.append((start, end))
        found += parts
    return found


def by_piece(text: str, parts: list[Range]) -> list[list[Range]]:
    """The text's sentences or clauses, in a list for each of its pieces."""
    ends = [end for _, end in pieces(text)]
    return [list(run) for _, run in groupby(parts, lambda part: bisect_left(ends, part[1]))]


def without_markup(text: str) -> str:
    """The text with Markdown's marks turned into spaces, so that offsets still hold."""
    return _MARKUP.sub(lambda mark: " " * len(mark[0]), text)


def _between(gap: re.Pattern[str], text: str, start: int, end: int) -> Iterator[Range]:
    """What lies between the gaps in `text[start:end]`, without the space around it."""
    edges = [start, *(edge for match in gap.finditer(text, start, end) for edge in match.span())]
    for first, last in zip(edges[::2], [*edges[1::2], end], strict=True):
        part = text[first:last]
        if stripped := part.strip():
            first += len(part) - len(part.lstrip())
            yield first, first + len(stripped)
