"""Classification metrics, and bootstrap intervals for them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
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
