"""From a detector's examples, phrases, lessons and judge to each turn's log-odds of matching.

A turn scores as its best sentence does. At first a sentence scores by its similarity to the
examples, and to the logged sentences that are nearest to those. Lessons then train the queue's
classifier, which takes over as they add up, and move the point at which the detector fires. The
constants were chosen on the benchmark's dev behaviours.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from affreview.detectors.features import Features
from affreview.detectors.index import Mask, Rows, SideIndex
from affreview.detectors.lessons import Lesson
from affreview.inference.exchange.vectors import LEAST_SPREAD, STATE_WIDTH, states_of
from affreview.inference.sentences import Floats
from affreview.stats import classifier
from affreview.stats.classifier import Scores

NO_EVIDENCE = -12.0  # the log-odds of a turn with nothing to go by

# Before any lesson, a turn fires if it is this much more similar than a typical turn, and this
# share of the way on to the best turns. Those are far ahead where the examples quote the logs.
_MARGIN, _TOWARDS_BEST = 0.17, 0.1
_SIMILARITY_PER_LOG_ODDS = 0.1
# A typical turn is above the middle, as half may be another bot's. It is capped, as a behaviour
# may be usual and should still fire.
_TYPICAL_QUANTILE, _USUALLY_TYPICAL, _MOST_TYPICAL = 0.75, 0.27, 0.45
_TURNS_TO_TELL_TYPICAL = 30

# Turns that fire, or nearly, count as more examples: by half at this number, or this share.
_FEEDBACK, _LIKELY_FOR_HALF, _SHARE_FOR_HALF = 1.5, 3, 0.005
_NEARLY = 0.03  # a similarity
_MOST_FED_BACK = 300

_PHRASE_BONUS = 2.0  # log-odds
_RIGHT_PHRASES_ASSUMED = 4  # so a phrase stops firing by itself once most of its matches are wrong

_BACKGROUND = 100  # typical sentences or replies, which stand in for more answers of no
_LESSONS_FOR_HALF, _MOST_LEARNT = 3, 0.85  # of the score, beside the similarity to the examples
_EXCHANGE_SHARE = 0.45
_FEWEST_EXCHANGES = 30
_EXCHANGES_AT_ONCE = 2_000
# So many turns are expected to match if the examples find none, and this share without examples.
_FEW_TURNS, _USUAL_SHARE = 10, 0.02
# What is expected of the log-odds for a standard deviation of the learnt score, and of the offset.
_EXPECTED, _EXPECTED_SPREAD = (2.5, 0.0), (0.4, 0.8)
_SPARE_YESES = 10  # without any no, yeses say little of where matches end
_OWN_WEIGHT_BESIDE_JUDGE, _SUREST_BESIDE_JUDGE = 0.3, 4.0


class Seeds(NamedTuple):
    """The features of a detector's examples or, where it has none, of its phrases."""

    vectors: Floats
    are_examples: bool
    similarity: Floats  # of each sentence of the index

    @classmethod
    def compare(cls, features: Features, vectors: Floats, *, are_examples: bool) -> Seeds:
        """Examples are seldom in the bot's own words, so their likeliest matches join them."""
        similarity = features.similarity(vectors)
        highest, best = features.index.best_of(similarity)
        lead = _lead(highest) / _NEARLY
        if len(likely := np.flatnonzero(lead > -3)):
            chances = 1 / (1 + np.exp(-lead[likely]))
            half = max(_LIKELY_FOR_HALF, _SHARE_FOR_HALF * len(highest))
            some = slice(_MOST_FED_BACK)
            mean = np.average(features.of_rows(best[likely[some]]), 0, chances[some])
            weights = _FEEDBACK * chances.sum() / (chances.sum() + half) * (mean - features.centre)
            similarity += features.products(weights) - weights @ features.centre
        return cls(vectors, are_examples, similarity)


def _lead(of_turns: Floats) -> Scores:
    """Return how far each turn's similarity is above that from which a turn fires."""
    known = np.sort(of_turns[np.isfinite(of_turns)])
    trust = len(known) / (len(known) + _TURNS_TO_TELL_TYPICAL)
    typical = trust * float(np.quantile(known, _TYPICAL_QUANTILE)) + (1 - trust) * _USUALLY_TYPICAL
    typical = min(typical, _MOST_TYPICAL)
    ahead = max(0, float(known[-max(3, len(known) // 100) :].mean()) - typical)
    lead: Scores = of_turns.astype(float) - typical - _MARGIN - _TOWARDS_BEST * ahead
    return lead


class Scored(NamedTuple):
    log_odds: Scores  # for each turn of the index
    sentences: Rows  # each turn's best, or -1


class _Taught(NamedTuple):
    """The lessons on turns that have sentences."""

    turns: Rows
    is_match: Mask
    quoted: Sequence[tuple[int, int] | None]


def score(
    features: Features, seeds: Seeds | None, has_phrase: Mask, lessons: Sequence[Lesson]
) -> Scored:
    index = features.index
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
        usual = _USUAL_SHARE * index.has_sentences.sum()
        fewest = min(usual, _FEW_TURNS) if seeds else usual
        expected_matches = max(((log_odds > 0) | has_phrase).sum(), fewest)
        learnt, held_out, best = _learnt(features, seeds, taught)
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
    if not seeds:
        return Scored(np.full(len(index), -np.inf), np.full(len(index), -1))
    similarity, best = index.best_of(seeds.similarity)
    return Scored(_lead(similarity) / _SIMILARITY_PER_LOG_ODDS, best)


def _learnt(
    features: Features, seeds: Seeds | None, taught: _Taught
) -> tuple[Scores, Scores, Rows]:
    """Return the turns' standardised scores, the lessons' held-out ones, and best sentences."""
    index = features.index
    by_sentence, held_out = _sentence_classifier(features, seeds, taught)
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
    features: Features, seeds: Seeds | None, taught: _Taught
) -> tuple[Floats, Scores]:
    """Return every sentence's score, and each lesson's held-out score.

    An answer is about a whole turn, so the turn's best sentence stands for it. That is chosen
    first by the examples, and then again by what was learnt.
    """
    index, centre, population = features.index, features.centre, features.population
    background = population[~np.isin(index.turn_of[index.sample], taught.turns)][:_BACKGROUND]
    examples = seeds.vectors - centre if seeds else population[:0]
    rows = _candidates(index, taught)
    edges = np.cumsum([len(each) for each in rows])[:-1]
    candidates = np.split(features.of_rows(np.concatenate(rows)) - centre, edges)
    if seeds:
        likeness = [seeds.similarity[each] for each in rows]
    else:
        of_yeses = np.mean([each.mean(0) for each in compress(candidates, taught.is_match)], 0)
        likeness = [each @ of_yeses for each in candidates]
    for _ in range(2):
        chosen = [each[its.argmax()] for each, its in zip(candidates, likeness, strict=True)]
        vectors = np.concatenate([np.stack(chosen), examples, background])
        fitted, held_out = _fit(
            index, taught.turns, taught.is_match, vectors, len(examples), population
        )
        likeness = [each @ fitted.weights for each in candidates]
    offset = np.float32(fitted.intercept - centre @ fitted.weights)
    return features.products(fitted.weights) + offset, held_out


def _candidates(index: SideIndex, taught: _Taught) -> list[Rows]:
    """Return each lesson's sentences, or only those that its finding quotes."""
    of_lessons = np.flatnonzero(np.isin(index.turn_of, taught.turns))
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
    learnt: Scores, held_out: Scores, taught: _Taught, has_phrase: Mask, expected_matches: float
) -> Scores:
    """Start by firing on as many turns as before the lessons, and let those move the threshold."""
    known = learnt[np.isfinite(learnt)]
    share = min(expected_matches / len(known), 0.9)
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
