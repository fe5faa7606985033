"""How far raters agree: on labels, on scales and on what someone feels."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FEWEST_CONVERSATIONS = 5
"""Resampling fewer than this says nothing of how far a figure might be off."""

_Floats = NDArray[np.float64]
_ROUNDS = 2_000
_TAIL = 0.025


class Figure(NamedTuple):
    """A value and its 95% interval. Each is None where the answers do not define it."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Agreement(NamedTuple):
    items: int  # that have two answers or more; the others tell nothing
    answers: int  # on those items
    conversations: int  # that those items are in
    percent: Figure  # 0 to 100: the share of an item's pairs of answers that match, averaged
    alpha: Figure  # undefined where every answer is the same


def agreement(
    items: Sequence[Sequence[Any]],
    conversations: Sequence[Hashable] | None = None,
    *,
    ordinal: bool = False,
    seed: int = 0,
) -> Agreement:
    """Compute percent agreement and Krippendorff's alpha, with bootstrap intervals.

    `items` has each item's answers, in any order and number, and of one sortable type. None is a
    missing answer. With `ordinal`, alpha counts a near miss for less than a far one.

    `conversations` names each item's conversation. The intervals resample whole conversations,
    since their turns are not independent. Without it, each item is resampled alone.
    """
    names = range(len(items)) if conversations is None else conversations
    given = ([answer for answer in item if answer is not None] for item in items)
    paired = [(item, name) for item, name in zip(given, names, strict=True) if len(item) > 1]
    if not paired:
        return Agreement(0, 0, 0, Figure(), Figure())
    values = sorted({answer for item, _ in paired for answer in item})
    counts = np.array([[item.count(value) for value in values] for item, _ in paired], float)
    numbers: dict[Hashable, int] = {}
    group = np.array([numbers.setdefault(name, len(numbers)) for _, name in paired])

    def by_conversation(of_items: _Floats) -> _Floats:
        totals = np.zeros((len(numbers), *of_items.shape[1:]))
        np.add.at(totals, group, of_items)
        return totals

    answers = counts.sum(1)
    pairs = counts[:, :, None] * (counts[:, None, :] - np.eye(len(values)))
    coincidences = pairs / (answers - 1)[:, None, None]
    matching = np.trace(coincidences, axis1=1, axis2=2) / answers
    shares = by_conversation(np.stack([matching, np.ones(len(paired))], axis=1))
    coincidences = by_conversation(coincidences)

    matched, sizes = _resampled(shares, seed).T
    alphas = _alpha(_resampled(coincidences, seed), ordinal)
    # Alpha depends on the answers other than the commonest, so there must be enough of those.
    unusual = np.delete(by_conversation(counts), counts.sum(0).argmax(), axis=1).any(axis=1).sum()
    return Agreement(
        len(paired),
        int(answers.sum()),
        len(numbers),
        _percent(100 * matched / sizes, len(numbers)),
        _figure(alphas, int(unusual)),
    )


def _resampled(totals: _Floats, seed: int) -> _Floats:
    """Return the sum over all conversations, followed by the sum over each bootstrap resample."""
    rng, size = np.random.default_rng(seed), len(totals)
    flat = totals.reshape(size, -1)
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(_ROUNDS))
    return np.array([flat.sum(0), *(drawn @ flat for drawn in draws)]).reshape(
        -1, *totals.shape[1:]
    )


def _alpha(coincidences: _Floats, ordinal: bool) -> _Floats:
    """Return alpha for each of a stack of coincidence matrices, or NaN if only one value occurs."""
    totals = coincidences.sum(2)
    if ordinal:
        ranks = totals.cumsum(1) - totals / 2
        distances = (ranks[:, :, None] - ranks[:, None, :]) ** 2
    else:
        distances = 1 - np.eye(totals.shape[1])
    observed = (coincidences * distances).sum((1, 2))
    expected = (totals[:, :, None] * totals[:, None, :] * distances).sum((1, 2))
    with np.errstate(invalid="ignore"):
        return np.asarray(1 - (totals.sum(1) - 1) * observed / expected)


def _figure(figures: _Floats, conversations: int) -> Figure:
    value, resampled = float(figures[0]), figures[1:]
    if np.isnan(value):
        return Figure()
    low, high = np.nanquantile(resampled, [_TAIL, 1 - _TAIL])
    if conversations < FEWEST_CONVERSATIONS or np.isclose(low, high):
        return Figure(value)
    return Figure(value, float(low), float(high))


def _percent(figures: _Floats, conversations: int) -> Figure:
    """Return the percentage and its interval.

    At 0 or 100 all resamples are the same, so the exact binomial bound is used.
    """
    if conversations >= FEWEST_CONVERSATIONS:
        bound = 100 * _TAIL ** (1 / conversations)
        if figures[0] == 100:
            return Figure(100.0, bound, 100.0)
        if figures[0] == 0:
            return Figure(0.0, 0.0, 100 - bound)
    return _figure(figures, conversations)


Point = tuple[float, float]
"""Valence and arousal, each from 0 to 1."""


def label_f1(true: Set[str], said: Set[str]) -> float:
    """Return the F1 of two label sets, which is 1 if both are empty."""
    return 2 * len(true & said) / (len(true) + len(said)) if true or said else 1.0


def similarity(true: Sequence[Point], said: Sequence[Point]) -> float:
    """Return the mean closeness under the best one-to-one pairing. Unpaired points score 0."""
    from scipy.optimize import linear_sum_assignment

    if not (true and said):
        return float(not true and not said)
    nearness = [[1 - math.dist(one, other) / math.sqrt(2) for other in said] for one in true]
    pairs = zip(*linear_sum_assignment(nearness, maximize=True), strict=True)
    return float(sum(nearness[row][column] for row, column in pairs) / max(len(true), len(said)))


def closeness(true: float, said: float, lowest: int, highest: int) -> float:
    """Return 1 minus the error as a share of the scale. Its mean is 1 - MAE / range."""
    return 1 - abs(true - said) / (highest - lowest)
