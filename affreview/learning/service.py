"""Gives replies their exchange vectors, and keeps the learnt scores up with the verdicts.

The work can stop anywhere and resume. Flags and the order of risk never change.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from affreview.inference import catalogue
from affreview.inference.exchange.vectors import ExchangeInContext, ExchangeWorker
from affreview.jobs import JobContext, Progress
from affreview.learning import labels
from affreview.learning.misreads import MisreadModel
from affreview.records import Role
from affreview.stats.classifier import AucComparison
from affreview.wording import counted, status
from affreview.workspace import conversations, learnt, policies, screeners
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, trim_cache
from affreview.workspace.learnt import TurnKey

_PLANNED = 5_000  # replies
_SECONDS_TO_A_NEW_PLAN = 20  # so that replies reviewed meanwhile do not wait long
_FIRST_STEP, _LONGEST_STEP = 4, 256  # replies
_QUICK_STEP_SECONDS = 0.7  # a pause waits for the step under way


class RepliesRead(NamedTuple):
    done: int
    total: int  # replies that had no vector
    device: str | None = None
    seconds_left: float | None = None

    def status(self) -> Progress:
        doing = f"Reading replies for learning: {self.done:,} of {self.total:,}"
        return Progress.of(status(doing, self.device, self.seconds_left), self.done, self.total)


def read_replies(
    database: Database,
    job: JobContext,
    *,
    most: int | None = None,
    spare_cores: int = 0,
) -> RepliesRead:
    """Read the replies that lack a vector, or `most` of them. Without the model it does nothing."""
    model = catalogue.exchange()
    lacking = learnt.lacking_vectors(database, 1)[1] if model.installed else 0
    progress = RepliesRead(0, lacking if most is None else min(lacking, most))
    if not progress.total or job.stop.is_set():
        return progress
    job.report(progress.status())
    with database.changes.batch(), ExchangeWorker(model.path, spare_cores=spare_cores) as worker:
        started = time.monotonic()
        for turns in _steps(database, progress.total):
            exchanges = _exchanges(database, turns)
            found = (vector or b"" for vector in worker.read(list(exchanges.values())))
            learnt.store_vectors(database, dict(zip(exchanges, found, strict=True)))
            done = progress.done + len(turns)
            left = (time.monotonic() - started) / done * (progress.total - done)
            progress = RepliesRead(done, progress.total, worker.device, left)
            job.report(progress.status())
            if job.stop.is_set():
                break
    return progress


def _steps(database: Database, total: int) -> Iterator[list[TurnKey]]:
    """The replies to read, as many at a time as the model gets through in about a second."""
    size = _FIRST_STEP
    while total and (plan := learnt.lacking_vectors(database, min(total, _PLANNED))[0]):
        planned = time.monotonic()
        while plan and (began := time.monotonic()) < planned + _SECONDS_TO_A_NEW_PLAN:
            step, plan = plan[:size], plan[size:]
            yield step
            total -= len(step)
            if time.monotonic() - began < _QUICK_STEP_SECONDS:
                size = min(2 * size, _LONGEST_STEP)
        trim_cache(database)


def _exchanges(database: Database, turns: Sequence[TurnKey]) -> dict[TurnKey, ExchangeInContext]:
    wanted, found = set(turns), {}
    for conversation in conversations.load(database, [row for row, _ in turns]):
        said_next = [*(turn.text_of(Role.USER) for turn in conversation.turns[1:]), ""]
        before = ""
        for turn, after in zip(conversation.turns, said_next, strict=False):
            reply = turn.text_of(Role.ASSISTANT)
            if (key := (conversation.row, turn.digest)) in wanted:
                user = turn.text_of(Role.USER)
                found[key] = ExchangeInContext(user, reply, before=before, after=after)
            before = reply or turn.text_of(Role.AGENT)
    return found


POLICY = "re-ranking"
FEWEST_OF_EACH, MOST_OF_EACH = 3, 1_000  # misreads and fine turns that are learnt from

_AT_ONCE = 3_000  # replies that are scored in one step
_AT_ONCE_IN_A_COMMAND = 12_000  # where no key press waits for a step
_TYPICAL, _TYPICAL_WITH_VECTORS = 1_500, 500
_CHANGE_FOR_A_SWEEP = 0.1


@dataclass(frozen=True, slots=True)
class Outcome:
    misreads: int = 0
    fine: int = 0
    contest: AucComparison | None = None  # None with too few verdicts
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
                f"The queue starts to learn from {FEWEST_OF_EACH} misreads and {FEWEST_OF_EACH} "
                f"fine turns. It has {given}, not counting the random sample or bulk tags."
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
    return Outcome(**stored, contest=contest and AucComparison(**contest))


def describe(database: Database) -> str:
    return (
        str(outcome(database))
        if is_on(database)
        else "Learning is off, so verdicts do not change the order."
    )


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
        verdicts = labels.verdicts(database, MOST_OF_EACH) if is_on(database) else {}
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
            trim_cache(self._database)

    def sweep(self, job: JobContext) -> None:
        """Do the whole of the sweep that is due, in long steps and on two cores."""
        database, model = self._database, self._model
        if not (model and self._to_sweep):
            return
        steps, self._to_sweep = learnt.stretches(database, _AT_ONCE_IN_A_COMMAND)[::-1], []
        pool = ThreadPoolExecutor(2)
        try:
            for done, _ in enumerate(pool.map(partial(self._score, model), steps)):
                job.report(
                    Progress.of(f"Scoring replies · {done / len(steps):.0%}", done, len(steps))
                )
        finally:
            pool.shutdown(cancel_futures=True)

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


def learn(
    database: Database,
    job: JobContext | None = None,
    *,
    most_read: int | None = None,
) -> None:
    """Learn from the stored data, compute the missing exchange vectors, and learn again.

    The first round decides which replies to read first, and leaves scores if the job is stopped.
    """
    job = job or JobContext()
    _score_all(database, job)
    if is_on(database):
        read = read_replies(database, job, most=most_read)
        if read.done:
            _score_all(database, job)


def _score_all(database: Database, job: JobContext) -> None:
    at_work = Learner(database)
    at_work.learn(sweep=True)
    at_work.sweep(job)
    database.changes.announce(Topic.ORDER)
