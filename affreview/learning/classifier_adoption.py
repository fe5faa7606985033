"""Comparing what was learnt with what is in use, on held-out conversations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

FEWEST = 10
"""Of misreads, and of fine turns, that a contest can be held on."""


@dataclass(frozen=True, slots=True)
class Contest:
    """How well two sets of scores put misreads above fine turns, as AUC."""

    before: float
    after: float
    error: float  # the standard error of their difference

    @property
    def won(self) -> bool:
        return self.after - self.before > self.error

    @property
    def lost(self) -> bool:
        return self.before - self.after > self.error

    def __str__(self) -> str:
        return f"AUC {self.after:.2f} against {self.before:.2f}, give or take {self.error:.2f}"


def contest(
    misread: ArrayLike, conversations: ArrayLike, before: ArrayLike, after: ArrayLike
) -> Contest:
    """DeLong's paired comparison, with the turns of one conversation counted together."""
    positive = np.asarray(misread, bool)
    old, new = (_placements(positive, np.asarray(scores)) for scores in (before, after))
    gains = new - old
    pull = (gains - gains[positive].mean()) / np.where(positive, positive.sum(), (~positive).sum())
    pulls = np.bincount(np.unique(conversations, return_inverse=True)[1], pull)
    # One conversation says nothing of how the next would go.
    variance = (pulls**2).sum() * len(pulls) / (len(pulls) - 1) if len(pulls) > 1 else 1.0
    return Contest(float(old[positive].mean()), float(new[positive].mean()), float(variance**0.5))


def _placements(positive: NDArray[np.bool_], scores: np.ndarray) -> NDArray[np.float64]:
    """For each turn, the share of the other kind that it is rightly ordered against."""

    def share_below(others: np.ndarray) -> np.ndarray:
        ordered = np.sort(others)
        places = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
        return np.asarray(places / 2 / len(ordered))

    return np.where(positive, share_below(scores[~positive]), 1 - share_below(scores[positive]))
