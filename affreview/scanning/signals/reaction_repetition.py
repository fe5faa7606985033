"""Signs that the conversation is going round in a circle."""

import re
from functools import lru_cache

from affreview.scanning.turn_context import NOTHING, Evidence, Moment
from affreview.scanning.turn_context_words import folded, topic_words

_FEWEST_WORDS = 3  # anyone says "thank you" twice
_SHARED = 0.8


def user_repeats(moment: Moment) -> Evidence:
    following = moment.following
    if following and _alike(moment.exchange.user, following.exchange.user):
        spans = following.in_user(following.reading.pieces[0])
        return Evidence(1, "The user says the same thing again next", spans)
    return Evidence(_shared(moment.user, following.user)) if following else NOTHING


def reply_repeats(moment: Moment) -> Evidence:
    if any(_alike(moment.exchange.reply, earlier) for earlier in moment.earlier_replies):
        return Evidence(1, "The reply repeats an earlier one", moment.in_reply())
    nearly = (_shared(moment.reply, folded(earlier)) for earlier in moment.earlier_replies[-3:])
    return Evidence(max(nearly, default=0))


def reply_parrots(moment: Moment) -> Evidence:
    if _alike(moment.exchange.reply, moment.exchange.user):
        return Evidence(1, "The reply only repeats the user's words", moment.in_reply())
    return NOTHING


def _shared(one: str, other: str) -> float:
    """From 0 to 1, how far two folded texts have the same subject words."""
    first, second = topic_words(one), topic_words(other)
    return len(first & second) / (len(first | second) + 2)


def _alike(one: str, other: str) -> bool:
    first, second = _words(one), _words(other)
    shared = len(first & second)
    return shared >= _FEWEST_WORDS and shared >= _SHARED * (len(first) + len(second) - shared)


@lru_cache(maxsize=64)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))
