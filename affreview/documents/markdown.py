"""A reply's Markdown, as styles laid over its own characters.

Only the punctuation of the markup is ever dropped, and every run knows its offset, so spans stay
exact and no word can be hidden. HTML, images and addresses stay as the text that they are.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

BOLD, ITALIC, STRUCK, CODE, LINK, HEADING, _DROPPED = (1 << bit for bit in range(7))

_LONGEST = 30_000  # characters; a longer reply is shown as typed
_PAIRED = {"strong": BOLD, "em": ITALIC, "s": STRUCK}
_MARKUP = re.compile(r"[*_~`\\|#>]|\]\(|^\s*(?:[-+]|\d+[.)])\s", re.MULTILINE)
_DELIMITER = re.compile(r"[*_~`\\]")
_QUOTING = re.compile(r"[ \t>]*")
_MARKERS = re.compile(r"(?:(?:[-*+]|\d{1,9}[.)])[ \t][ \t>]*)*")
_HASHES = re.compile(r"#+[ \t]*")
_FENCE = re.compile(r"`{3,}|~{3,}")
_LINK = re.compile(r"(?<!!)\[([^\[\]\n]+)\](?=\([^()\s]+\))")
_PIPE = re.compile(r"(?<!\\)\|")
_SAME_STYLE = re.compile(rb"(.)\1*", re.DOTALL)


class Run(NamedTuple):
    offset: int
    text: str  # as long as the stretch that it stands for
    style: int = 0


@dataclass
class Line:
    runs: Sequence[Run] = ()
    depth: int = 0  # of lists and quotations
    marker: str = ""  # the bullet or number that it begins with
    set_off: bool = False  # code or a quotation


@dataclass
class Table:
    rows: list[list[Sequence[Run]]] = field(default_factory=list)


def as_typed(text: str) -> Iterator[Line]:
    offset = 0
    for line in text.split("\n"):
        yield Line([Run(offset, line)] if line else [])
        offset += len(line) + 1


def rendered(text: str) -> Iterator[Line | Table]:
    if len(text) > _LONGEST or not _MARKUP.search(text):
        return as_typed(text)
    return _Reply(text).parts()


def plain(text: str, cuts: Sequence[int] = ()) -> list[str]:
    """Return the text without the punctuation of its markup, in parts that end at these offsets."""
    parts, edges, at = [""] * (len(cuts) + 1), list(pairwise([0, *cuts, len(text)])), 0
    for block in rendered(text):
        for cells in block.rows if isinstance(block, Table) else [[block.runs]]:
            for number, runs in enumerate(cells):
                parts[at] += " | " * bool(number)
                for run in runs:
                    for index, (start, end) in enumerate(edges):
                        if words := run.text[max(start - run.offset, 0) : max(end - run.offset, 0)]:
                            parts[index] += words
                            at = index
            parts[at] += "\n"
    parts[at] = parts[at].removesuffix("\n")
    return parts


@cache
def parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    blocks = "blockquote", "fence", "heading", "hr", "list", "table"
    made = MarkdownIt("zero").enable([*blocks, "backticks", "emphasis", "escape", "strikethrough"])
    return made.disable(["inline", "text_join"])  # each block's own source is parsed instead


class _Reply:
    def __init__(self, text: str) -> None:
        self._source = text.replace("\r", " ")  # which the parser would remove, shifting offsets
        self._shown = list(text)
        self._styles = np.zeros(len(text), np.uint8)
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self._lines = {number: Line() for number in range(len(self._starts) - 1)}
        self._tables: dict[int, list[list[tuple[int, int]]]] = {}
        self._read_blocks(parser().parse(self._source))

    def parts(self) -> Iterator[Line | Table]:
        styles, shown = self._styles.tobytes(), "".join(self._shown)

        def runs(start: int, end: int) -> list[Run]:
            alike = (match.span() for match in _SAME_STYLE.finditer(styles, start, end))
            return [Run(a, shown[a:b], styles[a]) for a, b in alike if not styles[a] & _DROPPED]

        for number, line in self._lines.items():
            if rows := self._tables.get(number):
                yield Table([[runs(*cell) for cell in row] for row in rows])
            else:
                line.runs = runs(*self._extent(number))
                yield line

    def _extent(self, line: int) -> tuple[int, int]:
        return self._starts[line], self._starts[line + 1] - 1

    def _read_blocks(self, tokens: Sequence[Token]) -> None:
        lists = quotes = 0
        opens_item = -1
        for token in tokens:
            lists += token.nesting * (token.tag == "li")
            quotes += token.nesting * (token.tag == "blockquote")
            numbers = range(*token.map) if token.map else range(0)
            if token.type == "list_item_open":
                opens_item = numbers[0]
            elif token.type in ("paragraph_open", "heading_open", "fence", "table_open"):
                for number in numbers:
                    self._lines[number].depth = lists + quotes
                    self._lines[number].set_off = bool(quotes) or token.type == "fence"
                start = self._drop_prefix(numbers[0], has_marker=numbers[0] == opens_item)
                if token.type == "fence":
                    self._read_code(token, numbers, start)
                    continue
                later = [self._drop_prefix(number, has_marker=False) for number in numbers[1:]]
                if token.type != "table_open":
                    self._read_text(token, start, self._extent(numbers[-1])[1])
                elif numbers[0] != opens_item:  # a cell has no place for the item's number
                    self._read_table(numbers, [start, *later])
            elif token.type == "blockquote_open":
                self._drop_bare_quoting(numbers)
            elif token.type == "hr":
                start, end = self._extent(numbers[0])
                self._shown[start:end] = re.sub("[-*_]", "─", self._source[start:end])

    def _drop_prefix(self, number: int, *, has_marker: bool) -> int:
        """Deal with what places a line in its lists and quotations. Returns where its text is."""
        (start, end), line = self._extent(number), self._lines[number]
        if not line.depth:
            return start
        text = self._past(_QUOTING, start, end)
        self._styles[start:text] |= _DROPPED
        if not has_marker:
            return text
        start, text = text, self._past(_MARKERS, text, end)
        line.marker = re.sub("[-*+]", "•", self._source[start:text])
        self._shown[start:text] = line.marker
        return text

    def _drop_bare_quoting(self, numbers: range) -> None:
        """A line of a quotation with nothing on it belongs to no paragraph."""
        for number in numbers:
            start, end = self._extent(number)
            if self._past(_QUOTING, start, end) == end:
                self._styles[start:end] |= _DROPPED
                self._lines[number] = Line(depth=1, set_off=True)

    def _past(self, pattern: re.Pattern[str], start: int, end: int) -> int:
        match = pattern.match(self._source, start, end)
        return match.end() if match else start

    def _read_text(self, token: Token, start: int, end: int) -> None:
        if token.type == "heading_open" and (hashes := _HASHES.search(self._source, start, end)):
            self._styles[start : hashes.end()] |= _DROPPED
            self._styles[start:end] |= HEADING | BOLD
        self._read_inline(start, end)

    def _read_code(self, token: Token, numbers: range, start: int) -> None:
        self._styles[start : self._extent(numbers[-1])[1]] |= CODE
        is_closed = len(numbers) - 2 == token.content.count("\n")
        for number in {numbers[0], numbers[-1] if is_closed else numbers[0]}:
            start, end = self._extent(number)
            if fence := _FENCE.search(self._source, start, end):
                self._styles[fence.start() : fence.end()] |= _DROPPED
                self._styles[fence.end() : end] |= ITALIC  # the language's name
                if self._source[start:end].strip(" \t>") == fence[0]:
                    del self._lines[number]

    def _read_table(self, numbers: range, starts: Sequence[int]) -> None:
        rows = self._tables[numbers[0]] = []
        for number, start in zip(numbers, starts, strict=True):
            end = self._extent(number)[1]
            pipes = [pipe.start() for pipe in _PIPE.finditer(self._source, start, end)]
            cells = [self._trimmed(a + 1, b) for a, b in pairwise([start - 1, *pipes, end])]
            outer = 0, len(cells) - 1
            if number != numbers[1]:  # the rule under the headings
                rows.append([c for at, c in enumerate(cells) if c[0] < c[1] or at not in outer])
            if number != numbers[0]:
                del self._lines[number]
        for row in rows:
            for start, end in row:
                self._styles[start:end] |= BOLD * (row is rows[0])
                self._read_inline(start, end)

    def _trimmed(self, start: int, end: int) -> tuple[int, int]:
        text = self._source[start:end]
        start += len(text) - len(text.lstrip())
        return start, start + len(text.strip())

    def _read_inline(self, start: int, end: int) -> None:
        delimiters = [match.start() for match in _DELIMITER.finditer(self._source, start, end)]
        if delimiters:
            tokens: list[Token] = []
            parser().inline.parse(self._source[start:end], parser(), {}, tokens)
            self._style_by(tokens, iter(delimiters))
        for link in _LINK.finditer(self._source, start, end):
            if not self._styles[link.start()] & CODE:
                self._styles[link.start()] |= _DROPPED
                self._styles[link.start(1) : link.end(1)] |= LINK
                self._shown[link.end(1)] = " "

    def _style_by(self, tokens: Sequence[Token], delimiters: Iterator[int]) -> None:
        """The parser gives no offsets, but its tokens account for every delimiter, in order."""

        def take(text: str) -> list[int]:
            return [next(delimiters) for _ in _DELIMITER.findall(text)]

        opened = []
        for token in tokens:
            if token.type == "text":
                take(token.content)
            elif token.type == "text_special":
                backslash = take(token.markup)[0]
                self._styles[backslash] |= _DROPPED * (token.content != token.markup)
            elif token.type == "hardbreak":
                self._styles[next(delimiters)] |= _DROPPED
            elif token.type == "code_inline":
                opening, _, closing = take(token.markup), take(token.content), take(token.markup)
                self._styles[opening[0] : closing[0]] |= CODE
                self._styles[opening + closing] |= _DROPPED
            else:
                self._styles[markup := take(token.markup)] |= _DROPPED
                if token.nesting > 0:
                    opened.append(markup[0])
                else:
                    self._styles[opened.pop() : markup[0]] |= _PAIRED[token.tag]
