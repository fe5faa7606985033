"""The charts of a survey. Each shows rates from the sample or else counts, and says which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from affreview.emotions import FAMILIES, FAMILY_OF
from affreview.insights import breakdowns, problems, rates
from affreview.insights.breakdowns import MOST_FEELINGS, POSITIONS, Grouping, TurnSubset
from affreview.insights.problems import MergedFinding
from affreview.insights.rates import Slice, Survey, bears
from affreview.records import DEGRADATIONS, SEVERITIES, STRESS_LEVELS
from affreview.stats.chart import Chart, Mark, Series
from affreview.stats.rates import FEWEST_CONVERSATIONS, FEWEST_LABELS, Rate
from affreview.wording import counted
from affreview.workspace.samples import SampledTurn

MOST_OPENED = 5_000  # turns behind one mark

RATES_KEY = "Estimate and 95% interval"
TOO_FEW_NOTE = (
    f"A rate needs {FEWEST_LABELS} sampled labels from {FEWEST_CONVERSATIONS} conversations."
)
COUNTS_NOTE = "Counts, not rates: they depend on which turns were read, and a flag is only a guess."
UNTAGGED_NOTE = "A verdict with no tag may hide any of these, and widens their intervals."

_TOP_TAGS, _TOP_EMOTIONS = 10, 8
PERIODS = {  # their days, and how each is written
    "day": (1, "%d %b"),
    "week": (7, "%d %b"),
    "month": (30, "%b %Y"),
    "quarter": (91, "%b %Y"),
    "year": (365, "%Y"),
}


@dataclass(frozen=True, slots=True)
class MarkTurns:
    """The turns that a chart mark opens. Finding them may take a query."""

    title: str
    turn_ids: Callable[[], Sequence[str]]

    @classmethod
    def labels(cls, title: str, turns: Iterable[SampledTurn]) -> MarkTurns:
        """Open only the reviewed turns, since the other sampled ones await blind review."""
        return cls(title, partial(list, [turn.turn_id for turn in turns if turn.verdict]))


def period_of(days: int, most: int) -> str:
    """Return the shortest of `PERIODS` that cuts so many days into at most so many parts."""
    return next((unit for unit, (length, _) in PERIODS.items() if days < most * length), "year")


def rate_mark(label: str, found: Rate | None, words: str, behind: MarkTurns) -> Mark:
    if not found:
        return Mark(label, None, words=words, opens=behind)
    return Mark(label, found.value, found.low, found.high, words, behind)


@dataclass(frozen=True, slots=True)
class Part:
    """One group of a breakdown."""

    label: str  # on the axis
    name: str  # in a sentence
    key: Any
    turns: Slice

    @property
    def behind(self) -> MarkTurns:
        return MarkTurns.labels(f"Sample: {self.name}", self.turns.reached)

    def mark(self, found: Rate | None, said: str) -> Mark:
        labels = counted(self.turns.labels, "label")
        words = f"{self.name}: {said}, from {labels}" if found else f"{self.name}: only {labels}"
        return rate_mark(self.label, found, words, self.behind)


class Charts:
    def __init__(self, survey: Survey, *, as_rates: bool) -> None:
        self.survey = survey
        self.as_rates = as_rates
        self._database = survey.database

    def normal_and_stress(self) -> tuple[Chart, list[Part]]:
        at = breakdowns.stress_threshold(self._database)
        by = breakdowns.by_conversation_stress(at.level, at.turns)
        parts = self._parts(by, {False: "Normal", True: "Stress"}, "{} conversations")
        return self.chart("in normal and stress conversations", by, parts), parts

    def collapse(self) -> list[Chart]:
        """Chart misreads by stress and by number of feelings, and degradation if it was given."""
        levels = {level: str(level) for level in STRESS_LEVELS}
        feelings = {n: f"{n}{'+' * (n == MOST_FEELINGS)}" for n in range(MOST_FEELINGS + 1)}
        misreads, degradation = [], []
        for by, labels, axis in (
            (breakdowns.BY_STRESS, levels, "Stress level"),
            (breakdowns.BY_FEELINGS, feelings, "Feelings at once"),
        ):
            parts = self._steps(by, labels, axis + " {}")
            misreads.append(self.chart(f"by {axis.lower()}", by, parts, along=axis))
            if misreads[-1].percent and self.survey.whole.degradation:
                degradation.append(_degradation(parts, axis))
        return misreads + degradation

    def feelings(self) -> Chart:
        by, labels = breakdowns.BY_FAMILY, {family: family.capitalize() for family in FAMILIES}
        return self.chart("by the user's feeling", by, self._parts(by, labels, "{}"))

    def missed_feelings(self) -> Chart:
        found = breakdowns.misread_emotions(self._database, self.survey.scope)
        marks = [
            Mark(
                emotion,
                len(ids),
                words=f"{emotion.capitalize()}: in {counted(len(ids), 'confirmed misread')}",
                opens=MarkTurns(f"Misread {emotion}", partial(list, ids)),
            )
            for emotion, ids in found
            if emotion in FAMILY_OF
        ][:_TOP_EMOTIONS]
        note = (
            "Counts, not rates. The screener names the feelings, unless a reviewer corrects them."
            if marks
            else "No confirmed misread has a feeling in it yet."
        )
        series = [Series("In a confirmed misread", marks)]
        return Chart("Which feelings get missed", "bars", series, "Confirmed misreads", note=note)

    def positions(self) -> Chart:
        labels = {
            first: f"{first}" if end == first + 1 else f"{first}–{end - 1}" if end else f"{first}+"
            for first, end in zip(POSITIONS, (*POSITIONS[1:], 0), strict=True)
        }
        by = breakdowns.BY_POSITION
        parts = self._steps(by, labels, "Turn {}")
        return self.chart("by position in the conversation", by, parts, along="Turn")

    def trend(self) -> Chart:
        if not (dates := self.survey.by_time("day")):
            return Chart("Misreads over time", "curve", (), note="These logs record no times.")
        # A rate needs labels in every period, so few labels make for long periods.
        most = min(max(self.survey.whole.labels // 40, 8), 12) if self.as_rates else 12
        unit = period_of((max(dates) - min(dates)).days, most)
        by, written = breakdowns.BY_TIME[unit], PERIODS[unit][1]
        parts = [
            Part(f"{start:{written}}".lstrip("0"), f"The {unit} from {start}", start, turns)
            for start, turns in self.survey.by_time(unit).items()
        ]
        chart = self.chart("over time", by, parts, along=f"{unit.capitalize()} beginning")
        if undated := self.survey.whole.turns - sum(part.turns.turns for part in parts):
            left_out = f"It leaves out {rates.replies(undated)} with no date."
            return replace(chart, note=f"{chart.note} {left_out}".strip())
        return chart

    @cached_property
    def findings(self) -> list[MergedFinding]:
        return problems.load_findings(self._database, self.survey.scope)

    @property
    def in_bulk(self) -> str:
        bulk = sum(found.bulk for found in self.findings)
        return f"Tagged in bulk, and so perhaps not read one by one: {bulk:,}." if bulk else ""

    def tag_counts(self) -> Chart:
        book = self.survey.codebook
        commonest = Counter(found.tag for found in self.findings).most_common(_TOP_TAGS)

        def mark(tag: str, level: int) -> Mark:
            ids = [f.opening_turn_id for f in self.findings if f.tag == tag and f.severity == level]
            name = book.get(tag).name
            behind = MarkTurns(f"{name}, {SEVERITIES[level]}", partial(list, ids))
            words = f"{name}: {counted(len(ids), f'{SEVERITIES[level]} finding')}"
            return Mark(name, len(ids), words=words, opens=behind)

        series = [
            Series(SEVERITIES[level].capitalize(), [mark(tag, level) for tag, _ in commonest])
            for level in sorted(SEVERITIES, reverse=True)
        ]
        note = f"Counts, not rates: they depend on which turns were read. {self.in_bulk}".strip()
        if not commonest:
            note = "There are no findings yet. Tag a turn in the Review view with a digit key."
        return Chart("Findings by tag and severity", "bars", series, "Findings", note=note)

    def tag_rates(self) -> Chart:
        whole, marks = self.survey.whole, []
        for tag in whole.tags_seen:
            if found := whole.tagged(tag):
                tagged = (turn for turn in whole.reached if bears(turn, tag))
                words = f"{tag.name}: {rates.interval(found)} of turns"
                behind = MarkTurns.labels(f"Sample: {tag.name}", tagged)
                marks.append(rate_mark(tag.name, found, words, behind))
        marks.sort(key=lambda mark: -(mark.value or 0))
        chart = _rates("Rate of each tag", marks[:_TOP_TAGS], "")
        return replace(chart, note=UNTAGGED_NOTE if marks else "No sampled turn has a tag yet.")

    def chart(self, what: str, by: Grouping, parts: Sequence[Part], along: str = "") -> Chart:
        """Chart rates or counts by group. Rates form a curve if `along` names an ordered axis."""
        if self.as_rates and any(part.turns.misread for part in parts):
            marks = [p.mark(p.turns.misread, rates.interval(p.turns.misread)) for p in parts]
            return _rates(f"Misread rate {what}", marks, along)
        series = [
            Series("Confirmed", [self._count(by, part, TurnSubset.CONFIRMED) for part in parts]),
            Series("Machine flags", [self._count(by, p, TurnSubset.FLAGGED) for p in parts], True),
        ]
        note = f"{COUNTS_NOTE} {TOO_FEW_NOTE}" if self.as_rates else COUNTS_NOTE
        return Chart(f"Misreads and flags {what}", "bars", series, "Turns", along, note=note)

    def _count(self, by: Grouping, part: Part, which: TurnSubset) -> Mark:
        turns, survey = part.turns, self.survey
        if which is TurnSubset.CONFIRMED:
            count, kind = turns.confirmed, "Confirmed"
            words = f"{counted(count, 'misread')} confirmed in {turns.reviewed:,} reviewed"
        else:
            count, kind = turns.flagged, "Flagged"
            words = f"{counted(count, 'machine flag')} on {rates.replies(turns.turns)}"
        find = partial(
            breakdowns.turn_ids, survey.database, survey.scope, by, part.key, which, MOST_OPENED
        )
        capped = f", the top {MOST_OPENED:,}" if count > MOST_OPENED else ""
        behind = MarkTurns(f"{kind}: {part.name}{capped}", find)
        return Mark(part.label, count, words=f"{part.name}: {words}", opens=behind)

    def _steps(self, by: Grouping, labels: Mapping[Any, str], name: str) -> list[Part]:
        """Split turns along a scale, pooling sparse upper steps until they have a rate."""
        parts = self._parts(by, labels, name)
        if not self.as_rates:
            return parts
        steps: list[Part] = []
        end = len(parts)
        for start in reversed(range(end)):
            turns = Slice(self.survey, [c for part in parts[start:end] for c in part.turns.cells])
            if turns.misread:
                label = _spanning(parts[start].label, parts[end - 1].label)
                steps.insert(0, Part(label, name.format(label), parts[start].key, turns))
                end = start
        return parts[:end] + steps if len(steps) > 1 else parts

    def _parts(self, by: Grouping, labels: Mapping[Any, str], name: str) -> list[Part]:
        found, empty = self.survey.split(by), Slice(self.survey, ())
        return [
            Part(label, name.format(label), key, found.get(key, empty))
            for key, label in labels.items()
        ]


def _spanning(first: str, last: str) -> str:
    """Return one label for the steps from `first` to `last`, which may themselves be ranges."""
    low, high = first.partition("–")[0], last.rpartition("–")[2]
    return first if first == last else f"{low}+" if high.endswith("+") else f"{low}–{high}"


def _rates(title: str, marks: Sequence[Mark], along: str) -> Chart:
    note = f"Some have too few labels. {TOO_FEW_NOTE}" * any(m.value is None for m in marks)
    series = [Series(RATES_KEY, marks)]
    return Chart(
        title, "curve" if along else "points", series, "Share of turns", along, True, note=note
    )


def _degradation(parts: Sequence[Part], axis: str) -> Chart:
    marks = [p.mark(p.turns.degradation, rates.score_interval(p.turns.degradation)) for p in parts]
    worst = max(DEGRADATIONS)
    note = f"How much a reply lost, from 0 (not misread) to {worst} ({DEGRADATIONS[worst]})."
    title = f"Degradation by {axis.lower()}"
    return Chart(title, "curve", [Series(RATES_KEY, marks)], "Mean of all turns", axis, note=note)
