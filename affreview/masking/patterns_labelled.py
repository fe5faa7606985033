"""Details that a field's name gives away within a text: a tool's JSON, a form, a query string."""

import re
from collections.abc import Iterator

from affreview.masking import lexicon
from affreview.masking.cuts import Cut
from affreview.masking.lexicon import Holds

_KEY = r"[A-Za-z][\w.-]{0,40}+"
_PAIRS = (
    # JSON, also as Python prints it or as a string within other JSON holds it
    rf"""["'](?P<key>{_KEY})\\?["']\ ?:\ ?(?:\\?(?P<mark>["']))?
         (?P<it>(?(mark)(?:(?!\\?(?P=mark))[^\n]){{1,200}}+|\d[\d.]{{0,40}}+))""",
    # In prose only a name such as `user_id` or `userId` counts, since "order: none" is a sentence.
    rf"""(?<![\w.-])(?=[a-z]{{1,20}}+[_A-Z])(?P<key>{_KEY})\ ?[:=]\ ?
         (?P<it>[^\s"'&,;\[\]{{}}]{{1,200}}+)""",
)
_PATTERNS = [re.compile(pair, re.VERBOSE) for pair in _PAIRS]


def find(text: str) -> Iterator[Cut]:
    if ":" not in text and "=" not in text:
        return
    for pattern in _PATTERNS:
        for found in pattern.finditer(text):
            key, value = found["key"], found["it"]
            holds = lexicon.holds(key)
            if holds is Holds.NAME and lexicon.looks_like_name(key, value):
                yield Cut(*found.span("it"), "name")
            elif holds is not Holds.OTHER and key != "name" and not value.startswith("["):
                yield Cut(*found.span("it"), "id")
