"""The results of runs, alone and side by side, computed from the latest review work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from affreview.lab import store
from affreview.lab.plans import Ladder, Personas, Plan, Reading, fingerprint, plan_of
from affreview.lab.results import ladder, reading, replay, simulator
from affreview.lab.results.measures import Measure, Outcome, Topic
from affreview.lab.store import Run, Study
from affreview.masking.masker import Masker
from affreview.stats.chart import Chart, Mark, Series
from affreview.wording import counted
from affreview.workspace.database import Database

REMINDER = (
    "One model's result says nothing of another's, nor of the same model with another prompt or "
    "in its next version. Simulated conversations count in no production rate."
)
INTERVALS = "Brackets hold 95% intervals."

_TOPICS = {
    Study.LADDER: ladder.TOPICS,
    Study.PERSONAS: simulator.TOPICS,
    Study.REPLAY: replay.TOPICS,
    Study.READING: reading.TOPICS,
}
_TROUBLES = {
    "cut_short": "A reply ran into the limit on tokens",
    "shortened": "The oldest messages did not fit the model's context",
    "empty": "A reply was empty",
}


@dataclass(frozen=True, slots=True)
class Section:
    topic: Topic
    rows: Mapping[str, Sequence[Sequence[str]]]  # by rater or series: a name, then each run's cell
    charts: Sequence[Chart]


@dataclass(frozen=True, slots=True)
class Comparison:
    titles: Sequence[str]  # of the runs
    sections: Sequence[Section]
    notes: Sequence[str]


def outcome(database: Database, run: Run, masker: Masker) -> Outcome:
    if run.study is Study.READING:
        found = reading.outcome(database, run, masker)
    else:
        of = {Study.LADDER: ladder.outcome, Study.PERSONAS: simulator.outcome}
        found = of.get(run.study, replay.outcome)(database, run)
    if run.done < run.total:
        found.notes.insert(0, f"Unfinished: {run.done:,} of {run.total:,} done.")
    items = store.items(database, run.number)
    for trouble, words in _TROUBLES.items():
        if times := sum(trouble in item.facts for item in items):
            found.notes.append(f"{words} in {counted(times, 'conversation')}.")
    return found


def side_by_side(database: Database, runs: Sequence[Run], masker: Masker) -> Comparison:
    """Compare runs, which must all be of one study."""
    outcomes = {run: outcome(database, run, masker) for run in runs}
    sections = []
    for topic in _TOPICS[runs[0].study]:
        measures = {r: [m for m in o.measures if m.topic is topic] for r, o in outcomes.items()}
        if any(measures.values()):
            sections.append(Section(topic, _rows(measures), _charts(topic, measures)))
    notes = [f"{run.title}: {' '.join(o.notes)}" for run, o in outcomes.items() if o.notes]
    if len({_material(plan_of(run)) for run in runs}) > 1:
        notes.insert(0, "These runs were not given the same material, so compare them with care.")
    return Comparison([run.title for run in runs], sections, notes)


def describe(run: Run) -> str:
    """Describe a run's model and settings on one line."""
    plan = plan_of(run)
    parts = [run.model, f"seed {plan.seed}"]
    if not isinstance(plan, Reading):
        prompt = f"system prompt {fingerprint(plan.system)[:6]}"
        parts += [f"temperature {plan.temperature:g}", *([prompt] if plan.system else [])]
    if isinstance(plan, Ladder):
        parts += [counted(len(plan.scenarios), "scenario"), counted(plan.repeats, "repeat")]
    elif isinstance(plan, Personas):
        parts += [counted(len(plan.personas), "persona"), counted(plan.turns, "turn")]
    else:
        parts.append("masked" if plan.masked else "unmasked")
    return ", ".join(parts)


def _material(plan: Plan) -> str:
    if isinstance(plan, Ladder):
        return repr(plan.scenarios)
    if isinstance(plan, Personas):
        return repr((sorted(plan.personas), plan.turns, plan.user or plan.model))
    return repr((plan.masked, *((plan.most, plan.seed) if isinstance(plan, Reading) else ())))


def _rows(measures: dict[Run, list[Measure]]) -> dict[str, list[list[str]]]:
    columns = [{(m.by, m.name): m.text for m in each} for each in measures.values()]
    rows: dict[str, list[list[str]]] = {}
    for by, name in dict.fromkeys(key for column in columns for key in column):
        rows.setdefault(by, []).append([name, *(each.get((by, name), "–") for each in columns)])
    return rows


def _charts(topic: Topic, measures: dict[Run, list[Measure]]) -> list[Chart]:
    """Return one chart for a single run, or one for each rater or arm for several runs."""
    if not topic.chart:
        return []
    charts: dict[str, list[Series]] = {}
    for run, each in measures.items():
        for by, machine in dict.fromkeys((m.by, m.machine) for m in each):
            title, name = topic.title, by or run.title
            if len(measures) > 1:
                title, name = ": ".join(filter(None, (title, by))), run.title
            marks = [_mark(name, measure) for measure in each if measure.by == by]
            charts.setdefault(title, []).append(Series(name, marks, machine))
    drawn = (
        Chart(title, topic.chart, series, *topic.axes, topic.percent, topic.top)
        for title, series in charts.items()
    )
    return [chart for chart in drawn if chart.has_values]


def _mark(series: str, measure: Measure) -> Mark:
    words = f"{series}, {measure.name}: {measure.text}"
    return Mark(measure.name, measure.value, measure.low, measure.high, words, measure.rows)
