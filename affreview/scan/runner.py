"""Scanning a workspace. Work is stored as it is done, so a scan can stop anywhere and resume."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from threading import Event

from affreview.models.reading import Exchange, Reading
from affreview.models.worker import ScreenerWorker, screener_hash
from affreview.records import Assessment, Conversation, ScanStatus
from affreview.scan.assess import assess, blend_version, exchanges
from affreview.scan.second_opinion import weigh, with_judge
from affreview.workspace import conversations, judgements, scores, stock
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
    if pending and stock.discover(database):
        pending = scores.pending(database, scanner())
    with ExitStack() as cleanup:
        run = _Run(database, sum(turns for _, turns in pending), report, stop or Event(), cleanup)
        for rows in _groups(pending):
            if not run.score(rows):
                break
    return run.progress


def _groups(pending: Sequence[tuple[int, int]]) -> Iterator[list[int]]:
    group, size = [], 0
    for row, turns in pending:
        group.append(row)
        size += turns
        if size >= _TURNS_PER_COMMIT:
            yield group
            group, size = [], 0
    if group:
        yield group


class _Run:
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
        self._worker: ScreenerWorker | None = None
        self._clock = time.monotonic(), 0  # when the pace was first measured, and the turns done
        report(self.progress)

    def score(self, rows: list[int]) -> bool:
        """Score some conversations. False where the scan was stopped first."""
        loaded = conversations.load(self._database, rows)
        asked = [exchanges(conversation.turns) for conversation in loaded]
        keys = [[e.digest() if e else None for e in each] for each in asked]
        readings = self._readings({e.digest(): e for each in asked for e in each if e})
        if readings is None:
            return False
        assessed = [
            (c, assess(c.turns, [None if key is None else readings.get(key) for key in each]))
            for c, each in zip(loaded, keys, strict=True)
        ]
        scores.store(self._database, scanner(), self._judged(assessed))

        statuses = [turn.status for _, turns in assessed for turn in turns]
        self.progress = replace(
            self.progress,
            done=self.progress.done + len(statuses),
            failed=self.progress.failed + statuses.count(ScanStatus.FAILED),
            other_language=self.progress.other_language + statuses.count(ScanStatus.OTHER_LANGUAGE),
        )
        self._tell()
        return True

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
            self._tell(in_hand=start + len(keys) - 1)
        return None if self._stop.is_set() else readings

    def _model(self) -> ScreenerWorker:
        if self._worker is None:
            self._worker = self._cleanup.enter_context(ScreenerWorker())
            self._clock = time.monotonic(), self.progress.done
        return self._worker

    def _tell(self, in_hand: int = 0) -> None:
        """Report progress, counting turns that the model has read but that are not yet scored."""
        done = self.progress.done + in_hand
        started, done_then = self._clock
        pace = (time.monotonic() - started) / (done - done_then) if done > done_then else None
        self.progress = replace(
            self.progress,
            device=self._worker.device if self._worker else None,
            seconds_left=pace and pace * (self.progress.total - done),
        )
        self._report(replace(self.progress, done=done))
