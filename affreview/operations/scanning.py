"""Scanning, and how it is put to the user."""

from collections.abc import Callable
from threading import Event

from affreview.review import escalations
from affreview.scan import runner
from affreview.scan.readers import Screeners
from affreview.scan.runner import ScanProgress
from affreview.wording import counted, status
from affreview.workspace.database import Database

__all__ = ["ScanProgress", "describe", "outcome", "scan"]


def scan(
    database: Database,
    report: Callable[[ScanProgress], object] = lambda _: None,
    stop: Event | None = None,
    *,
    spare_cores: int = 0,
    cluster: Screeners | None = None,
) -> ScanProgress:
    """Score what is new, and escalate what the team's rules then match, even if cut short."""
    try:
        with database.changes.batch():
            return runner.scan(database, report, stop, spare_cores=spare_cores, cluster=cluster)
    finally:
        escalations.apply_rules(database)


def describe(progress: ScanProgress) -> str:
    doing = f"Scanning {progress.done:,} of {progress.total:,}"
    return status(doing, progress.device, progress.seconds_left)


def outcome(progress: ScanProgress) -> str:
    if not progress.total:
        return "Nothing new to scan."
    if not progress.finished:
        return f"Scan paused at {progress.done:,} of {counted(progress.total, 'turn')}."
    said = f"Scanned {counted(progress.done, 'turn')}"
    said += f" on {progress.device}." if progress.device else "."
    if progress.other_language:
        said += f" Not screened, as not in English: {progress.other_language:,}."
    if progress.failed:
        said += f" The screener failed on {progress.failed:,}; the next scan tries again."
    return said
