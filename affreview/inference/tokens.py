"""Cuts messages into passages and lays them out as tokens. Training and the app share this.

Offsets are code points.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

Range = tuple[int, int]

PIECE_CHARS = 320
"""About as long as the texts the screener was trained on."""

_SENTENCE_GAP = re.compile(
    r"\n|(?<=[.!?…؟।۔\"”')。！？])"  # most places fail this quick first look
    r"(?:(?<=[.!?…؟।۔])\s+|(?<=[.!?…][\"”')])\s+|(?<=[a-z][.!?])(?=[A-Z])"
    r"|(?<=[。！？])(?![。！？」）]))"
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
    return [(run[0][0], run[-1][1]) for run in _runs(sentences(text))]


def clauses(text: str) -> list[Range]:
    """The whole text, in stretches short enough to hold one feeling each."""
    return _clauses(text, sentences(text))


def _runs(sentences: Iterable[Range]) -> list[list[Range]]:
    runs: list[list[Range]] = []
    for start, end in sentences:
        if not runs or end - runs[-1][0][0] > PIECE_CHARS:
            runs.append([])
        runs[-1].append((start, end))
    return runs


def _clauses(text: str, sentences: Iterable[Range]) -> list[Range]:
    found: list[Range] = []
    for sentence in sentences:
        parts: list[Range] = []
        for start, end in _between(_CLAUSE_GAP, text, *sentence):
            if parts and min(end - start, parts[-1][1] - parts[-1][0]) < _SHORTEST_CLAUSE:
                start = parts.pop()[0]
            parts.append((start, end))
        found += parts
    return found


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


Tokenizer = Callable[[str], list[int]]
"""Text to word pieces, adding no special tokens and recognising none."""

START, PADDING, END, UNKNOWN = range(4)
LONGEST = 512

_WORDS_REMEMBERED = 50_000
_COMMON_TOKENS = 500  # the vocabulary is in order of frequency, and these tell nothing of a topic
_EMOJI_RUN = re.compile("([\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff])\\1*")


class Piece(NamedTuple):
    """One sequence for the encoder. Its parts are scored apart from that one reading."""

    tokens: list[int]
    parts: list[Range]  # its clauses or sentences, in the text
    rows: list[Range]  # the same, in `tokens`

    @property
    def extent(self) -> Range:
        return self.parts[0][0], self.parts[-1][1]

    def part(self, index: int) -> "Piece":
        """One of its parts as a sequence of its own."""
        own = self.tokens[slice(*self.rows[index])]
        return Piece([START, *own, END], [self.parts[index]], [(1, len(own) + 1)])


def by_word(tokenize: Tokenizer) -> Tokenizer:
    """The same tokens, far sooner. No word piece spans a space, and most words come again."""
    of_word = lru_cache(_WORDS_REMEMBERED)(tokenize)
    return lambda text: list(chain.from_iterable(map(of_word, text.split(" "))))


def normalised(text: str) -> str:
    """In lower case, and with each emoji as its name, such as "loudly crying face"."""
    if text.isascii():
        return text.lower()
    named = _EMOJI_RUN.sub(lambda run: f" {unicodedata.name(run[1], '')} ", text)
    return named.replace("’", "'").lower()


def of_message(tokenize: Tokenizer, text: str) -> list[Piece]:
    """A user's words, clause by clause. Even an empty text has a piece."""
    return _pieces(tokenize, text, [_clauses(text, run) for run in _runs(sentences(text))])


def of_reply(tokenize: Tokenizer, text: str) -> list[Piece]:
    """A reply, sentence by sentence and without its Markdown."""
    plain = without_markup(text)
    return _pieces(tokenize, plain, _runs(sentences(plain)))


def rare(tokens: Iterable[int]) -> dict[int, float]:
    """The tokens that can tell a text's topic, each weighted by how rare it is."""
    return {token: math.log(token / _COMMON_TOKENS) for token in tokens if token > _COMMON_TOKENS}


def overlap(one: Iterable[Piece], other: Iterable[Piece]) -> float:
    """From 0 to 1, how far two texts use the same words: the cosine of their rare tokens."""
    first, second = (rare(chain(*(piece.tokens for piece in text))) for text in (one, other))
    shared = sum(weight**2 for token, weight in first.items() if token in second)
    return shared and shared / (math.hypot(*first.values()) * math.hypot(*second.values()))


def _pieces(tokenize: Tokenizer, text: str, runs: list[list[Range]]) -> list[Piece]:
    return [_piece(tokenize, text, parts) for parts in runs or [[(0, 0)]]]


def _piece(tokenize: Tokenizer, text: str, parts: Sequence[Range]) -> Piece:
    tokens, rows = [START], []
    for number, (start, end) in enumerate(parts):
        room = LONGEST - len(tokens) - (len(parts) - number)  # each later part keeps a place
        found = tokenize(normalised(text[start:end]))[:room] or [UNKNOWN]
        rows.append((len(tokens), len(tokens) + len(found)))
        tokens += found
    return Piece([*tokens, END], list(parts), rows)
