"""How new replies fared against the logged ones in blind comparison."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from affreview.lab import blind, store
from affreview.lab.results.measures import Measure, Outcome, Topic
from affreview.lab.store import Run
from affreview.stats.agreement import agreement
from affreview.wording import counted
from affreview.workspace import codebook
from affreview.workspace.database import Database

ALL = Topic(
    "replays",
    "Replayed turns",
    "Fixed means that reviewers, not knowing which was which, preferred the new reply. These are "
    "counts and no rate: only turns that went wrong are replayed, so even the same bot would "
    "seem to fix some, and a new fault elsewhere would not show.",
    chart="bars",
    axes=("Turns", ""),
)
BY_TAG = Topic("replays-by-tag", "By tag", "A turn with several tags counts under each.")
AGREEMENT = Topic(
    "agreement",
    "Agreement between reviewers",
    "Krippendorff's ordinal alpha, on pairs that two or more have compared.",
)
TOPICS = ALL, BY_TAG, AGREEMENT

_OUTCOMES = {1: "fixed", 0: "same", -1: "worse"}


class Compared(NamedTuple):
    pair: blind.Pair
    choices: list[int]
    outcome: int


def compared(database: Database, run: Run, found: Outcome) -> list[Compared]:
    """Return the pairs that someone has compared, and add a note on the rest to `found`."""
    pairs, choices = blind.pairs(database, run), store.choices(database, run.number)
    done = [
        Compared(pair, list(given.values()), blind.settled(given))
        for pair in pairs
        if (given := choices.get(pair.item))
    ]
    if waiting := len(pairs) - len(done):
        found.notes.append(f"Not compared yet: {counted(waiting, 'pair')} of replies.")
    return done


def outcome(database: Database, run: Run) -> Outcome:
    found = Outcome()
    if not (done := compared(database, run, found)):
        return found
    for value, name in _OUTCOMES.items():
        here = [each.pair.new for each in done if each.outcome == value]
        rows = [row for row in here if isinstance(row, int)]
        tally = {f"of {len(done):,}": len(here)}
        found.measures.append(
            Measure(ALL, name.capitalize(), len(done), len(here), tally=tally, rows=rows)
        )
    tags, by_tag = codebook.load(database), defaultdict(list)
    for each in done:
        for tag in each.pair.turn.labels:
            by_tag[tags.get(tag).name].append(each.outcome)
    for name, outcomes in sorted(by_tag.items()):
        found.measures.append(Measure(BY_TAG, name, len(outcomes), tally=_tally(outcomes)))
    agreed = agreement([c.choices for c in done], [c.pair.turn.key for c in done], ordinal=True)
    if agreed.items:
        found.measures.append(Measure(AGREEMENT, "Among people", agreed.items, *agreed.alpha))
    return found


def _tally(outcomes: Sequence[int]) -> dict[str, int]:
    return {name: outcomes.count(value) for value, name in _OUTCOMES.items()}
