"""Learns misreads from verdicts: a reply's features, a shift to its score, and the queue's cut."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.inference.exchange.vectors import LEAST_SPREAD, unpack
from affreview.inference.reading import VECTOR_WIDTH
from affreview.stats import classifier
from affreview.stats.classifier import (
    FEWEST,
    AucComparison,
    Classifier,
    Labels,
    Matrix,
    Scores,
    contest,
    logistic_slopes,
)
from affreview.workspace import vectors
from affreview.workspace.learnt import Hashes, LearntScore, Replies

# A reply as one vector: all that the workspace knows of it, with each part scaled to its share.
#
# A part that a reply lacks, such as its exchange vector, counts as average.

_WORD_COLUMNS, _LABEL_COLUMNS = 1024, 256


class _Part(NamedTuple):
    share: float  # of a vector's squared length
    rows: NDArray[np.intp]  # the replies that have it
    values: Matrix
    standardised: bool = False  # column by column; other parts come with a length of 1


class Scaler:
    """Centres and scales vectors by a sample of the workspace's replies."""

    def __init__(self, sample: Sequence[_Part]) -> None:
        self._scales = list(map(_centre_and_scale, sample))
        self._edges = [0, *accumulate(part.values.shape[1] for part in sample)]

    def vectors(self, parts: Sequence[_Part], wanted: Labels) -> Matrix:
        """The vectors of the wanted replies."""
        found = np.zeros((wanted.sum(), self._edges[-1]), np.float32)
        places = wanted.cumsum() - 1
        for part, (centre, scale), (start, end) in zip(
            parts, self._scales, pairwise(self._edges), strict=True
        ):
            kept = wanted[part.rows]
            found[places[part.rows[kept]], start:end] = (part.values[kept] - centre) * scale
        return found

    def scores(self, parts: Sequence[_Part], count: int, linear: Classifier) -> Scores:
        """What the classifier gives each reply's vector. Most vectors need then never be built."""
        found = np.full(count, linear.intercept)
        for part, (centre, scale), (start, end) in zip(
            parts, self._scales, pairwise(self._edges), strict=True
        ):
            weights = scale * linear.weights[start:end]
            found[part.rows] += np.einsum("rc,c", part.values, weights) - centre @ weights
        return found


def _centre_and_scale(part: _Part) -> tuple[Matrix, Matrix]:
    width = part.values.shape[1]
    if len(part.rows) < 2:
        return np.zeros(width, np.float32), np.zeros(width, np.float32)
    scale = np.full(width, part.share**0.5, np.float32)
    if part.standardised:
        scale /= part.values.std(0).clip(LEAST_SPREAD) * width**0.5
    return part.values.mean(0), scale


def _parts(replies: Replies) -> Iterator[_Part]:
    """The shares were chosen on dev data, but for that of labels: no public set has metadata."""
    rows, packed = _present(replies.exchange_vectors)
    reply, after = unpack(packed)
    yield _Part(0.5, rows, reply, standardised=True)
    yield _Part(0.25, rows, after, standardised=True)

    rows, packed = _present(replies.user_vectors)
    meanings = np.frombuffer(b"".join(packed), np.int8).reshape(-1, VECTOR_WIDTH)
    yield _Part(0.2, rows, vectors.unit(meanings))

    everyone = np.arange(len(replies.digests))
    yield _Part(0.15, everyone, _marked(replies.words, _WORD_COLUMNS))
    yield _Part(0.1, everyone, _marked(replies.labels, _LABEL_COLUMNS))


def _present(packed: Sequence[bytes]) -> tuple[NDArray[np.intp], list[bytes]]:
    return np.flatnonzero(list(map(len, packed))), list(filter(None, packed))


def _marked(hashes: Hashes, columns: int) -> Matrix:
    """A column for each hash. However many a reply has, together they weigh as much as one."""
    found = np.zeros((len(hashes.counts), columns), np.float32)
    cells = np.repeat(np.arange(0, found.size, columns), hashes.counts)
    cells += (hashes.values % columns).astype(np.intp)
    found.flat[cells] = 1
    found.flat[cells] = np.repeat(1 / np.sqrt(found.sum(1)).clip(1), hashes.counts)
    return found


# What the team's verdicts say about misreads: a shift to each reply's score, and the queue's cut.
#
# The shift is a classifier's score times a weight. Both are in standard deviations of the scan's
# log-odds, so a learnt score is on the scan's scale, and a weight of 0 gives the fixed order.

# What a standard deviation of the scan's score, and of the classifier's, is expected to add to the
# log-odds of a misread before any verdict is known, and how far off that may be.
_EXPECTED_SLOPES, _SLOPE_SPREAD = (0.7, 0.5), 0.3
_LEAST_SCAN_SLOPE = 0.25
_LEAST_SCAN_SPREAD = 0.5

_LEAST_QUEUED = 0.1  # of all replies; the cut passes as many as are flagged, or this share
_NEIGHBOURS = 10
_FEWEST_TO_SCALE_BY = 20


class MisreadModel:
    def __init__(self, pool: Replies, verdicts: Mapping[int, bool], typical: Labels) -> None:
        """`pool` holds the replies that `verdicts` names by digest, and a sample of the others.

        `typical` marks those of it that stand for the whole workspace.
        """
        self._scaler = Scaler(parts := list(_parts(pool)))
        vectors = self._scaler.vectors(parts, np.ones(len(pool.digests), bool))
        log_odds = _log_odds(pool.scores)
        judged = np.isin(pool.digests, list(verdicts))
        self._digests, self._examples = pool.digests[judged].tolist(), vectors[judged]
        self._misread = misread = np.array([verdicts[digest] for digest in self._digests])

        # Replies with exchange vectors score further from 0, so the scale is set by their like.
        is_read = np.array(list(map(bool, pool.exchange_vectors)))
        by_read = is_read[judged].mean() > 0.5 and is_read.sum() >= _FEWEST_TO_SCALE_BY
        groups, population = pool.conversations[judged], vectors[is_read] if by_read else vectors
        self._classifier, held_out = classifier.fit(self._examples, misread, groups, population)
        # A reply's own verdict must not move its score, or the learner would flatter itself.
        self._held_out = dict(zip(self._digests, held_out, strict=True))

        self._spread = max(float(log_odds[typical].std()), _LEAST_SCAN_SPREAD)
        scanned = log_odds[judged] / self._spread
        weight = _blend_weight(misread, scanned, held_out)
        self.contest = contest(misread, groups, scanned, scanned + weight * held_out)
        self.weight = weight if held_out.any() and _may_be_used(self.contest, misread) else 0.0

        learnt = (log_odds + self._shifts(pool, parts))[typical]
        queued = max(float(pool.flagged[typical].mean()), _LEAST_QUEUED)
        self._cut = float(np.quantile(learnt, 1 - queued))

    def score(self, replies: Replies) -> list[LearntScore]:
        shifts = self._shifts(replies, parts := list(_parts(replies)))
        learnt = _log_odds(replies.scores) + shifts
        stays = replies.flagged & ((learnt >= self._cut) | (shifts >= 0))
        rises = (learnt >= self._cut) & (shifts > 0)
        risen: list[int] = np.flatnonzero(rises).tolist()
        alike = dict(zip(risen, self._misreads_like(replies, parts, rises), strict=True))
        scores = np.where(shifts == 0, replies.scores, 1 / (1 + np.exp(-learnt)))
        likes = list(map(alike.get, range(len(scores))))
        # An unflagged reply joins the queue only with a reason that a person can check.
        joins = stays | np.array(list(map(bool, likes)), bool)
        queued = np.where(joins | replies.flagged, joins, np.array(None))
        columns = replies.conversations, replies.digests, scores, queued
        return list(map(LearntScore, *(column.tolist() for column in columns), likes))

    def _shifts(self, replies: Replies, parts: Sequence[_Part]) -> Scores:
        scores = self._scaler.scores(parts, len(replies.digests), self._classifier)
        for at in np.flatnonzero(np.isin(replies.digests, self._digests)):
            scores[at] = self._held_out[int(replies.digests[at])]
        return self.weight * self._spread * scores

    def _misreads_like(
        self, replies: Replies, parts: Sequence[_Part], wanted: Labels
    ) -> list[list[int]]:
        """For each wanted reply, the misreads among the judged replies that are nearest to it."""
        count = min(_NEIGHBOURS, len(self._digests) // 2)
        nearest = classifier.nearest(self._scaler.vectors(parts, wanted), self._examples, count + 1)
        found = []
        for own, rows in zip(replies.digests[wanted].tolist(), nearest, strict=True):
            others = [row for row in rows if self._digests[row] != own][:count]
            found.append([self._digests[row] for row in others if self._misread[row]])
        return found


def _log_odds(scores: Scores) -> Scores:
    inside = scores.clip(5e-6, 1 - 5e-6)  # scores are stored to five places
    return np.asarray(np.log(inside / (1 - inside)))


def _may_be_used(held_out: AucComparison, misread: Labels) -> bool:
    """It must beat the scan. A few misreads cannot show that, so then it must only not lose."""
    return held_out.after > held_out.before if misread.sum() >= FEWEST else not held_out.lost


def _blend_weight(misread: Labels, scanned: Scores, held_out: Scores) -> float:
    """How much the classifier counts beside the scan, by a logistic regression on the two.

    Few verdicts leave the slopes near what is expected, and many let them follow the evidence.
    """
    inputs = np.column_stack([scanned, held_out])
    slopes, _ = logistic_slopes(inputs, misread, _EXPECTED_SLOPES, [_SLOPE_SPREAD] * 2)
    return float(max(slopes[1], 0) / max(slopes[0], _LEAST_SCAN_SLOPE))
