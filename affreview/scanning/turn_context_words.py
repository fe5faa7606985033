"""Looking for phrases and shared words in a message, quickly and without moving offsets."""

import re
from functools import lru_cache

QUESTION_MARKS = ("?", "？", "؟")

_WORD = re.compile(r"[a-z]{3,}|\d+")
_STEM = 5
_EMPTY = """about after again all also and any anything are aren because been before being but can
    could did didn does doesn doing don for from get going got had has have her here him his how
    into isn its just know like make many may might more much need not now off okay one only other
    our out over please really she should some something still such sure tell than that the their
    them then there these they thing things think this those too very want was wasn way well were
    what when where which who why will with won would yeah yes you your"""
_EMPTY_WORDS = frozenset(_EMPTY.split())


def folded(text: str) -> str:
    """Lower case with plain apostrophes, and as long as before: only İ grows when lowered."""
    return text.replace("İ", "i").replace("’", "'").lower()


def phrases(*patterns: str) -> re.Pattern[str]:
    """Finds any of these in folded text. Apostrophes are optional, and emphasis is no obstacle."""
    either = "|".join(patterns).replace("'", "'?").replace(" ", r"(?:[\s*_]{1,6})")
    return re.compile(rf"\b(?:{either})(?!\w)")


@lru_cache(maxsize=64)
def topic_words(text: str) -> frozenset[str]:
    """The words of folded text that say what it is about, cut down to rough stems."""
    words = set(_WORD.findall(text)) - _EMPTY_WORDS
    return frozenset(word.removesuffix("ing").removesuffix("s")[:_STEM] for word in words)
