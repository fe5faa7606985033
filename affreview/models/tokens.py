"""How text is laid out for the encoder. Training and the app share this, so they cannot drift."""

from collections.abc import Callable
from typing import NamedTuple

from affreview.models.passages import without_markup
from affreview.models.reading import Exchange

Tokenizer = Callable[[str], list[int]]
"""Text to word pieces, adding no special tokens and recognising none."""

CLS, SEP = 101, 102  # in BERT's uncased vocabulary
LONGEST = 512

_BEFORE, _USER, _REPLY = 24, 80, 80
_STANDS_ALONE = 16  # a message this long makes sense without what came before it
_CHARS_PER_TOKEN = 12  # generous; spares tokenising text that is then cut


class Pair(NamedTuple):
    """A message and its reply as one sequence, and where each lies in it."""

    tokens: list[int]
    user: slice
    reply: slice


def single(tokenize: Tokenizer, text: str) -> list[int]:
    return [CLS, *tokenize(text)[: LONGEST - 2], SEP]


def pair(tokenize: Tokenizer, exchange: Exchange) -> Pair:
    """Both ends of the user's message, and the start of the reply, where it shows what it heard."""
    user = tokenize(exchange.user)
    if len(user) > _USER:
        user = user[: _USER // 2] + user[-_USER // 2 :]
    lead = [CLS]
    if exchange.before and len(user) < _STANDS_ALONE:
        before = without_markup(exchange.before[-_BEFORE * _CHARS_PER_TOKEN :])
        lead += [*tokenize(before)[-_BEFORE:], SEP]
    reply = tokenize(without_markup(exchange.reply.lstrip()[: _REPLY * _CHARS_PER_TOKEN]))[:_REPLY]
    tokens = [*lead, *user, SEP, *reply, SEP]
    middle = len(lead) + len(user) + 1
    return Pair(tokens, slice(len(lead), middle), slice(middle, len(tokens)))
