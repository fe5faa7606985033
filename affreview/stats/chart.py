"""The content of a chart, independent of how it is drawn. The window and reports share it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from unicodedata import east_asian_width

_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")  # would turn round what follows a label


@dataclass(frozen=True, slots=True)
class Mark:
    label: str  # its row, or its place along a curve
    value: float | None  # None where too little is known to draw it
    low: float | None = None
    high: float | None = None
    words: str = ""  # all that it says, for a tooltip or a screen reader
    opens: Any = None  # what its owner needs to find the turns behind it


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    marks: Sequence[Mark]
    machine: bool = False  # from a model and not a person, so drawn hollow and dashed


@dataclass(frozen=True, slots=True)
class Chart:
    """`curve` runs its labels from left to right, and `points` and `bars` give each a row."""

    title: str
    kind: Literal["curve", "points", "bars"]
    series: Sequence[Series]
    value_title: str = ""
    label_title: str = ""
    percent: bool = False  # values are shares of 1
    top: float | None = None  # the end of the scale, where it has one
    note: str = ""  # how to read it, or why it is empty

    @property
    def marks(self) -> list[Mark]:
        return [mark for series in self.series for mark in series.marks]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(mark.label for mark in self.marks))

    @property
    def has_values(self) -> bool:
        return any(mark.value is not None for mark in self.marks)

    @property
    def is_keyed(self) -> bool:
        return len(self.series) > 1 or any(series.machine for series in self.series)

    @property
    def extent(self) -> tuple[float, float]:
        """The range of the value axis, which always takes in zero."""
        ends = [end for m in self.marks for end in (m.value, m.low, m.high) if end is not None]
        low, high = min([0, *ends]), self.top or max([0, *ends])
        return low, high if high > low else 1

    @property
    def thickness(self) -> float:
        """The width available to one series, in units where labels are 1 apart."""
        return (0.8 if self.kind == "bars" else 0.4) / max(len(self.series), 1)

    def placed(self, index: int) -> list[tuple[float, Mark]]:
        """Return a series' marks with their positions, offset so that series do not overlap."""
        labels = self.labels
        shift = (index - (len(self.series) - 1) / 2) * self.thickness
        return [(labels.index(mark.label) + shift, mark) for mark in self.series[index].marks]

    def ink(self, index: int, inks: Sequence[str], muted: str, paper: str) -> str:
        """Return a series' colour as #rrggbb. Bars use ordered shades of one colour."""
        if self.series[index].machine and sum(each.machine for each in self.series) == 1:
            return muted
        if self.kind != "bars":
            return inks[index % len(inks)]
        faded = min(0.35 * index, 0.75)
        channels = zip(bytes.fromhex(inks[0][1:]), bytes.fromhex(paper[1:]), strict=True)
        return "#" + bytes(round(ink + faded * (back - ink)) for ink, back in channels).hex()

    @property
    def unknown_sign(self) -> str:
        """The placeholder for a mark with no value, which is shorter where there is little room."""
        roomy = len(self.series) == 1 and (self.kind != "curve" or len(self.labels) < 7)
        return "too few" if roomy else "?"

    def label_ticks(self) -> list[tuple[int, str]]:
        """Return the label axis's ticks. On a curve, they are thinned out to fit."""
        every = 1 + max(len(self.labels) - 1, 0) // 7 if self.kind == "curve" else 1
        return list(enumerate(map(shortened, self.labels)))[::every]

    def ticks(self) -> list[tuple[float, str]]:
        """Return round values for the value axis, with their text."""
        low, high = self.extent
        counts = self.kind == "bars" and not self.percent
        steps = (m * 10.0**power for power in range(0 if counts else -3, 12) for m in (1, 2, 5))
        step = next(step for step in steps if (high - low) / step <= 6)
        values = [n * step for n in range(int(low / step), int(high / step + 1e-9) + 1)]
        return [(v, f"{100 * v:g}%" if self.percent else f"{v:,.10g}") for v in values]


def shortened(label: str, length: int = 28) -> str:
    """Fit a label on one line about `length` letters wide. Chinese and emoji count double."""
    line = " ".join(_REORDERING.sub("", label).split())
    wide = sum(east_asian_width(character) in "WF" for character in line)
    length -= length * wide // (len(line) + wide or 1)
    return line if len(line) <= length else f"{line[: length // 2]}…{line[1 - length // 2 :]}"
