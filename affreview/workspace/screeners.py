"""Which screener scans a workspace: the shipped one, or one tuned on the team's verdicts."""

from glob import escape
from pathlib import Path
from typing import NamedTuple

from affreview.errors import ModelError
from affreview.inference import reading
from affreview.inference.worker import screener_hash
from affreview.workspace import policies
from affreview.workspace.database import Database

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
