"""Where a scan's models run: what a scan needs of them, and the ones on this computer."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from affreview.errors import ModelError
from affreview.inference.reading import Exchange, Reading
from affreview.inference.worker import ScreenerWorker

if TYPE_CHECKING:
    from affreview.inference.judge.case import Answers, Case, Extras
    from affreview.inference.judge.checking import Check
    from affreview.inference.judge.judge import Judge
    from affreview.jobs import JobContext


Key = TypeVar("Key")


class Screeners(Protocol):
    turns_at_once: int  # how much work keeps them all busy
    device: str | None  # known once one has answered

    def read(
        self, batches: Iterable[tuple[Key, Sequence[Exchange]]], report: Callable[[float], object]
    ) -> Generator[tuple[Key, list[Reading | None]], None, None]:
        """Each batch's readings once, in any order. Closing the generator abandons the rest.

        `report` may be given the share done of a batch that is slow, and may raise to abandon it.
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


class LocalScreener:
    """It starts when first needed, since many scans only blend what has been read before."""

    turns_at_once = 1

    def __init__(self, folder: Path, spare_cores: int, cleanup: ExitStack) -> None:
        self.device: str | None = None
        self._worker = ScreenerWorker(folder, spare_cores=_users_choice(spare_cores))
        cleanup.callback(self._worker.close)

    def read(
        self, batches: Iterable[tuple[Key, Sequence[Exchange]]], report: Callable[[float], object]
    ) -> Generator[tuple[Key, list[Reading | None]], None, None]:
        for key, exchanges in batches:
            readings = self._worker.read(exchanges, report)
            self.device = self._worker.device
            yield key, readings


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
        for key, asked in cases:
            answers = self._judge.read(*asked)
            self.device = self._judge.device
            yield key, answers


def _users_choice(spare_cores: int) -> int:
    chosen = os.environ.get("AFFREVIEW_SPARE_CORES") or str(spare_cores)
    if not chosen.isdecimal():
        raise ModelError(f"AFFREVIEW_SPARE_CORES is “{chosen}”, which is not a number of cores.")
    return int(chosen)
