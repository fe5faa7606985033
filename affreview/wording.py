"""Numbers, times and names as people write them, and sentences that are shown in many places."""

import re
from collections.abc import Collection, Iterator, Sequence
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


def plain_name(name: str) -> str:
    """Lower-case a name, and separate its words with single spaces."""
    return " ".join(re.split(r"[\s_–-]+", name.casefold())).strip()


def name_meant(typed: str, names: Collection[str]) -> str | None:
    """Return the one name that matches exactly, or loosely, or by its end (v3 for coach-v3)."""
    if typed in names:
        return typed
    wanted = plain_name(typed)
    endings = f" {wanted}", f" v{wanted}"
    alike = [name for name in names if plain_name(name) == wanted]
    alike = alike or [name for name in names if f" {plain_name(name)}".endswith(endings)]
    return alike[0] if len(alike) == 1 else None
