"""Scans a workspace. Work is stored as it is done, so a scan can stop anywhere and resume."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from threading import Event
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from affreview.detectors import service as detectors
from affreview.inference.reading import Exchange, Reading
from affreview.inference.worker import screener_hash
from affreview.jobs import JobContext, Progress
from affreview.records import Conversation, ScanStatus
from affreview.safety import escalations
from affreview.scanning import linking, second_opinion
from affreview.scanning.assess import assess, blend_version, exchanges
from affreview.scanning.screeners import LocalScreener, Screeners
from affreview.wording import counted, status
from affreview.workspace import conversations, inventory, scores, screeners, sentence_vectors, trail
from affreview.workspace.database import Database, Row, frequent_checkpoints, trim_cache

if TYPE_CHECKING:
    import numpy as np


T = TypeVar("T")

_TURNS_PER_COMMIT = 96
_TURNS_PER_READ = 24  # few enough that a pause takes effect at once
_SECONDS_PER_COMMIT = 0.25


@dataclass(frozen=True, slots=True)
class ScanProgress:
    total: int  # turns in the conversations that this scan has to score
    done: int = 0
    read: int = 0  # exchanges given to the model; the rest had been read before
    failed: int = 0
    other_language: int = 0
    device: str | None = None  # known once the model has loaded
    seconds_left: float | None = None
    long_turn: float | None = None  # the share read of a very long one, while it is in hand

    @property
    def finished(self) -> bool:
        return self.done == self.total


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
    stop = stop or Event()
    screener = screeners.in_use(database)
    pending = _pending(database, scanner(screener.hash))

    def record() -> None:
        if recorded and (run.progress.done or run.progress.read):
            counts = {name: getattr(run.progress, name) for name in ("done", "read", "failed")}
            trail.record(database, "scan", screener=screener.hash, cluster=bool(cluster), **counts)

    with ExitStack() as cleanup:
        cleanup.enter_context(frequent_checkpoints(database))
        readers = cluster or LocalScreener(screener.folder, spare_cores, cleanup)
        run = _Run(database, screener.hash, readers, int(pending[:, 1].sum()), report, stop)
        cleanup.callback(record)  # also after Ctrl+C
        run.score(_rounds(pending, readers.turns_at_once))
    return run.progress


def _pending(database: Database, scanner: str) -> np.ndarray:
    """The conversations to score, once the judge's standing and the stock sentences are settled."""
    second_opinion.reconsider(database)
    pending = scores.pending(database, scanner)
    if len(pending) and scores.discover_stock(database):
        pending = scores.pending(database, scanner)
    return pending


def _rounds(pending: Iterable[Iterable[int]], turns_at_once: int) -> Iterator[list[list[int]]]:
    """Conversations in groups that are committed together, in rounds that are read together.

    The groups are the same wherever they are read. The last digits of the model's outputs depend
    on what else is in a batch, and this way a cluster gives the very same scores.
    """
    groups = _filled(((int(row), int(turns)) for row, turns in pending), _TURNS_PER_COMMIT)
    return (groups for groups, _ in _filled(groups, turns_at_once))


def _filled(sized: Iterable[tuple[T, int]], enough: int) -> Iterator[tuple[list[T], int]]:
    items, total = [], 0
    for item, size in sized:
        items.append(item)
        total += size
        if total >= enough:
            yield items, total
            items, total = [], 0
    if items:
        yield items, total


class _Stopped(Exception):
    """Breaks off the reading of a very long turn."""


class _Group(NamedTuple):
    """Conversations that are scored together, and what the model has to read for them."""

    conversations: list[Conversation]
    keys: list[list[int | None]]  # into `wanted`, for each turn of each conversation
    wanted: dict[int, Exchange]


def _batches(groups: list[_Group], known: set[int]) -> Iterator[tuple[list[int], list[Exchange]]]:
    """Each exchange that is not yet known, once."""
    for group in groups:
        missing = [key for key in group.wanted if key not in known]
        known.update(missing)
        for start in range(0, len(missing), _TURNS_PER_READ):
            keys = missing[start : start + _TURNS_PER_READ]
            yield keys, [group.wanted[key] for key in keys]


class _Store:
    """Commits readings a few times a second. A commit for every batch would hold up a GPU."""

    def __init__(self, database: Database, model: str) -> None:
        self._database, self._model = database, model
        self._packed: dict[int, scores.Packed] = {}
        self._sentences: list[Row] = []
        self._last_commit = time.monotonic()

    def add(self, readings: dict[int, Reading]) -> dict[int, Reading]:
        """Returns them as they are stored, so that a resumed scan gives the very same scores."""
        packed = {key: (each.pack(), each.vector) for key, each in readings.items()}
        self._packed |= packed
        self._sentences += sentence_vectors.rows_of(self._model, readings)
        if time.monotonic() - self._last_commit > _SECONDS_PER_COMMIT:
            self.commit()
        return {key: Reading.unpack(*parts) for key, parts in packed.items()}

    def commit(self) -> None:
        packed, sentences = self._packed, self._sentences
        self._packed, self._sentences, self._last_commit = {}, [], time.monotonic()
        if packed:
            self._database.give_way()
            scores.store_readings(self._database, self._model, packed, sentences)


class _Run:
    """While the model reads one round, a second thread scores the last and loads the next."""

    def __init__(
        self,
        database: Database,
        model: str,
        readers: Screeners,
        total: int,
        report: Callable[[ScanProgress], object],
        stop: Event,
    ) -> None:
        self.progress = ScanProgress(total)
        self._database = database
        self._model = model
        self._readers = readers
        self._report = report
        self._stop = stop
        self._turns_read = 0  # in whole rounds, the last of which may not be scored yet
        self._clock = time.monotonic(), 0  # when the pace was first measured, and the turns done
        report(self.progress)

    def score(self, rounds: Iterator[list[list[int]]]) -> None:
        aside = ThreadPoolExecutor(1)
        try:
            loading = [aside.submit(self._load, rows) for rows in next(rounds, [])]
            scoring: list[Future[list[ScanStatus]]] = []
            while groups := [loaded.result() for loaded in loading]:
                loading = [aside.submit(self._load, rows) for rows in next(rounds, [])]
                if (readings := self._readings(groups)) is None:
                    break
                self._count(scoring)
                scoring = [aside.submit(self._score, group, readings) for group in groups]
                self._turns_read += sum(len(keys) for group in groups for keys in group.keys)
                self._tell()
            self._count(scoring)
            if scoring and self.progress.finished:
                self._tell()
        finally:
            aside.shutdown(cancel_futures=True)

    def _load(self, rows: list[int]) -> _Group:
        self._database.give_way()
        loaded, asked = conversations.load(self._database, rows), []
        for conversation in loaded:
            self._database.give_way()
            asked.append(exchanges(conversation.turns))
        keys = [[e.digest() if e else None for e in each] for each in asked]
        return _Group(loaded, keys, {e.digest(): e for each in asked for e in each if e})

    def _score(self, group: _Group, readings: dict[int, Reading]) -> list[ScanStatus]:
        sentences = scores.stock_used_in(self._database, [c.row for c in group.conversations])
        assessed = []
        for c, keys in zip(group.conversations, group.keys, strict=True):
            self._database.give_way()
            read = [None if key is None else readings.get(key) for key in keys]
            assessed.append((c, assess(c.turns, read, stock=sentences, metadata=c.metadata)))
        self._database.give_way()
        linking.link(self._database, group.conversations)
        self._database.give_way()
        judged = second_opinion.applied(self._database, assessed)
        scores.store(self._database, scanner(self._model), judged)
        trim_cache(self._database)
        return [turn.status for _, turns in assessed for turn in turns]

    def _count(self, scoring: list[Future[list[ScanStatus]]]) -> None:
        statuses = [status for scored in scoring for status in scored.result()]
        self.progress = replace(
            self.progress,
            done=self.progress.done + len(statuses),
            failed=self.progress.failed + statuses.count(ScanStatus.FAILED),
            other_language=self.progress.other_language + statuses.count(ScanStatus.OTHER_LANGUAGE),
        )

    def _readings(self, groups: list[_Group]) -> dict[int, Reading] | None:
        """All that the groups need, from the workspace or else the model. None once stopped."""
        if self._stop.is_set():
            return None
        wanted = list({key for group in groups for key in group.wanted})
        stored = scores.readings(self._database, self._model, wanted)
        readings = {key: Reading.unpack(outputs, b"") for key, outputs in stored.items()}
        in_hand = 0

        def on_long_turn(share: float) -> None:
            if self._stop.is_set():
                raise _Stopped
            self._tell(in_hand, share)

        answers = self._readers.read(_batches(groups, known=set(stored)), on_long_turn)
        store = _Store(self._database, self._model)
        with closing(answers), suppress(_Stopped), ExitStack() as cleanup:
            cleanup.callback(store.commit)  # also after Ctrl+C
            for keys, found in answers:
                new = {key: each for key, each in zip(keys, found, strict=True) if each}
                readings |= store.add(new)
                in_hand += len(keys)
                if not self.progress.read:  # the model's start is no part of its pace
                    self._clock = time.monotonic(), self._turns_read + in_hand
                self.progress = replace(self.progress, read=self.progress.read + len(keys))
                self._tell(in_hand)
                if self._stop.is_set():
                    break
        return None if self._stop.is_set() else readings

    def _tell(self, in_hand: int = 0, long_turn: float | None = None) -> None:
        """Report progress, counting turns that the model has read but that are not yet scored."""
        done = self._turns_read + in_hand
        if not self.progress.finished:
            done = min(done, self.progress.total - 1)
        started, done_then = self._clock
        pace = (time.monotonic() - started) / (done - done_then) if done > done_then else None
        self.progress = replace(
            self.progress,
            device=self._readers.device,
            seconds_left=pace and pace * (self.progress.total - done),
        )
        self._report(replace(self.progress, done=done, long_turn=long_turn))


__all__ = ["ScanProgress", "outcome", "scan"]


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
