"""Stratified sampling as an ordering of turns, in which every prefix is a fair sample."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_CUTS = (0.4, 0.7, 0.85, 0.95)
"""The quantiles of the misread score at which one stratum ends and the next begins."""

STRESSED, UNSCORED = len(_CUTS) + 1, len(_CUTS) + 2

CHANCES = np.array([0.75, 0.95, 1.2, 1.5, 1.9, 1.6, 1.0])
"""Of being drawn, by stratum, against an even chance of 1.

The tilt is mild, so that a useless detector costs little. Stress turns are few, and are drawn
more often for the sake of the collapse curve.
"""


def stratify(scores: ArrayLike, stress: ArrayLike) -> NDArray[np.intp]:
    """Return each turn's stratum. Pass NaN for a turn that has no score."""
    scores = np.asarray(scores, float)
    strata = np.where(np.asarray(stress) > 0, STRESSED, UNSCORED)
    banded = (strata == UNSCORED) & ~np.isnan(scores)
    if banded.any():
        strata[banded] = np.searchsorted(np.quantile(scores[banded], _CUTS), scores[banded])
    return strata


def order(strata: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """Return each turn's position in an order whose every prefix samples each stratum at random.

    One turn of each stratum comes first. After that the strata keep to their shares, with enough
    jitter that a position says nothing of a score.
    """
    when = np.empty(len(strata))
    for stratum, chance in enumerate(CHANCES):
        if size := int((members := strata == stratum).sum()):
            rank, jitter = rng.permutation(size), rng.random(size)
            when[members] = np.where(rank == 0, -jitter, (rank + jitter) / (size * chance))
    positions = np.empty(len(strata), np.intp)
    positions[np.argsort(when)] = np.arange(len(strata))
    return positions


def reach(answered: ArrayLike) -> int:
    """Return the length of the reviewed prefix: the one where answers most outnumber gaps.

    Answers further on were mostly found through the queue, which favours misreads, so they wait
    until the review gets there. A gap before it may hide anything, and widens the bounds.
    """
    lead = np.cumsum(np.where(np.asarray(answered, bool), 1, -1))
    return int(np.argmax(np.append(0, lead)))
