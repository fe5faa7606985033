"""Lexical diversity and similarity of texts: Distinct-n, Self-BLEU and TF-IDF cosine."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

_BLEU_ORDERS = range(1, 5)
_EPSILON = 0.1  # stands in for a count of 0, or one order without a match would zero the score


def words(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.casefold().replace("’", "'"))


def _grams(said: Sequence[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(said[at : at + order]) for at in range(len(said) - order + 1))


def distinct(texts: Sequence[str], order: int) -> float | None:
    """Return Distinct-n, the share of n-grams that are unique. No n-gram spans two texts."""
    grams: Counter[tuple[str, ...]] = sum((_grams(words(t), order) for t in texts), Counter())
    return len(grams) / grams.total() if grams else None


def self_bleu(texts: Sequence[str]) -> float | None:
    """Return the mean BLEU-4 of each text against the others. Higher is more repetitive."""
    said = [words(text) for text in texts]
    if len(said) < 2:
        return None
    return fmean(_bleu(each, said[:at] + said[at + 1 :]) for at, each in enumerate(said))


def _bleu(said: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    logs = []
    for order in _BLEU_ORDERS:
        own, allowed = _grams(said, order), Counter[tuple[str, ...]]()
        for reference in references:
            allowed |= _grams(reference, order)
        matched = (own & allowed).total()
        if order == 1 and not matched:
            return 0.0
        logs.append(math.log((matched or _EPSILON) / max(own.total(), 1)))
    nearest = min(map(len, references), key=lambda size: (abs(size - len(said)), size))
    return math.exp(fmean(logs) + min(1 - nearest / len(said), 0))


def weighted_words(texts: Sequence[str]) -> list[dict[str, float]]:
    """Return a unit TF-IDF vector for each text."""
    counts = [Counter(words(text)) for text in texts]
    spread = Counter(word for each in counts for word in each)
    rarity = {word: math.log((1 + len(texts)) / (1 + n)) + 1 for word, n in spread.items()}
    vectors = []
    for each in counts:
        weights = {word: times * rarity[word] for word, times in each.items()}
        length = math.hypot(*weights.values())
        vectors.append({word: weight / length for word, weight in weights.items()})
    return vectors


def cosine(one: dict[str, float], other: dict[str, float]) -> float:
    return min(sum(weight * other.get(word, 0) for word, weight in one.items()), 1.0)
