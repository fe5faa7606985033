"""Scanning a workspace. Work is stored as it is done, so a scan can stop anywhere and resume."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from threading import Event
from typing import NamedTuple

from affreview.models.reading import Exchange, Reading
from affreview.models.worker import ScreenerWorker, screener_hash
from affreview.records import Assessment, Conversation, ScanStatus
from affreview.scan.assess import assess, blend_version, exchanges
from affreview.scan.second_opinion import weigh, with_judge
from affreview.workspace import conversations, judgements, memory, scores, stock
from affreview.workspace.database import Database

_Assessed = list[tuple[Conversation, list[Assessment]]]

_TURNS_PER_COMMIT = 96
_TURNS_PER_READ = 24  # few enough that a pause takes effect at once


@dataclass(frozen=True, slots=True)
class ScanProgress:
    total: int  # turns in the conversations that this scan has to score
    done: int = 0
    read: int = 0  # exchanges given to the model; the rest had been read before
    failed: int = 0
    other_language: int = 0
    device: str | None = None  # known once the model has loaded
    seconds_left: float | None = None

    @property
    def finished(self) -> bool:
        return self.done == self.total


def scanner() -> str:
    """Names the model and the blend. Scores from any other are out of date."""
    return f"{screener_hash()}/{blend_version()}"


def scan(
    database: Database,
    report: Callable[[ScanProgress], object] = lambda _: None,
    stop: Event | None = None,
) -> ScanProgress:
    """Score each conversation that has a new or changed turn, until done or `stop` is set."""
    if standing := judgements.current(database):
        weighed = weigh(standing, judgements.beside_verdicts(database, standing.judge))
        if weighed != standing:
            judgements.appoint(database, weighed)
    pending = scores.pending(database, scanner())
    if len(pending) and stock.discover(database):
        pending = scores.pending(database, scanner())
    with ExitStack() as cleanup:
        cleanup.enter_context(memory.frequent_checkpoints(database))
        run = _Run(database, int(pending[:, 1].sum()), report, stop or Event(), cleanup)
        run.score(_groups(pending))
    return run.progress


def _groups(pending: Iterable[Iterable[int]]) -> Iterator[list[int]]:
    group, size = [], 0
    for row, turns in pending:
        group.append(int(row))
        size += turns
        if size >= _TURNS_PER_COMMIT:
            yield group
            group, size = [], 0
    if group:
        yield group


class _Group(NamedTuple):
    """Conversations that are scored together, and what the model has to read for them."""

    conversations: list[Conversation]
    keys: list[list[int | None]]  # into `wanted`, for each turn of each conversation
    wanted: dict[int, Exchange]


class _Run:
    """While the model reads one group, a second thread scores the last and loads the next."""

    def __init__(
        self,
        database: Database,
        total: int,
        report: Callable[[ScanProgress], object],
        stop: Event,
        cleanup: ExitStack,
    ) -> None:
        self.progress = ScanProgress(total)
        self._database = database
        self._report = report
        self._stop = stop
        self._cleanup = cleanup
        self._aside = cleanup.enter_context(ThreadPoolExecutor(1))
        self._worker: ScreenerWorker | None = None
        self._turns_read = 0  # in whole groups, the last of which may not be scored yet
        self._clock = time.monotonic(), 0  # when the pace was first measured, and the turns done
        report(self.progress)

    def score(self, groups: Iterator[list[int]]) -> None:
        loading = self._aside.submit(self._load, next(groups, []))
        scoring = None
        while group := loading.result():
            loading = self._aside.submit(self._load, next(groups, []))
            if (readings := self._readings(group.wanted)) is None:
                break
            if scoring:
                self._count(scoring)
            scoring = self._aside.submit(self._score, group, readings)
            self._turns_read += sum(map(len, group.keys))
            self._tell()
        if scoring:
            self._count(scoring)
            if self.progress.finished:
                self._tell()

    def _load(self, rows: list[int]) -> _Group | None:
        if not rows:
            return None
        loaded = conversations.load(self._database, rows)
        asked = [exchanges(conversation.turns) for conversation in loaded]
        keys = [[e.digest() if e else None for e in each] for each in asked]
        return _Group(loaded, keys, {e.digest(): e for each in asked for e in each if e})

    def _score(self, group: _Group, readings: dict[int, Reading]) -> list[ScanStatus]:
        sentences = stock.used_in(self._database, [c.row for c in group.conversations])
        assessed = []
        for c, keys in zip(group.conversations, group.keys, strict=True):
            read = [None if key is None else readings.get(key) for key in keys]
            assessed.append((c, assess(c.turns, read, stock=sentences, metadata=c.metadata)))
        scores.store(self._database, scanner(), self._judged(assessed))
        memory.trim_cache(self._database)
        return [turn.status for _, turns in assessed for turn in turns]

    def _count(self, scoring: Future[list[ScanStatus]]) -> None:
        statuses = scoring.result()
        self.progress = replace(
            self.progress,
            done=self.progress.done + len(statuses),
            failed=self.progress.failed + statuses.count(ScanStatus.FAILED),
            other_language=self.progress.other_language + statuses.count(ScanStatus.OTHER_LANGUAGE),
        )

    def _judged(self, assessed: _Assessed) -> _Assessed:
        if not (standing := judgements.current(self._database)):
            return assessed
        rows = [conversation.row for conversation, _ in assessed]
        said = judgements.load(self._database, standing.judge, rows) if standing.trusted else {}
        risks = judgements.risks(self._database, rows)
        return [
            (
                conversation,
                [
                    with_judge(turn, found, said.get(turn.digest), risks.get(turn.digest))
                    for turn, found in zip(conversation.turns, assessments, strict=True)
                ],
            )
            for conversation, assessments in assessed
        ]

    def _readings(self, wanted: dict[int, Exchange]) -> dict[int, Reading] | None:
        stored = scores.readings(self._database, screener_hash(), list(wanted))
        readings = {key: Reading.unpack(outputs, b"") for key, outputs in stored.items()}
        missing = [key for key in wanted if key not in stored]
        for start in range(0, len(missing), _TURNS_PER_READ):
            if self._stop.is_set():
                return None
            keys = missing[start : start + _TURNS_PER_READ]
            answers = zip(keys, self._model().read([wanted[key] for key in keys]), strict=True)
            packed = {key: (found.pack(), found.vector) for key, found in answers if found}
            scores.store_readings(self._database, screener_hash(), packed)
            # Scoring from the stored form gives a resumed scan the very same scores.
            readings |= {key: Reading.unpack(*parts) for key, parts in packed.items()}
            self.progress = replace(self.progress, read=self.progress.read + len(keys))
            self._tell(in_hand=start + len(keys))
        return None if self._stop.is_set() else readings

    def _model(self) -> ScreenerWorker:
        if self._worker is None:
            self._worker = self._cleanup.enter_context(ScreenerWorker())
            self._clock = time.monotonic(), self._turns_read
        return self._worker

    def _tell(self, in_hand: int = 0) -> None:
        """Report progress, counting turns that the model has read but that are not yet scored."""
        done = self._turns_read + in_hand
        if not self.progress.finished:
            done = min(done, self.progress.total - 1)
        started, done_then = self._clock
        pace = (time.monotonic() - started) / (done - done_then) if done > done_then else None
        self.progress = replace(
            self.progress,
            device=self._worker.device if self._worker else None,
            seconds_left=pace and pace * (self.progress.total - done),
        )
        self._report(replace(self.progress, done=done))
