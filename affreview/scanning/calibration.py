"""The weights and thresholds by which signals become flags. Training writes them."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from affreview.inference.reading import CALIBRATION, SHIPPED
from affreview.records import Flag


@dataclass(frozen=True)
class Blend:
    """How the signals for one flag add up to its score, and the score that raises it."""

    weights: Mapping[str, float]
    bias: float
    threshold: float

    def score(self, values: Mapping[str, float]) -> float:
        total = self.bias + sum(weight * values[name] for name, weight in self.weights.items())
        return 1 / (1 + math.exp(-total))


@dataclass(frozen=True)
class Calibration:
    present_from: Mapping[str, float]  # the score from which each emotion is named
    blends: Mapping[Flag, Blend]
    likely_risk: float  # the score from which a risk flag is likely, and not only possible

    def save(self, folder: Path) -> None:
        text = json.dumps(asdict(self), indent=2) + "\n"
        (folder / CALIBRATION).write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Calibration:
        saved = json.loads((folder / CALIBRATION).read_bytes())
        blends = {Flag(flag): Blend(**blend) for flag, blend in saved["blends"].items()}
        return cls(saved["present_from"], blends, saved["likely_risk"])


@cache
def shipped_calibration() -> Calibration:
    return Calibration.load(SHIPPED)
