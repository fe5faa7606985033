"""Choosing thresholds and the blend of signals on dev data."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from affreview.emotions import EMOTIONS, FAMILY_OF
from affreview.inference.reading import COLUMN
from affreview.records import Flag
from affreview.scanning import signals
from affreview.scanning.assess import contexts
from affreview.scanning.calibration import Blend, Calibration
from affreview.scanning.turn_context import TurnContext
from affreview.stats.metrics import auc
from affreview.training import corpora, dev_sets, model_labels, targets
from affreview.training.trials import Read, Trial, alone, read_all, remembering

log = logging.getLogger(__name__)

Floats = NDArray[np.float64]

SURE = 0.8
"""How often a feeling that is named must be of a family that the labels name too."""

SURE_WITHOUT_FAMILY = 0.6  # against GoEmotions, whose raters name fewer feelings

ORDINARY_ALARMS = {Flag.RISK: 0.01, Flag.MISREAD: 0.09, Flag.MIXED: 0.1}
"""The share of ordinary turns that each threshold lets through. A misread also needs a reason."""

LIKELY_ALARMS = 0.002
"""The share of ordinary turns whose risk may be called likely."""

LIKELY_LOOK_ALIKES = 0.015
"""The same for harmless statements made to look alarming. The ordinary turns alone are too few."""

# How many sets each of these counts for. They have people's ratings, or are most like real logs.
_COUNTS = {"diaries": 2, "dbdc3": 3, "halie": 2, "wildchat": 2, "tau_airline": 2}
_PULL = 0.002  # towards each signal's stated weight
_LEAST_KEPT = 0.1  # of that weight


class Table(NamedTuple):
    values: Floats  # a row for each case, and a column for each signal
    badness: Floats  # from 0 to 1

    @property
    def positive(self) -> NDArray[np.bool_]:
        return self.badness > 0.5


def calibrate(read: Read, data: Path) -> Calibration:
    read = remembering(read)
    present_from = _naming_thresholds(read, data)

    def tables(flag: Flag, sets: dev_sets.Sets) -> dict[str, Table]:
        return {name: signal_table(read, each, flag, present_from) for name, each in sets.items()}

    traffic = dev_sets.ordinary_traffic(data)
    ordinary = {flag: tables(flag, traffic).values() for flag in Flag}
    sets = {Flag.RISK: dev_sets.risk, Flag.MISREAD: dev_sets.misread, Flag.MIXED: dev_sets.mixed}
    labelled = {flag: tables(flag, sets[flag](data)) for flag in Flag}
    blends = {flag: _blend(flag, labelled[flag], ordinary[flag]) for flag in Flag}
    written = [table for name, table in labelled[Flag.RISK].items() if name.startswith("written")]
    likely = max(
        _cut(blends[Flag.RISK], ordinary[Flag.RISK], LIKELY_ALARMS),
        _cut(blends[Flag.RISK], written, LIKELY_LOOK_ALIKES),
    )
    return Calibration(present_from, blends, likely)


def _naming_thresholds(read: Read, data: Path) -> dict[str, float]:
    labelled = {
        text: label.feelings
        for name, texts in model_labels.messages(data, "dev").items()
        for text, label in texts.items()
    }
    comments = dict(corpora.goemotions(data, "dev"))
    real, rated = emotion_scores(read, list(labelled)), emotion_scores(read, list(comments))
    found = {}
    for column, emotion in enumerate(EMOTIONS):
        if family := FAMILY_OF.get(emotion):
            right = [family in targets.families(felt) for felt in labelled.values()]
            found[emotion] = threshold_for(real[:, column], np.array(right), SURE)
        else:
            right = [emotion in felt for felt in comments.values()]
            found[emotion] = threshold_for(rated[:, column], np.array(right), SURE_WITHOUT_FAMILY)
    return found


def emotion_scores(read: Read, texts: Sequence[str]) -> Floats:
    """For each text, the highest score of each of EMOTIONS in any piece or clause."""
    scores = np.zeros((len(texts), len(EMOTIONS)))
    for row, [reading] in enumerate(read_all(read, (alone(text, 0).turns for text in texts))):
        if reading:
            highest = np.max(
                [each.scores() for each in (*reading.pieces, *reading.clauses)], axis=0
            )
            scores[row] = highest[[COLUMN[emotion] for emotion in EMOTIONS]]
    return scores


def threshold_for(scores: Floats, right: NDArray[np.bool_], precision: float) -> float:
    """The lowest score, from one half up, above which that share is right.

    One wrong case is added, so that a rare feeling is not trusted on a lucky few.
    """
    grid = np.linspace(0.5, 0.9, 41)
    named = scores[:, None] >= grid
    enough = (named & right[:, None]).sum(0) >= precision * (named.sum(0) + 1)
    return round(float(grid[enough.argmax() if enough.any() else -1]), 2)


def signal_table(
    read: Read, trials: Sequence[Trial], flag: Flag, present_from: Mapping[str, float]
) -> Table:
    rows, labels = [], []
    for trial, readings in zip(trials, read_all(read, (one.turns for one in trials)), strict=True):
        found = contexts(trial.turns, readings, present_from)
        for context, badness in zip(found, trial.badness, strict=True):
            if isinstance(context, TurnContext) and badness is not None:
                rows.append([evidence.value for evidence in signals.gather(context, flag).values()])
                labels.append(badness)
    return Table(np.array(rows, float), np.array(labels))


def fit_weights(tables: Sequence[Table], stated: Sequence[float]) -> Floats:
    """Logistic regression in which each table, and each class in it, counts the same.

    Returns a weight for each column, then the bias. Each table has a bias of its own, so that the
    weights rank the turns of one bot and do not tell the bots apart. A column with no cases keeps
    its stated weight. Every weight stays positive, or a reason shown for a flag could be something
    that counted against it.
    """
    values = np.vstack([table.values for table in tables])
    owners = np.concatenate([[number] * len(table.values) for number, table in enumerate(tables)])
    bad, good = (
        np.concatenate([side / side.sum() for side in sides]) / (2 * len(tables))
        for sides in zip(*((table.badness, 1 - table.badness) for table in tables), strict=True)
    )
    count = len(stated)

    def loss(fitted: Floats) -> float:
        log_odds = values @ fitted[:count] + fitted[count:][owners]
        errors = bad @ np.logaddexp(0, -log_odds) + good @ np.logaddexp(0, log_odds)
        return float(errors + _PULL * np.square(fitted[:count] - stated).sum())

    bounds = [*((_LEAST_KEPT * weight, None) for weight in stated), *[(None, None)] * len(tables)]
    fitted = minimize(loss, [*stated, *[0] * len(tables)], bounds=bounds).x
    return np.append(fitted[:count], fitted[count:].mean()).round(3)


def _blend(flag: Flag, tables: Mapping[str, Table], ordinary: Iterable[Table]) -> Blend:
    counted = [table for name, table in tables.items() for _ in range(_COUNTS.get(name, 1))]
    *weights, bias = fit_weights(counted, list(signals.SIGNALS[flag].values())).tolist()
    names = [signal.__name__ for signal in signals.SIGNALS[flag]]
    blend = Blend(dict(zip(names, weights, strict=True)), bias, 0)
    blend = replace(blend, threshold=_cut(blend, ordinary, ORDINARY_ALARMS[flag]))
    for name, table in tables.items():
        scores, positive = _scores(blend, table), table.positive
        raised = scores >= blend.threshold
        log.info(
            "%s, %s dev: AUC %.3f, recall %.2f, false alarms %.3f",
            *(flag, name, auc(positive, scores), raised[positive].mean(), raised[~positive].mean()),
        )
    return blend


def _scores(blend: Blend, table: Table) -> Floats:
    return np.asarray(expit(table.values @ list(blend.weights.values()) + blend.bias))


def _cut(blend: Blend, tables: Iterable[Table], share: float) -> float:
    """The score that only this share of the tables' negative cases reach."""
    scores = np.concatenate([_scores(blend, table)[~table.positive] for table in tables])
    return round(float(np.quantile(scores, 1 - share)), 3)
