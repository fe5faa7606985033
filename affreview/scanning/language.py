"""Telling the languages that the screener knows from those that it does not."""

import re
from functools import lru_cache

_CODES = """ar bg ca cs da de el en es fa fi fr he hi hr hu id it ja ko lt lv mk ms nl no pl pt ro
    ru sk sl sr sv th tr uk ur vi zh"""
KNOWN = frozenset(_CODES.split())
"""As ISO 639-1 codes. The base model was aligned on these, and the vocabulary keeps their words."""

_ALIKE = frozenset({"bs", "gl", "nb", "nn"})  # too near a known language to be told from it

# How far, in log-likelihood, another language must lead the known ones. Slang, names and Hindi in
# Latin letters look a little like anything.
_CLEAR_LEAD = 26
_LEAD_IF_ANSWERED_IN_KIND = 8

_SAMPLE_CHARS = 2000
_WORD = re.compile(r"[^\s\d_!-&(-/:-@\[-`{-~]+")


def is_known(text: str, reply: str = "") -> bool:
    """False only on good evidence. The reply helps with short text, as bots answer in kind."""
    lead = _lead_of_others(text[:_SAMPLE_CHARS])
    return lead <= _LEAD_IF_ANSWERED_IN_KIND or (lead <= _CLEAR_LEAD and is_known(reply))


def load_model() -> None:
    """It takes half a second, which a caller may rather spend while it has to wait anyway."""
    is_known("Hello")


@lru_cache(maxsize=4096)
def _lead_of_others(text: str) -> float:
    import py3langid

    words = " ".join(_WORD.findall(text.lower()))
    if not any(map(str.isalpha, words)):
        return 0.0
    ranking = py3langid.rank(words)
    best_known = next(score for code, score in ranking if code in KNOWN or code in _ALIKE)
    return float(ranking[0][1] - best_known)
