"""Bringing every reply's learnt score up to date, in one go."""

from affreview.jobs import JobContext, Progress
from affreview.learning import learner, second_pass
from affreview.learning.learner import Learner
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database


def learn(
    database: Database,
    job: JobContext | None = None,
    *,
    most_read: int | None = None,
) -> None:
    """Learn from what is there, have the exchange model read what is missing, and learn again.

    The first round tells the model where to begin, and leaves scores if the reading is stopped.
    """
    job = job or JobContext()
    _score_all(database, job)
    if learner.is_on(database):
        read = second_pass.read_replies(database, job, most=most_read)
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
