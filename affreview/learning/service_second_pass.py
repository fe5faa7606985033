"""Giving scanned replies their exchange vectors. It can stop anywhere and resume."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from affreview.inference import catalogue
from affreview.inference.exchange.vectors import ExchangeInContext, ExchangeWorker
from affreview.jobs import JobContext, Progress
from affreview.records import Role
from affreview.wording import status
from affreview.workspace import conversations, database_memory, learnt
from affreview.workspace.database import Database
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
        database_memory.trim_cache(database)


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
