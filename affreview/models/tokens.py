"""How text is laid out for the encoder. Training and the app share this, so they cannot drift."""

import re
import unicodedata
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
_EMOJI_RUN = re.compile("([\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff])\\1*")


class Pair(NamedTuple):
    """A message and its reply as one sequence, and where each lies in it."""

    tokens: list[int]
    user: slice
    reply: slice


def spelt_out(text: str) -> str:
    """With each emoji as its name, such as "loudly crying face": the vocabulary has none."""
    return _EMOJI_RUN.sub(lambda run: f" {unicodedata.name(run[1], '').lower()} ", text)


def single(tokenize: Tokenizer, text: str) -> list[int]:
    return [CLS, *tokenize(spelt_out(text))[: LONGEST - 2], SEP]


def pair(tokenize: Tokenizer, exchange: Exchange) -> Pair:
    """Both ends of the user's message, and the start of the reply, where it shows what it heard."""
    user = tokenize(spelt_out(exchange.user))
    if len(user) > _USER:
        user = user[: _USER // 2] + user[-_USER // 2 :]
    lead = [CLS]
    if exchange.before and len(user) < _STANDS_ALONE:
        before = without_markup(exchange.before[-_BEFORE * _CHARS_PER_TOKEN :])
        lead += [*tokenize(spelt_out(before))[-_BEFORE:], SEP]
    opening = without_markup(exchange.reply.lstrip()[: _REPLY * _CHARS_PER_TOKEN])
    reply = tokenize(spelt_out(opening))[:_REPLY]
    tokens = [*lead, *user, SEP, *reply, SEP]
    middle = len(lead) + len(user) + 1
    return Pair(tokens, slice(len(lead), middle), slice(middle, len(tokens)))
