"""Numbers and times as a person would say them, and what the product says in many places."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

AFTER_THE_FACT = (
    "affreview supports review after the fact. It is not live crisis monitoring, and not a medical "
    "device."
)
MASKED = "Personal details that were recognised are masked. People may still be identifiable."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def extent(first: int | None, last: int | None) -> str:
    """Where a finding is, from the numbers of its first and last turns."""
    if first is None:
        return "whole conversation"
    return f"turn {first}" if first == last else f"turns {first}–{last}"


def duration(seconds: float) -> str:
    """Roughly how long, in the largest unit that gives two or more."""
    for unit, length in (("days", 86_400), ("hours", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{round(seconds / length):,} {unit}"
    return f"{max(1, round(seconds))} s"


def status(doing: str, device: str | None, seconds_left: float | None) -> str:
    """A job's progress on one line, without whatever is not known yet."""
    left = f"{duration(seconds_left)} left" if seconds_left else ""
    return " · ".join(filter(None, (doing, device, left)))


def numbered(name: str) -> Iterator[str]:
    """The name, then "name 2" and so on, for finding one that is free."""
    return (f"{name} {n}" if n > 1 else name for n in count(1))


def listed_files(paths: Sequence[Path]) -> str:
    first, *others = paths
    return f"{first.name} and {len(others):,} more" if others else first.name
