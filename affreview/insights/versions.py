"""The bot's versions in the logs: their order, and which replies came after a fix."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time

from affreview.insights.breakdowns import Grouping, by_field
from affreview.wording import name_meant, plain_name
from affreview.workspace.database import Database
from affreview.workspace.filters import PRODUCTION


def by_version(database: Database, conversations: str = "") -> Grouping:
    return by_field(version_field(database), conversations)


def by_source_and(version: Grouping) -> Grouping:
    return replace(version, key=f"(c.source, coalesce({version.key}, ''))")


def version_field(database: Database) -> str:
    """Return the metadata field for the bot's version: `bot_version` if logged, else `model`."""
    has_version = " OR ".join(
        f"""EXISTS (FROM {table} WHERE contains(metadata, 'bot_version')
                    AND (metadata->>'bot_version') IS NOT NULL)"""
        for table in ("conversations", "messages")
    )
    return "bot_version" if database.value(f"SELECT {has_version}") else "model"


def load_releases(database: Database) -> Releases:
    version = by_version(database)
    rows = database.rows(
        f"""SELECT {version.key} AS version, min(coalesce(t.time, c.imported_at)) AS first
            FROM turns t JOIN conversations c USING (conversation) {version.joins}
            WHERE t.{PRODUCTION} GROUP BY 1 ORDER BY first, version""",
        version.parameters,
    )
    return Releases({name: first for name, first in rows if name is not None})


@dataclass(frozen=True, slots=True)
class AfterFix:
    """Which replies a fix applies to. A reply's version decides, then its time, then its import."""

    versions: frozenset[str] | None  # None where the fix names no version
    live_from: datetime
    marked_at: datetime  # when the problem was marked fixed

    def holds(self, version: str | None, time: datetime | None, imported_at: datetime) -> bool:
        if version and self.versions is not None:
            return version in self.versions
        return time >= self.live_from if time else imported_at >= self.marked_at


_NUMBER = re.compile(r"\d{1,18}")
_RELEASE = re.compile(r"[^#]*#")  # a line with one number, unlike a hash
_NUMBERS = re.compile(r"\d+(\.\d+)*")


class Releases:
    """Names that differ only in their numbers, such as coach-v9 and coach-v10, are one line.

    Within a line the numbers decide, and across lines time does: a line that the logs show before
    a fix is another bot, or an older one, and the fix was never meant for it.
    """

    def __init__(self, first_seen: Mapping[str, datetime]) -> None:
        """`first_seen` says when each version first appears in the logs, earliest first."""
        self._first = first_seen
        self._lines: dict[str, list[str]] = {}
        for name in self._first:
            self._lines.setdefault(_line(name), []).append(name)

    @property
    def names(self) -> list[str]:
        return list(self._first)

    def after_fix(self, fixed_in: str, fixed_on: date | None, marked_at: datetime) -> AfterFix:
        """`fixed_in` is a version as it was typed, which may be empty or not yet in the logs."""
        named = self.named(fixed_in) or fixed_in

        def has_fix(version: str) -> bool:
            if _is_bare(fixed_in) and _line(version).count("#") == 1:
                return _numbers(version) >= _numbers(fixed_in)
            return self._is_before(version, named) is False

        versions = frozenset(filter(has_fix, self._first)) if fixed_in else None
        day = datetime.combine(fixed_on, time()) if fixed_on else None
        return AfterFix(versions, day or self._first.get(named) or marked_at, marked_at)

    def same_bot(self, versions: Collection[str], like: Collection[str]) -> list[str]:
        """Keep the versions in the lines of `like`, where those are numbered releases."""
        lines = {_line(self.named(name) or name) for name in like}
        own = sorted(name for name in versions if _line(name) in lines)
        is_numbered = any(_RELEASE.fullmatch(line) for line in lines if line in self._lines)
        return own if is_numbered else sorted(versions)

    def named(self, typed: str) -> str | None:
        return name_meant(typed, self._first)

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


def bot_of(version: str) -> str:
    """Return a version's name without its numbers: coach for coach-v3, and nothing for v3."""
    return " ".join(word for word in _line(version).split() if "#" not in word)


def _line(version: str) -> str:
    return _NUMBERS.sub("#", plain_name(version))


def _is_bare(version: str) -> bool:
    """Return whether it is only a number, such as v3, which matches that version of any line."""
    return _line(version) in ("#", "v#")


def _numbers(version: str) -> list[int]:
    """Return a version's numbers without trailing zeros, so that 2.0 equals 2."""
    numbers = [int(digits) for digits in _NUMBER.findall(version)]
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers
