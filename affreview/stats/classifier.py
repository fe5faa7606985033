"""A linear classifier for many features and few labels, and the test of whether to adopt one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.float32]
Scores = NDArray[np.float64]
Labels = NDArray[np.bool_]

_FOLDS = 5
_NEWTON_STEPS = 12
_RIDGE = 4.0  # for vectors about 1 long
_INTERCEPT_VARIANCE = 10.0


class Classifier(NamedTuple):
    """Its scores have mean 0 and standard deviation 1 in the population it was fitted for."""

    weights: NDArray[np.float32]
    intercept: float

    def score(self, vectors: Matrix) -> Scores:
        return np.asarray(vectors @ self.weights, np.float64) + self.intercept


def fit(
    vectors: Matrix, labels: Labels, groups: NDArray[np.integer], population: Matrix
) -> tuple[Classifier, Scores]:
    """A classifier, and for each example a score from one that saw nothing of its group.

    `vectors` are centred and about 1 long. `population` is a sample of what is to be scored, and
    needs no labels.
    """
    kernel = (vectors @ vectors.T).astype(float) + _INTERCEPT_VARIANCE
    folds = _folds(labels, groups)
    # The first classifier sees every example, and each of the others all but one fold.
    parts = np.zeros((1 + _FOLDS, len(labels)), np.float32)
    for part, rows in zip(parts, folds != np.arange(-1, _FOLDS)[:, None], strict=True):
        if rows.all() or 0 < labels[rows].sum() < rows.sum():
            part[rows] = _ridge(kernel[np.ix_(rows, rows)], labels[rows])
    weights = parts @ vectors
    scores = weights @ population.T
    spreads = scores.std(1)
    scales = (spreads > 1e-5) / spreads.clip(1e-5)
    weights, intercepts = weights * scales[:, None], -scores.mean(1) * scales
    held_out = np.vecdot(vectors, weights[1 + folds]) + intercepts[1 + folds]
    return Classifier(weights[0], float(intercepts[0])), held_out.astype(float)


def _ridge(kernel: Scores, labels: Labels) -> NDArray[np.float32]:
    """Each example's part in a ridge regression in which the two classes weigh the same."""
    class_shares = np.where(labels, labels.mean(), 1 - labels.mean())
    system = kernel + np.diag(2 * _RIDGE * class_shares)
    return np.linalg.solve(system, np.where(labels, 1.0, -1.0)).astype(np.float32)


def _folds(labels: Labels, groups: NDArray[np.integer]) -> NDArray[np.intp]:
    """Whole groups, dealt out so that the positives are spread evenly."""
    group_of = np.unique(groups, return_inverse=True)[1]
    most_positives_first = np.argsort(-np.bincount(group_of, labels), kind="stable")
    return np.argsort(most_positives_first)[group_of] % _FOLDS


def logistic(
    inputs: Scores, labels: Labels, expected: ArrayLike, spread: ArrayLike, weights: ArrayLike = 1.0
) -> Scores:
    """The slopes of a logistic regression, each with a normal prior of this mean and spread."""
    prior, precision = np.array(expected, float), np.diag(np.array(spread, float) ** -2)
    slopes, weighted = prior.copy(), inputs.T * np.asarray(weights)

    def loss(tried: Scores) -> float:
        log_odds, off = inputs @ tried, tried - prior
        misfit = np.asarray(weights) * (np.logaddexp(0, log_odds) - labels * log_odds)
        return float(misfit.sum() + off @ precision @ off / 2)

    for _ in range(_NEWTON_STEPS):
        chance = 0.5 + 0.5 * np.tanh(inputs @ slopes / 2)
        curvature = (weighted * (chance * (1 - chance)).clip(0.02)) @ inputs + precision
        gradient = weighted @ (labels - chance) - precision @ (slopes - prior)
        # Where the labels contradict the prior, whole steps overshoot and never settle.
        step = np.linalg.solve(curvature, gradient)
        slopes = min((slopes + step / 2**halvings for halvings in range(5)), key=loss)
    return slopes


def nearest(vectors: Matrix, examples: Matrix, count: int) -> list[list[int]]:
    """For each vector, the rows of up to `count` examples that point its way, nearest first."""
    used = examples.any(0)  # a part of the vectors that no example has is all zeros
    directions = examples[:, used] / np.linalg.norm(examples, axis=1, keepdims=True).clip(1e-6)
    likeness = vectors.compress(used, axis=1) @ directions.T
    # Sorting each row in full would take longer than the product.
    least = np.partition(likeness, last := -min(count, len(examples)))[:, [last]]
    of_vector, rows = np.nonzero((likeness >= least) & (likeness > 0))
    ranked = rows[np.lexsort((-likeness[of_vector, rows], of_vector))].tolist()
    edges = of_vector.searchsorted(range(len(vectors) + 1)).tolist()
    return [ranked[start:end][:count] for start, end in pairwise(edges)]


def logistic_slopes(
    inputs: Scores, labels: Labels, expected: Sequence[float], spreads: Sequence[float]
) -> tuple[Scores, Scores]:
    """Return a logistic regression's slopes and their standard errors, under a normal prior.

    Few labels leave the slopes near what is `expected`, and many let them follow the evidence.
    """
    inputs = np.column_stack([inputs - inputs.mean(0), np.ones(len(inputs))])
    prior, spread = [*expected, np.log(labels.sum() / (~labels).sum())], np.array([*spreads, 10.0])
    slopes = logistic(inputs, labels, prior, spread)
    variance, precision = 0.25 - 0.25 * np.tanh(inputs @ slopes / 2) ** 2, np.diag(spread**-2)
    covariance = np.linalg.inv((inputs.T * variance) @ inputs + precision)
    return slopes[:-1], np.sqrt(np.diag(covariance))[:-1]


FEWEST = 10
"""Of misreads, and of fine turns, that a contest can be held on."""


@dataclass(frozen=True, slots=True)
class AucComparison:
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
) -> AucComparison:
    """DeLong's paired comparison, with the turns of one conversation counted together."""
    positive = np.asarray(misread, bool)
    old, new = (_placements(positive, np.asarray(scores)) for scores in (before, after))
    gains = new - old
    pull = (gains - gains[positive].mean()) / np.where(positive, positive.sum(), (~positive).sum())
    pulls = np.bincount(np.unique(conversations, return_inverse=True)[1], pull)
    # One conversation says nothing of how the next would go.
    variance = (pulls**2).sum() * len(pulls) / (len(pulls) - 1) if len(pulls) > 1 else 1.0
    return AucComparison(
        float(old[positive].mean()), float(new[positive].mean()), float(variance**0.5)
    )


def _placements(positive: NDArray[np.bool_], scores: np.ndarray) -> NDArray[np.float64]:
    """For each turn, the share of the other kind that it is rightly ordered against."""

    def share_below(others: np.ndarray) -> np.ndarray:
        ordered = np.sort(others)
        places = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
        return np.asarray(places / 2 / len(ordered))

    return np.where(positive, share_below(scores[~positive]), 1 - share_below(scores[positive]))
