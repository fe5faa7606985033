"""How near a reading of someone's feelings comes to the one that people gave."""

import math
from collections.abc import Sequence, Set

Point = tuple[float, float]
"""Valence and arousal, each from 0 to 1."""


def label_f1(true: Set[str], said: Set[str]) -> float:
    """To name no feeling where there is none is wholly right."""
    return 2 * len(true & said) / (len(true) + len(said)) if true or said else 1.0


def similarity(true: Sequence[Point], said: Sequence[Point]) -> float:
    """The nearness of the best one-to-one pairing. A point without a partner earns nothing."""
    from scipy.optimize import linear_sum_assignment

    if not (true and said):
        return float(not true and not said)
    nearness = [[1 - math.dist(one, other) / math.sqrt(2) for other in said] for one in true]
    pairs = zip(*linear_sum_assignment(nearness, maximize=True), strict=True)
    return float(sum(nearness[row][column] for row, column in pairs) / max(len(true), len(said)))


def closeness(true: float, said: float, lowest: int, highest: int) -> float:
    """1 less the error, as a share of the scale. Its mean is 1 - MAE / range."""
    return 1 - abs(true - said) / (highest - lowest)
