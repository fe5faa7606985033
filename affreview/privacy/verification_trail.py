"""The audit trail as a table, and reading such a table back."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from affreview.errors import ExportError
from affreview.workspace import trail
from affreview.workspace.database import Database
from affreview.workspace.filters_request import Request
from affreview.workspace.trail import Entry

READABLE = (".jsonl", ".csv", ".parquet")
"""A spreadsheet cuts long cells short, which would read as an edit."""

_SCHEMA = pa.schema([("entry", pa.int64()), *((name, pa.string()) for name in Entry._fields[1:])])
_LONGEST_CELL = 2**31 - 1
# the quote that a CSV export puts before a would-be formula
_GUARDED = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")


def rows(database: Database, request: Request) -> pa.Table:
    """Return the whole trail exactly as hashed, so it can be verified. It has no text to mask."""
    listed = [
        entry._replace(time=f"{entry.time.isoformat(timespec='microseconds')}Z")._asdict()  # type: ignore[arg-type]
        for entry in trail.entries(database)
    ]
    return pa.Table.from_pylist(listed, _SCHEMA)


def read(path: Path) -> Iterator[Entry]:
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
