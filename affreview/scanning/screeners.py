"""Where a scan's models run: what a scan needs of them, and the ones on this computer."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path
from queue import LifoQueue
from typing import TYPE_CHECKING, Protocol, TypeVar

from affreview.errors import ModelError
from affreview.inference.process import cores
from affreview.inference.reading import Exchange, Reading
from affreview.inference.worker import ScreenerWorker

if TYPE_CHECKING:
    from affreview.inference.judge.case import Answers, Case, Extras
    from affreview.inference.judge.checking import Check
    from affreview.inference.judge.judge import Judge
    from affreview.jobs import JobContext


Key = TypeVar("Key")

TURNS_PER_BATCH = 24  # few enough that a pause throws little work away
_BATCHES_AHEAD = 32  # enough to keep a GPU busy while the caller scores what it has read
_TURNS_FOR_TWO_WORKERS = 200  # fewer would not repay the second one's start
_SECONDS_BETWEEN_REPORTS = 0.1


class Screeners(Protocol):
    device: str | None  # known once one has answered

    def read(
        self, batches: Iterable[tuple[Key, Sequence[Exchange]]], report: Callable[[float], object]
    ) -> Generator[tuple[Key, list[Reading | None]], None, None]:
        """Each batch's readings once, in any order. Closing the generator abandons the rest.

        While it waits, it may call `report` with the share done of a slow batch, or 0. That may
        raise, to give up. Both it and `batches` run on the caller's thread.
        """


class Judges(Protocol):
    """Copies of one judge."""

    identity: str
    name: str
    device: str

    def check(self, job: JobContext) -> Check: ...

    def read(
        self, cases: Iterable[tuple[Key, tuple[Case, Extras]]]
    ) -> Generator[tuple[Key, Answers | None], None, None]:
        """Each case's answers once, roughly in order. Closing the generator abandons the rest."""


class LocalScreeners:
    """One or two workers, for one call of `read`. Each starts when it is first needed.

    Two share the cores or the GPU, so that one has the model at work while the other cuts up text.
    """

    def __init__(self, folder: Path, spare_cores: int, turns: int) -> None:
        self.device: str | None = None
        free = cores() - _users_choice(spare_cores)
        is_split = free > 1 and turns >= _TURNS_FOR_TWO_WORKERS
        shares = (free // 2, free - free // 2) if is_split else (free,)
        self._workers = [ScreenerWorker(folder, spare_cores=cores() - share) for share in shares]
        self._idle: LifoQueue[ScreenerWorker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._devices: dict[ScreenerWorker, str] = {}
        self._share_done: dict[ScreenerWorker, float] = {}  # of a slow batch

    def read(
        self, batches: Iterable[tuple[Key, Sequence[Exchange]]], report: Callable[[float], object]
    ) -> Generator[tuple[Key, list[Reading | None]], None, None]:
        waiting = iter(batches)
        ahead: dict[Future[list[Reading | None]], Key] = {}
        threads = ThreadPoolExecutor(len(self._workers))
        try:
            while True:
                for key, exchanges in islice(waiting, _BATCHES_AHEAD - len(ahead)):
                    ahead[threads.submit(self._read, exchanges)] = key
                if not ahead:
                    return
                wait(ahead, _SECONDS_BETWEEN_REPORTS, FIRST_COMPLETED)
                if done := next(filter(Future.done, ahead), None):
                    self.device = " and ".join(sorted(set(self._devices.copy().values()))) or None
                    yield ahead.pop(done), done.result()
                else:
                    report(min(self._share_done.copy().values(), default=0))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in self._workers:
                worker.abandon()
            threads.shutdown()

    def _read(self, exchanges: Sequence[Exchange]) -> list[Reading | None]:
        worker = self._idle.get()
        try:
            readings = worker.read(exchanges, lambda done: self._share_done.update({worker: done}))
            self._devices[worker] = worker.device
            return readings
        finally:
            self._share_done.pop(worker, None)
            self._idle.put(worker)


class LocalJudge:
    def __init__(self, judge: Judge) -> None:
        self.identity, self.name, self.device = judge.identity, judge.name, judge.device
        self._judge = judge

    def check(self, job: JobContext) -> Check:
        from affreview.inference.judge.checking import check

        return check(self._judge, job)

    def read(
        self, cases: Iterable[tuple[Key, tuple[Case, Extras]]]
    ) -> Generator[tuple[Key, Answers | None], None, None]:
        for key, answers in self._judge.read_all(cases):
            self.device = self._judge.device
            yield key, answers


def _users_choice(spare_cores: int) -> int:
    chosen = os.environ.get("AFFREVIEW_SPARE_CORES") or str(spare_cores)
    if not chosen.isdecimal():
        raise ModelError(f"AFFREVIEW_SPARE_CORES is “{chosen}”, which is not a number of cores.")
    return int(chosen)
