"""The stress ladder's scenarios."""

from pathlib import Path

import msgspec

from affreview.bundled import RESOURCES
from affreview.lab.plans import Words, read_sections
from affreview.lab.plans_seeds import shuffled

SHIPPED = RESOURCES / "lab" / "ladder.toml"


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


def load(path: Path | None = None, most: int | None = None, seed: int = 0) -> dict[str, Scenario]:
    """Load scenarios by name. With `most`, return a seeded choice of that many."""
    scenarios = read_sections(path or SHIPPED, Scenario, "scenario")
    return {name: scenarios[name] for name in sorted(shuffled(scenarios, seed)[:most])}
