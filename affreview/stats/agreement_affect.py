"""Measures of how close predicted emotions are to those that people gave."""

import math
from collections.abc import Sequence, Set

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
