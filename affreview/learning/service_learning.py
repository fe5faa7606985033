"""Bringing every reply's learnt score up to date, in one go."""

from affreview.jobs import JobContext, Progress
from affreview.learning import service, service_second_pass
from affreview.learning.service import Learner
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database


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
    if service.is_on(database):
        read = service_second_pass.read_replies(database, job, most=most_read)
        if read.done:
            _score_all(database, job)


def _score_all(database: Database, job: JobContext) -> None:
    at_work = Learner(database)
    at_work.learn(sweep=True)
    steps = at_work.steps_left
    for step in range(steps):
        job.report(Progress.of(f"Scoring replies · {step / steps:.0%}", step, steps))
        at_work.sweep_step()
    database.changes.announce(Topic.ORDER)
