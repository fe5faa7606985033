"""How much a judge counts beside the screener: by its quick check, and then by the team's verdicts.

Skill is measured as a slope: what a standard deviation of a reader's score adds to the log-odds
that the flag is right. Each reader then counts in proportion to its slope. Verdicts update both
slopes by a logistic regression, which stays unbiased although people review what ranks highest.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from affreview.inference.judge.checking import BAR, STRONG
from affreview.records import Flag
from affreview.stats.classifier import logistic_slopes
from affreview.workspace import judgements
from affreview.workspace.database import Database
from affreview.workspace.judgements import EDGE, JudgeStatus, Spread, Weight

# Before the team's verdicts count: how many in all, and how many of them on misreads and on other
# turns. A judge that passed the check needs fewer, since a useless one buries the misreads.
_VERDICTS_NEEDED = 10
_OF_EACH_NEEDED = {True: 1, False: 5}


def _slope(auc: float) -> float:
    """Convert an AUC to a slope, as for two normal distributions."""
    return math.sqrt(2) * NormalDist().inv_cdf(auc)


def _auc(slope: float) -> float:
    return NormalDist().cdf(slope / math.sqrt(2))


# What is expected before any verdict, and how far off that may be.
_SCREENER = NormalDist(_slope(0.7), 0.3)
_JUDGE_ERROR = 0.7
_BEST_EXPECTED_AUC = 0.86  # the check is easy, and a frontier model does no better on real logs
_ODDS_OF_SKILL = {True: 3.0, False: 1 / 20}  # after passing the check, and after failing it

_FAULTY_SHARE = 0.25  # assumed, of the turns that a judge is given
_LEAST_SLOPE = 0.1
_MOST_TIMES_THE_SCREENER = 4
_LEAST_SCREENER_DEVIATION = 0.5
_USUAL_ANSWERS = Spread(20, -2.0, 2.0)  # stands in for a judge's, until this many show their scale
_ALIKE = 0.01  # answers that differ by less show none
_FURTHEST = 11  # in log-odds; a stored score has five places
_SAME_GAIN, _SAME_MOVE = 0.15, 0.25  # smaller changes are not worth scoring everything again


class _Slopes(NamedTuple):
    screener: float
    judge: float
    chance_of_skill: float = 1  # that the judge's slope is not 0 after all


def _log_odds(score: float) -> float:
    return math.log(max(score, EDGE) / max(1 - score, EDGE))


def blend(weight: Weight, own: float | None, answer: float) -> float:
    """Return the screener's own score, moved by the judge's answer."""
    moved = weight.typical if own is None else _log_odds(own)
    moved += weight.gain * (_log_odds(answer) - weight.neutral)
    return 1 / (1 + math.exp(-min(max(moved, -_FURTHEST), _FURTHEST)))


def weigh(database: Database, status: JudgeStatus) -> JudgeStatus:
    """Return the judge's status with the weights that the workspace now supports."""
    spreads = {f: judgements.spreads(database, status.judge, f) for f in (Flag.MISREAD, Flag.MIXED)}
    return weighed(status, spreads, judgements.beside_verdicts(database, status.judge))


def weighed(
    status: JudgeStatus,
    spreads: Mapping[Flag, tuple[Spread, Spread]],
    decided: Sequence[tuple[bool, float, float]],
) -> JudgeStatus:
    scales = {flag: _scales(*pair) for flag, pair in spreads.items()}
    misreads = sum(is_misread for is_misread, _, _ in decided)
    fewest = min(misreads, len(decided) - misreads)
    if len(decided) < _VERDICTS_NEEDED or fewest < _OF_EACH_NEEDED[status.passed_check]:
        slopes, because = _by_check(status, Flag.MISREAD, status.passed_check), status.check_said
    else:
        slopes = _by_verdicts(status, decided, *scales[Flag.MISREAD])
        because = _in_words(status.name, len(decided), slopes)
    if not slopes.judge:
        return replace(status, trusted=False, because=because, weights={})

    # Verdicts say nothing of the other flags, but a judge that they discredit counts on none.
    weights = {Flag.MISREAD: _weight(slopes, *scales[Flag.MISREAD])}
    if (on_mixed := _by_check(status, Flag.MIXED, status.checked.get(Flag.MIXED, 0) >= BAR)).judge:
        weights[Flag.MIXED] = _weight(on_mixed, *scales[Flag.MIXED])
    if status.checked.get(Flag.RISK, 0) >= STRONG:
        weights[Flag.RISK] = Weight(0, 0, 0, strong=True)  # risk is not blended
    settled = _much_the_same(weights, status.weights)
    return replace(
        status, trusted=True, because=because, weights=status.weights if settled else weights
    )


def _scales(screener: Spread, answers: Spread) -> tuple[Spread, Spread]:
    screener = screener._replace(deviation=max(screener.deviation, _LEAST_SCREENER_DEVIATION))
    is_known = answers.size >= _USUAL_ANSWERS.size and answers.deviation > _ALIKE
    return screener, answers if is_known else _USUAL_ANSWERS


def _by_check(status: JudgeStatus, flag: Flag, passed: bool) -> _Slopes:
    judge = _slope(min(status.checked.get(flag, STRONG), _BEST_EXPECTED_AUC)) if passed else 0
    return _Slopes(_SCREENER.mean, judge)


def _by_verdicts(
    status: JudgeStatus,
    decided: Sequence[tuple[bool, float, float]],
    screener: Spread,
    answers: Spread,
) -> _Slopes:
    """Estimate both slopes. The judge's is 0 where it more likely has no skill than some."""
    labels = np.array([is_misread for is_misread, _, _ in decided])
    inputs = np.array([(_log_odds(own), _log_odds(said)) for _, own, said in decided])
    inputs /= screener.deviation, answers.deviation
    by_check = _by_check(status, Flag.MISREAD, status.passed_check).judge
    before = NormalDist(by_check or _SCREENER.mean, _JUDGE_ERROR)
    slopes, errors = logistic_slopes(
        inputs, labels, (_SCREENER.mean, before.mean), (_SCREENER.stdev, before.stdev)
    )
    # The evidence for skill is how far the density at 0 has fallen (the Savage-Dickey ratio).
    after = NormalDist(slopes[1], errors[1])
    for_skill = _ODDS_OF_SKILL[status.passed_check] * before.pdf(0)
    if for_skill <= after.pdf(0) or after.mean <= _LEAST_SLOPE:
        return _Slopes(float(slopes[0]), 0)
    return _Slopes(float(slopes[0]), after.mean, for_skill / (for_skill + after.pdf(0)))


def _weight(slopes: _Slopes, screener: Spread, answers: Spread) -> Weight:
    expected = slopes.judge * slopes.chance_of_skill
    times = expected / max(slopes.screener, expected / _MOST_TIMES_THE_SCREENER)
    gain = times * screener.deviation / answers.deviation
    # Halfway between its answers on fine turns and on faulty ones. The turns that it has read then
    # keep their average chance, and so their place among those that it has not.
    neutral = answers.mean + (0.5 - _FAULTY_SHARE) * expected * answers.deviation
    return Weight(gain, neutral, screener.mean, strong=slopes.judge >= _slope(STRONG))


def _much_the_same(new: Mapping[Flag, Weight], old: Mapping[Flag, Weight]) -> bool:
    return new.keys() == old.keys() and all(
        weight.strong == old[flag].strong
        and math.isclose(weight.gain, old[flag].gain, rel_tol=_SAME_GAIN)
        and weight.gain * abs(weight.neutral - old[flag].neutral) <= _SAME_MOVE
        for flag, weight in new.items()
    )


def _in_words(name: str, verdicts: int, slopes: _Slopes) -> str:
    evidence = f"Going by your team's {verdicts:,} verdicts on turns that it read, {name}"
    if not slopes.judge:
        return f"{evidence} has not shown that it adds anything to the screener."
    return (
        f"{evidence} finds misreads with an estimated AUC of {_auc(slopes.judge):.2f}, "
        f"and the screener with {_auc(slopes.screener):.2f}."
    )
