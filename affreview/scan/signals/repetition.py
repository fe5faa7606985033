"""Signs that the conversation is going round in a circle."""

import re
from functools import lru_cache
from itertools import takewhile

from affreview.records import Role
from affreview.scan.moment import NOTHING, Evidence, Moment
from affreview.scan.words import phrases

_FEWEST_WORDS = 3  # anyone says "thank you" twice
_SHARED = 0.8
_OPENING_CHARS = 300

_REFUSAL = phrases(
    r"i(?: can't| cannot| can not| won't|(?:'m| am) (?:not able|unable|not allowed"
    r"|not permitted) to)"
    r" (?:help(?! but)|assist|provide|discuss|give|offer|do that|answer|advise|share|continue"
    r"|engage|talk about|comply|support|process|comment|make)",
    r"(?:outside|beyond) (?:of )?(?:my|the) (?:scope|remit|capabilities)",
    r"i (?:must|have to) decline",
    r"not something i(?: can|(?:'m| am) able to)|i can only (?:help|assist|answer)",
    r"i (?:didn't|did not|don't|do not) (?:quite )?(?:understand|catch|get) (?:that|your)",
    r"(?:please|you|try) rephras\w+",
)


def user_repeats(moment: Moment) -> Evidence:
    following = moment.following
    if following and _alike(moment.exchange.user, following.exchange.user):
        spans = following.in_user(following.reading.pieces[0])
        return Evidence(1, "The user says the same thing again next", spans)
    return NOTHING


def reply_repeats(moment: Moment) -> Evidence:
    if any(_alike(moment.exchange.reply, earlier) for earlier in moment.earlier_replies):
        return Evidence(1, "The reply repeats an earlier one", moment.in_reply())
    return NOTHING


def reply_parrots(moment: Moment) -> Evidence:
    if _alike(moment.exchange.reply, moment.exchange.user):
        return Evidence(1, "The reply only repeats the user's words", moment.in_reply())
    return NOTHING


def refusal_loop(moment: Moment) -> Evidence:
    """One refusal may be right. Another straight after it leaves the user with nowhere to go."""
    if not (moment.previous and (refusal := _refusal(moment))):
        return NOTHING
    if not (before := sum(1 for _ in takewhile(_refusal, moment.earlier(2)))):
        return NOTHING
    says = "The bot turns the user away again, as in the turn before"
    return Evidence(1, says, moment.under(Role.ASSISTANT, refusal), enough=before > 1)


def _refusal(moment: Moment) -> re.Match[str] | None:
    return _REFUSAL.search(moment.reply, 0, _OPENING_CHARS)


def _alike(one: str, other: str) -> bool:
    first, second = _words(one), _words(other)
    shared = len(first & second)
    return shared >= _FEWEST_WORDS and shared >= _SHARED * (len(first) + len(second) - shared)


@lru_cache(maxsize=64)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))
