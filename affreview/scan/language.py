"""Telling English, which the screener knows, from other languages."""

import re
from functools import lru_cache

# How far, in log-likelihood, another language must lead English. Slang and names make short
# English look a little like anything, so the language must be common or the lead clear.
_CLEAR_LEAD = 26
_LEAD_IF_COMMON = 16
_LEAD_IF_ANSWERED_IN_KIND = 5
_COMMON = frozenset({"de", "es", "fr", "it", "nl", "pl", "pt", "tr"})

_SAMPLE_CHARS = 2000
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")


def is_english(text: str, reply: str = "") -> bool:
    """False only on good evidence. The reply helps with short text, as bots answer in kind."""
    language, lead = _rival(text[:_SAMPLE_CHARS])
    if lead > (_LEAD_IF_COMMON if language in _COMMON else _CLEAR_LEAD):
        return False
    return lead <= _LEAD_IF_ANSWERED_IN_KIND or is_english(reply)


@lru_cache(maxsize=4096)
def _rival(text: str) -> tuple[str, float]:
    """The likeliest language, and its lead over English."""
    import py3langid  # its model takes a moment to load

    words = " ".join(_WORD.findall(text.lower()))
    if not words:
        return "en", 0.0
    ranking = py3langid.rank(words)
    language, likelihood = ranking[0]
    if not re.search("[a-z]", words):
        return language, float("inf")
    return language, float(likelihood - dict(ranking)["en"])
