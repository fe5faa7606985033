"""Means and slopes of scores that come in clusters, such as the replies to one scenario."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from affreview.stats.metrics_metrics import Estimate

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
