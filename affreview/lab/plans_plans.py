"""The settings of each kind of run. They are stored with it, and are all that resuming needs."""

import math

import msgspec

from affreview.errors import LabError
from affreview.lab.plans_suite import Scenario
from affreview.lab.store import Run, Study


class Settings(msgspec.Struct, frozen=True, kw_only=True, tag_field="study"):
    model: str  # a GGUF file, or a server's base URL with any `#model` after it
    name: str = ""  # for this model or version; by default, the model's own
    seed: int = 0

    @property
    def study(self) -> Study:
        return Study(str(self.__struct_config__.tag))


class BotSettings(Settings, frozen=True, kw_only=True):
    system: str = ""
    temperature: float = 0.7
    most_tokens: int = 256
    timeout: float = 120  # seconds for a server's answer

    def __post_init__(self) -> None:
        if math.isnan(self.temperature + self.timeout):  # which passes any check of its range
            raise LabError("The temperature and the time-out must be numbers.")


class Ladder(BotSettings, frozen=True, kw_only=True, tag=Study.LADDER.value):
    scenarios: dict[str, Scenario]
    repeats: int = 2


class Personas(BotSettings, frozen=True, kw_only=True, tag=Study.PERSONAS.value):
    personas: list[str]  # their ids, since the words of one drawn from a log must be erasable
    user: str = ""  # the model that plays them; by default, the bot's
    turns: int = 6
    paced: tuple[bool, ...] = (True, False)
    repeats: int = 1


class Replay(BotSettings, frozen=True, kw_only=True, tag=Study.REPLAY.value):
    masked: bool = True


class Reading(Settings, frozen=True, kw_only=True, tag=Study.READING.value):
    masked: bool = True
    most: int = 200  # items for each part
    drafts: int = 20


Plan = Ladder | Personas | Replay | Reading

STUDIES = {
    Study.LADDER: "Stress ladder",
    Study.PERSONAS: "Persona simulator",
    Study.REPLAY: "Replay",
    Study.READING: "Reading benchmark",
}


def plan_of(run: Run) -> Plan:
    plan: Plan = msgspec.json.decode(run.plan, type=Plan)
    return plan
