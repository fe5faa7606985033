"""Writes rows as CSV, JSON Lines, Parquet or XLSX, and nested records as JSON."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from affreview.documents.document import Shape
from affreview.documents.files import atomic, suffix_of

TABLE_SUFFIXES = Shape.TABLE.value

_ROWS_AT_ONCE = 2048  # as Python objects, which are many times the size of Arrow's
# Spreadsheets skip leading blanks, and some take the full-width signs for the plain ones.
_FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f]*[=+\-@＝＋－＠]")
# JSON allows these bare, but readers of JSON Lines end the line at some, and YAML refuses the rest.
_ESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def write_table(rows: pa.RecordBatchReader, path: Path) -> int:
    """Write rows in the format that the suffix names, and return how many there were."""
    suffix = suffix_of(path, TABLE_SUFFIXES)
    with atomic(path) as draft:
        if suffix == ".csv":
            return _write_csv(rows, draft)
        if suffix == ".xlsx":
            from affreview.documents.workbook import write_workbook

            return write_workbook(rows.schema.names, _flat_rows(rows), draft)
        with draft.open("wb") as stream:
            return (write_jsonl if suffix == ".jsonl" else _write_parquet)(rows, stream)


def write_jsonl(rows: pa.RecordBatchReader, stream: BinaryIO) -> int:
    """Write one JSON object a line, in UTF-8, and return how many there were."""
    names = rows.schema.names
    count = 0
    for row in _python_rows(rows):
        stream.write(json_text(dict(zip(names, row, strict=True))).encode() + b"\n")
        count += 1
    return count


def _write_parquet(rows: pa.RecordBatchReader, stream: BinaryIO) -> int:
    from pyarrow.parquet import ParquetWriter

    count = 0
    with ParquetWriter(stream, rows.schema) as writer:
        for batch in rows:
            writer.write_batch(batch)
            count += batch.num_rows
    return count


def _write_csv(rows: pa.RecordBatchReader, path: Path) -> int:
    count = 0
    # Without the byte-order mark Excel reads the file in the system's code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        # All text is quoted, because LibreOffice also splits at bare semicolons and tabs.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_csv_cell, rows.schema.names))
        for row in _flat_rows(rows):
            writer.writerow(map(_csv_cell, row))
            count += 1
    return count


def plain_csv(rows: Iterable[Sequence[str]]) -> bytes:
    """CSV for an importer, which could take a byte-order mark for part of a column's name."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value):
        return "'" + value
    return value.isoformat() if isinstance(value, datetime) else value


def _flat_rows(rows: pa.RecordBatchReader) -> Iterator[list[Any]]:
    """Yield rows for a spreadsheet, with nested values as JSON text."""
    nested = [_holds_json(field) or pa.types.is_nested(field.type) for field in rows.schema]
    for row in _python_rows(rows):
        yield [
            json_text(value) if is_nested and value is not None else value
            for value, is_nested in zip(row, nested, strict=True)
        ]


def _python_rows(rows: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    readers = [_reader(field) for field in rows.schema]
    for batch in rows:
        for start in range(0, batch.num_rows, _ROWS_AT_ONCE):
            columns = zip(readers, batch.slice(start, _ROWS_AT_ONCE).columns, strict=True)
            yield from zip(*(map(read, _values(column)) for read, column in columns), strict=True)


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # stored in UTC. For a zone, Arrow would load pandas
        column = column.view(pa.timestamp(column.type.unit))
    values: list[Any] = column.to_pylist()
    return values


def _reader(field: pa.Field) -> Callable[[Any], Any]:
    """Return a converter from a field's values to dicts, lists, finite numbers and UTC times."""
    read = _reader_of_known(field)
    return lambda value: None if value is None else read(value)


def _reader_of_known(field: pa.Field) -> Callable[[Any], Any]:
    kind = field.type
    if _holds_json(field):
        return lambda text: json.loads(
            text, parse_float=lambda digits: _finite(float(digits)), parse_constant=lambda _: None
        )
    if pa.types.is_map(kind):
        item = _reader(kind.item_field)
        return lambda pairs: {key: item(value) for key, value in pairs}
    if pa.types.is_struct(kind):
        members = {member.name: _reader(member) for member in kind}
        return lambda struct: {name: read(struct[name]) for name, read in members.items()}
    if pa.types.is_nested(kind):
        item = _reader(kind.value_field)
        return lambda values: [item(value) for value in values]
    if pa.types.is_timestamp(kind):
        return lambda time: time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    if pa.types.is_floating(kind):
        return _finite
    if pa.types.is_decimal(kind):  # as DuckDB gives for a sum
        return float if kind.scale else int
    return lambda value: value


def _holds_json(field: pa.Field) -> bool:
    return bool(field.metadata and field.metadata.get(b"json") == b"1")


def _finite(number: float) -> float | None:
    """Replace NaN and infinity with None, since neither JSON nor a spreadsheet has them."""
    return number if math.isfinite(number) else None


def json_text(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=datetime.isoformat)
    text = _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    # A source's metadata can hold half a surrogate pair, which has to stay an escape.
    return text.encode(errors="backslashreplace").decode()


Record = Mapping[str, Any]


def write_records(records: Sequence[Record], path: Path) -> None:
    suffix = suffix_of(path, Shape.RECORDS.value)
    with atomic(path) as draft, draft.open("wb") as stream:
        if suffix == ".jsonl":
            write_lines(records, stream)
        else:  # JSON is YAML too
            stream.write(("[\n" + ",\n".join(map(json_text, records)) + "\n]\n").encode())


def write_lines(records: Sequence[Record], stream: BinaryIO) -> None:
    stream.writelines(f"{json_text(record)}\n".encode() for record in records)
