"""Keeping the learnt scores up with the verdicts. Flags and the order of risk never change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from affreview.inference import catalogue
from affreview.learning import labels_learning
from affreview.learning.classifier_adoption import Contest
from affreview.learning.misreads import MisreadModel
from affreview.scanning import screeners
from affreview.wording import counted
from affreview.workspace import database_memory, learnt, policies
from affreview.workspace.database import Database
from affreview.workspace.learnt import TurnKey

POLICY = "re-ranking"
FEWEST_OF_EACH, MOST_OF_EACH = 3, 1_000  # misreads and fine turns that are learnt from

_AT_ONCE = 3_000  # replies that are scored in one step
_TYPICAL, _TYPICAL_WITH_VECTORS = 1_500, 500
_CHANGE_FOR_A_SWEEP = 0.1


@dataclass(frozen=True, slots=True)
class Outcome:
    misreads: int = 0
    fine: int = 0
    contest: Contest | None = None  # None with too few verdicts
    weight: float = 0.0  # of what was learnt, where the scan's score has 1

    @property
    def adopted(self) -> bool:
        return self.weight > 0

    @property
    def enough(self) -> bool:
        return min(self.misreads, self.fine) >= FEWEST_OF_EACH

    def __str__(self) -> str:
        given = f"{counted(self.misreads, 'misread')} and {counted(self.fine, 'fine turn')}"
        if not self.contest:
            return (
                f"The order is fixed until there are {FEWEST_OF_EACH} of each to learn from: "
                f"{given}, not counting the random sample or bulk tags."
            )
        tested = f"On conversations that it had not seen: {self.contest}."
        if self.adopted:
            return f"The queue is in the order learnt from {given}. {tested}"
        return f"The order stays fixed. The one learnt from {given} was no better. {tested}"


def is_on(database: Database) -> bool:
    policy = policies.latest(database, POLICY)
    return policy is None or bool(policy.value)


def switch(database: Database, *, on: bool) -> None:
    """Switching off restores the fixed order at once."""
    if on != is_on(database):
        policies.store(database, POLICY, on)
    if not on:
        learnt.forget_scores(database)
        learnt.store_outcome(database, asdict(Outcome()))


def outcome(database: Database) -> Outcome:
    """How the latest round went."""
    if not (stored := learnt.outcome(database)):
        return Outcome()
    contest = stored.pop("contest")
    return Outcome(**stored, contest=contest and Contest(**contest))


def describe(database: Database) -> str:
    return str(outcome(database)) if is_on(database) else "The order is fixed: re-ranking is off."


def describe_vectors(database: Database) -> str:
    replies, vectors = learnt.counts(database)
    read = f"It has read {min(vectors, replies):,} of {replies:,} scanned replies."
    if catalogue.exchange().installed:
        return f"The exchange model is installed. {read}"
    return "The exchange model is not installed. With it, the queue learns from fewer verdicts."


class Learner:
    """Use it from one thread.

    A round scores a small workspace whole. In a large one it scores the most promising replies,
    and leaves the rest to a sweep, which goes a step at a time so that rounds can come between.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._model: MisreadModel | None = None
        self._screener = ""
        self._to_sweep: list[range] = []
        self._swept_at: Sequence[int] | None = None  # the counts when the last sweep began

    @property
    def steps_left(self) -> int:
        """Of the sweep that is under way."""
        return len(self._to_sweep)

    def learn(self, *, sweep: bool = False) -> bool:
        """One round. True if the queue may have changed.

        It starts a sweep if asked to, or once the verdicts, replies or vectors differ by a tenth.
        """
        database, before = self._database, outcome(self._database)
        verdicts = labels_learning.verdicts(database, MOST_OF_EACH) if is_on(database) else {}
        judged = {(turn.conversation, turn.digest): said for turn, said in verdicts.items()}
        after = self._fit(judged)
        if self._model:
            counts = len(judged), *learnt.counts(database)
            if counts[1] <= _AT_ONCE:
                self._to_sweep = []
                self._score(self._model, range(database.last_row() + 1))
            else:
                self._score(self._model, [*judged, *learnt.most_promising(database, _AT_ONCE)])
                if sweep or after.adopted != before.adopted or self._is_stale(counts):
                    self._to_sweep, self._swept_at = learnt.stretches(database, _AT_ONCE), counts
        else:
            self._to_sweep, self._swept_at = [], None
            learnt.forget_scores(database)
        if after != before:
            learnt.store_outcome(database, asdict(after))
        return before.adopted or after.adopted

    def sweep_step(self) -> None:
        if self._model and self._to_sweep:
            self._score(self._model, self._to_sweep.pop())  # the latest import first
            database_memory.trim_cache(self._database)

    def _is_stale(self, counts: Sequence[int]) -> bool:
        if self._swept_at is None:
            return True
        changed = not np.allclose(counts, self._swept_at, rtol=_CHANGE_FOR_A_SWEEP, atol=2)
        return changed and not self._to_sweep

    def _fit(self, judged: dict[TurnKey, bool]) -> Outcome:
        database, self._model = self._database, None
        if not (tally := _tally(list(judged.values()))).enough:
            return tally
        self._screener = screeners.in_use(database).hash
        typical = learnt.any_replies(database, _TYPICAL)
        read = learnt.any_replies(database, _TYPICAL_WITH_VECTORS, with_vectors=True)
        pool = learnt.replies(database, self._screener, [*judged, *typical, *read])
        # A turn that has changed since its verdict and its scan is in no pool.
        present = set(pool.digests.tolist())
        verdicts = {digest: said for (_, digest), said in judged.items() if digest in present}
        is_typical = np.isin(pool.digests, [digest for _, digest in typical])
        if not ((tally := _tally(list(verdicts.values()))).enough and is_typical.any()):
            return tally
        model = self._model = MisreadModel(pool, verdicts, is_typical)
        return Outcome(tally.misreads, tally.fine, model.contest, model.weight)

    def _score(self, model: MisreadModel, chosen: range | Sequence[TurnKey]) -> None:
        self._database.give_way()
        replies = learnt.replies(self._database, self._screener, chosen)
        self._database.give_way()
        learnt.store(self._database, chosen, model.score(replies))


def _tally(misread: Sequence[bool]) -> Outcome:
    return Outcome(sum(misread), len(misread) - sum(misread))
