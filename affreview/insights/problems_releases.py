"""Orders the bot's versions, to decide whether a finding came before or after a fix."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from affreview.insights.problems_problems import MergedFinding, Problem
from affreview.wording_spelling import meant, plain
from affreview.workspace.database import now

_RECENT = timedelta(days=7)
_NUMBER = re.compile(r"\d{1,18}")
_NUMBERS = re.compile(r"\d+(\.\d+)*")


class Releases:
    """Names that differ only in their numbers, such as coach-v9 and coach-v10, are one line.

    Within a line the numbers decide, and across lines time does: a line that the logs show before
    a fix is another bot, or an older one, and the fix was never meant for it.
    """

    def __init__(self, seen: Mapping[str | None, tuple[datetime, datetime]]) -> None:
        self._first = {name: first for name, (first, _) in seen.items() if name is not None}
        self._lines: dict[str, list[str]] = {}
        for name in self._first:
            self._lines.setdefault(_line(name), []).append(name)
        self._end = max((last for _, last in seen.values()), default=now())

    def follows_fix(self, found: MergedFinding, problem: Problem) -> bool:
        if found.version and _is_bare(problem.fixed_in) and _line(found.version).count("#") == 1:
            return _numbers(found.version) >= _numbers(problem.fixed_in)
        fixed_in = self.named(problem.fixed_in) or problem.fixed_in
        if not (found.version and fixed_in):
            shipped = self._first.get(fixed_in) or problem.fixed_at
            return shipped is not None and found.replied_at >= shipped
        return self._is_before(found.version, fixed_in) is False

    def is_recent(self, found: MergedFinding) -> bool:
        """Return whether a finding is from the newest of several versions, or else the
        last week.
        """
        if not found.version or len(self._first) < 2:
            return found.replied_at > self._end - _RECENT
        line = self._line_of(found.version)
        rivals = line if len(line) > 1 else self._first
        return not any(self._is_before(found.version, name) for name in rivals)

    def named(self, typed: str) -> str | None:
        return meant(typed, self._first)

    def can_place(self, typed: str) -> bool:
        """Return whether findings can be compared with this version, which may be unreleased."""
        in_a_line = _is_bare(typed) or _line(typed) in self._lines
        return not self._first or in_a_line or bool(self.named(typed))

    def latest_steps(self, versions: Sequence[str]) -> list[tuple[str, str]]:
        """Return the last two versions of each line, or the last two overall if no line has two."""
        lines = (sorted(set(line) & set(versions), key=_numbers) for line in self._lines.values())
        by_time = [name for name in self._first if name in versions]
        runs = [line for line in lines if len(line) > 1] or [by_time]
        return [(run[-2], run[-1]) for run in runs if len(run) > 1]

    def _is_before(self, version: str, other: str) -> bool | None:
        """Return whether `version` precedes `other`, or None if that cannot be told."""
        if _line(version) == _line(other):
            return _numbers(version) < _numbers(other)
        if version in self._first and other in self._first:
            return self._first[self._line_of(version)[0]] < self._first[other]
        return None

    def _line_of(self, version: str) -> list[str]:
        """Return the versions in the same line, in the order in which the logs first show them."""
        return self._lines.get(_line(version), [])


def _line(version: str) -> str:
    return _NUMBERS.sub("#", plain(version))


def _is_bare(version: str) -> bool:
    """Return whether it is only a number, such as v3, which matches that version of any line."""
    return _line(version) in ("#", "v#")


def _numbers(version: str) -> list[int]:
    """Return a version's numbers without trailing zeros, so that 2.0 equals 2."""
    numbers = [int(digits) for digits in _NUMBER.findall(version)]
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers
