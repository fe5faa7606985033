"""Measures: agreement with labels, clustered means and slopes, and diversity."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Return the area under the ROC curve, with ties as half. NaN unless both classes occur."""
    positive, scores = np.asarray(labels, bool), np.asarray(scores)
    hits, others = scores[positive], np.sort(scores[~positive])
    if not (hits.size and others.size):
        return float("nan")
    beaten = np.searchsorted(others, hits, "left") + np.searchsorted(others, hits, "right")
    return float(beaten.mean() / 2 / others.size)


def recall_at(labels: ArrayLike, scores: ArrayLike, false_alarms: float) -> float:
    """Return the best recall at a false-positive rate of at most `false_alarms`."""
    positive, scores = np.asarray(labels, bool), np.asarray(scores)
    hits, others = scores[positive], np.sort(scores[~positive])[::-1]
    if not (hits.size and others.size):
        return float("nan")
    allowed = int(false_alarms * others.size)
    return float((hits > others[allowed]).mean()) if allowed < others.size else 1.0


def macro_f1(labels: ArrayLike, predictions: ArrayLike) -> float:
    """Return the mean of each column's F1. A column with no labels or predictions scores 0."""
    return float(f1(labels, predictions).mean())


def f1(labels: ArrayLike, predictions: ArrayLike) -> NDArray[np.float64]:
    """Return the F1 of each column."""
    true, said = np.asarray(labels, bool), np.asarray(predictions, bool)
    return np.asarray(2 * (true & said).sum(0) / np.maximum(true.sum(0) + said.sum(0), 1))


def bootstrap(
    measure: Callable[[NDArray[np.intp]], float],
    groups: Sequence[Hashable],
    rounds: int = 1000,
    seed: int = 0,
) -> Estimate:
    """Compute `measure` on all rows, with a percentile interval from resampling whole groups.

    `measure` is given row numbers, and `groups` names each row's conversation: the turns of one
    conversation are not independent.
    """
    rows_of: dict[Hashable, list[int]] = {}
    for row, group in enumerate(groups):
        rows_of.setdefault(group, []).append(row)
    members = [np.array(rows) for rows in rows_of.values()]
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(members), size=len(members)) for _ in range(rounds))
    figures = [measure(np.concatenate([members[pick] for pick in draw])) for draw in draws]
    low, high = np.nanpercentile(figures, [2.5, 97.5])
    return Estimate(measure(np.arange(len(groups))), float(low), float(high))


FEWEST_CLUSTERS = 3


def bounded_mean(
    values: Sequence[float],
    clusters: Sequence[Hashable],
    lowest: int = 0,
    highest: int = 1,
    *,
    continuous: bool = False,
) -> Estimate | None:
    """Estimate the mean of scores on a bounded scale, or return None with too few clusters.

    The interval is Wilson's, on the effective sample size. A bootstrap would claim certainty where
    every score is the same, as they often are at the easiest level. Discrete scores may be alike by
    luck, so their effective size is at most their number.
    """
    size = len(set(clusters))
    if size < FEWEST_CLUSTERS:
        return None
    span = highest - lowest
    shares = (np.asarray(values, float) - lowest) / span
    mean = float(shares.mean())
    variance = _variance((shares - mean) / len(shares), clusters)
    most = math.inf if continuous else len(shares)
    worth = min(mean * (1 - mean) / variance, most) if variance > 1e-12 else size
    pull = _reach(size) ** 2 / worth
    middle = (mean + pull / 2) / (1 + pull)
    margin = math.sqrt(max(pull * mean * (1 - mean), 0) + pull**2 / 4) / (1 + pull)
    ends = mean, max(min(middle - margin, mean), 0), min(max(middle + margin, mean), 1)
    return Estimate(*(lowest + span * share for share in ends))


def slope(
    steps: Sequence[float], values: Sequence[float], clusters: Sequence[Hashable]
) -> Estimate | None:
    """Estimate the least-squares slope, with a cluster-robust interval."""
    size = len(set(clusters))
    if size < FEWEST_CLUSTERS or len(set(steps)) < 2:
        return None
    x, y = np.asarray(steps) - np.mean(steps), np.asarray(values) - np.mean(values)
    rise = float(x @ y / (x @ x))
    margin = _reach(size) * math.sqrt(_variance(x * (y - rise * x) / (x @ x), clusters))
    return Estimate(rise, rise - margin, rise + margin)


def gap(one: Estimate, other: Estimate) -> Estimate:
    """Estimate `one` minus `other`, from independent samples, by Newcombe's method."""
    value = one.value - other.value
    below = math.hypot(one.value - one.low, other.high - other.value)
    above = math.hypot(one.high - one.value, other.value - other.low)
    return Estimate(value, value - below, value + above)


def _variance(influences: NDArray[np.float64], clusters: Sequence[Hashable]) -> float:
    numbers = {cluster: number for number, cluster in enumerate(dict.fromkeys(clusters))}
    totals = np.bincount([numbers[cluster] for cluster in clusters], influences)
    return float(totals @ totals * len(totals) / (len(totals) - 1))


def _reach(clusters: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(clusters - 1, 0.975))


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
