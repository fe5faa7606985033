"""Exports the audit trail, and verifies it in a workspace or in an exported file."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from affreview.errors import ExportError
from affreview.wording import counted
from affreview.workspace import trail
from affreview.workspace.access import open_for_reading
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest
from affreview.workspace.trail import Entry, Head

READABLE = (".jsonl", ".csv", ".parquet")
"""A spreadsheet cuts long cells short, which would read as an edit."""

_SCHEMA = pa.schema([("entry", pa.int64()), *((name, pa.string()) for name in Entry._fields[1:])])
_LONGEST_CELL = 2**31 - 1
# the quote that a CSV export puts before a would-be formula
_GUARDED = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")


def trail_rows(database: Database, request: ExportRequest) -> pa.Table:
    """Return the whole trail exactly as hashed, so it can be verified. It has no text to mask."""
    listed = [
        entry._replace(time=f"{entry.time.isoformat(timespec='microseconds')}Z")._asdict()  # type: ignore[arg-type]
        for entry in trail.entries(database)
    ]
    return pa.Table.from_pylist(listed, _SCHEMA)


def read_exported(path: Path) -> Iterator[Entry]:
    number = 1
    try:
        for row in _rows_of(path):
            time = datetime.fromisoformat(row["time"])
            yield Entry(
                int(row["entry"]),
                time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time,
                *(str(row[name]) for name in Entry._fields[2:]),
            )
            number += 1
    except OSError as error:
        raise ExportError(f"Could not read {path}: {error.strerror or error}.") from error
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError, csv.Error) as error:
        raise ExportError(
            f"Row {number:,} of {path.name} is not an entry of an audit trail. The file is "
            "something else, or was changed after it was exported."
        ) from error


def _rows_of(path: Path) -> Iterator[Mapping[str, Any]]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        with ParquetFile(path) as file:
            for batch in file.iter_batches():
                yield from batch.to_pylist()
        return
    with path.open("rb") as stream:
        text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), newline="")
        if suffix == ".jsonl":
            yield from map(json.loads, filter(str.strip, text))
            return
        csv.field_size_limit(_LONGEST_CELL)
        for row in csv.DictReader(text):
            yield row | {"actor": _GUARDED.sub("", row["actor"])}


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
    if suffix in READABLE:
        return _walk(read_exported(path), earlier)
    if suffix == ".xlsx":
        kinds = ", ".join(READABLE)
        raise ExportError(f"A spreadsheet cannot be verified. Export the trail as one of {kinds}.")
    with open_for_reading(path) as database:
        return verify(database, earlier)


def verify(database: Database, earlier: str | None = None) -> Verification:
    found = _walk(trail.entries(database), earlier)
    unnamed, missing, altered = trail.event_faults(database)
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
