"""Finding typed phrases in a log, which may write their quotes, dashes and spaces differently.

The patterns ignore case, and mean the same to DuckDB and to Python.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from affreview.records import Side

_ALIKE = ("'’‘ʼ`´", '"“”„', "-‐‑–—")
_CLASS_OF = {sign: f"[{signs}]" for signs in _ALIKE for sign in signs}
_GAP = "[\\s\u00a0\u202f*_]+"  # Markdown's emphasis may begin or end between two words
_ENDING = "(?:s|es|d|{last}?ed|{last}?ing)?"
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # Thai, Chinese and others have no spaces between words

_SIDES = {"user": Side.USER, "reply": Side.REPLY, "bot": Side.REPLY}
_SIDE_PREFIX = re.compile(rf"\s*({'|'.join(_SIDES)}):(?=.*\S)", re.IGNORECASE)
_OR = re.compile(r"\||\sOR\s")


class WordSearch(NamedTuple):
    side: Side | None
    phrases: list[str]  # any one of them will do

    @classmethod
    def parse(cls, typed: str) -> WordSearch:
        """Read a search such as `reply: full refund | money back`."""
        side, words = split_side(typed)
        return cls(side, [each.strip() for each in _OR.split(words) if each.strip()] or [words])

    @property
    def pattern(self) -> str:
        return "(?i)" + "|".join(map(_literal, self.phrases))


def split_side(typed: str) -> tuple[Side | None, str]:
    """Separate a leading `user:`, `reply:` or `bot:` from the words after it."""
    if prefix := _SIDE_PREFIX.match(typed):
        return _SIDES[prefix[1].lower()], typed[prefix.end() :].strip()
    return None, typed.strip()


def whole_words(phrases: Sequence[str], *, for_sql: bool) -> str:
    """Return a pattern for any of the phrases, where it is not part of a longer word.

    The last word may have a regular English ending, or any ending if the phrase ends in `*`.
    """
    start = r"(?:^|[^\pL\pN])" if for_sql else r"(?<![^\W_])"
    end = r"(?:$|[^\pL\pN])" if for_sql else r"(?![^\W_])"
    # The edges are large patterns, so the phrases that need the same ones share them.
    by_edges: dict[tuple[bool, bool], list[str]] = {}
    for phrase in phrases:
        stem = phrase.rstrip("*")
        is_closed = stem == phrase and _is_in_a_word(stem[-1])
        ending = _ENDING.format(last=stem[-1]) if is_closed and stem[-1].isalpha() else ""
        by_edges.setdefault((_is_in_a_word(stem[0]), is_closed), []).append(_literal(stem) + ending)
    return "(?i)" + "|".join(
        f"{start * opens}(?:{'|'.join(patterns)}){end * closes}"
        for (opens, closes), patterns in by_edges.items()
    )


def _is_in_a_word(sign: str) -> bool:
    return sign.isalnum() and sign < _FIRST_UNSPACED_SCRIPT


def _literal(phrase: str) -> str:
    """Accents may be stored joined to their letters or apart, so both forms are looked for."""
    forms = dict.fromkeys(
        (unicodedata.normalize("NFC", phrase), unicodedata.normalize("NFD", phrase))
    )
    patterns = (
        _GAP.join(
            "".join(_CLASS_OF.get(sign) or re.escape(sign) for sign in word)
            for word in form.split()
        )
        for form in forms
    )
    return f"(?:{'|'.join(patterns)})"
