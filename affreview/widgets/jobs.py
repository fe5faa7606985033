"""The job manager, which runs long operations and owns the queues for short ones."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from affreview.errors import AffreviewError
from affreview.jobs import JobContext, Progress
from affreview.widgets.jobs_background import Background

T = TypeVar("T")

MAIN = "main"
"""The lane that the status bar shows."""

IMPORT, SCAN = "import", "scan"


@dataclass(eq=False, slots=True)
class Job:
    kind: str
    lane: str
    progress: Progress
    gives_way: bool
    stop: Event = field(default_factory=Event)
    error: Exception | None = None


class JobManager(QObject):
    """Jobs in one lane run one after another, and lanes run side by side."""

    changed = Signal(str)  # this lane's status
    ended = Signal(Job)
    failed = Signal(AffreviewError)
    closing = Signal()  # the moment to interrupt work that `stop` does not reach

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._queues: dict[Background, bool] = {}  # whether closing waits for each
        self._lanes: dict[str, Background] = {}
        self._jobs: list[Job] = []
        self._outcomes: dict[str, Progress] = {}

    @property
    def busy(self) -> bool:
        return any(queue.busy for queue in self._queues)

    def new_queue(self, *, report_errors: bool = True, wait_on_close: bool = True) -> Background:
        """For short tasks, which have no progress and cannot be stopped."""
        queue = Background(self)
        if report_errors:
            queue.failed.connect(self.failed)
        self._queues[queue] = wait_on_close
        return queue

    def start(
        self,
        kind: str,
        status: str,
        work: Callable[[JobContext], T],
        then: Callable[[T], object] = lambda _: None,
        *,
        lane: str = MAIN,
        gives_way: bool = False,
    ) -> Job:
        """A job that `gives_way` is stopped as soon as another is started in its lane."""
        for earlier in self.in_lane(lane):
            if earlier.gives_way:
                earlier.stop.set()
        if lane not in self._lanes:
            self._lanes[lane] = self.new_queue()
        job, queue = Job(kind, lane, Progress(status), gives_way), self._lanes[lane]

        def report(progress: Progress) -> None:
            queue.post(partial(self._advance, job, progress))

        def run() -> Callable[[], object]:
            try:
                return partial(then, work(JobContext(report, job.stop)))
            except Exception as error:
                job.error = error
                return partial(self._fail, lane, error)

        def end(follow_up: Callable[[], object]) -> None:
            self._jobs.remove(job)
            try:
                follow_up()
            finally:
                self.changed.emit(lane)
                self.ended.emit(job)

        self._jobs.append(job)
        queue.run(run, end)
        self.changed.emit(lane)
        return job

    def in_lane(self, lane: str = MAIN) -> list[Job]:
        """The job that is running, then those that are waiting."""
        return [job for job in self._jobs if job.lane == lane]

    def has(self, kind: str) -> bool:
        return any(job.kind == kind for job in self._jobs)

    def current(self, lane: str = MAIN) -> Job | None:
        """The job to show. One without a status line is still finding out if it has work to do."""
        shown = [job for job in self.in_lane(lane) if job.progress.text]
        return min(shown, key=lambda job: job.stop.is_set(), default=None)

    def status(self, lane: str = MAIN) -> Progress:
        job = self.current(lane)
        return job.progress if job else self._outcomes.get(lane, Progress(""))

    def set_outcome(self, outcome: Progress, lane: str = MAIN) -> None:
        """What the lane's status is once its jobs have ended."""
        self._outcomes[lane] = outcome
        self.changed.emit(lane)

    def stop(self, lane: str = MAIN) -> None:
        for job in self.in_lane(lane):
            job.stop.set()
        self.changed.emit(lane)

    def close(self) -> None:
        """Stop every job, and wait for whatever is still using the workspace."""
        for job in self._jobs:
            job.stop.set()
        for queue in self._queues:
            queue.close(wait=False)
        self.closing.emit()
        for queue, wait in self._queues.items():
            queue.close(wait=wait)

    def _advance(self, job: Job, progress: Progress) -> None:
        job.progress = progress
        self.changed.emit(job.lane)

    def _fail(self, lane: str, error: Exception) -> None:
        self._outcomes[lane] = Progress("Stopped by an error.")
        if not isinstance(error, AffreviewError):
            raise error
        self.failed.emit(error)
