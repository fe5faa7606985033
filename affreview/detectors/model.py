"""From a detector's examples, phrases, lessons and judge to each turn's log-odds of matching.

A turn scores as its best sentence does. At first a sentence scores by its similarity to the
examples. Lessons then train the queue's classifier, which takes over as they add up, and move the
point at which the detector fires. The constants were chosen on the benchmark's dev behaviours.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from affreview.detectors.index import Mask, Rows, SideIndex
from affreview.detectors.lessons import Lesson
from affreview.inference import sentences
from affreview.inference.exchange.vectors import LEAST_SPREAD, STATE_WIDTH, states_of
from affreview.inference.sentences import Floats
from affreview.stats import classifier
from affreview.stats.classifier import Scores

NO_EVIDENCE = -12.0  # the log-odds of a turn with nothing to go by

# Cosines. Before any lesson, a turn fires if it is this much more similar than the typical turn.
_MARGIN, _EXTRA_FOR_ONE_EXAMPLE = 0.11, 0.12
_USUALLY_TYPICAL, _TYPICAL_LIMITS = 0.25, (0.18, 0.32)
_TURNS_TO_TELL_TYPICAL = 30
_SIMILARITY_PER_LOG_ODDS = 0.07
_PHRASE_BONUS = 2.0  # log-odds
_RIGHT_PHRASES_ASSUMED = 4  # so a phrase stops firing by itself once most of its matches are wrong

_BACKGROUND = 100  # typical sentences or replies, which stand in for more answers of no
_LESSONS_FOR_HALF, _MOST_LEARNT = 3, 0.85  # of the score, beside the similarity to the examples
_EXCHANGE_SHARE = 0.45
_FEWEST_EXCHANGES = 30
_SENTENCES_AT_ONCE, _EXCHANGES_AT_ONCE = 50_000, 2_000
_LEAST_FIRING = 0.02  # the share of turns that is expected to match, where nothing else tells
# What is expected of the log-odds for a standard deviation of the learnt score, and of the offset.
_EXPECTED, _EXPECTED_SPREAD = (2.0, 0.0), (0.4, 1.5)
_SPARE_YESES = 5  # without any no, yeses say little of where matches end
_OWN_WEIGHT_BESIDE_JUDGE, _SUREST_BESIDE_JUDGE = 0.3, 4.0


class Seeds(NamedTuple):
    """The vectors of a detector's examples or, where it has none, of its phrases."""

    vectors: Floats
    are_examples: bool
    similarity: Floats  # of each sentence of the index

    @classmethod
    def compare(cls, index: SideIndex, vectors: Floats, *, are_examples: bool) -> Seeds:
        """A sentence is similar if it is near one of them, and more so if it is near them all."""
        similarity = np.empty(len(index.codes), np.float32)
        for start in range(0, len(similarity), _SENTENCES_AT_ONCE):
            rows = slice(start, start + _SENTENCES_AT_ONCE)
            cosines = sentences.products(index.codes[rows], vectors)
            similarity[rows] = (cosines.max(1) + cosines.mean(1)) / 2
        return cls(vectors, are_examples, similarity)


class Scored(NamedTuple):
    log_odds: Scores  # for each turn of the index
    sentences: Rows  # each turn's best, or -1


class _Taught(NamedTuple):
    """The lessons on turns that have sentences."""

    turns: Rows
    is_match: Mask
    quoted: Sequence[tuple[int, int] | None]


def score(
    index: SideIndex, seeds: Seeds | None, has_phrase: Mask, lessons: Sequence[Lesson]
) -> Scored:
    turns = index.rows_of([lesson.digest for lesson in lessons])
    is_match = np.array([lesson.is_match for lesson in lessons], bool)
    usable = np.flatnonzero(turns >= 0)
    phrase_answers = is_match[usable][has_phrase[turns[usable]]]
    usable = usable[index.has_sentences[turns[usable]]]
    taught = _Taught(
        turns[usable], is_match[usable], [lessons[at].quoted for at in usable.tolist()]
    )

    log_odds, best = _untaught(index, seeds)
    if len(usable) and (seeds or taught.is_match.any()):
        expected_matches = int(((log_odds > 0) | has_phrase).sum())
        learnt, held_out, best = _learnt(index, seeds, taught)
        log_odds = _calibrated(learnt, held_out, taught, has_phrase, expected_matches)
    if seeds and not seeds.are_examples and not taught.is_match.any():
        log_odds = -np.logaddexp(0, -log_odds)  # being like a phrase ranks a turn, but never fires

    right, wrong = phrase_answers.sum(), (~phrase_answers).sum()
    floor = np.log((right / 2 + _RIGHT_PHRASES_ASSUMED) / (wrong + 1))
    with_phrase = np.logaddexp(log_odds + _PHRASE_BONUS, floor)
    return Scored(np.where(has_phrase, with_phrase, log_odds).clip(NO_EVIDENCE), best)


def with_judge(log_odds: Scores, probabilities: Scores) -> Scores:
    """Where a judge has answered the question, its answer counts for most."""
    inside = probabilities.clip(0.001, 0.999)
    own = np.where(log_odds > NO_EVIDENCE, log_odds, 0)
    own = _OWN_WEIGHT_BESIDE_JUDGE * own.clip(-_SUREST_BESIDE_JUDGE, _SUREST_BESIDE_JUDGE)
    return np.where(np.isnan(probabilities), log_odds, own + np.log(inside / (1 - inside)))


def _untaught(index: SideIndex, seeds: Seeds | None) -> Scored:
    """The threshold follows the workspace only so far, as a behaviour may be absent or usual."""
    if not seeds:
        return Scored(np.full(len(index), -np.inf), np.full(len(index), -1))
    similarity, best = index.best_of(seeds.similarity)
    known = similarity[index.has_sentences]
    seen = len(known) / (len(known) + _TURNS_TO_TELL_TYPICAL)
    typical = (1 - seen) * _USUALLY_TYPICAL + (seen and seen * float(np.median(known)))
    threshold = (
        np.clip(typical, *_TYPICAL_LIMITS) + _MARGIN + _EXTRA_FOR_ONE_EXAMPLE / len(seeds.vectors)
    )
    return Scored((similarity.astype(float) - threshold) / _SIMILARITY_PER_LOG_ODDS, best)


def _learnt(index: SideIndex, seeds: Seeds | None, taught: _Taught) -> tuple[Scores, Scores, Rows]:
    """Return the turns' standardised scores, the lessons' held-out ones, and best sentences."""
    by_sentence, held_out = _sentence_classifier(index, seeds, taught)
    highest, best = index.best_of(by_sentence)
    learnt, held_out = _standardised(highest, held_out)
    if exchanges := _exchange_classifier(index, taught):
        rows, by_exchange, held_out_by_exchange = exchanges
        learnt[rows] = (1 - _EXCHANGE_SHARE) * learnt[rows] + _EXCHANGE_SHARE * by_exchange
        is_read = np.isin(taught.turns, rows)
        held_out[is_read] += _EXCHANGE_SHARE * (held_out_by_exchange - held_out[is_read])
    if seeds:
        similarity = index.best_of(seeds.similarity)[0]
        similar, of_lessons = _standardised(similarity, similarity[taught.turns])
        share = min(len(taught.turns) / (len(taught.turns) + _LESSONS_FOR_HALF), _MOST_LEARNT)
        learnt = share * learnt + (1 - share) * similar
        held_out = share * held_out + (1 - share) * of_lessons
    return learnt, held_out, best


def _standardised(of_turns: Floats, others: Floats | Scores) -> tuple[Scores, Scores]:
    known = of_turns[np.isfinite(of_turns)].astype(float)
    mean, spread = known.mean(), max(known.std(), 1e-3)
    return (of_turns - mean) / spread, (others - mean) / spread


def _sentence_classifier(
    index: SideIndex, seeds: Seeds | None, taught: _Taught
) -> tuple[Floats, Scores]:
    """Return every sentence's score, and each lesson's held-out score.

    An answer is about a whole turn, so the turn's best sentence stands for it. That is chosen
    first by the examples, and then again by what was learnt.
    """
    population = sentences.unpack(index.codes[index.sample])
    centre = population.mean(0)
    population -= centre
    background = population[~np.isin(index.turn_of[index.sample], taught.turns)][:_BACKGROUND]
    examples = seeds.vectors - centre if seeds else population[:0]
    candidates = [
        sentences.unpack(index.codes[rows]) - centre for rows in _candidates(index, taught)
    ]
    of_yeses = [each.mean(0) for each, yes in zip(candidates, taught.is_match, strict=True) if yes]
    direction = np.mean(examples if seeds else of_yeses, axis=0)
    for _ in range(2):
        chosen = np.stack([each[np.argmax(each @ direction)] for each in candidates])
        vectors = np.concatenate([chosen, examples, background])
        fitted, held_out = _fit(
            index, taught.turns, taught.is_match, vectors, len(examples), population
        )
        direction = fitted.weights
    products = sentences.products(index.codes, fitted.weights[None])[:, 0]
    return products + np.float32(fitted.intercept - centre @ fitted.weights), held_out


def _candidates(index: SideIndex, taught: _Taught) -> list[Rows]:
    """Return each lesson's sentences, or only those that its finding quotes."""
    of_lessons = np.flatnonzero(np.isin(index.turn_of, taught.turns))
    of_lessons = of_lessons[np.argsort(index.starts[of_lessons], kind="stable")]
    found = []
    for turn, quoted in zip(taught.turns, taught.quoted, strict=True):
        rows = of_lessons[index.turn_of[of_lessons] == turn]
        if quoted:
            first, last = index.starts[rows].searchsorted([quoted[0], quoted[1] - 1], "right")
            rows = rows[max(first - 1, 0) : max(last, 1)]
        found.append(rows)
    return found


def _exchange_classifier(index: SideIndex, taught: _Taught) -> tuple[Rows, Scores, Scores] | None:
    """Return the turns with an exchange vector, their scores, and the lessons' held-out ones."""
    rows, packed = index.exchange_states
    is_read = np.isin(taught.turns, rows)
    if len(rows) < _FEWEST_EXCHANGES or taught.is_match[is_read].sum() < _LESSONS_FOR_HALF:
        return None
    population = states_of(packed[: 5 * _BACKGROUND])
    centre = population.mean(0)
    scale = 1 / (population.std(0).clip(LEAST_SPREAD) * STATE_WIDTH**0.5)
    population = (population - centre) * scale
    background = population[~np.isin(rows[: len(population)], taught.turns)][:_BACKGROUND]
    turns = taught.turns[is_read]
    vectors = np.concatenate(
        [(states_of(packed[rows.searchsorted(turns)]) - centre) * scale, background]
    )
    fitted, held_out = _fit(index, turns, taught.is_match[is_read], vectors, 0, population)
    weights = fitted.weights * scale
    steps = range(0, len(packed), _EXCHANGES_AT_ONCE)
    products = [states_of(packed[at : at + _EXCHANGES_AT_ONCE]) @ weights for at in steps]
    return rows, np.concatenate(products) + (fitted.intercept - centre @ weights), held_out


def _fit(
    index: SideIndex,
    turns: Rows,
    is_match: Mask,
    vectors: Floats,
    examples: int,
    population: Floats,
) -> tuple[classifier.Classifier, Scores]:
    """`vectors` are those of the lessons on `turns`, then the examples, and then the background."""
    others = np.arange(len(vectors) - len(turns))
    labels = np.concatenate([is_match, others < examples])
    groups = np.concatenate([index.conversations[turns], -1 - others])
    fitted, held_out = classifier.fit(vectors, labels, groups, population)
    return fitted, held_out[: len(turns)]


def _calibrated(
    learnt: Scores, held_out: Scores, taught: _Taught, has_phrase: Mask, expected_matches: int
) -> Scores:
    """Start by firing on as many turns as before the lessons, and let those move the threshold."""
    known = learnt[np.isfinite(learnt)]
    share = np.clip(expected_matches / len(known), _LEAST_FIRING, 0.9)
    threshold = np.quantile(known, 1 - share)
    yeses, noes = taught.is_match.sum(), (~taught.is_match).sum()
    weights = np.where(taught.is_match, min(1, (noes + _SPARE_YESES) / max(yeses, 1)), 1.0)
    inputs = np.column_stack(
        [held_out - threshold, np.ones(len(held_out)), has_phrase[taught.turns]]
    )
    slope, offset, _ = classifier.logistic(
        inputs, taught.is_match, (*_EXPECTED, _PHRASE_BONUS), (*_EXPECTED_SPREAD, 1e-3), weights
    )
    calibrated: Scores = max(slope, 0.5) * (learnt - threshold) + offset
    return calibrated
