"""Bringing every reply's learnt score up to date, in one go."""

from collections.abc import Callable

from affreview.learning import learner, second_pass
from affreview.learning.learner import Learner
from affreview.workspace.database import Database


def learn(
    database: Database,
    show: Callable[[str], object] = lambda _: None,
    *,
    most_read: int | None = None,
) -> None:
    """Learn from what is there, have the exchange model read what is missing, and learn again.

    The first round tells the model where to begin, and leaves scores if the reading is stopped.
    """
    _score_all(database, show)
    if learner.is_on(database):
        read = second_pass.read_replies(database, lambda at: show(str(at)), most=most_read)
        if read.done:
            _score_all(database, show)


def _score_all(database: Database, show: Callable[[str], object]) -> None:
    at_work = Learner(database)
    at_work.learn(sweep=True)
    steps = at_work.steps_left
    for step in range(steps):
        show(f"Scoring replies · {step / steps:.0%}")
        at_work.sweep_step()
