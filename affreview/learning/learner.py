"""Re-ranking the misread queue from verdicts. Scores, flags and the order of risk never change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

from affreview.errors import ModelError
from affreview.learning.adoption import FEWEST, Contest
from affreview.learning.rounds import Ranking, Round
from affreview.models.process import Child
from affreview.scan import linking, screeners
from affreview.wording import counted
from affreview.workspace import learning, policies
from affreview.workspace.database import Database
from affreview.workspace.learning import Case, Scored

POLICY = "re-ranking"
MOST_OF_EACH = 1_000  # misreads and fine turns that are learnt from
POOL = 3_000  # unread turns, from the top of the fixed order, that change places

_SECONDS = 300
_LOADED_AT_ONCE = 500  # few enough not to keep the window's thread waiting for the interpreter


@dataclass(frozen=True, slots=True)
class Outcome:
    misreads: int = 0
    fine: int = 0
    contest: Contest | None = None  # None with too few verdicts

    @property
    def adopted(self) -> bool:
        return bool(self.contest and self.contest.won)

    def __str__(self) -> str:
        given = f"{counted(self.misreads, 'misread')} and {counted(self.fine, 'fine turn')}"
        if not self.contest:
            return (
                f"The order is fixed until there are {FEWEST} of each to learn from: {given}, "
                "not counting the random sample or bulk tags."
            )
        if self.adopted:
            return (
                f"The queue is in the order learnt from {given}. It beat the fixed order on "
                f"conversations that it had not seen: {self.contest}."
            )
        return (
            f"The order stays fixed. The one learnt from {given} did not clearly beat it on "
            f"conversations that it had not seen: {self.contest}."
        )


def is_on(database: Database) -> bool:
    policy = policies.latest(database, POLICY)
    return policy is None or bool(policy.value)


def switch(database: Database, *, on: bool) -> None:
    """Switching off restores the fixed order at once."""
    if on != is_on(database):
        policies.store(database, POLICY, on)
    if not on:
        learning.store(database, None, [])


def outcome(database: Database) -> Outcome:
    """How the latest round went."""
    if not (stored := learning.outcome(database)):
        return Outcome()
    contest = stored.pop("contest")
    return Outcome(**stored, contest=contest and Contest(**contest))


def describe(database: Database) -> str:
    return str(outcome(database)) if is_on(database) else "The order is fixed: re-ranking is off."


class Learner:
    """Learns in a child process of low priority, so that key presses never wait for it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._child: Child | None = None
        self._sent: set[Scored] = set()  # the turns that the child knows
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Any thread may call this. A round that is under way comes to nothing."""
        self._closed = True
        self._stop()

    def learn(self) -> bool:
        """One round. True if the order of the queue may have changed."""
        database = self._database
        if not is_on(database):
            return False
        before = outcome(database)
        verdicts = learning.verdicts(database, MOST_OF_EACH)
        after = _tally(list(verdicts.values()))
        ranks: list[tuple[int, int, float]] = []
        if min(after.misreads, after.fine) >= FEWEST:
            after, ranks = self._rerank(verdicts, learning.waiting(database, POOL))
        if not self._closed and (after != before or after.adopted):
            learning.store(database, asdict(after), ranks)
        return before.adopted or after.adopted

    def _rerank(
        self, verdicts: dict[Scored, bool], waiting: dict[Scored, float]
    ) -> tuple[Outcome, list[tuple[int, int, float]]]:
        new = self._load(sorted({*verdicts, *waiting} - self._sent))
        loaded = {case.digest for case in new}
        known = {
            turn for turn in (*verdicts, *waiting) if turn in self._sent or turn.digest in loaded
        }
        labels = {turn.digest: misread for turn, misread in verdicts.items() if turn in known}
        pool = {turn.digest: turn for turn in waiting if turn in known}
        tally = _tally(list(labels.values()))
        if min(tally.misreads, tally.fine) < FEWEST or self._closed:
            return tally, []
        self._sent = known
        if not (ranking := self._ask(Round(new, labels, list(pool)))):
            return tally, []
        # The turns trade their fixed ranks, so those outside the pool still fall in among them.
        places = (waiting[turn] for turn in pool.values())
        ranks = [
            (pool[digest].conversation, digest, rank)
            for digest, rank in zip(ranking.order, places, strict=False)
        ]
        return Outcome(tally.misreads, tally.fine, ranking.contest), ranks

    def _load(self, turns: Sequence[Scored]) -> list[Case]:
        linking.catch_up(self._database)
        model = screeners.in_use(self._database).hash
        return [
            case
            for start in range(0, len(turns), _LOADED_AT_ONCE)
            if not self._closed
            for case in learning.cases(
                self._database, model, turns[start : start + _LOADED_AT_ONCE]
            )
        ]

    def _ask(self, asked: Round) -> Ranking | None:
        """None once the learner is closed."""
        if not (child := self._child):
            child = self._child = Child(["affreview.learning.serve"])
            child.answer(_SECONDS)
        ranking: Ranking | None = None if self._closed else child.answer(_SECONDS, asked)
        if ranking is None:
            self._stop()
            if not self._closed:
                raise ModelError("Learning from verdicts stopped. The queue stays as it was.")
        return ranking

    def _stop(self) -> None:
        child, self._child, self._sent = self._child, None, set()
        if child:
            child.stop()


def _tally(misread: Sequence[bool]) -> Outcome:
    return Outcome(sum(misread), len(misread) - sum(misread))
