"""Which screener scans a workspace, shipped or tuned, and where a scan's models run."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from glob import escape
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from affreview.errors import ModelError
from affreview.inference import reading
from affreview.inference.reading import Exchange, Reading
from affreview.inference.worker import ScreenerWorker, screener_hash
from affreview.workspace import policies
from affreview.workspace.database import Database

if TYPE_CHECKING:
    from affreview.inference.judge.case import Answers, Case, TagQuestion
    from affreview.inference.judge.judge import Check, Judge


POLICY = "screener"
"""The hash of the tuned screener that was adopted last, and whether it is in use."""


class Screener(NamedTuple):
    folder: Path
    hash: str

    @property
    def tuned(self) -> bool:
        return self.folder != reading.SHIPPED


def shipped() -> Screener:
    return Screener(reading.SHIPPED, screener_hash())


def in_use(database: Database) -> Screener:
    """The shipped one also where the tuned one's folder was left behind or has been altered."""
    return (wanted(database) and adopted(database)) or shipped()


def wanted(database: Database) -> bool:
    """Whether the team has a tuned screener switched on."""
    policy = policies.latest(database, POLICY)
    return bool(policy and policy.value["in_use"])


def adopted(database: Database) -> Screener | None:
    """The tuned screener that was adopted last, if its files are beside the workspace."""
    if policy := policies.latest(database, POLICY):
        name = policy.value["hash"]
        # By its hash alone, so that the workspace can be renamed.
        for folder in database.path.parent.glob(f"*.screener-{escape(name)}"):
            whole = all((folder / file).is_file() for file in (reading.ENCODER, reading.HEADS))
            if whole and screener_hash(folder) == name:
                return Screener(folder, name)
    return None


def describe(database: Database) -> str:
    if (screener := in_use(database)).tuned:
        return f"Scans use the screener tuned on this team's verdicts, in {screener.folder.name}."
    if wanted(database):
        return (
            "Scans use the shipped screener: the tuned one's folder is not beside the workspace, "
            "has been altered, or is from an earlier version. `affreview train` makes a new one."
        )
    return "Scans use the shipped screener."


def folder_for(database: Database, name: str) -> Path:
    return database.path.with_name(f"{database.name}.screener-{name}")


def folders(database: Database) -> list[Path]:
    """Every screener that was tuned on this workspace and lies beside it."""
    found = set(database.path.parent.glob(f"{escape(database.name)}.screener-*"))
    last = adopted(database)
    return sorted(found | {last.folder} if last else found)


def adopt(database: Database, screener: Screener) -> None:
    policies.store(database, POLICY, {"hash": screener.hash, "in_use": True})


def switch(database: Database, *, tuned: bool) -> None:
    """Go back to the shipped screener, or again to the tuned one. The next scan follows."""
    if tuned and not adopted(database):
        raise ModelError(
            "No tuned screener has been adopted, or its folder is no longer beside the workspace. "
            "Run `affreview train` to make one."
        )
    if (policy := policies.latest(database, POLICY)) and policy.value["in_use"] != tuned:
        policies.store(database, POLICY, policy.value | {"in_use": tuned})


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

    def check(self, report: Callable[[int, int], None], stop: Event) -> Check | None: ...

    def read(
        self, cases: Iterable[tuple[Key, Case]], tags: Sequence[TagQuestion]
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

    def check(self, report: Callable[[int, int], None], stop: Event) -> Check | None:
        from affreview.inference.judge.judge import check

        return check(self._judge, report, stop)

    def read(
        self, cases: Iterable[tuple[Key, Case]], tags: Sequence[TagQuestion]
    ) -> Generator[tuple[Key, Answers | None], None, None]:
        for key, case in cases:
            answers = self._judge.read(case, tags)
            self.device = self._judge.device
            yield key, answers


def _users_choice(spare_cores: int) -> int:
    chosen = os.environ.get("AFFREVIEW_SPARE_CORES") or str(spare_cores)
    if not chosen.isdecimal():
        raise ModelError(f"AFFREVIEW_SPARE_CORES is “{chosen}”, which is not a number of cores.")
    return int(chosen)
