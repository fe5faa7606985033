"""A run's figures, in one shape for every front end, and which judges' ratings count."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from affreview.lab import store
from affreview.stats.metrics import Estimate, bounded_mean
from affreview.wording import counted
from affreview.workspace.database import Database

PEOPLE, SCREENER = "People", "Screener"


@dataclass(frozen=True, slots=True)
class Topic:
    """One table of a study's results."""

    id: str  # a stable name for programs
    title: str
    note: str
    percent: bool = False
    continuous: bool = False  # its scores do not come in whole steps
    chart: Literal["curve", "bars"] | None = None
    top: float | None = None  # of the chart's scale
    axes: tuple[str, str] = ("", "")  # the titles of its values, and of its labels


class Score(NamedTuple):
    value: float
    cluster: Hashable  # scores that share one are not independent
    row: int | None = None  # of its conversation


@dataclass(frozen=True, slots=True)
class Measure:
    topic: Topic
    name: str
    count: int  # of what it rests on
    value: float | None = None  # None where too little is known, and for `tally`
    low: float | None = None
    high: float | None = None
    by: str = ""  # the rater or series that it belongs to
    machine: bool = False
    tally: Mapping[str, int] = field(default_factory=dict)
    rows: Sequence[int] = ()  # the conversations behind it

    @property
    def text(self) -> str:
        if self.tally:
            return ", ".join(f"{times:,} {outcome}" for outcome, times in self.tally.items())
        if self.value is None:
            return f"too few to say, n={self.count:,}"
        value, low, high = (self._number(each) for each in (self.value, self.low, self.high))
        interval = f" ({low} to {high})" if low else ""
        return f"{value}{interval}, n={self.count:,}"

    def _number(self, value: float | None) -> str:
        if value is None:
            return ""
        return (f"{value:z.0%}" if self.topic.percent else f"{value:z.2f}").replace("-", "−")


@dataclass
class Outcome:
    measures: list[Measure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(
        self,
        topic: Topic,
        name: str,
        estimate: Estimate | None,
        count: int,
        by: str = "",
        *,
        machine: bool = False,
        rows: Iterable[int | None] = (),
    ) -> None:
        value, low, high = estimate or (None, None, None)
        known = sorted({row for row in rows if row is not None})
        self.measures.append(Measure(topic, name, count, value, low, high, by, machine, rows=known))

    def add_mean(
        self,
        topic: Topic,
        name: str,
        scores: Sequence[Score],
        by: str = "",
        *,
        machine: bool = False,
        scale: tuple[int, int] = (0, 1),
    ) -> None:
        """Add the mean of some scores. With no scores it is added only if the topic has a chart."""
        if scores or topic.chart:
            rows = (score.row for score in scores)
            estimate = mean(scores, scale, continuous=topic.continuous)
            self.add(topic, name, estimate, len(scores), by, machine=machine, rows=rows)


def mean(
    scores: Sequence[Score], scale: tuple[int, int] = (0, 1), *, continuous: bool = False
) -> Estimate | None:
    values, clusters = [s.value for s in scores], [s.cluster for s in scores]
    return bounded_mean(values, clusters, *scale, continuous=continuous)


def trusted_answers(database: Database, run: int, outcome: Outcome) -> dict[str, dict[str, Any]]:
    """Return the answers of the judges that passed their check, by judge's name and item.

    Each other judge gets a note in `outcome`.
    """
    answers = store.answers(database, run)
    raters = store.raters(database)
    namesakes = Counter(rater.name for rater in raters.values())
    trusted = {}
    for identity, rater in raters.items():
        own = {answer.item: answer.value for answer in answers if answer.judge == identity}
        name = rater.name if namesakes[rater.name] == 1 else f"{rater.name} {identity[:4]}"
        if own and rater.passed_check:
            trusted[f"Judge {name}"] = own
        elif own:
            outcome.notes.append(
                f"Unchecked: {name} failed the quick check. Its ratings of "
                f"{counted(len(own), 'conversation')} are stored, and count in no figure."
            )
    return trusted
