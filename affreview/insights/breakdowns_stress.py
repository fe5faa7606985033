"""Classes conversations as normal or stress, by a threshold that the team can change."""

from dataclasses import asdict, dataclass

from affreview.errors import ReviewError
from affreview.insights import breakdowns
from affreview.records import STRESS_LEVELS
from affreview.wording import counted
from affreview.workspace import policies
from affreview.workspace.database import Database

_POLICY = "stress threshold"


@dataclass(frozen=True, slots=True)
class Threshold:
    """A conversation is a stress one where this many turns reach this level."""

    level: int = 1
    turns: int = 1

    @property
    def words(self) -> str:
        return (
            f"A stress conversation has at least {counted(self.turns, 'turn')} at stress level "
            f"{self.level} ({STRESS_LEVELS[self.level]}) or above."
        )


@dataclass(frozen=True, slots=True)
class Counts:
    """Counts of logged conversations. One is reviewed once a person has given a verdict in it."""

    normal: int
    normal_reviewed: int
    stress: int
    stress_reviewed: int
    unknown: int  # below the threshold so far, with turns that have not been screened


def threshold(database: Database) -> Threshold:
    saved = policies.latest(database, _POLICY)
    return Threshold(**saved.value) if saved else Threshold()


def set_threshold(database: Database, wanted: Threshold) -> None:
    if wanted.level not in range(1, max(STRESS_LEVELS) + 1) or wanted.turns < 1:
        raise ReviewError("The threshold is a stress level from 1 to 3, on one turn or more.")
    if wanted != threshold(database):
        policies.store(database, _POLICY, asdict(wanted))


def counts(database: Database) -> Counts:
    """Count normal and stress conversations. A reviewer's correction overrides the screener."""
    at = threshold(database)
    found = breakdowns.conversations_by_stress(database, at.level, at.turns)
    normal, stress, unknown = (found.get(kind, (0, 0)) for kind in (False, True, None))
    return Counts(*normal, *stress, unknown[0])
