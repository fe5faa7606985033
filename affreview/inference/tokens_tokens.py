"""How text is laid out for the encoder. Training and the app share this, so they cannot drift."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from affreview.inference import tokens
from affreview.inference.tokens import Range

Tokenizer = Callable[[str], list[int]]
"""Text to word pieces, adding no special tokens and recognising none."""

START, PADDING, END, UNKNOWN = range(4)
LONGEST = 512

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


def normalised(text: str) -> str:
    """In lower case, and with each emoji as its name, such as "loudly crying face"."""
    named = _EMOJI_RUN.sub(lambda run: f" {unicodedata.name(run[1], '')} ", text)
    return named.replace("’", "'").lower()


def of_message(tokenize: Tokenizer, text: str) -> list[Piece]:
    """A user's words, clause by clause. Even an empty text has a piece."""
    return _pieces(tokenize, text, tokens.clauses(text))


def of_reply(tokenize: Tokenizer, text: str) -> list[Piece]:
    """A reply, sentence by sentence and without its Markdown."""
    plain = tokens.without_markup(text)
    return _pieces(tokenize, plain, tokens.sentences(plain))


def overlap(one: Iterable[Piece], other: Iterable[Piece]) -> float:
    """From 0 to 1, how far two texts use the same words. Rare words count for most."""
    first, second = (
        {token for piece in pieces for token in piece.tokens if token > _COMMON_TOKENS}
        for pieces in (one, other)
    )
    shared = _rarity(first & second)
    return shared and shared / math.sqrt(_rarity(first) * _rarity(second))


def _rarity(tokens: set[int]) -> float:
    return sum(math.log(token / _COMMON_TOKENS) ** 2 for token in tokens)


def _pieces(tokenize: Tokenizer, text: str, parts: list[Range]) -> list[Piece]:
    return [_piece(tokenize, text, run) for run in tokens.by_piece(text, parts) or [[(0, 0)]]]


def _piece(tokenize: Tokenizer, text: str, parts: Sequence[Range]) -> Piece:
    tokens, rows = [START], []
    for number, (start, end) in enumerate(parts):
        room = LONGEST - len(tokens) - (len(parts) - number)  # each later part keeps a place
        found = tokenize(normalised(text[start:end]))[:room] or [UNKNOWN]
        rows.append((len(tokens), len(tokens) + len(found)))
        tokens += found
    return Piece([*tokens, END], list(parts), rows)
