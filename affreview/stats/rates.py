"""Rates from a stratified sample, with 95% intervals that hold for rare errors too."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from affreview.stats.metrics import Estimate

FEWEST_LABELS = 20
FEWEST_CONVERSATIONS = 5

_TAIL = 0.025

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Design:
    """The sampling design: the sampled turns that the review has reached, and their strata."""

    sizes: Floats  # of each stratum, in the population
    strata: NDArray[np.intp]  # these three have a value for each turn
    conversations: NDArray[np.intp]
    scores: Floats

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.strata, minlength=len(self.sizes))

    @cached_property
    def weights(self) -> Floats:
        """How many turns each one stands for: 1 over its inclusion probability."""
        return self.sizes[self.strata] / self.counts[self.strata]

    @cached_property
    def clusters(self) -> NDArray[np.intp]:
        return np.unique(self.conversations, return_inverse=True)[1]

    def only(self, kept: NDArray[np.bool_]) -> Design:
        """Return the design for a subset of turns, which then represent their whole strata."""
        return Design(self.sizes, self.strata[kept], self.conversations[kept], self.scores[kept])

    def centred(self, values: Floats) -> Floats:
        """Subtract each stratum's mean, except from a turn that is alone in its stratum."""
        means = np.bincount(self.strata, values, len(self.sizes)) / np.maximum(self.counts, 1)
        return values - np.where(self.counts > 1, means, 0)[self.strata]

    def by_conversation(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.clusters, values), float)


@dataclass(frozen=True)
class Group:
    """The subpopulation that a rate is for. Its totals, where known, narrow the interval."""

    inside: NDArray[np.bool_]  # for each turn of the design
    sizes: Floats | None = None  # its turns in each stratum
    scores: Floats | None = None  # and the sum of their scores


@dataclass(frozen=True, slots=True)
class Rate:
    value: float
    low: float
    high: float
    least: float  # the estimate if all that is unknown turned out well
    most: float  # and if it all turned out badly
    labels: int

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    def scaled(self, by: float) -> Rate:
        ends = self.value, self.low, self.high, self.least, self.most
        value, low, high, least, most = (by * end for end in ends)
        return Rate(value, low, high, least, most, self.labels)


def rate(design: Design, least: Floats, most: Floats, group: Group) -> Rate | None:
    """Estimate the mean of an outcome from 0 to 1, or return None with too few labels.

    Each turn's outcome lies between `least` and `most`: 0 and 1 where nothing is known of it. The
    lower bound rests on the first and the upper on the second, so they hold whatever is missing.
    """
    known = group.inside & (most - least < 1)
    if known.sum() < FEWEST_LABELS or len(set(design.clusters[known])) < FEWEST_CONVERSATIONS:
        return None
    lower = upper = likely = _mean(design, least, group)
    if (least != most)[group.inside].any():
        upper = _mean(design, most, group)
        likely = _mean(design, _filled(design, (least + most) / 2, known), group)
    heaviest = _heaviest(design, group)
    low, high = _bound(*lower, heaviest, 0), _bound(*upper, heaviest, 1)
    floor, ceiling = sorted((lower[0], upper[0]))

    # An erasure can leave a stratum with no turn to stand for it.
    sizes = group.sizes
    lost = 0.0 if sizes is None else float(sizes[design.counts == 0].sum() / sizes.sum())
    return Rate(
        value=min(max(likely[0], floor), ceiling),
        low=min(low, floor) * (1 - lost),
        high=max(high, ceiling) * (1 - lost) + lost,
        least=floor * (1 - lost),
        most=ceiling * (1 - lost) + lost,
        labels=int(known.sum()),
    )


def _filled(design: Design, values: Floats, known: NDArray[np.bool_]) -> Floats:
    """Impute each unknown value with the mean of its stratum, for the point estimate."""
    count, total = (np.bincount(design.strata, of) for of in (known, values * known))
    means = np.where(count > 0, total / np.maximum(count, 1), values[known].mean())
    return np.where(known, values, means[design.strata])


def _mean(design: Design, values: Floats, group: Group) -> tuple[float, float]:
    """Return the weighted mean, with a regression correction from the scores, and its variance.

    The variance is clustered by conversation. It treats the logs themselves as a sample of the
    bot's work, so that it does not vanish when every turn has been read.
    """
    weights, total = design.weights, design.weights[group.inside].sum()
    mean = float(weights @ (values * group.inside) / total)
    spread = (values - mean) * group.inside
    foreseen = _foreseen(design, spread, group)
    residual = design.centred(spread - foreseen)
    counts = design.counts[design.strata]
    of_sample = weights * residual * np.sqrt(counts / np.maximum(counts - 1, 1))
    of_logs = np.sqrt(weights) * (spread - residual)
    variance = float((design.by_conversation(of_sample + of_logs) ** 2).sum() / total**2)
    corrected = round(mean - float(weights @ foreseen / total), 12)  # so that all of them is 1
    return min(max(corrected, 0.0), 1.0), variance


def _foreseen(design: Design, spread: Floats, group: Group) -> Floats:
    """Return the part of each outcome that its score predicts, centred on the population.

    Its sum over the sample is therefore sampling error. Each turn's slope is fitted without its own
    conversation, and falls to 0 for scores that predict nothing.
    """
    if group.sizes is None or group.scores is None:
        return np.zeros(len(spread))
    drawn_from = design.counts > 0
    usual = group.scores[drawn_from].sum() / group.sizes[drawn_from].sum()
    expected = (group.scores - usual * group.sizes) / design.sizes
    surprise = (design.scores - usual) * group.inside - expected[design.strata]
    x = design.by_conversation(design.weights * surprise)
    y = design.by_conversation(design.weights * design.centred(spread))
    slopes = (x @ y - x * y) / np.maximum(x @ x - x * x, 1e-9)
    return np.asarray(np.clip(slopes, 0, 1)[design.clusters] * surprise)


def _heaviest(design: Design, group: Group) -> float:
    """Return the largest weight that one more turn, or a typical conversation, could have."""
    weights = design.weights[group.inside]
    turn = weights.max()
    if group.sizes is not None:
        reached = design.counts > 0
        each = design.sizes[reached] / design.counts[reached]
        turn = max(turn, np.minimum(each, group.sizes[reached]).max())
    return float(max(turn / weights.sum(), 1 / len(set(design.clusters[group.inside]))))


def _bound(mean: float, variance: float, heaviest: float, side: int) -> float:
    """Return a Clopper-Pearson bound for unequal weights: lower if `side` is 0, upper if 1.

    It supposes one more label on that side, with the greatest weight. Errors that the sample has
    missed altogether in a thinly drawn stratum are then still allowed for.
    """
    from scipy.special import betaincinv

    if mean == side:
        return mean
    moved = (mean + heaviest * side) / (1 + heaviest)
    variance += heaviest * (moved - mean) ** 2 + (heaviest * (side - moved)) ** 2
    labels = moved * (1 - moved) * (1 + heaviest) ** 2 / variance  # the effective number
    return float(betaincinv(moved * labels, (1 - moved) * labels, abs(side - _TAIL)))


def gap(before: Rate, after: Rate) -> Estimate:
    """Estimate `after` minus `before`, combining their intervals by Newcombe's method."""
    down = math.hypot(after.least - after.low, before.high - before.most)
    up = math.hypot(after.high - after.most, before.least - before.low)
    return Estimate(
        after.value - before.value, after.least - before.most - down, after.most - before.least + up
    )


def margin_with(found: Rate, labels: int) -> float:
    """Estimate the margin of error that this total number of labels would give."""
    doubt = (found.most - found.least) / 2
    return doubt + (found.margin - doubt) * math.sqrt(found.labels / labels)


def labels_needed(found: Rate, margin: float) -> int | None:
    """Estimate how many more labels give this margin, or None if the unknowns alone exceed it."""
    doubt = (found.most - found.least) / 2
    if doubt >= margin:
        return None
    return max(0, math.ceil(found.labels * (((found.margin - doubt) / (margin - doubt)) ** 2 - 1)))
