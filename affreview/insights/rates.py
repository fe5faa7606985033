"""The rates that follow from the reviewed samples, as figures and as sentences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from affreview.errors import ReviewError
from affreview.insights import breakdowns
from affreview.insights.breakdowns import NEUTRAL_SCORE, Cell, Grouping
from affreview.records import DEGRADATIONS, Verdict
from affreview.stats import rates, sampling
from affreview.stats.metrics import Estimate
from affreview.stats.rates import FEWEST_CONVERSATIONS, FEWEST_LABELS, Design, Floats, Group, Rate
from affreview.wording import counted
from affreview.workspace import codebook, samples
from affreview.workspace.codebook import INTERPRETATION, Tag
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.samples import SampledTurn

_TO_JOIN = 10
"""Turns of a new sample to be reviewed before it counts. Fewer would swamp the others' bounds."""

_UNKNOWN = 0.0, 1.0
_WORST = max(DEGRADATIONS)

Outcome = Callable[[SampledTurn], tuple[float, float]]
"""The least and the most that a turn with a definite verdict can count for."""


@dataclass(frozen=True)
class Slice:
    """A subset of the bot's replies, with its counts and estimated rates."""

    survey: Survey
    cells: Sequence[Cell]

    @property
    def turns(self) -> int:
        return sum(cell.turns for cell in self.cells)

    @property
    def reviewed(self) -> int:
        return sum(cell.reviewed for cell in self.cells)

    @property
    def confirmed(self) -> int:
        return sum(cell.confirmed for cell in self.cells)

    @property
    def flagged(self) -> int:
        return sum(cell.flagged for cell in self.cells)

    @property
    def screened(self) -> int:
        return sum(cell.screened for cell in self.cells)

    @property
    def uncovered(self) -> int:
        """The number of turns that no reviewed sample covers."""
        return self.turns - self.covered.turns

    @property
    def unsampled(self) -> int:
        """The number of turns imported after the last sample was drawn."""
        return sum(cell.turns for cell in self.cells if cell.sample is None)

    @cached_property
    def covered(self) -> Slice:
        """The subset that the reviewed samples cover, to which the rates apply."""
        strata = self.survey.strata
        return Slice(self.survey, [c for c in self.cells if (c.sample, c.stratum) in strata])

    @cached_property
    def reached(self) -> list[SampledTurn]:
        """The sampled turns that the rates rest on, any that were skipped among them."""
        return [self.survey.reached[at] for at in np.flatnonzero(self._group.inside)]

    @property
    def labels(self) -> int:
        return sum(map(is_definite, self.reached))

    @cached_property
    def misread(self) -> Rate | None:
        return self._rate(_misread)

    @cached_property
    def degradation(self) -> Rate | None:
        """The mean degradation over all turns, from 0 to 3, if reviewers mostly gave one."""
        misreads = [turn for turn in self.reached if turn.verdict is Verdict.MISREAD]
        is_in_use = any(turn.degradation for turn in self.survey.reached)
        if not is_in_use or 2 * sum(bool(turn.degradation) for turn in misreads) < len(misreads):
            return None
        found = self._rate(_degradation)
        return found and found.scaled(_WORST)

    def tagged(self, tag: Tag) -> Rate | None:
        implied = Verdict.MISREAD if tag.group == INTERPRETATION else Verdict.OTHER_PROBLEM

        def has_tag(turn: SampledTurn) -> tuple[float, float]:
            if turn.verdict is implied and not turn.tags:  # something was wrong, but what?
                return _UNKNOWN
            return _exactly(bears(turn, tag))

        return self._rate(has_tag)

    @property
    def tags_seen(self) -> list[Tag]:
        """The tags that occur on its sampled turns."""
        seen = {tag for turn in self.reached for tag in turn.tags}
        return [tag for tag in self.survey.codebook.tags if tag.id in seen]

    @property
    def unread_misreads(self) -> Estimate | None:
        """The estimated number of misreads that nobody has confirmed, rounded to whole turns."""
        if not (found := self.misread):
            return None
        covered = self.covered
        unsure = sum(turn.verdict is Verdict.UNSURE for turn in self.reached)
        value, low, high = (
            round(min(max(end * covered.turns - covered.confirmed, 0), unread))
            for unread in [covered.turns - covered.reviewed + unsure]
            for end in (found.value, found.low, found.high)
        )
        return Estimate(value, low, high)

    @cached_property
    def _group(self) -> Group:
        survey = self.survey
        sizes, scores = np.zeros((2, len(survey.strata)))
        for cell in self.covered.cells:
            at = survey.strata[cell.sample, cell.stratum]
            sizes[at] += cell.turns
            scores[at] += cell.score
        drawn = {turn_id for cell in self.cells for turn_id in cell.drawn}
        return Group(np.array([t.turn_id in drawn for t in survey.reached], bool), sizes, scores)

    def _rate(self, outcome: Outcome) -> Rate | None:
        return rates.rate(self.survey.design, *self.survey.bounds(outcome), self._group)


class Survey:
    """The samples and their review progress, for estimating rates over the turns in `scope`."""

    def __init__(self, database: Database, scope: Filter | None = None) -> None:
        self.database = database
        self.scope = scope or Filter()
        check_scope(self.scope)
        self.codebook = codebook.load(database)
        self._splits: dict[str, dict[Any, Slice]] = {}  # each takes a pass over all turns
        with database.snapshot():
            self.samples = samples.listed(database)
            self.drawn = samples.drawn(database)
            sizes = samples.stratum_sizes(database) if self.samples else {}
        self.reached = [turn for sample in self.samples for turn in self._reached(sample.number)]
        joined = {turn.sample for turn in self.reached}
        sizes = {key: size for key, size in sizes.items() if key[0] in joined}
        self.strata: dict[Any, int] = {key: at for at, key in enumerate(sizes)}
        self.design = Design(
            np.array(list(sizes.values()), float),
            np.array([self.strata[turn.sample, turn.stratum] for turn in self.reached], np.intp),
            np.array([turn.place.conversation for turn in self.reached], np.intp),
            np.array([NEUTRAL_SCORE if t.score is None else t.score for t in self.reached], float),
        )

    def _reached(self, sample: int) -> list[SampledTurn]:
        drawn = [turn for turn in self.drawn if turn.sample == sample]
        reach = sampling.reach([bool(turn.verdict) for turn in drawn])
        return drawn[:reach] if reach >= min(_TO_JOIN, len(drawn)) else []

    @property
    def waiting(self) -> int:
        return sum(not turn.verdict for turn in self.drawn)

    @property
    def ahead(self) -> int:
        """The number of answers that do not count yet, since earlier sampled turns are unread."""
        return len(self.drawn) - self.waiting - sum(bool(turn.verdict) for turn in self.reached)

    @cached_property
    def whole(self) -> Slice:
        return self.split(breakdowns.WHOLE).get(True, Slice(self, []))

    def within(self, scope: Filter) -> Slice:
        [groups] = breakdowns.cells(self.database, scope, breakdowns.WHOLE)
        return Slice(self, groups.get(True, []))

    def split(self, by: Grouping, among: list[str] | None = None) -> dict[Any, Slice]:
        if among is not None and (every := self._splits.get(repr((by, None)))) is not None:
            return {group: turns for group, turns in every.items() if group in among}
        if (asked := repr((by, among))) not in self._splits:
            self.split_at_once(by, among=among)
        return self._splits[asked]

    def split_with_whole(self, by: Grouping) -> None:
        """Work out `whole` in the same pass as a split that puts each turn in one group at most."""
        if repr((by, None)) not in self._splits:
            self.split_at_once(by, breakdowns.WHOLE)

    def split_at_once(self, *groupings: Grouping, among: list[str] | None = None) -> None:
        """Work out several splits in one pass over the turns, and keep them for `split`."""
        found = breakdowns.cells(self.database, self.scope, *groupings, among=among)
        for by, groups in zip(groupings, found, strict=True):
            self._splits[repr((by, among))] = {key: Slice(self, its) for key, its in groups.items()}

    def by_time(self, unit: str) -> dict[date, Slice]:
        """Split the dated turns by day, week, month, quarter or year. One pass serves them all."""
        if repr((breakdowns.BY_TIME[unit], None)) not in self._splits:
            self.split_at_once(*breakdowns.BY_TIME.values())
        return self.split(breakdowns.BY_TIME[unit])

    def bounds(self, outcome: Outcome) -> tuple[Floats, Floats]:
        ends = [outcome(turn) if is_definite(turn) else _UNKNOWN for turn in self.reached]
        least, most = np.array(ends, float).reshape(-1, 2).T
        return least, most


def check_scope(scope: Filter) -> None:
    """Raise if the filter selects by flags or review results, which would bias a rate."""
    if replace(scope, since=None, until=None, metadata=(), text="") != Filter():
        raise ReviewError(
            "Rates can be narrowed by date, metadata or words only. Among turns picked by their "
            "flags, emotions, verdicts or tags, they would mislead."
        )


def is_definite(turn: SampledTurn) -> bool:
    return turn.verdict not in (None, Verdict.UNSURE)


def bears(turn: SampledTurn, tag: Tag) -> bool:
    """Return whether the turn has the tag. A verdict of fine or unsure cancels its tags."""
    return turn.verdict in (Verdict.MISREAD, Verdict.OTHER_PROBLEM) and tag.id in turn.tags


def _exactly(value: float) -> tuple[float, float]:
    return value, value


def _misread(turn: SampledTurn) -> tuple[float, float]:
    return _exactly(turn.verdict is Verdict.MISREAD)


def _degradation(turn: SampledTurn) -> tuple[float, float]:
    if turn.verdict is not Verdict.MISREAD:
        return _exactly(0)
    return _exactly(turn.degradation / _WORST) if turn.degradation else (1 / _WORST, 1)


DEFAULT_MARGIN = 0.05
TOO_FEW = "too few labels"
NO_REPLIES = "There are no replies by the bot yet. Import logs first."

_MOST_BOTS = 8
_PLANNING_RATE = 0.2  # taken for the rate until there is one
_PLANNED_SPREAD = 4 * _PLANNING_RATE * (1 - _PLANNING_RATE)  # labels times the margin squared


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 < share < 1 else f"{share:.0%}"


def interval(found: Rate | None) -> str:
    if found is None:
        return TOO_FEW
    return f"{percent(found.value)} ({percent(found.low)} to {percent(found.high)})"


def score_interval(found: Rate | None) -> str:
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})" if found else TOO_FEW


def points(gap: Estimate) -> str:
    value, low, high = (f"{100 * end:+z.1f}".replace("-", "−") for end in gap)
    return f"{value} points ({low} to {high})"


def replies(count: int) -> str:
    return "1 reply" if count == 1 else f"{count:,} replies"


def headline(whole: Slice, bots: Sequence[tuple[str, Slice]] = ()) -> str:
    if found := whole.misread:
        if len(bots) > 1:
            return _headline_by_bot(bots)
        return f"The bot misreads {_with_interval(found)}."
    if not whole.turns:
        narrowed = whole.survey.scope != Filter()
        return NO_REPLIES if not narrowed else "There is no misread rate: no reply is in scope."
    if not whole.survey.samples:
        return "There is no misread rate yet, since no random sample has been drawn."
    labelled = {turn.place.conversation for turn in whole.reached if is_definite(turn)}
    unsure = sum(turn.verdict is Verdict.UNSURE for turn in whole.reached)
    return (
        f"There are too few labels for a misread rate: it takes {FEWEST_LABELS} from "
        f"{FEWEST_CONVERSATIONS} conversations, and has {whole.labels} from {len(labelled)} so far."
    ) + f" Verdicts of unsure are no labels, and there are {unsure:,}." * (unsure > 1)


def _headline_by_bot(bots: Sequence[tuple[str, Slice]]) -> str:
    """Give each bot its own rate, since one rate for them all would describe none of them."""
    said = [f"These logs hold {len(bots):,} bots, so each has its own misread rate."]
    for name, turns in bots[:_MOST_BOTS]:
        if found := turns.misread:
            said.append(f"{name}: {_with_interval(found)}.")
        else:
            said.append(f"{name}: no rate yet, with {counted(turns.labels, 'sampled turn')} read.")
    if others := bots[_MOST_BOTS:]:
        said.append(f"And {len(others):,} more, with fewer replies.")
    return "\n".join(said)


def _with_interval(found: Rate) -> str:
    ends = f"{percent(found.low)} to {percent(found.high)}"
    return f"{percent(found.value)} of turns (95% interval {ends})"


def ahead(survey: Survey) -> str:
    if not survey.ahead:
        return ""
    return (
        f"{survey.ahead:,} of them will count once the turns before them in the sample's random "
        "order have been read."
    )


def counts(whole: Slice) -> str:
    if not whole.turns:
        return ""
    unknown = whole.turns - whole.screened
    return (
        f"People have reviewed {whole.reviewed:,} of {replies(whole.turns)} and confirmed "
        f"{counted(whole.confirmed, 'misread')}. The machine flags {whole.flagged:,} as likely "
        f"misreads{f', and has not screened {unknown:,}' if unknown else ''}. "
        "These are counts, not rates."
    )


def unread(whole: Slice) -> str:
    if not (estimate := whole.unread_misreads):
        return ""
    value, low, high = map(round, estimate)
    where = f" in the {replies(whole.covered.turns)} that this covers" * bool(whole.uncovered)
    if not high:
        return f"No misread is likely to remain unread{where}."
    if not value:
        return f"Up to {counted(high, 'misread')} may remain unread{where}."
    return f"Misreads that remain unread{where}: about {value:,} ({low:,} to {high:,})."


def not_covered(name: str, side: Slice) -> str:
    if not side.uncovered:
        return ""
    return (
        f"No reviewed sample covers {side.uncovered:,} of the {replies(side.turns)} in {name} yet."
    )


def basis(whole: Slice) -> str:
    """Describe the sample behind the rate, and anything that weakens it."""
    if not whole.misread:
        return ""
    reached = whole.reached
    unsure = sum(turn.verdict is Verdict.UNSURE for turn in reached)
    skipped = sum(not turn.verdict for turn in reached)
    seen = sum(bool(turn.verdict) and not turn.blind for turn in reached)
    said = [
        f"The rate rests on {counted(whole.labels, 'turn')} drawn at random from "
        f"{replies(whole.covered.turns)}.",
        f"{seen:,} of their verdicts may have been given with flags in sight."
        if seen
        else "All were reviewed blind to flags.",
    ]
    if doubts := [f"{n:,} {why}" for n, why in ((unsure, "unsure"), (skipped, "skipped")) if n]:
        said.append(f"The interval allows for unsettled turns: {' and '.join(doubts)}.")
    if outside := whole.uncovered:
        said.append(f"It leaves out {replies(outside)} that no reviewed sample covers yet.")
    return " ".join(said)


def reviews_needed(whole: Slice, margin: float) -> int | None:
    """Return how many more reviews give this margin, or None if reviews alone cannot."""
    if found := whole.misread:
        needed = rates.labels_needed(found, margin)
        left = whole.covered.turns - len(whole.reached)
    else:
        needed = round(_PLANNED_SPREAD / margin**2) - whole.labels
        needed, left = max(needed, FEWEST_LABELS), whole.turns - whole.labels
    return needed if needed is not None and needed <= left else None


def _best(whole: Slice) -> str:
    if found := whole.misread:
        turns = found.labels + whole.covered.turns - len(whole.reached)
        margin = rates.margin_with(found, turns)
    else:
        margin = math.sqrt(_PLANNED_SPREAD / whole.turns)
    return f"about ±{math.ceil(100 * margin)}"


def outlook(whole: Slice, margin: float) -> str:
    """Describe what it would take to reach the wanted margin."""
    if not whole.turns:
        return ""
    if whole.turns < FEWEST_LABELS:
        return f"A rate takes {FEWEST_LABELS} replies or more, and these logs hold {whole.turns}."
    wanted, needed = f"±{100 * margin:g} points", reviews_needed(whole, margin)
    if needed == 0:
        return f"The margin of {wanted} is met."
    if needed is None:
        if whole.misread and rates.labels_needed(whole.misread, margin) is None:
            return f"For {wanted}, the unsure and skipped turns have to be settled first."
        if len(whole.reached) == whole.turns:
            return f"Every reply has been read, so {wanted} will take more logs."
        return f"These logs are too few for {wanted}. Reading them all would give {_best(whole)}."
    guess = "" if whole.misread else f", if about {_PLANNING_RATE:.0%} are misread"
    return f"For {wanted}, about {needed:,} more sampled turns need a review{guess}."
