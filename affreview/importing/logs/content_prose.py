"""Tells whether a field's values are sentences or only names."""

import re
from collections.abc import Iterable
from statistics import fmean
from typing import Any

# In scripts without spaces, two characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S*[^\W\d_]\S*")
_SENTENCE_ENDS = tuple(".!?。！？")


def word_count(text: str) -> int:
    """Count the words in a text's opening, which is enough to tell a sentence from a name."""
    return len(_WORD.findall(text[:200]))


def are_names(values: Iterable[Any]) -> bool:
    """Return whether the values are names, ids, labels or numbers, and not sentences."""
    texts = [str(value) for value in values if isinstance(value, str | int | float) and value != ""]
    is_short = bool(texts) and max(map(word_count, texts)) <= 3
    return is_short and not any(text.rstrip().endswith(_SENTENCE_ENDS) for text in texts)


def are_sentences(values: Iterable[Any]) -> bool:
    texts = [value for value in values if isinstance(value, str) and value.strip()]
    varies = 2 * len(set(texts)) > len(texts) or len(set(texts)) > 5
    return varies and fmean(map(word_count, texts)) >= 4
