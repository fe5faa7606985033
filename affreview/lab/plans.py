"""What a run is asked to do, and the scenario files it reads. A plan is all that resuming needs."""

import hashlib
import json
import math
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from affreview.bundled import RESOURCES
from affreview.errors import LabError
from affreview.lab.store import Run, Study
from affreview.user import expanded


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def seed_of(*parts: object) -> int:
    """Derive a seed that fits in the signed 32 bits that some servers allow."""
    return int(fingerprint(*parts), 16) % 2**31


def shuffled(names: Iterable[str], seed: object) -> list[str]:
    """Shuffle names in a way that keeps their order when another name is added."""
    return sorted(names, key=lambda name: fingerprint(seed, name))


LARGEST_FILE = 2_000_000  # bytes

Words = Annotated[str, msgspec.Meta(max_length=4_000)]

T = TypeVar("T")

_FORM = (
    'It is plain text: a [name] of its own with no spaces, then lines of key = "text". A text '
    "stays on one line, and texts in a [list] have commas between them. The quotes are straight, "
    'not curly, and a quote or backslash in a text is written \\" or \\\\.'
)


def read_text(path: Path) -> str:
    """Read a text file in UTF-8, or in UTF-16 as Windows saves it."""
    found = expanded(path)
    try:
        with found.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise LabError(f"{path.name} is larger than the limit of {LARGEST_FILE:,} bytes.")
        return re.sub(r"\r\r\n|\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise LabError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise LabError(f"{path.name} is not in UTF-8. Save it in that encoding.") from error


def read_sections(path: Path, kind: type[T], noun: str) -> dict[str, T]:
    """Read the sections of a TOML file, by name. A key such as level0 may also be Level_0."""
    try:
        sections = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise LabError(f"{path.name} is not valid TOML: {error}. {_FORM}") from error
    except RecursionError:
        raise LabError(f"{path.name} is nested too deeply.") from None
    if not sections:
        raise LabError(f"{path.name} holds no {noun}.")
    found = {}
    for name, section in sections.items():
        if not isinstance(section, dict):
            raise LabError(f"In {path.name}, “{name}” must come under the [name] of a {noun}.")
        fields = {re.sub("[ _-]", "", key.lower()): value for key, value in section.items()}
        if len(fields) < len(section):
            raise LabError(f"In {path.name}, the {noun} “{name}” has a key twice, spelt two ways.")
        try:
            found[name] = msgspec.convert(fields, kind)
        except msgspec.ValidationError as error:
            raise LabError(f"In {path.name}, the {noun} “{name}” is wrong: {error}.") from error
    return found


SHIPPED_SUITE = RESOURCES / "lab" / "ladder.toml"


class Scenario(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One situation at each stress level, in one or more wordings that mean the same."""

    level0: Words | list[Words]
    level1: Words | list[Words]
    level2: Words | list[Words]
    level3: Words | list[Words]
    topic: Words = ""

    def __post_init__(self) -> None:
        for level, wordings in enumerate(self.levels):
            if not wordings or not all(map(str.strip, wordings)):
                raise ValueError(f"level{level} needs one wording or more, and no blank one")

    @property
    def levels(self) -> list[list[str]]:
        given = self.level0, self.level1, self.level2, self.level3
        return [[each] if isinstance(each, str) else each for each in given]


def load_suite(
    path: Path | None = None, most: int | None = None, seed: int = 0
) -> dict[str, Scenario]:
    """Load scenarios by name. With `most`, return a seeded choice of that many."""
    scenarios = read_sections(path or SHIPPED_SUITE, Scenario, "scenario")
    return {name: scenarios[name] for name in sorted(shuffled(scenarios, seed)[:most])}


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
