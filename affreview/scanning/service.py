"""Scans a workspace. Work is stored as it is done, so a scan can stop anywhere and resume."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING

from affreview.detectors import service as detectors
from affreview.inference.worker import screener_hash
from affreview.jobs import JobContext, Progress
from affreview.safety import escalations
from affreview.scanning import second_opinion
from affreview.scanning.assess import blend_version
from affreview.scanning.first_pass import FirstPass, ScanProgress
from affreview.scanning.screeners import LocalScreeners, Screeners
from affreview.wording import counted, status
from affreview.workspace import inventory, scores, screeners, trail
from affreview.workspace.database import Database, frequent_checkpoints

if TYPE_CHECKING:
    import numpy as np


def scanner(model: str | None = None) -> str:
    """Names the model, by default the shipped one, and the blend. Other scores are out of date."""
    return f"{model or screener_hash()}/{blend_version()}"


def run_screener(
    database: Database,
    report: Callable[[ScanProgress], object] = lambda _: None,
    stop: Event | None = None,
    *,
    spare_cores: int = 0,
    cluster: Screeners | None = None,
    recorded: bool = True,
) -> ScanProgress:
    """Score each conversation that has a new or changed turn, until done or `stop` is set.

    The screener runs on `cluster`, or else here, on all cores but `spare_cores`.
    """
    screener = screeners.in_use(database)
    pending = _pending(database, scanner(screener.hash))
    total = int(pending[:, 1].sum())
    readers = cluster or LocalScreeners(screener.folder, spare_cores, total)
    run = FirstPass(database, screener.hash, scanner(screener.hash), total, report, stop or Event())

    def record() -> None:
        if recorded and (run.progress.done or run.progress.read):
            counts = {name: getattr(run.progress, name) for name in ("done", "read", "failed")}
            trail.record(database, "scan", screener=screener.hash, cluster=bool(cluster), **counts)

    with ExitStack() as cleanup:
        cleanup.enter_context(frequent_checkpoints(database))
        cleanup.callback(record)  # also after Ctrl+C
        run.run(pending, readers)
    return run.progress


def _pending(database: Database, scanner: str) -> np.ndarray:
    """The conversations to score, once the judge's standing and the stock sentences are settled."""
    second_opinion.reconsider(database)
    pending = scores.pending(database, scanner)
    if len(pending) and scores.discover_stock(database):
        pending = scores.pending(database, scanner)
    return pending


def scan(
    database: Database,
    job: JobContext | None = None,
    *,
    spare_cores: int = 0,
    cluster: Screeners | None = None,
) -> ScanProgress:
    """Score what is new, apply the detectors, and escalate what the rules match, even if cut short.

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
                done = run_screener(
                    database, report, pause, spare_cores=spare_cores, cluster=cluster
                )
                if done.finished:
                    detectors.update(database, replace(job, stop=pause), spare_cores=spare_cores)
            if not pause.gave_way:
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
