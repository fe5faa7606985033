"""Runs a scan, and words its progress and result for the user."""

from threading import Event

from affreview.jobs import JobContext, Progress
from affreview.safety import escalations
from affreview.scanning import service
from affreview.scanning.screeners_readers import Screeners
from affreview.scanning.service import ScanProgress
from affreview.wording import counted, status
from affreview.workspace import inventory
from affreview.workspace.database import Database

__all__ = ["ScanProgress", "outcome", "scan"]


def scan(
    database: Database,
    job: JobContext | None = None,
    *,
    spare_cores: int = 0,
    cluster: Screeners | None = None,
) -> ScanProgress:
    """Score what is new, and escalate what the team's rules then match, even if cut short.

    The window's scan pauses for a command's import or scan, and then does whatever is left.
    """
    job = job or JobContext()

    def report(at: ScanProgress) -> None:
        job.report(Progress.of(describe(at), at.done, at.total))

    try:
        while True:
            pause = _Pause(database, job.stop)
            with database.sole_job(job.stop) as may_run, database.changes.batch():
                if not may_run:
                    return ScanProgress(inventory.overview(database).not_scanned)
                done = service.scan(
                    database, report, pause, spare_cores=spare_cores, cluster=cluster
                )
            if done.finished or not pause.gave_way:
                return done
    finally:
        escalations.apply_rules(database)


class _Pause(Event):
    """Set when the user stops the scan, or once a command wants to import or scan."""

    def __init__(self, database: Database, stop: Event) -> None:
        super().__init__()
        self._database, self._stop = database, stop
        self.gave_way = False

    def is_set(self) -> bool:
        self.gave_way |= self._database.is_job_wanted
        return self.gave_way or self._stop.is_set()


def describe(progress: ScanProgress) -> str:
    if not progress.total:
        return "Looking for turns to scan"
    doing = f"Scanning {progress.done:,} of {progress.total:,}"
    if progress.long_turn:
        doing += f" ({progress.long_turn:.0%} of a very long one)"
    return status(doing, progress.device, progress.seconds_left)


def outcome(progress: ScanProgress) -> str:
    if not progress.total:
        return "Nothing new to scan."
    if not progress.finished:
        return f"Scan paused at {progress.done:,} of {counted(progress.total, 'turn')}."
    said = f"Scanned {counted(progress.done, 'turn')}"
    said += f" on {progress.device}." if progress.device else "."
    if progress.other_language:
        said += f" In a language that the screener does not know: {progress.other_language:,}."
    if progress.failed:
        said += f" The screener failed on {progress.failed:,}; the next scan tries again."
    return said
