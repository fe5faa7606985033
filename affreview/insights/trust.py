"""How far each model's own misread scores can be trusted, going by the sample's blind labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.insights import rates
from affreview.insights.charts import MOST_OPENED, MarkTurns, rate_mark
from affreview.insights.rates import Survey
from affreview.records import FIRM_YES, Flag, Verdict
from affreview.stats import rates as stats_rates
from affreview.stats.chart import Chart, Mark, Series
from affreview.stats.rates import FEWEST_LABELS, Group, Rate
from affreview.wording import counted
from affreview.workspace.database import Database
from affreview.workspace.filters import PRODUCTION, READ, Filter
from affreview.workspace.judgements import CURRENT
from affreview.workspace.samples import SAMPLED_CONVERSATIONS, SAMPLED_TURNS


class Model(NamedTuple):
    name: str
    judge: str | None = None  # its identity, unless it is the screener


SCREENER = Model("The screener")

_SCREENED = f"""
    SELECT conversation, digest, if(j.digest IS NULL, s.misread, j.screener_misread) AS score,
           list_contains(coalesce(j.screener_flags, s.flags), '{Flag.MISREAD}') AS flagged
    FROM scores s LEFT JOIN (FROM judgements JOIN {CURRENT} USING (judge) WHERE trusted) j
        USING (conversation, digest)"""

_JUDGED = f"""SELECT conversation, digest, misread AS score, misread >= {FIRM_YES} AS flagged
              FROM judgements WHERE judge = $judge"""


def models(database: Database) -> list[Model]:
    judges = database.rows("SELECT name, judge FROM judges ORDER BY used_at DESC")
    return [SCREENER, *(Model(*judge) for judge in judges)]


def _scored(model: Model) -> tuple[str, dict[str, Any]]:
    return (_JUDGED, {"judge": model.judge}) if model.judge else (_SCREENED, {})


def of_sample(database: Database, model: Model) -> dict[str, tuple[float, bool]]:
    """Return the model's score and flag for each sampled turn that it has read."""
    scored, parameters = _scored(model)
    rows = database.rows(
        f"""SELECT id, score, flagged FROM turns JOIN ({scored}) USING (conversation, digest)
            WHERE conversation IN {SAMPLED_CONVERSATIONS} AND id IN {SAMPLED_TURNS}
              AND score IS NOT NULL""",
        parameters,
    )
    return {turn_id: (score, flagged) for turn_id, score, flagged in rows}


def best_unread(
    database: Database, model: Model, scope: Filter, limit: int
) -> list[tuple[str, float]]:
    """List unread turns' ids and scores, highest first. Sampled turns are left for blind review."""
    scored, parameters = _scored(model)
    selection, narrowing = scope.selection()
    return database.rows(
        f"""{selection}
            SELECT id, score FROM chosen JOIN ({scored}) USING (conversation, digest)
            WHERE score IS NOT NULL AND NOT {READ} AND {PRODUCTION} AND id NOT IN {SAMPLED_TURNS}
            ORDER BY score DESC, id LIMIT {limit:d}""",
        parameters | narrowing,
    )


_THRESHOLDS = 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9
_BANDS = 0, 0.2, 0.4, 0.6, 0.8, 1

Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Plan:
    """A description of what a given review time would cover, and the turns to open."""

    words: str
    behind: MarkTurns | None = None


class Trust:
    """A model's accuracy over all turns, estimated by weighting each label for its sampling."""

    def __init__(self, survey: Survey, model: Model) -> None:
        self.model = model
        self._database, self._scope = survey.database, survey.scope
        blind = np.array([bool(turn.verdict) and turn.blind for turn in survey.reached], bool)
        self._design = survey.design.only(blind)
        self._turns = list(compress(survey.reached, blind))
        said = of_sample(survey.database, model)
        in_scope = {turn.turn_id for turn in survey.whole.reached} & said.keys()
        pairs = [said[t.turn_id] if t.turn_id in in_scope else (np.nan, 0) for t in self._turns]
        self._scores, flagged = np.array(pairs, float).reshape(-1, 2).T
        self._read, self.flagged = ~np.isnan(self._scores), flagged == 1
        self._misread = np.array([t.verdict is Verdict.MISREAD for t in self._turns], bool)
        self._unsure = np.array([t.verdict is Verdict.UNSURE for t in self._turns], bool)

    @property
    def labels(self) -> int:
        return int((self._read & ~self._unsure).sum())

    def precision(self, picked: Mask) -> Rate | None:
        """Estimate the share of the picked turns that are misreads."""
        least, most = self._misread, self._misread | self._unsure
        return stats_rates.rate(
            self._design, least.astype(float), most.astype(float), Group(picked)
        )

    def recall(self, picked: Mask) -> Rate | None:
        """Estimate the share of misreads that are picked, among the turns the model has read."""
        found = picked.astype(float)
        return stats_rates.rate(self._design, found, found, Group(self._misread & self._read))

    def sentence(self) -> str:
        precision, recall = self.precision(self.flagged), self.recall(self.flagged)
        said = (
            f"{self.model.name} was checked on {counted(self.labels, 'sampled turn')}.",
            f"Precision: {rates.interval(precision)} of the turns that it flags are misreads."
            if precision
            else f"To tell how often its flags are right takes {FEWEST_LABELS} flagged ones.",
            f"Recall: it flags {rates.interval(recall)} of the misreads."
            if recall
            else f"To tell how many misreads it catches takes {FEWEST_LABELS} misreads.",
        )
        return " ".join(said)

    def by_threshold(self) -> Chart:
        precise, found = [], []
        for threshold in _THRESHOLDS:
            label, picked = f"{threshold}", self._scores >= threshold
            which = f"scores from {label} up"
            words = "{} are misreads"
            precise.append(self._mark(label, which, self.precision(picked), words, picked))
            words, caught = "they hold {} of all misreads", picked & self._misread
            found.append(self._mark(label, which, self.recall(picked), words, caught))
        series = [Series("Precision", precise), Series("Recall", found)]
        note = "Lines are 95% intervals, and ? marks too few labels."
        title = "Precision and recall by threshold"
        return Chart(title, "curve", series, "", "Scores from", percent=True, top=1, note=note)

    def calibration(self) -> Chart:
        seen, said = [], []
        for low, high in pairwise(_BANDS):
            label = f"{low}–{high}"
            picked = (self._scores >= low) & ((self._scores < high) | (high == _BANDS[-1]))
            found = self.precision(picked)
            seen.append(self._mark(label, f"scores of {label}", found, "{} are misreads", picked))
            if found:
                mean = np.average(self._scores[picked], weights=self._design.weights[picked])
                words = f"Scores of {label}: the mean is {mean:.2f}"
                said.append(Mark(label, float(mean), words=words, opens=seen[-1].opens))
        series = [Series("Misread, by people", seen), Series("The model's score", said, True)]
        note = "A score can be read as a probability only where the two meet."
        return Chart("Calibration", "curve", series, "", "Score", percent=True, top=1, note=note)

    def plan(self, minutes: int, pace: float) -> Plan:
        """Find the score threshold that fills this much time, at `pace` seconds a turn."""
        room = min(max(1, round(minutes * 60 / pace)), MOST_OPENED)
        if not (best := best_unread(self._database, self.model, self._scope, room)):
            return Plan("No turn that it has scored is left unread, outside the sample.")
        threshold = best[-1][1]
        said = (
            f"At {pace:.0f} s a turn, that is the {counted(len(best), 'unread turn')} scoring "
            f"{threshold:.2f} or more."
        )
        # The very top of a large workspace holds few sampled turns, so look a little lower too.
        lower = sorted(set(self._scores[self._scores < threshold]), reverse=True)
        for cut in (threshold, *lower):
            if precision := self.precision(picked := self._scores >= cut):
                said += "" if cut == threshold else " Labels are few there."
                said += (
                    f" Of all turns from {cut:.2f} up, read or not, "
                    f"{rates.interval(precision)} are misreads"
                )
                recall = self.recall(picked)
                said += f", which is {rates.interval(recall)} of all misreads." if recall else "."
                break
        ids = [turn_id for turn_id, _ in best]
        return Plan(said, MarkTurns(f"Scoring {threshold:.2f} or more", partial(list, ids)))

    def _mark(self, label: str, which: str, found: Rate | None, words: str, picked: Mask) -> Mark:
        said = words.format(rates.interval(found)) if found else rates.TOO_FEW
        behind = MarkTurns.labels(f"Sample: {which}", compress(self._turns, picked))
        return rate_mark(label, found, f"{which.capitalize()}: {said}", behind)
