"""Checking the audit trail of a workspace, or one that was exported."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from affreview.errors import ExportError
from affreview.privacy import verification_trail
from affreview.wording import counted
from affreview.workspace import trail, trail_trail_labels
from affreview.workspace.access_read_only import open_for_reading
from affreview.workspace.database import Database
from affreview.workspace.trail import Entry, Head

_PROBLEMS_KEPT = 100
_HASH = re.compile(r"[0-9a-f]{12,64}")


@dataclass
class Verification:
    entries: int = 0
    head: Head = field(default_factory=lambda: Head(0, ""))
    reaches: int | None = None  # the entry that has the earlier hash, if one was given
    problems: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        if self.problems:
            return ["The trail, or the work that it records, has been changed.", *self.problems]
        if not self.entries:
            return ["The trail is empty: nothing has been recorded."]
        size = "1 entry" if self.entries == 1 else f"{self.entries:,} entries"
        said = [f"The trail is intact: {size}. The last has the hash {self.head.hash}."]
        if self.reaches:
            return [*said, f"Entries 1 to {self.reaches:,} are as they were at the earlier hash."]
        return [*said, "Keep that hash elsewhere: only it can show a trail cut short or rebuilt."]


def verify_file(path: Path, earlier: str | None = None) -> Verification:
    """Verify the audit trail in a workspace, a backup or an exported file."""
    suffix = path.suffix.lower()
    if suffix in verification_trail.READABLE:
        return _walk(verification_trail.read(path), earlier)
    if suffix == ".xlsx":
        kinds = ", ".join(verification_trail.READABLE)
        raise ExportError(f"A spreadsheet cannot be verified. Export the trail as one of {kinds}.")
    with open_for_reading(path) as database:
        return verify(database, earlier)


def verify(database: Database, earlier: str | None = None) -> Verification:
    found = _walk(trail.entries(database), earlier)
    unnamed, missing, altered = trail_trail_labels.faults(database)
    if unnamed:
        found.problems.append(f"No entry accounts for {counted(unnamed, 'label')}.")
    if missing:
        found.problems.append(f"The workspace lacks {counted(missing, 'label')} that it records.")
    if altered:
        found.problems.append(f"Altered since they were recorded: {counted(altered, 'label')}.")
    return found


def _walk(entries: Iterable[Entry], earlier: str | None) -> Verification:
    wanted = None if earlier is None else "".join(earlier.split()).lower()
    if wanted is not None and not _HASH.fullmatch(wanted):
        raise ExportError("An earlier hash is 12 to 64 digits and letters from a to f.")
    found = Verification()
    for entry in entries:
        if (problem := _problem(found.head, entry)) and len(found.problems) < _PROBLEMS_KEPT:
            found.problems.append(problem)
        if wanted and entry.hash.startswith(wanted):
            found.reaches = entry.entry
        found.entries += 1
        found.head = Head(entry.entry, entry.hash)
    if wanted and not found.reaches:
        found.problems.append(
            "No entry has the earlier hash. The trail was cut short or rebuilt, or is another's."
        )
    return found


def _problem(last: Head, entry: Entry) -> str | None:
    expected, number = last.entry + 1, entry.entry
    if number < expected:
        return f"Entry {number:,} is repeated or out of order."
    if number == expected + 1:
        return f"Entry {expected:,} is missing."
    if number > expected:
        return f"Entries {expected:,} to {number - 1:,} are missing."
    if trail.link(last.hash, *entry[:-1]) != entry.hash:
        return f"Entry {number:,} does not match its hash: it, or the hash before it, was edited."
    return None
