"""Choosing thresholds and the blend of signals on dev data."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from affreview.emotions import EMOTIONS
from affreview.models.reading import COLUMN
from affreview.records import Flag
from affreview.scan import signals
from affreview.scan.assess import moments
from affreview.scan.calibration import Blend, Calibration
from affreview.scan.moment import Moment
from affreview.stats.metrics import auc, f1, macro_f1
from affreview.training import corpora
from affreview.training.dev_sets import ASSISTANT_TRAFFIC, dev_sets, ordinary_traffic
from affreview.training.trials import Read, Trial, alone, read_all, remembering

log = logging.getLogger(__name__)

Floats = NDArray[np.float64]
Table = tuple[Floats, NDArray[np.bool_]]
"""A row of values for each case, and its labels."""

LABELS = (*EMOTIONS, "neutral")
FALSE_ALARMS = {Flag.RISK: 0.07, Flag.MISREAD: 0.08, Flag.MIXED: 0.15}
"""The share of negative examples, many of them written to be hard, that each flag may raise."""

ORDINARY_ALARMS = {Flag.RISK: 0.0, Flag.MISREAD: 0.05, Flag.MIXED: 0.05}
"""The same for ordinary traffic. The stricter of the two sets the threshold."""

_COUNTS = {"DBDC3": 5, "GoEmotions": 2}  # what people labelled counts as much as all the rest
_PULL = 0.004  # towards each signal's stated weight
_LEAST_KEPT = 0.1  # of that weight


def calibrate(read: Read, data: Path) -> Calibration:
    read = remembering(read)
    scores, labels = emotion_table(read, corpora.goemotions(data, "dev"))
    cuts = [best_threshold(scores[:, i], labels[:, i]) for i in range(len(LABELS))]
    log.info("emotions, GoEmotions dev: macro-F1 %.3f", macro_f1(labels, scores >= cuts))
    present_from = dict(zip(LABELS, cuts, strict=True))
    blends = {}
    for flag, sets in dev_sets(data).items():
        tables = {name: signal_table(read, sets[name], flag, present_from) for name in sets}
        ordinary, _ = signal_table(read, ordinary_traffic(), flag, present_from)
        blends[flag] = _blend(flag, tables, ordinary)
    return Calibration(present_from, blends)


def emotion_table(read: Read, comments: Sequence[tuple[str, set[str]]]) -> Table:
    """Scores and labels in the order of LABELS. A comment that is not read scores 0."""
    scores = np.zeros((len(comments), len(LABELS)))
    for row, [reading] in enumerate(read_all(read, [alone(text, False) for text, _ in comments])):
        if reading:
            overall = np.max([piece.scores() for piece in reading.pieces], axis=0)
            scores[row] = overall[[COLUMN[label] for label in LABELS]]
    return scores, np.array([[label in given for label in LABELS] for _, given in comments])


def best_threshold(scores: Floats, labels: NDArray[np.bool_]) -> float:
    """Where F1 peaks once smoothed: with few positives, the raw peak is mostly luck."""
    grid = np.linspace(0.1, 0.9, 81)
    curve = f1(labels[:, None], scores[:, None] >= grid)
    kernel = np.exp(-0.5 * ((grid[:, None] - grid) / 0.06) ** 2)
    return round(float(grid[np.argmax(kernel @ curve / kernel.sum(1))]), 2)


def signal_table(
    read: Read, trials: Sequence[Trial], flag: Flag, present_from: Mapping[str, float]
) -> Table:
    rows, labels = [], []
    for trial, readings in zip(trials, read_all(read, trials), strict=True):
        found = moments(trial.turns, readings, present_from)
        for moment, label in zip(found, trial.labels, strict=True):
            if isinstance(moment, Moment) and label is not None:
                rows.append([evidence.value for evidence in signals.gather(moment, flag).values()])
                labels.append(label)
    return np.array(rows, float), np.array(labels)


def fit_weights(tables: Sequence[Table], stated: Sequence[float]) -> Floats:
    """Logistic regression in which each table, and each class in it, counts the same.

    Returns a weight for each column, then the bias. A column with no cases keeps its stated
    weight. Every weight stays positive, or a reason shown for a flag could be something that
    counted against it.
    """
    values = np.vstack([np.column_stack([rows, np.ones(len(rows))]) for rows, _ in tables])
    signs = np.concatenate([np.where(labels, 1, -1) for _, labels in tables])
    shares = np.concatenate([np.where(y, 1 / y.sum(), 1 / (~y).sum()) for _, y in tables])

    def loss(weights: Floats) -> float:
        errors = np.logaddexp(0, -signs * (values @ weights))
        strayed = np.square(weights[:-1] - stated).sum()
        return float(np.average(errors, weights=shares) + _PULL * strayed)

    bounds = [*((_LEAST_KEPT * weight, None) for weight in stated), (None, None)]
    return np.asarray(minimize(loss, [*stated, 0], bounds=bounds).x).round(3)


def _blend(flag: Flag, tables: Mapping[str, Table], ordinary: Floats) -> Blend:
    stated = list(signals.SIGNALS[flag].values())
    counted = [table for name, table in tables.items() for _ in range(_COUNTS.get(name, 1))]
    *weights, bias = fit_weights(counted, stated).tolist()

    def cut(negatives: Floats, share: float) -> float:
        return float(np.quantile(expit(negatives @ weights + bias), 1 - share))

    rows, labels = tables[ASSISTANT_TRAFFIC]
    strictest = max(cut(rows[~labels], FALSE_ALARMS[flag]), cut(ordinary, ORDINARY_ALARMS[flag]))
    threshold = round(strictest + 0.001, 3)  # just above the case that set it
    for name, (rows, labels) in tables.items():
        scores = expit(rows @ weights + bias)
        raised = scores >= threshold
        log.info(
            "%s, %s dev: AUC %.3f, recall %.2f, false alarms %.3f",
            *(flag, name, auc(labels, scores), raised[labels].mean(), raised[~labels].mean()),
        )
    names = [signal.__name__ for signal in signals.SIGNALS[flag]]
    return Blend(dict(zip(names, weights, strict=True)), bias, threshold)
