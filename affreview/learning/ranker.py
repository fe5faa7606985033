"""A logistic model of where the team's verdicts depart from the scan's scores.

It starts from the scan's own log-odds, and verdicts pull it away only as far as they agree. With
far more features than verdicts, it is solved in terms of the verdicts.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from affreview.learning import features
from affreview.learning.adoption import contest
from affreview.learning.rounds import Ranking, Round

Floats = NDArray[np.float64]

_FOLDS = 5
_NEWTON_STEPS = 5
_BASE_RATE_SPREAD = 2.0  # in log-odds: a team may find far more or fewer misreads than expected
_LEAST_CURVATURE = 0.02  # keeps a step short where the scan was sure and wrong


class _Priors(NamedTuple):
    conversations: Floats
    fixed_ranks: Floats
    log_odds: Floats
    log_weights: Floats


class Ranker:
    """Keeps the features of one round's turns for the next, which has mostly the same."""

    def __init__(self) -> None:
        self._known: dict[int, features.Features] = {}

    def rank(self, asked: Round) -> Ranking:
        self._known |= {case.digest: features.of(case) for case in asked.new}
        self._known = {key: self._known[key] for key in (*asked.verdicts, *asked.waiting)}
        return _rank(self._known, asked.verdicts, asked.waiting)


def _rank(
    known: Mapping[int, features.Features], verdicts: Mapping[int, bool], waiting: Sequence[int]
) -> Ranking:
    read = [known[key] for key in verdicts]
    misread, prior = np.array(list(verdicts.values())), _priors(read)
    measures, marks = features.stacked(read)
    centre = measures.mean(0)
    measures -= centre
    likeness = measures @ measures.T + (marks @ marks.T).toarray() + _BASE_RATE_SPREAD**2

    held_out = prior.log_odds + prior.log_weights
    folds = np.unique(prior.conversations, return_inverse=True)[1] % _FOLDS
    for fold in np.unique(folds):
        out, rest = folds == fold, folds != fold
        pulls = _fit(likeness[np.ix_(rest, rest)], prior.log_odds[rest], misread[rest])
        held_out[out] += likeness[np.ix_(out, rest)] @ pulls
    result = contest(misread, prior.conversations, prior.fixed_ranks, held_out)
    if not (result.won and waiting):
        return Ranking(result, [])

    pulls = _fit(likeness, prior.log_odds, misread)
    unread = [known[key] for key in waiting]
    (their_measures, their_marks), theirs = features.stacked(unread), _priors(unread)
    learnt = their_measures @ (pulls @ measures) + their_marks @ (pulls @ marks)
    # As in the fixed order, a misread counts for more the more feeling it passes over.
    order = np.argsort(-(theirs.log_odds + learnt + theirs.log_weights), kind="stable")
    return Ranking(result, [waiting[at] for at in order])


def _priors(turns: Sequence[features.Features]) -> _Priors:
    rows = [(t.conversation, t.fixed_rank, t.log_odds, t.log_weight) for t in turns]
    return _Priors(*np.array(rows).T)


def _fit(likeness: Floats, prior: Floats, misread: NDArray[np.bool_]) -> Floats:
    """How hard each verdict pulls on the turns that are like it."""
    pulls: Floats = np.zeros(len(prior))
    for _ in range(_NEWTON_STEPS):
        moved = likeness @ pulls
        chance = expit(prior + moved)
        slack = 1 / (chance * (1 - chance)).clip(_LEAST_CURVATURE)
        aim = moved + (misread - chance) * slack
        # Single precision is twice as quick, and the slack keeps this well conditioned.
        system = likeness.astype(np.float32)
        system[np.diag_indices_from(system)] += slack
        factors = cho_factor(system.T, overwrite_a=True, check_finite=False)
        pulls = cho_solve(factors, aim.astype(np.float32), check_finite=False)
    return pulls
